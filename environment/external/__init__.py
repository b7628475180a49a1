"""Gymnasium and PettingZoo environments as worlds, and our worlds as PettingZoo environments."""

from rlcompose.environment.external.drawing import renderEpisode
from rlcompose.environment.external.export import asParallelEnv
from rlcompose.environment.external.worlds import buildGymnasiumWorld, buildPettingZooWorld

__all__ = ["asParallelEnv", "buildGymnasiumWorld", "buildPettingZooWorld", "renderEpisode"]
