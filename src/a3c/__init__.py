"""A3C with an LSTM, for one agent that picks among options."""

from rlcompose.a3c.clusters import Clusters, findClusters
from rlcompose.a3c.imitation import imitate
from rlcompose.a3c.learner import Learner, buildNetworks
from rlcompose.a3c.losses import ActorCriticLoss, DiscountReturns, ImitationLoss
from rlcompose.a3c.network import RecurrentActorCritic, scalingOf
from rlcompose.a3c.online import LearnOnline
from rlcompose.a3c.optimizer import SharedRMSProp
from rlcompose.a3c.policy import RecurrentPolicy, randomPolicy
from rlcompose.a3c.runners import RunOnThreads, Worker

__all__ = [
    "ActorCriticLoss",
    "Clusters",
    "DiscountReturns",
    "ImitationLoss",
    "LearnOnline",
    "Learner",
    "RecurrentActorCritic",
    "RecurrentPolicy",
    "RunOnThreads",
    "SharedRMSProp",
    "Worker",
    "buildNetworks",
    "findClusters",
    "imitate",
    "randomPolicy",
    "scalingOf",
]
