"""Animations and plots. None needs a display, and none imports TensorFlow."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlcompose.visualize.animation import VisualizeGymPendulum

__all__ = ["VisualizeGymPendulum"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        from rlcompose.visualize import animation

        return getattr(animation, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
