"""Reinforcement-learning experiments, composed from small swappable pieces. Importing this never loads TensorFlow."""

from rlcompose.batching import ForEachWorld, checkBatching
from rlcompose.console import say
from rlcompose.contracts import Bounded, Choices, Picks, World
from rlcompose.errors import BadInput, RunFailed
from rlcompose.evaluation import playEpisodes, score
from rlcompose.exploration import ActDDPGOneStep, ActEach, GetExponentialDecayGaussNoise, GetOrnsteinUhlenbeckNoise
from rlcompose.loop import (
    LearnFromBuffer,
    RunAlgorithm,
    RunEpisode,
    RunTimeStep,
    SampleOneStep,
    StartLearn,
    buildEpisode,
    buildLoop,
)
from rlcompose.policyFiles import loadPolicies
from rlcompose.replay import SampleFromMemory, getBuffer
from rlcompose.rollouts import Rollout, estimateAdvantages
from rlcompose.saving import SaveModel, loadFromPickle, restoreVariables, saveToPickle, saveVariables
from rlcompose.schedules import LinearSchedule
from rlcompose.state import Generators
from rlcompose.trajectories import loadTrajectories

__all__ = [
    "ActDDPGOneStep",
    "ActEach",
    "BadInput",
    "Bounded",
    "Choices",
    "ForEachWorld",
    "Generators",
    "GetExponentialDecayGaussNoise",
    "GetOrnsteinUhlenbeckNoise",
    "LearnFromBuffer",
    "LinearSchedule",
    "Picks",
    "Rollout",
    "RunAlgorithm",
    "RunEpisode",
    "RunFailed",
    "RunTimeStep",
    "SampleFromMemory",
    "SampleOneStep",
    "SaveModel",
    "StartLearn",
    "World",
    "buildEpisode",
    "buildLoop",
    "checkBatching",
    "estimateAdvantages",
    "getBuffer",
    "loadFromPickle",
    "loadPolicies",
    "loadTrajectories",
    "playEpisodes",
    "restoreVariables",
    "saveToPickle",
    "saveVariables",
    "say",
    "score",
]
