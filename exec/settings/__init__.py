"""Keys that several scripts give their worlds."""

from pathlib import Path
from typing import Annotated, Self, TypeAlias

from pydantic import Field, model_validator

from rlcompose.conditions import INPUT_FILE, MADDPGCondition, Needs
from rlcompose.conditions.base import NonNegative, Positive, Share
from rlcompose.conditions.training import Steps
from rlcompose.exec.settings.env import EnvCondition

__all__ = ["CastCondition", "ChaseCondition", "EnvCondition", "TeamSize", "XmlFile"]

TeamSize: TypeAlias = Annotated[int, Field(ge=1, le=100)]


def _listXmlNeeds(path: Path) -> list[Path]:
    from rlcompose.environment.mujoco.xmlFiles import listXmlNeeds  # here, to keep --help quick

    return listXmlNeeds(path)


XmlFile: TypeAlias = Annotated[str | None, INPUT_FILE, Needs(_listXmlNeeds)]


class CastCondition(MADDPGCondition):
    """Who takes part in a chase."""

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
    sightRadius: Positive | None = None
    """How far an agent sees other agents; null for any distance."""
    numNeighbours: TeamSize | None = None
    """An agent observes only so many of the nearest wolves, and of the nearest sheep; null for all."""


class ChaseCondition(CastCondition):
    """A chase, and how its wolves are paid. By default each gets 10 whenever any of them touches a sheep."""

    individualRewardWolf: bool = False
    """Pay only the wolf that touches a sheep, not the whole pack."""
    sharingWeight: Share | None = None
    """Pay 10 in all for a touch: this share to the toucher, the rest equally to all wolves."""
    selfishIndex: NonNegative | None = None
    """Pay 10 in all for a kill, which ends the episode: equally at 0, more to nearer wolves as it rises, and all to
    the killer above 100."""
    killProbability: Annotated[float, Field(gt=0, le=1)] = 0.2
    """With a selfishIndex: the chance that a touch kills."""
    costActionRatio: NonNegative = 0
    """What a wolf pays at each step for each unit of force that it uses."""

    @model_validator(mode="after")
    def _checkRewards(self) -> Self:
        if self.selfishIndex is None:
            self.refuseUnused(["killProbability"], "without a selfishIndex")
        else:
            self.refuseUnused(["individualRewardWolf", "sharingWeight"], "with a selfishIndex, which pays for kills")
            if self.numSheeps > 1:
                raise ValueError("a selfishIndex needs numSheeps=1, since a kill ends the episode")
        if self.sharingWeight is not None:
            self.refuseUnused(["individualRewardWolf"], "with a sharingWeight")
        return self
