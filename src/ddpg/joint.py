"""The path from which TensorFlow 1 scripts import DDPG's joint wiring."""

from rlcompose.tensorflow1.joint import *  # noqa: F403
from rlcompose.tensorflow1.joint import __all__ as __all__
