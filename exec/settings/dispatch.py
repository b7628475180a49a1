"""The keys of trainDispatch: the learner's, beside the city's."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rlcompose.conditions import Formerly
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.exec.settings.city import CityCondition, Few
from rlcompose.keys.base import CountOrZero, NonNegative, Positive, Share
from rlcompose.keys.training import Layers, Switch, Worlds
from rlcompose.process.memory import checkFitsInMemory

__all__ = ["DispatchCondition"]


class DispatchCondition(CityCondition):
    """The keys of hierarchical PPO."""

    helpHeading = "PPO"

    maxEpisode: int = 80
    """Days to play. A larger number extends a finished run."""
    numWorlds: int = 5
    """Days played side by side."""
    logEvery: int = 5
    evaluateEvery: int = 20
    """Days between validations, of which the best gives the run's policy; 0 keeps the last policy."""
    saveEvery: int = 20
    evaluationEpisodes: int = 20
    keepReplay: bool = False
    grouping: Annotated[Literal["one", "learned", "random", "demand"], Formerly("learned")] = "one"
    """Which cells share networks: all, as the paper's upper policy learns, fixed at random, or by their demand."""
    numGroups: Annotated[int, Field(ge=2, le=64)] = 4
    """Pairs of an actor and a critic, unless grouping=one."""
    learningRateGroups: Positive = 1e-4
    """Adam's learning rate for the upper policy."""
    groupInterval: Annotated[int, Field(ge=2, le=10_000)] = 10
    """The upper policy is updated after each batch that brings its unused days to this many."""
    layerWidth: Layers = (32,)
    """Widths of the tanh layers that give each code."""
    learningRateActor: Positive = 0.01
    """Adam's learning rate for actors."""
    learningRateCritic: Positive = 0.01
    """Adam's learning rate for critics."""
    decayEpisodes: CountOrZero = 0
    """Days over which both rates fall to a twentieth; 0 keeps them."""
    episodesPerUpdate: Worlds | None = None
    """Days that an update learns from, a multiple of numWorlds; null for numWorlds."""
    numPasses: Few = 2
    """Epochs over those days in an update."""
    numMinibatches: Few = 4
    """Steps of each network in an epoch."""
    credit: Literal["drivers", "cells"] = "drivers"
    """Whose later rewards judge a pick: those of the driver who made it, or of its cell, as in the paper."""
    marginalWeight: Share = 0.7
    """With credit=drivers, how far a cell's value leans from its drivers' mean return to that of the last to pick."""
    gamma: Share = 0.97
    """The discount factor."""
    gaeLambda: Share = 0.5
    """GAE's lambda; 1 gives Monte Carlo returns."""
    rewardScale: Positive = 0.2
    """The learner's factor on rewards. It matters only without normaliseAdvantages or normaliseValues."""
    clipRatio: Positive = 0.2
    """The clipping range of the probability ratio."""
    entropyWeight: NonNegative = 0.01
    """The weight of the bonus for entropy."""
    clipNorm: NonNegative = 0.5
    """The norm to which gradients are clipped; 0 for no clipping."""
    normaliseAdvantages: bool = True
    """Standardise each group's advantages in each update."""
    normaliseValues: bool = True
    """Let critics learn values in units of the running mean and deviation of their targets."""
    clipValue: NonNegative = 0.2
    """The clipping range of the value loss; 0 for no clipping."""
    huberDelta: NonNegative = 10
    """The error from which the value loss is linear; 0 keeps it squared."""
    l1Penalty: NonNegative = 0
    """The weight of Σ|w| in the losses of actors and critics."""
    l2Penalty: NonNegative = 0
    """The weight of Σw² in them."""
    compile: Switch = True
    """Trace each step of an update into a graph. False runs the losses eagerly, for a debugger."""

    @model_validator(mode="after")
    def _checkLearner(self) -> Self:
        self.refuseUnused(["keepReplay"], "for PPO, which has no replay; extending its runs loses nothing")
        if self.grouping != "learned":
            unused = ["learningRateGroups", "groupInterval", *["numGroups"] * (self.grouping == "one")]
            self.refuseUnused(unused, f"with grouping={self.grouping}; add grouping=learned")
        if self.credit == "cells":
            self.refuseUnused(["marginalWeight"], "with credit=cells")
        else:
            self.refuseUnused(
                ["rewardSharing", "rewardRings", "balanceWeight"], "with credit=drivers; add credit=cells"
            )
        if self.normaliseAdvantages and self.normaliseValues:
            self.refuseUnused(["rewardScale"], "while both advantages and values are normalised")
        if self.days % self.numWorlds:
            raise ValueError(
                f"episodesPerUpdate={self.episodesPerUpdate} must be a multiple of numWorlds={self.numWorlds}"
            )
        return self

    @property
    def days(self) -> int:
        """The days in an update."""
        return self.episodesPerUpdate or self.numWorlds

    def memoryNeeded(self, world: World) -> int:
        seen, state = world.observationSizes[0], world.reset().size
        codes = seen * sum(self.layerWidth) // (2 * self.numMinibatches)
        learner = self.maxTimeStep * self.days * (5 * seen + 6 * state + codes) + 40 * max(self.layerWidth) ** 2
        return 4 * (learner + 3 * self.maxTimeStep * min(self.evaluationEpisodes, 10) * state)

    def checkAgainst(self, world: World) -> None:
        remedy = "lower numWorlds, episodesPerUpdate, layerWidth or demandScale"
        checkFitsInMemory(self.memoryNeeded(world), "learning in this city", remedy)
        for bound in world.hindsight.values():
            checkFitsInMemory(getattr(bound, "bytesNeeded", 0), "the bound for this city", "set bound=false")
        if self.grouping in ("random", "demand") and self.numGroups > (numCells := len(world.scene["neighbours"])):
            raise BadInput(f"numGroups={self.numGroups} fixed groups need as many cells, and the map has {numCells}")
