"""Reinforcement-learning experiments, composed from small swappable pieces. Importing this never loads TensorFlow."""

from rlcompose.batching import ForEachWorld, checkBatching
from rlcompose.contracts import Bounded, Choices, Picks, World
from rlcompose.errors import BadInput, RunFailed
from rlcompose.exploration import ActDDPGOneStep, ActEach, GetExponentialDecayGaussNoise, GetOrnsteinUhlenbeckNoise
from rlcompose.loop import LearnFromBuffer, RunAlgorithm, RunEpisode, RunTimeStep, SampleOneStep, StartLearn, buildLoop
from rlcompose.policyFiles import loadPolicies
from rlcompose.replay import SampleFromMemory, getBuffer
from rlcompose.saving import SaveModel, loadFromPickle, restoreVariables, saveToPickle, saveVariables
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
    "Picks",
    "RunAlgorithm",
    "RunEpisode",
    "RunFailed",
    "RunTimeStep",
    "SampleFromMemory",
    "SampleOneStep",
    "SaveModel",
    "StartLearn",
    "World",
    "buildLoop",
    "checkBatching",
    "getBuffer",
    "loadFromPickle",
    "loadPolicies",
    "loadTrajectories",
    "restoreVariables",
    "saveToPickle",
    "saveVariables",
]
