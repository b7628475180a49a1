"""Making a piece for one world serve a batch, and catching one that only seems to."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rlcompose.contracts import Array, NamedGenerators, Picks, Policy, State, World
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import playEpisodes
from rlcompose.loop.policy import NUMPY, squash
from rlcompose.loop.steps import byAgentAndWorld, ofWorld
from rlcompose.state import Generators

_SEEDING = 'If it draws at random, give it a generator of the run: rng=generators("name")'
_AGENTS_FIRST = ", where a list with (worlds, numbers) for each agent is due"


@dataclass(frozen=True)
class ForEachWorld:
    """Run a piece that was written for one state on each world of a batch.

    The piece gives a list for whatever has an entry per agent, and an array for a state or one agent's observation.
    One state has `stateRank` axes. A reset, which takes no state, is lifted too.
    """

    piece: Callable[..., Any]
    stateRank: int = field(default=2, kw_only=True)

    def __call__(self, state: State | int | None = None, *others: Any) -> Any:
        if state is None:
            return self.piece()
        if isinstance(state, int):
            return np.array([self.piece() for _ in range(state)])
        if np.ndim(state) <= self.stateRank:
            return self.piece(state, *others)
        results = [self.piece(*(ofWorld(part, world) for part in (state, *others))) for world in range(len(state))]
        isRewards = len(others) == 2 and np.ndim(results[0]) == 1
        if isRewards or isinstance(results[0], list | tuple):
            return [np.array(agent) for agent in zip(*results, strict=True)]
        return np.array(results)


def _arraysIn(arguments: Sequence[Any]) -> list[Array]:
    return [array for part in arguments for array in (part if isinstance(part, list) else [part])]


def _nameOf(piece: Any) -> str:
    return getattr(piece, "__name__", type(piece).__name__)


def _trialSteps(world: World, generators: NamedGenerators) -> tuple[Array, list[Array]]:
    """Play the last matchup with random learners, and give (states, actions) that include the rare, eventful ones."""
    rng = generators("trial")

    def randomPolicy(agent: int) -> Policy:
        space = world.actionSpaces[agent]
        return lambda seen, rng=None: squash(space, generators("trial").normal(size=(len(seen), len(space.low))), NUMPY)

    policies = [randomPolicy(agent) for agent in range(len(world.actionSpaces))]
    scripts = [{}, *world.matchups.values()][-1]
    recording = playEpisodes(world, policies, scripts, numEpisodes=13, rng=rng, maxTimeStep=25)
    episodes, times = np.nonzero(recording.played)
    eventful = np.argsort(-np.abs(recording.rewards[episodes, times]).sum(axis=1))[:18]
    chosen = np.concatenate([eventful, rng.integers(len(times), size=19)])
    where = episodes[chosen], times[chosen]
    return recording.states[where], [actions[where] for actions in recording.actions]


def _asTable(role: str, result: Any, numWorlds: int, isBatch: bool) -> Array:
    """Put any piece's result into (worlds, numbers)."""
    if role in ("reward", "isTerminal"):
        return byAgentAndWorld(result, numWorlds).T
    entries = [np.asarray(entry) for entry in (result if role == "observe" else [result])]
    if isBatch and any(entry.shape[:1] != (numWorlds,) for entry in entries):
        raise ValueError(
            f"it gave the shape {entries[0].shape} for {numWorlds} worlds" + _AGENTS_FIRST * (role == "observe")
        )
    return np.concatenate([entry.reshape(numWorlds, -1) for entry in entries], axis=1)


def _describe(result: Any) -> str:
    if isinstance(result, list | tuple):
        return f"a list that begins with {_describe(result[0])}" if result else "an empty list"
    return f"an array of shape {result.shape}" if isinstance(result, np.ndarray) else repr(result)[:60]


def _wrongForOneWorld(role: str, result: Any, state: Array) -> str | None:
    """Say what a piece should have given for one world, unless it did."""
    isListed = isinstance(result, list | tuple) or (isinstance(result, np.ndarray) and result.ndim > 0)
    entries = [np.asarray(entry) for entry in (result if isListed else [result])]
    isNumbers = all(entry.dtype.kind in "biuf" for entry in entries)
    if role == "transit":
        return None if isNumbers and np.shape(result) == state.shape else f"the next state, of shape {state.shape}"
    if role == "observe":
        return (
            None if isNumbers and all(entry.ndim == 1 for entry in entries) else "a list with a vector for each agent"
        )
    isDue = "a list with a number for each agent" if role == "reward" else "a truth value, or a list of them"
    return None if isNumbers and all(entry.ndim == 0 for entry in entries) else isDue


