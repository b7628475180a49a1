"""What the actor–critic algorithms share. Importing this loads TensorFlow."""

from rlcompose.learning.models import Actor, ActorCritic, Critic, bellmanTarget
from rlcompose.learning.network import Network
from rlcompose.learning.targets import UpdateParameters, resetTargetParamToTrainParam
from rlcompose.learning.variants import DelayActor, SmoothTargetAction
from rlcompose.learning.views import SeeAgents, SeeNeighbours

__all__ = [
    "Actor",
    "ActorCritic",
    "Critic",
    "DelayActor",
    "Network",
    "SeeAgents",
    "SeeNeighbours",
    "SmoothTargetAction",
    "UpdateParameters",
    "bellmanTarget",
    "resetTargetParamToTrainParam",
]
