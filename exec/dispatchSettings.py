"""The keys of trainDispatch: the city's, the rewards' and the learner's."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from rlcompose.conditions import INPUT_FILE, RunCondition
from rlcompose.conditions.base import CountOrZero, NonNegative, Positive, Share
from rlcompose.conditions.training import Layers, Switch, Worlds
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.memory import checkFitsInMemory

__all__ = ["DispatchCondition"]

MAX_CELLS = 2500

Few: TypeAlias = Annotated[int, Field(ge=1, le=100)]
Rings: TypeAlias = Annotated[int, Field(ge=0, le=100)]
Neighbours: TypeAlias = Annotated[tuple[tuple[int, ...], ...], Field(max_length=MAX_CELLS)]


class CityCondition(RunCondition):
    """The keys of the world."""

    side: Annotated[int, Field(ge=1, le=50)] = 6
    """The map is a grid of side × side hexagons. The presets are 6 and 10."""
    adjacency: Neighbours = ()
    """Any other map, as each cell's neighbours, counted from 0: [[1],[0,2],[1]]."""
    longestTrip: Annotated[int, Field(ge=1, le=5)] | None = None
    """The most steps that a trip takes; null for 3, or 5 on a map of 100 cells or more."""
    citySeed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes the cells' demand. It is the same in training and evaluation, and for every seed."""
    trips: Annotated[str | None, INPUT_FILE] = None
    """A CSV or Parquet file of NYC TLC trip records, which gives the map and the demand."""
    numZones: Annotated[int, Field(ge=2, le=263)] = 36
    """How many of the trips' busiest zones are kept."""
    zones: tuple[Annotated[int, Field(ge=1, le=263)], ...] = ()
    """The zones to keep, by TLC's numbers, in place of the busiest."""
    foldDates: bool | None = None
    """True makes one day of all the trips' dates, false their mean day; null folds only sparse records."""
    demandScale: Annotated[float, Field(gt=0, le=1000)] = 1
    """A factor on the number of orders."""
    driversPerCell: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Drivers that each cell starts with; null for 10, or with trips as many as the mean load needs."""
    maxTimeStep: Annotated[int, Field(ge=1, le=144)] = 144
    """The steps of ten minutes after which the day ends."""
    fleetManagement: bool = False
    """Offer idle drivers a free move to each neighbour."""
    forcedAcceptance: bool = False
    """Do not offer "stay"."""
    orderValue: bool = False
    """Let each candidate show its advantage by the tabular rule."""
    neighbourRings: Rings = 0
    """A cell also observes the mean observation of rings 1 to this."""
    rewardSharing: Literal["own", "city", "rings", "neighbours", "potential", "balance"] = "own"
    """With credit=cells, the income that a cell is paid: its own, the city's mean, the mean over its rings, a sum of
    each ring's mean under either of two weightings, or none at all, which leaves only the balance."""
    rewardRings: Rings | None = None
    """The last ring that shares rewards; null for the longest trip, up to 5."""
    balanceWeight: NonNegative = 0
    """Also pay this × the balance of drivers and orders, averaged over those rings."""
    tabularGamma: Share = 0.9
    """The discount of the tabular rule and of orderValue."""
    tabularRounds: Few = 24
    """Rounds of 8 training days on which the tabular rule's values are fitted."""
    bound: Switch = True
    """End with the hindsight bound too, a linear program for each day."""

    @model_validator(mode="after")
    def _checkCity(self) -> Self:
        if self.trips:
            self.refuseUnused(["side", "adjacency", "longestTrip", "citySeed"], "with trips")
        else:
            self.refuseUnused(["numZones", "zones", "foldDates"], "without trips")
        if self.zones:
            self.refuseUnused(["numZones"], "with zones")
        if self.adjacency:
            self.refuseUnused(["side"], "with adjacency")
        if self.rewardSharing in ("own", "city") and not self.balanceWeight:
            self.refuseUnused(["rewardRings"], f"with rewardSharing={self.rewardSharing} and no balanceWeight")
        if self.rewardSharing == "balance" and not self.balanceWeight:
            raise ValueError("rewardSharing=balance pays nothing unless there is a balanceWeight")
        if self.rewardSharing == "potential" and (self.rewardRings or 0) > 5:
            raise ValueError("rewardSharing=potential has weights only up to rewardRings=5")
        return self

    def forPoliciesOf(self, trained: Self) -> Self:
        """Read other trips onto the zones that the policies know."""
        from rlcompose.exec.dispatchCity import buildCity  # late, since that module needs this one

        if bool(self.trips) != bool(trained.trips) or (self.numZones, self.zones) != (trained.numZones, trained.zones):
            raise BadInput("a dispatcher knows the cells that it was trained on, and these keys would give it others")
        if self.trips == trained.trips:
            return self
        zones = tuple(map(int, buildCity(trained)[0].cityMap.names or ()))
        return self.model_copy(update={"zones": zones, "numZones": self.defaults()["numZones"]})


