"""A radio environment, wired around a simulated site or a drive test."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from rlcompose.contracts import Array, Picks, Rng, State, World
from rlcompose.environment.radio.bounds import ViterbiBound
from rlcompose.environment.radio.channel import Site
from rlcompose.environment.radio.drive import Drive
from rlcompose.environment.radio.link import ObserveRates, RewardRate, TransitLink, ratesOf, servingOf
from rlcompose.environment.radio.measures import MeasureLink
from rlcompose.environment.radio.motion import NUM_TRAITS
from rlcompose.environment.radio.rules import EventA3, FollowRule, Ucb1, alwaysStrongest, neverSwitch, tuneA3
from rlcompose.errors import BadInput

TUNING_SEED = 2**63 + 2
"""Beyond every training seed and those of validation and evaluation, so all runs meet the same rival."""
TUNING_STEPS, LONGEST_TUNING_TRACE = 30_000, 1000


@lru_cache(maxsize=16)
def tunedA3(source: Site | Drive, beta: float, maxTimeStep: int) -> dict[str, float]:
    """Give the best settings of `EventA3` on training traces.

    It tries 800 on up to 100 traces: 8 smoothings, 10 margins, 5 triggers, and the level as SNR or as 1 + SNR.
    """
    numSteps = min(maxTimeStep, LONGEST_TUNING_TRACE)
    channel = source.channel(np.random.default_rng(TUNING_SEED), numSteps)
    states = [channel.reset(min(TUNING_STEPS // numSteps, 100))]
    for _ in range(numSteps):
        states.append(channel.advance(states[-1]))
    return tuneA3(ratesOf(np.stack(states, axis=1), source.numStations), servingOf(states[0]), beta)


def buildRadio(
    source: Site | Drive,
    rng: Rng,
    *,
    beta: float = 3.0,
    maxTimeStep: int = 300,
    outageDb: float = -8.0,
    showsTraits: bool = False,
) -> World:
    """Build the environment of one user. With `showsTraits` an observation ends in the user's mean position and
    speed."""
    if showsTraits and isinstance(source, Drive):
        raise BadInput("showsTraits needs a simulated site; a drive test is one user's")
    channel, numStations = source.channel(rng, maxTimeStep), source.numStations
    measure = MeasureLink(numStations, beta, outageDb)
    hindsight = {"expectedBound": ViterbiBound(measure, source.expectedRates)} if isinstance(source, Site) else {}
    return World(
        reset=channel.reset,
        transit=TransitLink(numStations, channel.advance),
        reward=RewardRate(numStations, beta),
        observe=ObserveRates(numStations, NUM_TRAITS * showsTraits),
        maxTimeStep=maxTimeStep,
        actionSpaces=[Picks()],
        teams={"user": [0]},
        measures=measure.byName,
        matchups={
            "tunedA3": {0: FollowRule(numStations, lambda: EventA3(**tunedA3(source, beta, maxTimeStep)))},
            "ucb1": {0: FollowRule(numStations, lambda: Ucb1(beta))},
            "neverSwitch": {0: FollowRule(numStations, lambda: neverSwitch)},
            "alwaysStrongest": {0: FollowRule(numStations, lambda: alwaysStrongest)},
        },
        hindsight=hindsight | {"realisedBound": ViterbiBound(measure)},
        heldOut={split: source.channel(rng, maxTimeStep, split).reset for split in ("validation", "test")},
        stretchOf=partial(source.stretchOf, maxTimeStep) if isinstance(source, Drive) else None,
        samplesPolicies=False,
        scene={"kind": "radio", **source.scene},
    )


@dataclass
class _Tape:
    states: Array
    step: int = 0

    def reset(self, numWorlds: int | None = None) -> State:
        self.step = 0
        return self.states[:, 0]

    def advance(self, state: State) -> State:
        self.step += 1
        return self.states[:, self.step]


def onTraces(world: World, states: Array) -> World:
    """Give a radio environment whose one batch meets the channels of recorded states again, whatever its users
    choose."""
    tape = _Tape(states)
    return replace(world, reset=tape.reset, transit=TransitLink(len(world.scene["names"]), tape.advance), isPure=False)