def _checkPiece(role: str, piece: Callable[..., Any], arguments: Sequence[Any], generators: Generators) -> Any:
    numWorlds, before, untouched = len(arguments[0]), generators.getState(), copy.deepcopy(arguments)
    complaint = f"the {role} piece ({_nameOf(piece)})"

    def oneByOne() -> Array:
        generators.setState(before)
        alone = [piece(*(ofWorld(argument, world) for argument in arguments)) for world in range(numWorlds)]
        if not all(map(partial(np.array_equal, equal_nan=True), _arraysIn(untouched), _arraysIn(arguments))):
            raise BadInput(f"{complaint} changes the state or the actions that it is given; make it work on a copy")
        if isDue := _wrongForOneWorld(role, alone[0], arguments[0][0]):
            raise BadInput(f"{complaint} must give {isDue}, and for one world it gives {_describe(alone[0])}")
        return np.concatenate([_asTable(role, result, 1, False) for result in alone])

    expected = oneByOne()
    remedy = "Wrap the part that was written for one state in rlcompose.ForEachWorld(...), or index with [..., row, :]"
    if isinstance(piece, ForEachWorld):
        remedy = "Let it give a list with an entry for each agent, not an array"
    try:
        drawsChance, result = generators.getState() != before, piece(*arguments)
        together = _asTable(role, result, numWorlds, True)
        if drawsChance:  # a batch draws in another order, but batches of one do not
            generators.setState(before)
            ofOne = [[ofWorld(part, slice(world, world + 1)) for part in arguments] for world in range(numWorlds)]
            together = np.concatenate([_asTable(role, piece(*batch), 1, True) for batch in ofOne])
    except (ValueError, IndexError, TypeError) as error:
        raise BadInput(f"{complaint} works for one world and fails on a batch: {error}. {remedy}") from error
    if together.shape != expected.shape or not np.allclose(together, expected, equal_nan=True):
        if not np.allclose(oneByOne(), expected, equal_nan=True):
            raise BadInput(
                f"{complaint} gives other results when it is asked the same again. "
                f"What it remembers, such as a count of steps, belongs in the state. {_SEEDING}"
            )
        raise BadInput(f"{complaint} gives other results for a batch than for each world alone. {remedy}")
    return result


def _checkOn(world: World, states: Array, actions: list[Array], generators: Generators) -> None:
    observations = _checkPiece("observe", world.observe, [states], generators)
    nextStates = _checkPiece("transit", world.transit, [states, actions], generators)
    rewards = _checkPiece("reward", world.reward, [states, actions, nextStates], generators)
    _checkPiece("isTerminal", world.isTerminal, [nextStates], generators)
    for role, count in (("observe", len(observations)), ("reward", len(byAgentAndWorld(rewards, len(states))))):
        if count != len(actions):
            raise BadInput(f"the {role} piece gives {count} entries for {len(actions)} agents")


def _trials(world: World, generators: Generators) -> Iterator[tuple[Array, list[Array]]]:
    one, numWorlds = np.asarray(world.reset()), 13
    try:
        states = np.asarray(world.reset(numWorlds))
    except TypeError:
        states = one
    if states.shape != (numWorlds, *one.shape):
        raise BadInput(f"the reset piece ({_nameOf(world.reset)}) must take numWorlds; wrap it in ForEachWorld(...)")
    rng, spaces = generators("trial"), world.actionSpaces
    if not any(isinstance(space, Picks) for space in spaces):
        yield states, [squash(space, rng.normal(size=(numWorlds, len(space.low))), NUMPY) for space in spaces]
    elif sum(map(callable, [{}, *world.matchups.values()][-1].values())) < len(spaces):
        raise BadInput("a world whose actions are Picks needs a last matchup that scripts every agent")
    yield _trialSteps(world, generators)


def checkBatching(buildWorld: Callable[[NamedGenerators], World]) -> None:
    """Compare each piece of a world on a batch with the same worlds one by one, and name the one that disagrees.

    It also refuses a piece that changes its inputs or gives the wrong kind of result, and starts that the generators
    do not fix.
    """
    generators = Generators(0)
    world = buildWorld(generators)
    if world.isPure:
        if not np.array_equal(world.reset(), buildWorld(Generators(0)).reset()):
            raise BadInput(f"the reset piece ({_nameOf(world.reset)}) ignores the run's seed. {_SEEDING}")
        for states, actions in _trials(world, generators):
            _checkOn(world, states, actions, generators)
