"""n-step DQN for any environment of discrete, maskable actions, and its graph networks."""

from rlcompose.buffers.nStep import NStepReplay
from rlcompose.dqn.acting import ActEpsilonGreedy, pickBest
from rlcompose.dqn.design import GraphDesign
from rlcompose.dqn.graphNetworks import GraphQ
from rlcompose.dqn.learner import TrainDQN, TrainQ, maskedTarget
from rlcompose.dqn.policy import GraphPolicy
from rlcompose.dqn.qFunctions import QFunction, QModel

__all__ = [
    "ActEpsilonGreedy",
    "GraphDesign",
    "GraphPolicy",
    "GraphQ",
    "NStepReplay",
    "QFunction",
    "QModel",
    "TrainDQN",
    "TrainQ",
    "maskedTarget",
    "pickBest",
]
