"""PPO as pieces for any world, and hierarchical PPO for cells in groups. Importing this loads TensorFlow."""

from rlcompose.learning.families import ValueScale
from rlcompose.dispatch.credit import CreditCells, CreditDrivers
from rlcompose.dispatch.grouping import FixedGroups, UpperPolicy, groupsByLevel
from rlcompose.dispatch.groups import Group, UpdateGroups
from rlcompose.dispatch.learner import LearnInGroups
from rlcompose.dispatch.networks import Architecture
from rlcompose.dispatch.picks import judgeTurns, pickInTurn, traceTurns
from rlcompose.dispatch.losses import ActorLoss, CriticLoss, Decisions, Penalise, Returns, standardise
from rlcompose.ppo.teams import LearnOnPolicy, TrainClippedActor, TrainValue
from rlcompose.dispatch.update import TrainInPasses

__all__ = [
    "ActorLoss",
    "Architecture",
    "CreditCells",
    "CreditDrivers",
    "CriticLoss",
    "Decisions",
    "FixedGroups",
    "Group",
    "LearnInGroups",
    "LearnOnPolicy",
    "Penalise",
    "Returns",
    "TrainClippedActor",
    "TrainInPasses",
    "TrainValue",
    "UpdateGroups",
    "UpperPolicy",
    "ValueScale",
    "groupsByLevel",
    "judgeTurns",
    "pickInTurn",
    "standardise",
    "traceTurns",
]
