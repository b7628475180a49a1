"""The keys of Gymnasium and PettingZoo environments."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, JsonValue, model_validator

from rlcompose.conditions import BOOKKEEPING, Formerly, NoiseCondition
from rlcompose.contracts import Choices, World
from rlcompose.errors import BadInput
from rlcompose.keys.training import Steps
from rlcompose.process.machine import availableCores, checkRoomForTensorFlow
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.study.folder import TETHER


class EnvCondition(NoiseCondition):
    """The keys of an environment from another library, besides `env`."""

    envArguments: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Keyword arguments for the env, such as {"N":4}."""
    maxTimeStep: Steps | None = None
    """Steps in an episode; null for the environment's own limit."""
    strictEnv: Annotated[bool, BOOKKEEPING, Formerly(False)] = True
    """Refuse an env that cannot be made to repeat, or whose episodes would be cut unasked. False only warns."""
    normalise: Annotated[bool | None, Formerly(False)] = None
    """Normalise observations, actions and rewards; null to do so for any env."""
    envProcesses: Annotated[int, Field(ge=0, le=1024), BOOKKEEPING] = 0
    """The most processes that step a batch of slow environments; 0 for one on each core, or in a sweep just one."""
    restartAtOnce: Annotated[bool | None, Formerly(False)] = None
    """Start an environment again as soon as it ends, without waiting for the others; null to do so where the learner
    can."""
    keepBest: bool = False
    """Keep the policies whose mean return was highest in validation, and not the last ones."""
    sampleChoices: bool = True
    """Validate and evaluate policies by drawing their discrete actions. False takes the likeliest."""
    formerEnvRules: Annotated[bool, Formerly(True)] = False
    """Read the env as release 0.2 did. It is true for the runs that began then, so that they go on as they were."""

    @model_validator(mode="after")
    def _checkKeepBest(self: Any) -> Any:
        if self.keepBest and not self.validates:
            raise ValueError("keepBest picks by validation, which evaluateEvery=0 turns off")
        return self

    def rating(self: Any, world: World) -> Callable[[Mapping[str, float]], float] | None:
        """Give the `keepBest` of `run.train`: the mean return of the agents that learn."""
        columns = [f"{team}Return" for team in filter(self.learns, world.teams) for _ in world.teams[team]]
        return (lambda measures: sum(measures[name] for name in columns) / len(columns)) if self.keepBest else None

    def _instanceBytes(self: Any, world: World) -> int:
        bytesFor = getattr(world.restarts, "bytesFor", None)
        return bytesFor(self.numWorlds) if bytesFor else 0

    def memoryNeeded(self, world: World) -> int:
        return super().memoryNeeded(world) + self._instanceBytes(world)  # type: ignore[misc]

    def checkAgainst(self: Any, world: World) -> None:
        """Where the env's instances would take much of the memory, blame a lack of it on their number."""
        if not any(isinstance(space, Choices) for space in world.actionSpaces):
            self.refuseUnused(["sampleChoices"], "here, where no action is discrete")
        if 4 * (instances := self._instanceBytes(world)) > (needed := self.memoryNeeded(world)):
            remedy = f"lower numWorlds, since each instance of the env takes {instances / self.numWorlds / 1e6:,.1f} MB"
            checkFitsInMemory(needed, f"a run with numWorlds={self.numWorlds}", remedy)
            try:
                checkRoomForTensorFlow(needed)
            except BadInput as error:
                raise BadInput(f"{error}, or {remedy}") from None
        super().checkAgainst(world)  # type: ignore[misc]

    def restartsAtOnce(self: Any, world: World) -> bool:
        """Tell whether environments restart on their own, or refuse where that was asked for and cannot be."""
        canRestart = bool(world.restarts) and self.numWorlds > 1 and not self.needsWholeBatches(world)
        if self.restartAtOnce and not canRestart:
            raise BadInput(
                "restartAtOnce needs several copies of a library's env, and cannot work with an on-policy learner, "
                "memory, an ensemble, a pool or a frozen team"
            )
        return self.restartAtOnce is not False and canRestart

    def asEvaluated(self, world: World) -> World:
        """Let an environment's evaluations follow `sampleChoices`."""
        return replace(world, samplesPolicies=self.sampleChoices)

    def envOptions(self: Any) -> dict[str, Any]:
        """Give the keywords of the builders of other libraries' environments."""
        return {
            "strict": self.strictEnv,
            "formerRules": self.formerEnvRules,
            "numProcesses": self.envProcesses or (1 if TETHER in os.environ else availableCores()),
        }


class ParallelEnvCondition(EnvCondition):
    """The keys of a PettingZoo environment, besides `env`."""

    teams: dict[str, tuple[str | int, ...]] = {}  # noqa: RUF012
    """Each team's agents, such as {"red":["player_0"],"blue":["player_1"]}; empty to group them by their names without
    the numbers, and to part those whose rewards show that they are rivals."""
    sharedReward: bool | None = None
    """Whether an agent that has ended goes on earning its team's reward, where the env pays it nothing more; null to do
    so for agents that are paid alike while they play."""
    globalState: Annotated[bool, Formerly(False)] = True
    """Show central critics and mixers the env's state() after the agents' observations, where it has one."""

    def envOptions(self) -> dict[str, Any]:
        own = {"teams": self.teams or None, "sharedReward": self.sharedReward, "globalState": self.globalState}
        return super().envOptions() | own
