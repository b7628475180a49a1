"""The keys of trainHandover."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from rlcompose.conditions import BOOKKEEPING, INPUT_FILE, SPLIT_DATA, Condition, Formerly, RunCondition
from rlcompose.contracts import World
from rlcompose.environment.radio import Population, Site, readDrive
from rlcompose.environment.radio.channel import STATIONS
from rlcompose.environment.radio.drive import Drive
from rlcompose.environment.radio.driveFiles import MissingCell
from rlcompose.environment.userTimes import TimeFormat
from rlcompose.errors import BadInput
from rlcompose.keys.base import CountOrZero, Share
from rlcompose.keys.parsing import readText
from rlcompose.keys.training import Steps
from rlcompose.process.console import say
from rlcompose.process.memory import checkFitsInMemory

__all__ = ["HandoverCondition"]

Metres: TypeAlias = Annotated[float, Field(ge=-1e6, le=1e6)]
Width: TypeAlias = Annotated[int, Field(ge=1, le=1024)]
Rate: TypeAlias = Annotated[float, Field(gt=0, le=1)]
Weight: TypeAlias = Annotated[float, Field(ge=0, le=1000)]

OF_A_SITE = ["stations", "populations", "transmitSnrDb", "shadowingDb", "shadowingMetres"]
OF_A_DRIVE = ["cells", "signal", "noiseDbm", "testShare", "timeFormat"]
USUAL_STEPS = 300


class Users(Condition):
    """One entry of `populations`."""

    speed: Weight = 1
    x: Metres = 0
    y: Metres = 0
    halfWidth: Annotated[float, Field(gt=0, le=1e6)] = 8
    share: Annotated[float, Field(gt=0, le=1e6)] = 1


class RadioCondition(RunCondition):
    """The environment: a simulated site, or a user's measurements."""

    beta: Weight = 3
    """The price of a handover, in bit/s/Hz for one step."""
    maxTimeStep: Steps | None = None
    """Steps in an episode; null for 300, or for as many as short measurements allow."""
    stepSeconds: Annotated[float, Field(ge=0.001, le=3600)] | None = None
    """The length of a step; null for 0.1, or with measurements for a step at each of their times."""
    outageDb: Annotated[float, Field(ge=-60, le=80)] = -8
    """The SNR below which a step counts toward outageShare."""
    stations: Annotated[tuple[tuple[Metres, Metres], ...], Field(min_length=2, max_length=64)] = STATIONS
    """Each station's [x,y] in metres."""
    populations: Annotated[tuple[Users, ...], Field(min_length=1, max_length=64)] = (Users(),)
    """Kinds of user: each one's speed in m/s, the centre and halfWidth of its square, and its share of all users."""
    transmitSnrDb: Annotated[float, Field(ge=0, le=250)] = 70
    """Transmitted power over noise."""
    shadowingDb: Annotated[float, Field(ge=0, le=30)] = 4
    """The standard deviation of shadowing."""
    shadowingMetres: Annotated[float, Field(gt=0, le=1e6)] = 3
    """The distance over which shadowing's correlation falls to 1/e."""
    measurements: Annotated[str | None, INPUT_FILE, SPLIT_DATA] = None
    """A CSV of RSRP or SNR, wide or long, to use in place of the simulation."""
    cells: tuple[str, ...] = ()
    """The columns, or in a long file the cells, to use, in this order; empty for all, in the order of their names."""
    signal: Literal["rsrp", "snr"] | None = None
    """What the measurements are; null to tell from the columns' names, or else from the values."""
    noiseDbm: Annotated[float, Field(ge=-200, le=-20)] | None = None
    """The noise that turns RSRP into SNR; null for −125."""
    testShare: Annotated[float, Field(gt=0, le=1)] = 0.25
    """The share of the measurements, from their end, that only evaluation sees. evaluate also takes 1."""
    timeFormat: TimeFormat = None
    """dayFirst, monthFirst or yearFirst for dates; s, ms, us, ns, days or hhmmss for numbers; null to tell."""
    lenient: Annotated[bool, Formerly(True)] = False
    """Guess at unclear times, ignore masts and take a log of the serving cell alone, each with a warning."""

    @field_validator("populations", mode="before")
    @classmethod
    def _nameUnknownKeys(cls, populations: object) -> object:
        populations = readText(populations, "populations") if isinstance(populations, str) else populations
        listed = populations if isinstance(populations, list | tuple) else [populations]
        return [Users.fromSettings(users) if isinstance(users, dict) else users for users in listed]

    @field_validator("cells", mode="before")
    @classmethod
    def _readNumbersAsNames(cls, cells: object) -> object:
        if isinstance(cells, str) and not cells.lstrip().startswith("["):
            return [name.strip() for name in cells.split(",") if name.strip()]
        cells = readText(cells, "cells") if isinstance(cells, str) else cells
        return list(map(str, cells)) if isinstance(cells, list | tuple) else [str(cells)]

    @field_validator("cells")
    @classmethod
    def _refuseRepeats(cls, cells: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(cells)) < len(cells):
            raise ValueError("a cell is named twice")
        return cells

    def source(self) -> Site | Drive:
        """Give what the traces come from."""
        if self.measurements:
            keys = {key: getattr(self, key) for key in OF_A_DRIVE}
            return readDrive(
                self.measurements, stepSeconds=self.stepSeconds, warn=say if self.lenient else None, **keys
            )
        populations = tuple(Population(**dict(users)) for users in self.populations)
        keys = {key: getattr(self, key) for key in OF_A_SITE} | {"populations": populations}
        return Site(stepSeconds=self.stepSeconds or Site.stepSeconds, **keys)

    def episodeSteps(self) -> int:
        """Give the length of an episode."""
        source = self.source()
        return self.maxTimeStep or max(min(USUAL_STEPS, getattr(source, "longestEpisode", USUAL_STEPS)), 1)

    def checkAgainst(self, world: World) -> None:
        # Not in a validator: evaluate may put a run from a simulated site on measurements, and the reverse.
        if self.measurements:
            self.refuseUnused(OF_A_SITE, "with measurements")
        else:
            self.refuseUnused(OF_A_DRIVE, "without measurements")
        if not self.shadowingDb:
            self.refuseUnused(["shadowingMetres"], "with shadowingDb=0")
        if self.testShare == 1:
            raise BadInput("testShare=1 leaves training no measurements of its own; it is for evaluate")


