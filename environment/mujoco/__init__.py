"""The MuJoCo environments: a chase inside walls, and a wolf on a leash."""

from rlcompose.environment.mujoco.builders import LEASH_ROLES, LEASH_ROPE, buildLeashXml, buildWallsXml
from rlcompose.environment.mujoco.checks import checkLeashModel, checkWallsModel
from rlcompose.environment.mujoco.leash import (
    LEASH_SIZES,
    RewardMaster,
    buildLeashReset,
    buildLeashSimulation,
    buildLeashTransit,
)
from rlcompose.environment.mujoco.measures import ChasingSubtlety, measureSubtlety
from rlcompose.environment.mujoco.properties import MakePropertyList, changeJointProperty, transferNumberListToStr
from rlcompose.environment.mujoco.resets import (
    IsOverlap,
    ResetUniformWithoutXPos,
    ResetUniformWithoutXPosForLeashed,
    SampleBlockState,
)
from rlcompose.environment.mujoco.simulation import MjSim, load_model_from_xml
from rlcompose.environment.mujoco.transitions import TransitionFunction, TransitionFunctionWithoutXPos
from rlcompose.environment.mujoco.walls import buildWallsReset, buildWallsSimulation, buildWallsTransit

__all__ = [
    "LEASH_ROLES",
    "LEASH_ROPE",
    "LEASH_SIZES",
    "ChasingSubtlety",
    "IsOverlap",
    "MakePropertyList",
    "MjSim",
    "ResetUniformWithoutXPos",
    "ResetUniformWithoutXPosForLeashed",
    "RewardMaster",
    "SampleBlockState",
    "TransitionFunction",
    "TransitionFunctionWithoutXPos",
    "buildLeashReset",
    "buildLeashSimulation",
    "buildLeashTransit",
    "buildLeashXml",
    "buildWallsReset",
    "buildWallsSimulation",
    "buildWallsTransit",
    "buildWallsXml",
    "changeJointProperty",
    "checkLeashModel",
    "checkWallsModel",
    "load_model_from_xml",
    "measureSubtlety",
    "transferNumberListToStr",
]
