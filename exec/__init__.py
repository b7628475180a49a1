"""One script for each experiment or tool, and what the scripts share."""

from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.grids import evaluateGrid
from rlcompose.exec.experiment.stored import loadRun

__all__ = ["Experiment", "evaluateGrid", "loadRun"]
