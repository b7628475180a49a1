"""A `Learner` put together from pieces, and the log of its losses."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array, Learner, Reusable, Stateful
from rlcompose.errors import NonFinite
from rlcompose.loop.episodes import RunAlgorithm
from rlcompose.state import getState, leavesOf, setState

LossName: TypeAlias = tuple[int | None, str]
_PARTS = ("act", "learn", "buffer", "log", "getPolicies", "beforeEpisode", "afterEpisode")


class LossLog:
    """A learner's losses since they were last taken. Each is named by an agent and a kind, such as (0, "actor").

    A figure that is no loss has None for its agent, and is logged under its own name: (None, "entropy").
    `models` are those that learn; a checkpoint holds them, whether or not a script names them.
    """

    def __init__(self, names: Sequence[LossName], models: Sequence[Stateful] = ()) -> None:
        self.names, self.models, self.numRounds = names, models, 0
        self._sums = np.zeros((2, len(names)))
        self._figures: dict[tuple[int, str], tuple[float, int]] = {}

    def add(self, losses: Array) -> None:
        """Count rounds with these losses, (rounds, names), or stop at one that is not finite."""
        self.addSums(np.array([np.add.reduce(losses), np.full(len(self.names), len(losses))]), len(losses))

    def addSums(self, sums: Array, numRounds: int) -> None:
        """Count rounds by each loss's sum and its number of steps, (2, names)."""
        sums = self._sums + sums
        if not math.isfinite(sum(sums[0].tolist())):
            agent, kind = self.names[np.isfinite(sums[0]).argmin()]
            raise NonFinite(f"{kind if agent is None else f'the {kind} loss of agent {agent}'} is not finite")
        self._sums, self.numRounds = sums, self.numRounds + numRounds

    def addFigure(self, agent: int, name: str, values: Array) -> None:
        """Count what an agent's loss found besides, such as its entropy. NaN stands for a round without it."""
        (total, count), found = self._figures.get((agent, name), (0.0, 0)), [v for v in values.tolist() if v == v]
        self._figures[agent, name] = sum(found, total), count + len(found)

    def takeFigures(self) -> dict[tuple[int, str], float]:
        """Give the figures' means, and start again."""
        figures, self._figures = self._figures, dict.fromkeys(self._figures, (0.0, 0))
        return {name: total / count if count else math.nan for name, (total, count) in figures.items()}

    def take(self) -> dict[LossName, float]:
        """Give the means, NaN where no step was taken, and start again."""
        (sums, counts), self._sums = self._sums, 0 * self._sums
        return dict(zip(self.names, (sums / np.where(counts, counts, np.nan)).tolist(), strict=True))

    def getState(self) -> dict[str, Any]:
        return {
            "numRounds": self.numRounds,
            "sums": self._sums[0],
            "numSummed": self._sums[1],
            "figures": dict(self._figures),
        }

    def setState(self, state: dict[str, Any]) -> None:
        sums = np.array(np.broadcast_arrays(state["sums"], state["numSummed"]))
        self._sums = sums if sums.shape == self._sums.shape else 0 * self._sums  # a team may have ceased to learn
        self.numRounds, self._figures = state["numRounds"], dict(state.get("figures", {}))


def doNothing(*arguments: Any) -> None:
    """Stand for a piece that a learner has no need of."""


@dataclass(frozen=True, kw_only=True)
class LearnerOf:
    """A `Learner` of its parts. Swap one with `dataclasses.replace`.

    `state` names what changes, but for the buffer and the log. Where learners take turns, `log` maps the label of
    each one's episodes to its log.
    """

    act: Callable[..., Any] = doNothing
    learn: Callable[[Any, int], Any] = doNothing
    buffer: Any
    log: Any
    getPolicies: Callable[[], Sequence[Any]]
    state: Mapping[str, Any] = field(default_factory=dict)
    beforeEpisode: Callable[[int], Any] = doNothing
    afterEpisode: Callable[[Any, int], Any] = doNothing
    loop: RunAlgorithm | None = None
    """Plays in place of the usual loop around `act` and `learn`, for learners that take turns or use threads."""
    gammas: Sequence[float] = ()
    """Each agent's discount, with which it is credited for what it is paid after it has left."""
    seesState: bool = False
    """Whether its buffer is to be given the environment's global state."""
    paidTogether: Sequence[Collection[int]] = ()
    """Agents whose rewards it adds up, and which must therefore be normalised by one factor."""
    reusable: Sequence[Mapping[str, Reusable]] = ()
    """For each agent, by name, what is stored with the run so that another can start from it."""

    @classmethod
    def around(cls, learner: Learner, **changed: Any) -> "LearnerOf":
        """Give a learner with the parts of any other, but for those that are `changed`."""
        names = [own.name for own in fields(cls)] if isinstance(learner, LearnerOf) else _PARTS
        return cls(**{name: getattr(learner, name) for name in names} | changed)

    @property
    def _holders(self) -> dict[str, Any]:
        named = set(map(id, leavesOf(self.state)))
        others = [model for log in leavesOf(self.log) for model in getattr(log, "models", ()) if id(model) not in named]
        return {name: part for name, part in {**self.state, "unnamedModels": others}.items() if part != []}

    def getState(self) -> dict[str, Any]:
        return getState(self._holders)

    def setState(self, state: Mapping[str, Any]) -> None:
        setState({name: part for name, part in self._holders.items() if name in (*self.state, *state)}, state)
