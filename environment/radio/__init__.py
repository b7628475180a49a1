"""Handover: a moving user picks a base station at each step, on a simulated or a measured channel."""

from rlcompose.environment.radio.channel import Site
from rlcompose.environment.radio.driveFiles import readDrive
from rlcompose.environment.radio.link import BestRate
from rlcompose.environment.radio.motion import Population
from rlcompose.environment.radio.rules import EventA3, FollowRule
from rlcompose.environment.radio.world import buildRadio, onTraces, tunedA3

__all__ = ["BestRate", "EventA3", "FollowRule", "Population", "Site", "buildRadio", "onTraces", "readDrive", "tunedA3"]
