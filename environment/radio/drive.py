"""A drive test as a source of traces: windows of it, from parts that training, validation and test do not share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Recording, Rng, State
from rlcompose.errors import BadInput

VALIDATION_SHARE = 0.2
"""Of what the test leaves."""
MOST_STRETCHES = 5
"""Of a held-out part. Neighbouring moments are much alike, so only a few long stretches are nearly independent."""


@dataclass(frozen=True, eq=False)
class Drive:
    """Measurements in the order of time. With a `testShare` of 1 every split is the whole drive."""

    names: tuple[str, ...]
    seconds: Array
    rates: Array
    """(steps, cells), with `GAP` where a cell was not measured. Each step has at least one that was."""
    positions: Array | None = None
    """(steps, 2), in metres."""
    testShare: float = 0.25

    @property
    def numStations(self) -> int:
        return len(self.names)

    @property
    def scene(self) -> dict[str, Any]:
        stepSeconds, hasPositions = float(np.median(np.diff(self.seconds))), self.positions is not None
        return {"stepSeconds": stepSeconds, "names": list(self.names), "stations": [], "hasPositions": hasPositions}

    @property
    def splits(self) -> dict[str, range]:
        """The steps of each part."""
        steps = range(len(self.seconds))
        if self.testShare == 1:
            return dict.fromkeys(("training", "validation", "test"), steps)
        test = round(len(steps) * (1 - self.testShare))
        validation = round(test * (1 - VALIDATION_SHARE))
        return {"training": steps[:validation], "validation": steps[validation:test], "test": steps[test:]}

    @property
    def longestEpisode(self) -> int:
        """The most steps that fit in every part."""
        return min(map(len, self.splits.values())) - 1

    def stretches(self, maxTimeStep: int, split: str) -> list[range]:
        """Cut a held-out part into equal stretches that each have room for an episode. Training's stays whole."""
        steps = self.splits[split]
        count = 1 if split == "training" else min(len(steps) // (maxTimeStep + 1), MOST_STRETCHES)
        return [steps[len(steps) * at // count : len(steps) * (at + 1) // count] for at in range(count)]

    def stretchOf(self, maxTimeStep: int, recording: Recording) -> Array:
        """Name the stretch of each held-out episode."""
        firsts = {own.start for split in ("validation", "test") for own in self.stretches(maxTimeStep, split)}
        return np.searchsorted(sorted(firsts), recording.states[:, 0, -1], side="right")

    def channel(self, rng: Rng, maxTimeStep: int, split: str = "training") -> "MeasuredChannel":
        """Give a source of windows from one part."""
        if not 1 <= maxTimeStep <= self.longestEpisode:
            sizes = ", ".join(f"{len(steps):,} for {name}" for name, steps in self.splits.items())
            remedy = f"set maxTimeStep to {self.longestEpisode} or less" if self.longestEpisode > 0 else "bring more"
            raise BadInput(f"the measured moments ({sizes}) are too few for episodes of {maxTimeStep} steps; {remedy}")
        return MeasuredChannel(self, [own[:-maxTimeStep] for own in self.stretches(maxTimeStep, split)], rng)


@dataclass(frozen=True)
class MeasuredChannel:
    """Its states end in the step of the drive."""

    drive: Drive
    starts: list[range]
    """The steps at which a window may start, for each stretch."""
    rng: Rng

    def reset(self, numWorlds: int | None = None) -> State:
        """Draw windows from the stretches in turn, each attached to the cell that it hears best."""
        bounds = np.roll([(own.start, own.stop) for own in self.starts], self.rng.integers(len(self.starts)), axis=0)
        steps = np.asarray(self.rng.integers(*np.resize(bounds, (numWorlds or 1, 2)).T))
        return self._at(steps if numWorlds else steps.reshape(()))

    def advance(self, state: State) -> State:
        """Read the next measurement."""
        return self._at(np.asarray(state[..., -1].astype(int) + 1))

    def _at(self, steps: Array) -> State:
        drive, rates = self.drive, self.drive.rates[steps]
        position = np.zeros((*steps.shape, 2)) if drive.positions is None else drive.positions[steps]
        head = np.stack([rates.argmax(axis=-1), drive.seconds[steps]], axis=-1)
        return np.concatenate([head, position, rates, steps[..., None]], axis=-1)
