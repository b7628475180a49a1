"""MADDPG's models, and its pieces under the names that TensorFlow 1 scripts use. The algorithm is `algorithms.ddpg`."""

from rlcompose.algorithms.ddpg import SmoothTargetAction
from rlcompose.learning.acting import buildExploration
from rlcompose.learning.distillation import DistilActor, DistilCritic, Regress, demonstrate
from rlcompose.learning.updates import DelayActor, UpdateParameters
from rlcompose.learning.views import SeeNeighbours
from rlcompose.loop.turns import StartLearnByOwnSteps
from rlcompose.teams import buildModels
from rlcompose.tensorflow1.maddpg import (
    ActAll,
    ActOneStep,
    BuildMADDPGModels,
    RunAlgorithmWithIterSheep,
    TrainActor,
    TrainActorFromSA,
    TrainCritic,
    TrainCriticBySASR,
    TrainMADDPGModelsWithBuffer,
    TrainMADDPGModelsWithIterSheep,
    actByPolicyTargetNoisyForNextState,
    actByPolicyTrainNoisy,
    resetTargetParamToTrainParam,
)

__all__ = [
    "ActAll",
    "ActOneStep",
    "BuildMADDPGModels",
    "DelayActor",
    "DistilActor",
    "DistilCritic",
    "Regress",
    "RunAlgorithmWithIterSheep",
    "SeeNeighbours",
    "SmoothTargetAction",
    "StartLearnByOwnSteps",
    "TrainActor",
    "TrainActorFromSA",
    "TrainCritic",
    "TrainCriticBySASR",
    "TrainMADDPGModelsWithBuffer",
    "TrainMADDPGModelsWithIterSheep",
    "UpdateParameters",
    "actByPolicyTargetNoisyForNextState",
    "actByPolicyTrainNoisy",
    "buildExploration",
    "buildModels",
    "demonstrate",
    "resetTargetParamToTrainParam",
]
