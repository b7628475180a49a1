"""Run folders: logging, checkpoints and exact resume, for every training script."""

from rlcompose.process.machine import prepareProcess
from rlcompose.run.checkpoint import loadState
from rlcompose.run.run import Run

__all__ = ["Run", "loadState", "prepareProcess"]
