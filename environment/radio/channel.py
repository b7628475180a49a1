"""A simulated channel: path loss, shadowing that changes as the user moves, and Rayleigh fading."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Rng, State
from rlcompose.environment.radio.link import HEAD, POSITION, SECONDS, SERVING, ratesOf
from rlcompose.environment.radio.motion import WALK_SIZE, Population, RandomWaypoints

STATIONS = ((0.0, 8.0), (6.8, 4.0), (6.8, -4.0), (0.0, -8.0), (-6.8, -4.0), (-6.8, 4.0))


@dataclass(frozen=True, kw_only=True)
class Site:
    """The stations, the users and the propagation of a simulated environment. Lengths are in metres."""

    stations: tuple[tuple[float, float], ...] = STATIONS
    populations: tuple[Population, ...] = (Population(),)
    stepSeconds: float = 0.1
    transmitSnrDb: float = 70.0
    shadowingDb: float = 4.0
    shadowingMetres: float = 3.0

    def __post_init__(self) -> None:
        """Take lists too: `tunedA3` remembers a site by its hash."""
        object.__setattr__(self, "stations", tuple(map(tuple, self.stations)))
        object.__setattr__(self, "populations", tuple(self.populations))

    @property
    def numStations(self) -> int:
        return len(self.stations)

    @property
    def scene(self) -> dict[str, Any]:
        names, stations = list(map(str, range(self.numStations))), list(map(list, self.stations))
        return {"stepSeconds": self.stepSeconds, "names": names, "stations": stations, "hasPositions": True}

    @cached_property
    def _places(self) -> Array:
        return np.array(self.stations, float).T

    def meanSnr(self, position: Array, shadowing: Array) -> Array:
        """Give each station's SNR before fading, as a ratio."""
        squared = (position[..., :1] - self._places[0]) ** 2 + (position[..., 1:] - self._places[1]) ** 2
        lossDb = 39.4 + 36.7 / 2 * np.log10(np.maximum(squared, 1))
        return np.exp((self.transmitSnrDb + shadowing - lossDb) * (np.log(10) / 10))

    def shadowingOf(self, state: State) -> Array:
        """Give each station's shadowing in dB."""
        return state[..., HEAD + self.numStations : -WALK_SIZE]

    def expectedRates(self, state: State) -> Array:
        """Average the rates over the fading: exp(1/S)·E1(1/S) / ln 2 for a mean SNR of S."""
        from scipy.special import exp1  # late, to keep start-up short

        snr = self.meanSnr(state[..., POSITION], self.shadowingOf(state))
        inverse = 1 / np.maximum(snr, 1 / 500)
        return np.where(snr > 1 / 500, np.exp(inverse) * exp1(inverse), snr / (1 + snr)) / np.log(2)

    def channel(self, rng: Rng, maxTimeStep: int, split: str = "training") -> "SimulatedChannel":
        """Give a source of traces. Every split draws fresh users."""
        return SimulatedChannel(self, RandomWaypoints(self.populations, self.stepSeconds, rng), rng)


@dataclass(frozen=True)
class SimulatedChannel:
    """Its states end in each station's shadowing and the user's walk."""

    site: Site
    move: RandomWaypoints
    rng: Rng

    def reset(self, numWorlds: int | None = None) -> State:
        """Draw users, each attached to the station that it hears best."""
        shape = () if numWorlds is None else (numWorlds,)
        position, walk = self.move.start(shape)
        shadowing = self.rng.normal(0, self.site.shadowingDb, (*shape, self.site.numStations))
        state = self._faded(np.zeros((*shape, 2)), position, shadowing, walk)
        state[..., SERVING] = ratesOf(state, self.site.numStations).argmax(axis=-1)
        return state

    def advance(self, state: State) -> State:
        """Move the users one step, and draw what they hear there."""
        position, walk, moved = self.move(state[..., POSITION], state[..., -WALK_SIZE:])
        kept, shadowing = np.exp(-moved / self.site.shadowingMetres), self.site.shadowingOf(state)
        fresh = self.rng.normal(0, self.site.shadowingDb, shadowing.shape)
        nextState = self._faded(state[..., :2], position, kept * shadowing + np.sqrt(1 - kept**2) * fresh, walk)
        nextState[..., SECONDS] += self.site.stepSeconds
        return nextState

    def _faded(self, servingAndSeconds: Array, position: Array, shadowing: Array, walk: Array) -> State:
        snr = self.site.meanSnr(position, shadowing) * self.rng.standard_exponential(shadowing.shape)
        return np.concatenate([servingAndSeconds, position, np.log2(1 + snr), shadowing, walk], axis=-1)
