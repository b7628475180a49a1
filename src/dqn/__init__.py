"""n-step DQN for any world of discrete, maskable actions, and its graph networks.

The learner and the networks load TensorFlow, and only once they are asked for.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rlcompose.buffers.nStep import NStepReplay
from rlcompose.dqn.acting import ActEpsilonGreedy, pickBest
from rlcompose.dqn.design import GraphDesign
from rlcompose.dqn.policy import GraphPolicy

if TYPE_CHECKING:
    from rlcompose.dqn.graphNetworks import GraphQ
    from rlcompose.dqn.learner import QFunction, QModel, TrainDQN, TrainQ, maskedTarget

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


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(".graphNetworks" if name == "GraphQ" else ".learner", __name__), name)
