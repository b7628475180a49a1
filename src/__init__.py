"""Reinforcement-learning experiments, composed from small swappable pieces. Importing this never loads TensorFlow."""

from rlcompose.algorithms import happo, ppo, qmix, sac
from rlcompose.buffers.nStep import NStepReplay
from rlcompose.buffers.priorities import PrioritisedReplay
from rlcompose.buffers.replay import SampleFromMemory, getBuffer
from rlcompose.buffers.rollouts import Rollout, estimateAdvantages
from rlcompose.buffers.runs import CutIntoRuns, ReplayOfRuns
from rlcompose.contracts import Altered, Bounded, Choices, Described, Image, Picks, World
from rlcompose.errors import BadInput, RunFailed
from rlcompose.loop.batching import checkBatching
from rlcompose.loop.casting import recast
from rlcompose.loop.comparing import ForEachWorld
from rlcompose.loop.critics import loadCritics
from rlcompose.loop.episodes import RunAlgorithm, RunEpisode, buildEpisode, buildLoop
from rlcompose.loop.evaluation import playEpisodes, score
from rlcompose.loop.exploration import ActDDPGOneStep, ActEach, GetExponentialDecayGaussNoise, GetOrnsteinUhlenbeckNoise
from rlcompose.loop.learner import LearnerOf, LossLog
from rlcompose.loop.pools import OpponentPool, Opponents
from rlcompose.loop.schedules import LinearSchedule
from rlcompose.loop.steps import LearnFromBuffer, RunTimeStep, SampleOneStep, StartLearn
from rlcompose.loop.units import Normalise
from rlcompose.process.console import say
from rlcompose.state import Generators
from rlcompose.storage.policies import loadPolicies
from rlcompose.storage.saving import SaveModel, loadFromPickle, restoreVariables, saveToPickle, saveVariables
from rlcompose.storage.trajectories import loadTrajectories

__all__ = [
    "ActDDPGOneStep",
    "ActEach",
    "Altered",
    "BadInput",
    "Bounded",
    "Choices",
    "CutIntoRuns",
    "Described",
    "ForEachWorld",
    "Generators",
    "GetExponentialDecayGaussNoise",
    "GetOrnsteinUhlenbeckNoise",
    "Image",
    "LearnFromBuffer",
    "LearnerOf",
    "LinearSchedule",
    "LossLog",
    "NStepReplay",
    "Normalise",
    "OpponentPool",
    "Opponents",
    "Picks",
    "PrioritisedReplay",
    "ReplayOfRuns",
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
    "happo",
    "loadCritics",
    "loadFromPickle",
    "loadPolicies",
    "loadTrajectories",
    "playEpisodes",
    "ppo",
    "qmix",
    "recast",
    "restoreVariables",
    "sac",
    "saveToPickle",
    "saveVariables",
    "say",
    "score",
]
