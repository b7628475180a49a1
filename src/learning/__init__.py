"""What algorithms are made of: networks, losses, updates and rounds. TensorFlow loads only when it is first used."""

from rlcompose.learning.algorithm import Algorithm, Losses
from rlcompose.learning.building import Design, DrawModel
from rlcompose.learning.costs import Costs, Sum, bellmanTarget, meanOver, squaredError
from rlcompose.learning.dense import Dense
from rlcompose.learning.ensembles import EnsembleActor, Lot
from rlcompose.learning.heads import Gaussian, Greedy, Softmax, Tanh, distributionOf
from rlcompose.learning.inferring import InferPolicies
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, ActorCritic, Critic, ValueHead
from rlcompose.learning.network import Network, Together
from rlcompose.learning.offPolicy import actionOfOutsider, buildReplay, learnInRounds, learnOffPolicy
from rlcompose.learning.onPolicy import learnOnPolicy
from rlcompose.learning.rates import ScaleRates
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.updates import DelayActor, TrainActor, TrainCritic, Trainers, Update, UpdateParameters
from rlcompose.learning.views import HideActions, SeeAgents, SeeNeighbours, SeeState
from rlcompose.learning.wiring import learnerAround

__all__ = [
    "Actor",
    "ActorCritic",
    "Algorithm",
    "Costs",
    "Critic",
    "DelayActor",
    "Dense",
    "Design",
    "DrawModel",
    "EnsembleActor",
    "Gaussian",
    "Greedy",
    "HideActions",
    "InferPolicies",
    "Losses",
    "Lot",
    "Network",
    "Round",
    "RunRounds",
    "ScaleRates",
    "SeeAgents",
    "SeeNeighbours",
    "SeeState",
    "Softmax",
    "Step",
    "Sum",
    "Tanh",
    "Together",
    "TrainActor",
    "TrainCritic",
    "Trainers",
    "Update",
    "UpdateParameters",
    "ValueHead",
    "actionOfOutsider",
    "bellmanTarget",
    "buildReplay",
    "distributionOf",
    "learnInRounds",
    "learnOffPolicy",
    "learnOnPolicy",
    "learnerAround",
    "meanOver",
    "squaredError",
    "tf",
]
