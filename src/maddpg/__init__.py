"""Multi-agent DDPG: actors that see their own observation, critics that see everyone. Loads TensorFlow."""

from rlcompose.learning import DelayActor, SmoothTargetAction, UpdateParameters, resetTargetParamToTrainParam
from rlcompose.maddpg.learner import TrainMADDPGModelsWithBuffer
from rlcompose.maddpg.models import (
    ActOneStep,
    BuildMADDPGModels,
    actByPolicyTargetNoisyForNextState,
    actByPolicyTrainNoisy,
    buildTeams,
)
from rlcompose.maddpg.trainers import TrainActor, TrainActorFromSA, TrainCritic, TrainCriticBySASR

__all__ = [
    "ActOneStep",
    "BuildMADDPGModels",
    "DelayActor",
    "SmoothTargetAction",
    "TrainActor",
    "TrainActorFromSA",
    "TrainCritic",
    "TrainCriticBySASR",
    "TrainMADDPGModelsWithBuffer",
    "UpdateParameters",
    "actByPolicyTargetNoisyForNextState",
    "actByPolicyTrainNoisy",
    "buildTeams",
    "resetTargetParamToTrainParam",
]
