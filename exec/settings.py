"""Keys that several scripts give their worlds."""

from typing import Annotated, TypeAlias

from pydantic import Field, JsonValue

from rlcompose.conditions import MADDPGCondition, NoiseCondition
from rlcompose.conditions.training import Steps

__all__ = ["ChaseCondition", "EnvCondition"]

TeamSize: TypeAlias = Annotated[int, Field(ge=1, le=100)]


class ChaseCondition(MADDPGCondition):
    """Who takes part in a chase, and how the wolves are paid."""

    numWolves: TeamSize = 3
    """Wolves, at most 100."""
    numSheeps: TeamSize = 1
    """Sheep, at most 100."""
    numBlocks: Annotated[int, Field(ge=0, le=100)] = 2
    """Fixed obstacles, at most 100."""
    maxTimeStep: Steps = 25
    """Steps in an episode."""
    sheepSpeedMultiplier: Annotated[float, Field(ge=0, le=100)] = 1.0
    """Scales the sheep's top speed of 1.3. A wolf's is 1."""
    individualRewardWolf: bool = False
    """Pay only the wolf that touches a sheep, not the whole pack."""


class EnvCondition(NoiseCondition):
    """The keys of a world from another library, besides `env`."""

    envArguments: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Keyword arguments for the env, such as {"N":4}."""
    maxTimeStep: Steps | None = None
    """Steps in an episode; null for the world's own limit."""