class DispatchCondition(CityCondition):
    """The keys of hierarchical PPO."""

    maxEpisode: int = 80
    """Days to play. A larger number extends a finished run."""
    numWorlds: int = 5
    """Days played side by side."""
    logEvery: int = 5
    evaluateEvery: int = 20
    """Days between validations, of which the best gives the run's policy; 0 keeps the last policy."""
    saveEvery: int = 20
    evaluationEpisodes: int = 20
    grouping: Literal["learned", "one", "random", "demand"] = "learned"
    """Which cells share networks: as the upper policy learns, all, fixed at random, or by their level of demand."""
    numGroups: Annotated[int, Field(ge=2, le=64)] = 4
    """Pairs of an actor and a critic."""
    learningRateGroups: Positive = 1e-4
    """Adam's rate for the upper policy."""
    groupInterval: Annotated[int, Field(ge=2, le=10_000)] = 10
    """The upper policy is updated after each batch that brings its unused days to this many."""
    layerWidth: Layers = (32,)
    """Widths of the tanh layers that give each code."""
    learningRateActor: Positive = 0.01
    """Adam's rate for actors."""
    learningRateCritic: Positive = 0.01
    """Adam's rate for critics."""
    decayEpisodes: CountOrZero = 0
    """Days over which both rates fall to a twentieth; 0 keeps them."""
    episodesPerUpdate: Worlds | None = None
    """Days that an update learns from, a multiple of numWorlds; null for numWorlds."""
    numPasses: Few = 2
    """Passes over those days in an update."""
    numMinibatches: Few = 4
    """Steps of each network in a pass."""
    credit: Literal["drivers", "cells"] = "drivers"
    """Whose later rewards judge a pick: those of the driver who made it, or of its cell, as in the paper."""
    marginalWeight: Share = 0.7
    """With credit=drivers, how far a cell's value leans from its drivers' mean return to that of the last to pick."""
    gamma: Share = 0.97
    """The discount for each step."""
    gaeLambda: Share = 0.5
    """GAE's lambda; 1 gives Monte Carlo returns."""
    rewardScale: Positive = 0.2
    """The learner's factor on rewards. It matters only without normaliseAdvantages or normaliseValues."""
    clipRatio: Positive = 0.2
    """How far from 1 a ratio of probabilities is rewarded for moving."""
    entropyWeight: NonNegative = 0.01
    """The weight of the bonus for entropy."""
    clipNorm: NonNegative = 0.5
    """The longest gradient of an actor or a critic; 0 for any."""
    normaliseAdvantages: bool = True
    """Standardise each group's advantages in each update."""
    normaliseValues: bool = True
    """Let critics learn values in units of the running mean and deviation of their targets."""
    clipValue: NonNegative = 0.2
    """How far a value is rewarded for moving in an update; 0 for any distance."""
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
            self.refuseUnused(unused, f"with grouping={self.grouping}")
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