class HandoverCondition(RadioCondition):
    """The environment and its learner."""

    helpHeading = "A3C"

    maxEpisode: int = 3840
    numWorlds: int = 128
    """Users played side by side, shared among the workers. The gradient is summed over a worker's users."""
    logEvery: int = 256
    evaluateEvery: int = 1280
    evaluationEpisodes: int = 200
    saveEvery: int = 1280
    keepReplay: bool = False
    numWorkers: Annotated[int, Field(ge=1, le=256)] = 1
    """1 is the synchronous runner. More are asynchronous threads (A3C), whose runs cannot be repeated exactly."""
    denseWidth: Width = 32
    """Units of the dense layer."""
    lstmWidth: Width = 32
    """Units of the LSTM."""
    roundSteps: Steps = 20
    """Steps that a worker plays for each update."""
    gamma: Share = 0.95
    """The discount factor."""
    gaeLambda: Share = 0.8
    """1 gives A3C's plain returns; less leans on the values within a rollout, which lowers their noise."""
    rewardScale: Annotated[float, Field(gt=0, le=1000)] = 0.3
    """The learner's factor on rewards."""
    relativeReward: bool = True
    """Let the learner count each reward from the step's highest rate, which takes most of the fading's noise away."""
    entropyWeight: Weight = 0.003
    """The weight of the policy's entropy in the loss."""
    valueWeight: Annotated[float, Field(gt=0, le=1000)] = 0.25
    """The weight of the value's squared error."""
    learningRate: Rate = 0.002
    """RMSProp's initial learning rate."""
    decayEpisodes: CountOrZero = 3840
    """Episodes over which the rate falls to 0, after which it is a twentieth of the first; 0 keeps it."""
    clipEachNorm: Annotated[float, Field(ge=0)] = 40
    """The norm to which each tensor of a gradient is clipped; 0 for no clipping."""
    imitationEpisodes: CountOrZero = 1920
    """Episodes of a rule that the network is fitted to first; 0 starts from random weights."""
    imitationRule: Literal["tunedA3", "alwaysStrongest", "ucb1", "neverSwitch"] = "tunedA3"
    """The rule to imitate."""
    imitationRate: Rate = 0.005
    """RMSProp's rate while it imitates."""
    maxClusters: Annotated[int, Field(ge=1, le=16)] = 1
    """Above 1, users are sorted into up to this many clusters by mean position and speed, each with a network."""
    onlineRate: Annotated[Rate, BOOKKEEPING] = 0.0007
    """RMSProp's constant rate in evaluate --online."""

    @model_validator(mode="after")
    def _checkLearner(self) -> Self:
        self.refuseUnused(["keepReplay"], "for A3C, which has no replay; extending its runs loses nothing")
        if self.numWorkers > self.numWorlds:
            raise ValueError(f"numWorkers={self.numWorkers} need as many users, and numWorlds is {self.numWorlds}")
        if self.measurements:
            self.refuseUnused(["maxClusters"], "with measurements, which are one user's")
        if not self.imitationEpisodes:
            self.refuseUnused(["imitationRule", "imitationRate"], "with imitationEpisodes=0")
        return self

    def forPoliciesOf(self, trained: Self) -> Self:
        if self.maxClusters != trained.maxClusters:
            raise BadInput("maxClusters would do nothing in an evaluation, since the policy keeps its clusters")
        if not self.measurements or (self.measurements, self.cells) == (trained.measurements, trained.cells):
            if self.measurements and self.testShare > trained.testShare:
                say(f"warning: testShare={self.testShare:g} reaches into measurements that the run learned from")
            return self
        known = trained.source().scene["names"]
        if not trained.measurements or (self.cells not in ((), trained.cells) and set(self.cells) != set(known)):
            chosen = self.model_copy(update={"lenient": self.lenient and not trained.lenient})
            say(f"the cells {', '.join(chosen.source().scene['names'])} stand for the policy's {', '.join(known)}")
            return chosen
        try:
            (matched := self.model_copy(update={"cells": tuple(known)})).source()
        except MissingCell as error:
            remedy = "to let other cells stand for them, list those in that order with cells=..."
            raise BadInput(f"{error}. The policy knows {', '.join(known)}; {remedy}") from None
        return matched

    def memoryNeeded(self, world: World) -> int:
        numWeights = 4 * self.lstmWidth * (self.denseWidth + self.lstmWidth) * (self.maxClusters + self.numWorkers)
        episode = 48 * world.maxTimeStep * (world.observationSizes[0] + 12)
        oneRound = 4 * min(self.roundSteps, world.maxTimeStep) * (20 * self.lstmWidth + 4 * self.denseWidth)
        return 32 * numWeights + max(self.numWorlds, 64) * (episode + oneRound)

    def checkAgainst(self, world: World) -> None:
        super().checkAgainst(world)
        checkFitsInMemory(self.memoryNeeded(world), "this run", "lower numWorlds, maxTimeStep or lstmWidth")
