"""One learner made of several, each of which plays and learns for its own agents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rlcompose.contracts import Array, Experience, PerAgent, State
from rlcompose.loop.adapters import inTurn, withState
from rlcompose.loop.learner import LearnerOf, LossName, doNothing
from rlcompose.state import getState, setState


@dataclass(frozen=True)
class _Each:
    """Buffers or logs, one for each learner, whose states are kept side by side."""

    parts: Sequence[Any]

    def getState(self) -> list[Any]:
        return getState(self.parts)

    def setState(self, state: list[Any]) -> None:
        setState(self.parts, state)


class _Buffers(_Each):
    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def add(self, experience: Experience) -> None:
        for buffer in self.parts:
            buffer.add(experience)

    def finishEpisodes(self) -> None:
        for buffer in self.parts:
            buffer.finishEpisodes()

    def restart(self, worlds: Array) -> None:
        for buffer in self.parts:
            buffer.restart(worlds)

    def ofLearner(self, index: int) -> Any:
        return self.parts[index]


class JoinedLogs(_Each):
    """Several logs of losses that are read as one."""

    @property
    def models(self) -> list[Any]:
        return list({id(model): model for log in self.parts for model in log.models}.values())

    @property
    def numRounds(self) -> int:
        return sum(log.numRounds for log in self.parts)

    def take(self) -> dict[LossName, float]:
        return {name: mean for log in self.parts for name, mean in log.take().items()}

    def takeFigures(self) -> dict[tuple[int, str], float]:
        return {name: mean for log in self.parts for name, mean in log.takeFigures().items()}


@dataclass(frozen=True)
class _LearnEach:
    learners: Sequence[LearnerOf]

    def __call__(self, buffer: Any, runTime: int) -> None:
        self.inTurn(buffer, [runTime])

    def inTurn(self, buffer: Any, runTimes: Iterable[int]) -> None:
        for index, learner in enumerate(self.learners):
            if learner.learn is not doNothing:
                inTurn(learner.learn)(buffer.ofLearner(index), runTimes)


def joinLearners(learners: Sequence[LearnerOf], whose: Sequence[int]) -> LearnerOf:
    """Join learners that all hear of every step. `whose` gives, for each agent, the learner that plays it."""
    if len(learners) == 1:
        return learners[0]
    acts = [withState(learner.act) for learner in learners]

    def pick(answers: Sequence[Sequence[Any]]) -> list[Any]:
        return [answers[index][agent] for agent, index in enumerate(whose)]

    def act(observations: PerAgent, runTime: int, *, worldState: State | None = None) -> list[Array]:
        return pick([own(observations, runTime, worldState=worldState) for own in acts])

    def beforeEpisode(numWorlds: int) -> None:
        for learner in learners:
            learner.beforeEpisode(numWorlds)

    def afterEpisode(buffer: Any, runTime: int) -> None:
        for index, learner in enumerate(learners):
            learner.afterEpisode(buffer.ofLearner(index), runTime)

    hooks: dict[str, Callable[..., None]] = {"beforeEpisode": beforeEpisode, "afterEpisode": afterEpisode}
    needed: dict[str, Any] = {
        name: hook for name, hook in hooks.items() if any(getattr(own, name) is not doNothing for own in learners)
    }
    return LearnerOf(
        act=act,
        learn=_LearnEach(learners),
        buffer=_Buffers([learner.buffer for learner in learners]),
        log=JoinedLogs([learner.log for learner in learners]),
        getPolicies=lambda: pick([learner.getPolicies() for learner in learners]),
        state={"own": list(learners)},
        paidTogether=[agents for learner in learners for agents in learner.paidTogether],
        **needed,
    )
