"""n-step DQN for any world of discrete, maskable actions. Only `learner` and `graphNetworks` load TensorFlow."""

from rlcompose.dqn.acting import ActEpsilonGreedy, LinearEpsilon, pickBest
from rlcompose.dqn.nStep import NStepReplay

__all__ = ["ActEpsilonGreedy", "LinearEpsilon", "NStepReplay", "pickBest"]
