"""Keys that several scripts give their worlds."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import Field, JsonValue

from rlcompose.conditions import BOOKKEEPING, INPUT_FILE, Formerly, Needs, NoiseCondition
from rlcompose.keys.training import Steps
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.exec.settings.chase import CastCondition, ChaseCondition, TeamSize
from rlcompose.process.machine import availableCores
from rlcompose.study.folder import TETHER

__all__ = ["CastCondition", "ChaseCondition", "EnvCondition", "TeamSize", "XmlFile"]


def _listXmlNeeds(path: Path) -> list[Path]:
    from rlcompose.environment.mujoco.xmlFiles import listXmlNeeds  # here, to keep --help quick

    return listXmlNeeds(path)


XmlFile: TypeAlias = Annotated[str | None, INPUT_FILE, Needs(_listXmlNeeds)]


class EnvCondition(NoiseCondition):
    """The keys of a world from another library, besides `env`."""

    envArguments: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Keyword arguments for the env, such as {"N":4}."""
    maxTimeStep: Steps | None = None
    """Steps in an episode; null for the world's own limit."""
    strictEnv: Annotated[bool, BOOKKEEPING, Formerly(False)] = True
    """Refuse an env that cannot be made to repeat, or whose episodes would be cut unasked. False only warns."""
    normalise: Annotated[bool | None, Formerly(False)] = None
    """Learn in unit range, whatever the units of observations, actions and rewards; null to do so for any env."""
    envProcesses: Annotated[int, Field(ge=0, le=1024), BOOKKEEPING] = 0
    """The most processes that step a batch of slow worlds; 0 for one on each core, or in a sweep just one."""
    restartAtOnce: Annotated[bool | None, Formerly(False)] = None
    """Start a world again as soon as it ends, without waiting for the others; null to do so where the learner can."""

    def restartsAtOnce(self: Any, world: World) -> bool:
        """Tell whether worlds restart on their own, or refuse where that was asked for and cannot be."""
        needs = [key for key in ("memory", "ensemble", "poolTeam", "frozenTeam") if getattr(self, key, None)]
        needs += [f"learner={self.learner}"] * (self.family == "ppo") + ["numWorlds=1"] * (self.numWorlds == 1)
        if self.restartAtOnce and (needs or not world.restarts):
            raise BadInput(f"restartAtOnce cannot work with {[*needs, 'a world of our own'][0]}")
        return self.restartAtOnce is not False and not needs and bool(world.restarts)

    def envOptions(self: Any) -> dict[str, Any]:
        """Give the keywords of the builders of other libraries' worlds."""
        return {
            "strict": self.strictEnv,
            "numProcesses": self.envProcesses or (1 if TETHER in os.environ else availableCores()),
        }
