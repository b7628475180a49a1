"""The keys of a chase: who takes part, and how the wolves are paid."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rlcompose.conditions import Formerly, MADDPGCondition
from rlcompose.keys.base import NonNegative, OnlyWith, Positive, Share
from rlcompose.keys.training import Steps

TeamSize: TypeAlias = Annotated[int, Field(ge=1, le=100)]
Multiplier: TypeAlias = Annotated[float, Field(ge=0, le=100)]
Radius: TypeAlias = Annotated[float, Field(gt=0, le=0.5)]
FULL_FORCE_SPEED = 2.0
"""The speed at which damping cancels a particle's full force."""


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
    sheepSpeedMultiplier: Multiplier = 1.0
    """How many times as fast the sheep move. At 1 their top speed is 1.3, and a wolf's is 1."""
    sightRadius: Positive | None = None
    """How far an agent sees other agents; null for any distance."""
    numNeighbours: TeamSize | None = None
    """An agent observes only so many of the nearest wolves, and of the nearest sheep; null for all."""


class ParticleCastCondition(CastCondition):
    """Who takes part in a chase among particles, which have top speeds."""

    scaleSheepForce: Annotated[bool, Formerly(False)] = True
    """Let sheepSpeedMultiplier scale the sheep's force too. False moves only its speed limit, which the sheep reaches
    up to a multiplier of 1.5."""

    @field_validator("scaleSheepForce")
    @classmethod
    def _unifyEqualPhysics(cls, value: bool, info: ValidationInfo) -> bool:
        return value or info.data.get("sheepSpeedMultiplier") == 1

    @classmethod
    def formerDefaults(cls, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Both rules agree at a multiplier of 1, so a stored run that has it is a run of today's."""
        isUsual = (settings or {}).get("sheepSpeedMultiplier", 1) == 1
        return super().formerDefaults(settings) | ({"scaleSheepForce": True} if isUsual else {})

    def forPoliciesOf(self, trained: Self) -> Self:
        """Give the sheep the force that a newly asked speed needs."""
        isNew = self.sheepSpeedMultiplier != trained.sheepSpeedMultiplier
        needsForce = isNew and 1.3 * self.sheepSpeedMultiplier > FULL_FORCE_SPEED
        return super().forPoliciesOf(trained).model_copy(update={"scaleSheepForce": self.scaleSheepForce or needsForce})


class ChaseCondition(ParticleCastCondition):
    """A chase, and how its wolves are paid. By default each gets 10 whenever any of them touches a sheep."""

    wolfSpeedMultiplier: Multiplier = 1.0
    """How many times as fast the wolves move. It scales their top speed and their force."""
    wolfForceMultiplier: Multiplier = 1.0
    """Scales the wolves' force, and so their acceleration, but not their top speed."""
    sheepForceMultiplier: Multiplier = 1.0
    """Scales the sheep's force, and so their acceleration, but not their top speed."""
    wolfRadius: Radius = 0.075
    """The radius of a wolf. Agents start within ±1."""
    sheepRadius: Radius = 0.05
    """The radius of a sheep."""
    blockRadius: Annotated[Radius, OnlyWith("numBlocks")] = 0.2
    """The radius of a block."""
    individualRewardWolf: bool = False
    """Pay 10 to the wolf that touches a sheep, and nothing to the others. sharingWeight=0 shares that same total."""
    sharingWeight: Share | None = None
    """Pay 10 in all for a touch: this share to the toucher, the rest equally to all wolves."""
    selfishIndex: NonNegative | None = None
    """Pay 10 in all for a kill, which ends the episode: equally at 0, more to nearer wolves as it rises, and all to
    the killer above 100."""
    killProbability: Annotated[float, Field(gt=0, le=1)] = 0.2
    """With a selfishIndex: the probability that a touch kills."""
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
