"""Making a piece for one environment serve a batch, and catching one that only seems to."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from rlcompose.contracts import Array, NamedGenerators, Recording, State, World
from rlcompose.errors import BadInput
from rlcompose.loop.steps import byAgentAndWorld, ofWorld
from rlcompose.state import Generators

SEEDING = 'If it draws at random, give it a generator of the run: rng=generators("name")'
_AGENTS_FIRST = ", where a list with (environments, numbers) for each agent is due"


@dataclass(frozen=True)
class ForEachWorld:
    """Run a piece that was written for one state on each environment of a batch.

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


def nameOf(piece: Any) -> str:
    return getattr(piece, "__name__", type(piece).__name__)


def _asTable(role: str, result: Any, numWorlds: int, isBatch: bool) -> Array:
    """Put any piece's result into (environments, numbers)."""
    if role in ("reward", "isTerminal"):
        return byAgentAndWorld(result, numWorlds).T
    entries = [np.asarray(entry) for entry in (result if role == "observe" else [result])]
    if isBatch and any(entry.shape[:1] != (numWorlds,) for entry in entries):
        raise ValueError(
            f"it gave the shape {entries[0].shape} for {numWorlds} environments" + _AGENTS_FIRST * (role == "observe")
        )
    return np.concatenate([entry.reshape(numWorlds, -1) for entry in entries], axis=1)


def _describe(result: Any) -> str:
    if isinstance(result, list | tuple):
        return f"a list that begins with {_describe(result[0])}" if result else "an empty list"
    return f"an array of shape {result.shape}" if isinstance(result, np.ndarray) else repr(result)[:60]


def _wrongForOneWorld(role: str, result: Any, state: Array) -> str | None:
    """Say what a piece should have given for one environment, unless it did."""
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
    complaint = f"the {role} piece ({nameOf(piece)})"

    def oneByOne() -> Array:
        generators.setState(before)
        alone = [piece(*(ofWorld(argument, world) for argument in arguments)) for world in range(numWorlds)]
        if not all(map(partial(np.array_equal, equal_nan=True), _arraysIn(untouched), _arraysIn(arguments))):
            raise BadInput(f"{complaint} changes the state or the actions that it is given; make it work on a copy")
        if isDue := _wrongForOneWorld(role, alone[0], arguments[0][0]):
            raise BadInput(f"{complaint} must give {isDue}, and for one environment it gives {_describe(alone[0])}")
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
        raise BadInput(f"{complaint} works for one environment and fails on a batch: {error}. {remedy}") from error
    if together.shape != expected.shape or not np.allclose(together, expected, equal_nan=True):
        if not np.allclose(oneByOne(), expected, equal_nan=True):
            raise BadInput(
                f"{complaint} gives other results when it is asked the same again. "
                f"What it remembers, such as a count of steps, belongs in the state. {SEEDING}"
            )
        raise BadInput(f"{complaint} gives other results for a batch than for each environment alone. {remedy}")
    return result


def comparePieces(world: World, states: Array, actions: list[Array], generators: Generators) -> None:
    """Refuse a piece that gives other results for this batch than for each of its environments alone."""
    observations = _checkPiece("observe", world.observe, [states], generators)
    nextStates = _checkPiece("transit", world.transit, [states, actions], generators)
    rewards = _checkPiece("reward", world.reward, [states, actions, nextStates], generators)
    _checkPiece("isTerminal", world.isTerminal, [nextStates], generators)
    for role, count in (("observe", len(observations)), ("reward", len(byAgentAndWorld(rewards, len(states))))):
        if count != len(actions):
            raise BadInput(f"the {role} piece gives {count} entries for {len(actions)} agents")


class Audit:
    """Goes on comparing during a run, where rare states arise: on a step of any batch that shows something new.

    It asks a twin of the environment, with its own generators, so that the run's draws stay as they are.
    """

    def __init__(self, buildWorld: Callable[[NamedGenerators], World]) -> None:
        self._buildWorld, self._generators = buildWorld, Generators(0)
        self._bounds: Array | None = None
        self._numBatches = self._numChecks = 0

    @cached_property
    def twin(self) -> World:
        return self._buildWorld(self._generators)

    def _novelty(self, recording: Recording) -> Array:
        """Give (2, episodes, steps): how far each step's state and rewards lie beyond the earlier ones, in ranges."""
        played, numAgents = recording.played, recording.rewards.shape[2]
        seen = np.concatenate([recording.rewards, recording.states[:, 1:].reshape(*played.shape, -1)], axis=2)
        flat = seen.reshape(played.size, -1)
        low, high = (seen[:, 0].min(axis=0), seen[:, 0].max(axis=0)) if self._bounds is None else self._bounds
        self._bounds = np.array([np.minimum(low, flat.min(axis=0)), np.maximum(high, flat.max(axis=0))])
        ranges = np.maximum(np.ptp(self._bounds, axis=0), 1e-30)
        isNew = np.maximum(low - self._bounds[0], self._bounds[1] - high) > 0.1 * ranges
        beyond = np.maximum(low[isNew] - seen[..., isNew], seen[..., isNew] - high[isNew]) / ranges[isNew]
        parts = np.split(beyond, [np.count_nonzero(isNew[:numAgents])], axis=2)
        return np.array([part.max(axis=2, initial=0) * played for part in parts])

    def __call__(self, recording: Recording) -> None:
        if len(recording.lengths) == 1:
            return
        ofRewards, ofStates = self._novelty(recording)
        novelty, self._numBatches = 2 * ofRewards + ofStates, self._numBatches + 1
        if not (novelty.any() and self._numChecks < 8 + self._numBatches / 8) and self._numBatches % 16:
            return
        if not novelty.any():  # then the step whose rewards stand out most
            novelty = np.abs(recording.rewards - recording.rewards.mean(axis=(0, 1))).sum(axis=2) * recording.played
        self._numChecks, time = self._numChecks + 1, novelty.max(axis=0).argmax()
        ranked = np.argsort(-novelty[:, time], kind="stable")
        chosen = np.arange(len(ranked))[:100] if ofRewards.any() else np.array([0, *ranked[-5:]])
        chosen = np.union1d(chosen, ranked[:6])
        actions = [own[chosen, time] for own in recording.actions]
        comparePieces(self.twin, recording.states[chosen, time], actions, self._generators)
