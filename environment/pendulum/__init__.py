"""The pendulum: swing a rod up with a motor too weak to lift it."""

from rlcompose.environment.pendulum.pieces import (
    ResetGymPendulum,
    RewardGymPendulum,
    TransitGymPendulum,
    angle_normalize,
    isTerminalGymPendulum,
    observe,
)
from rlcompose.environment.pendulum.world import buildPendulum

__all__ = [
    "ResetGymPendulum",
    "RewardGymPendulum",
    "TransitGymPendulum",
    "angle_normalize",
    "buildPendulum",
    "isTerminalGymPendulum",
    "observe",
]
