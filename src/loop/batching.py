"""Trying an environment before a run: its pieces on a batch, against the same environments one by one."""

from collections.abc import Callable, Iterator

import numpy as np

from rlcompose.contracts import ActionSpace, Array, NamedGenerators, Picks, Policy, Rng, World
from rlcompose.errors import BadInput
from rlcompose.loop.comparing import SEEDING, comparePieces, nameOf
from rlcompose.loop.evaluation import playEpisodes
from rlcompose.loop.masks import isMasked
from rlcompose.loop.policy import actOnLogits
from rlcompose.state import Generators


def _randomActions(space: ActionSpace, observations: Array, rng: Rng) -> Array:
    return actOnLogits(space, rng.normal(size=(len(observations), len(space.low))), observations)


def _views(world: World, states: Array) -> list[Array]:
    """Observe environments one by one where masks need it, since the observer has not been tried on a batch yet."""
    if not any(map(isMasked, world.actionSpaces)):
        return [states] * len(world.actionSpaces)
    return list(map(np.array, zip(*map(world.observe, states), strict=True)))


def _trialSteps(world: World, generators: NamedGenerators) -> tuple[Array, list[Array]]:
    """Play the last matchup with random learners, and give (states, actions) that include the rare, eventful ones."""
    rng = generators("trial")

    def randomPolicy(agent: int) -> Policy:
        space = world.actionSpaces[agent]
        return lambda seen, rng=None: _randomActions(space, seen, generators("trial"))

    policies = [randomPolicy(agent) for agent in range(len(world.actionSpaces))]
    scripts = [{}, *world.matchups.values()][-1]
    recording = playEpisodes(world, policies, scripts, numEpisodes=13, rng=rng, maxTimeStep=25)
    episodes, times = np.nonzero(recording.played)
    eventful = np.argsort(-np.abs(recording.rewards[episodes, times]).sum(axis=1))[:18]
    chosen = np.concatenate([eventful, rng.integers(len(times), size=19)])
    where = episodes[chosen], times[chosen]
    return recording.states[where], [actions[where] for actions in recording.actions]


def _trials(world: World, generators: Generators) -> Iterator[tuple[Array, list[Array]]]:
    one, numWorlds = np.asarray(world.reset()), 13
    try:
        states = np.asarray(world.reset(numWorlds))
    except TypeError:
        states = one
    if states.shape != (numWorlds, *one.shape):
        raise BadInput(f"the reset piece ({nameOf(world.reset)}) must take numWorlds; wrap it in ForEachWorld(...)")
    rng, spaces = generators("trial"), world.actionSpaces
    if not any(isinstance(space, Picks) for space in spaces):
        yield states, [_randomActions(*agent, rng) for agent in zip(spaces, _views(world, states), strict=True)]
    elif sum(map(callable, [{}, *world.matchups.values()][-1].values())) < len(spaces):
        raise BadInput("an environment whose actions are Picks needs a last matchup that scripts every agent")
    yield _trialSteps(world, generators)


def checkBatching(buildWorld: Callable[[NamedGenerators], World]) -> None:
    """Compare each piece of an environment on a batch with the same environments one by one, and name the one that
    disagrees.

    It also refuses a piece that changes its inputs or gives the wrong kind of result, and starts that the generators
    do not fix.
    """
    generators = Generators(0)
    world = buildWorld(generators)
    if world.isPure:
        if not np.array_equal(world.reset(), buildWorld(Generators(0)).reset()):
            raise BadInput(f"the reset piece ({nameOf(world.reset)}) ignores the run's seed. {SEEDING}")
        for states, actions in _trials(world, generators):
            comparePieces(world, states, actions, generators)
