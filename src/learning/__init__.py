"""What the actor–critic algorithms share. Importing this loads TensorFlow."""

from rlcompose.learning.models import Actor, ActorCritic, Critic, SeeAgents, bellmanTarget
from rlcompose.learning.network import Network
from rlcompose.learning.targets import UpdateParameters, resetTargetParamToTrainParam
from rlcompose.learning.variants import DelayActor, SmoothTargetAction

__all__ = [
    "Actor",
    "ActorCritic",
    "Critic",
    "DelayActor",
    "Network",
    "SeeAgents",
    "SmoothTargetAction",
    "UpdateParameters",
    "bellmanTarget",
    "resetTargetParamToTrainParam",
]
