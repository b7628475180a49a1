"""The path from which TensorFlow 1 scripts import DDPG's separate wiring."""

from rlcompose.tensorflow1.separate import *  # noqa: F403
from rlcompose.tensorflow1.separate import __all__ as __all__
