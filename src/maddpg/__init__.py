"""Multi-agent DDPG: actors that see their own observation, critics that see everyone. Loads TensorFlow."""

from rlcompose.learning import (
    DelayActor,
    SeeNeighbours,
    SmoothTargetAction,
    UpdateParameters,
    resetTargetParamToTrainParam,
)
from rlcompose.maddpg.distillation import DistilActor, DistilCritic, Regress, demonstrate
from rlcompose.maddpg.learner import TrainMADDPGModelsWithBuffer, TrainMADDPGModelsWithIterSheep
from rlcompose.maddpg.models import (
    ActAll,
    ActOneStep,
    BuildMADDPGModels,
    actByPolicyTargetNoisyForNextState,
    actByPolicyTrainNoisy,
)
from rlcompose.maddpg.packs import RunAlgorithmWithIterSheep, StartLearnByOwnSteps
from rlcompose.maddpg.teams import buildExploration, buildModels
from rlcompose.maddpg.trainers import TrainActor, TrainActorFromSA, TrainCritic, TrainCriticBySASR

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
