"""The keys of trainNewcomer, and the founders that they may name."""

import itertools
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from rlcompose.algorithms import ppo
from rlcompose.conditions import INPUT_FILE, ActorCriticCondition, NoiseCondition
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.keys.base import Count, CountOrZero, NonNegative, Presets
from rlcompose.keys.training import BUDGET_KEYS, Steps
from rlcompose.learning import Design
from rlcompose.run.checkpoint import statePath
from rlcompose.run.migrations import upgraded
from rlcompose.state import unpackState
from rlcompose.storage.files import PathLike, readArchive, readJson

__all__ = ["NewcomerCondition", "readFounders"]

DISTILLATION_KEYS = ["distilEpisodes", "distilUpdates", "distilNoise"]
JOINING_KEYS = ["start", "founders", "founderEpisodes", *DISTILLATION_KEYS]


def readFounders(source: PathLike) -> list[dict[str, Any]]:
    """Give the state of each model of a run, from its folder or from its checkpoint's file."""
    checkpoint = statePath(source) if Path(source).is_dir() else Path(source)
    saved, summary = readArchive(checkpoint, "checkpoint"), checkpoint.parent.parent / "summary.json"
    if "navigators" not in saved["script"]:
        raise BadInput(f"{checkpoint} is not from a run of trainNewcomer")
    if summary.exists() and saved["loop"]["episode"] != readJson(summary, "summary")["episodes"]:
        raise BadInput(f"{checkpoint} is from before its run's last batch; extend that run to a multiple of numWorlds")
    return upgraded(unpackState(saved["script"]["navigators"]))


class NewcomerCondition(NoiseCondition, ActorCriticCondition):
    """Founders learn to navigate, newcomers join, and all go on learning."""

    numFounders: Annotated[int, Field(ge=2, le=200)] = 4
    """Agents in the first team."""
    numNewcomers: Annotated[int, Field(ge=0, le=200)] = 1
    """Agents that join. With 0 the run only trains founders, for maxEpisode episodes."""
    numNeighbours: Annotated[int, Field(ge=1, le=100)] = 3
    """The nearest agents that each actor observes and each critic sees."""
    numTargets: Annotated[int, Field(ge=1, le=400)] = 2
    """Agent i wants target i mod numTargets."""
    maxTimeStep: Steps = 100
    """Steps in an episode."""
    start: Literal["distilled", "distilledActor", "scratch"] = "distilled"
    """A newcomer's actor and critic are distilled; or only its actor is; or all agents start untrained."""
    founders: Annotated[str | None, INPUT_FILE] = None
    """A finished run of this script whose whole team are the founders; null trains them, in the folder founders/."""
    founderEpisodes: Count = 3000
    """Episodes that the founders train for. The run's budget counts from when the newcomers join."""
    distilEpisodes: Annotated[int, Field(ge=1, le=10_000)] = 200
    """Noise-free episodes of the founders that the distillation learns from."""
    distilUpdates: Annotated[int, Field(ge=1, le=10**7)] = 3000
    """Adam steps that fit the newcomer's actor, and as many for its critic."""
    distilNoise: NonNegative = 0.5
    """How far from their own actions the founders' critics are also asked, as a share of half the action range."""

    presets: ClassVar[Presets] = {"learner": {"masac": {"twinCritics": True}, "mappo": ppo.STEPS}}
    maxEpisode: int = 3000
    numWorlds: int = 50
    logEvery: int = 100
    evaluateEvery: int = 100
    evaluationEpisodes: int = 500
    saveEvery: int = 500
    layerWidth: tuple[int, ...] = (64, 64)
    learningRateActor: float = 0.003
    learningRateCritic: float = 0.005
    gamma: float = 0.85
    tau: float = 0.05
    bufferSize: int = 50_000
    minibatchSize: int = 256
    learnInterval: int = 50
    learningStart: CountOrZero | None = 5000
    noiseScale: float = 0.6

    @field_validator("founders")
    @classmethod
    def _nameTheCheckpoint(cls, source: str | None) -> str | None:
        if not source or not Path(source).is_dir():
            return source
        if not Path(source, "summary.json").is_file():
            raise ValueError("that folder holds no finished run")
        return str(statePath(source))

    @model_validator(mode="after")
    def _checkPhases(self) -> Self:
        if self.numNeighbours >= self.numFounders:
            raise ValueError(f"each of {self.numFounders} founders cannot have numNeighbours={self.numNeighbours}")
        if self.numTargets > self.numFounders + self.numNewcomers:
            raise ValueError(f"with numTargets={self.numTargets}, no agent would want the last target")
        if not self.numNewcomers:
            self.refuseUnused(JOINING_KEYS, "with numNewcomers=0")
        if self.start == "scratch":
            self.refuseUnused(JOINING_KEYS[1:], "with start=scratch")
        if self.start == "distilledActor" or not self._design.seesActions:
            self.refuseUnused(["distilNoise"], "where no critic of actions is distilled")
        if self.memory:
            raise ValueError(
                "memory cannot work here: a critic's neighbours change at each step, and distilling has no past"
            )
        if self.pooledCritic:
            raise ValueError("pooledCritic cannot work here, where each critic sees its neighbours")
        if self.startFrom and self.isWarm:
            raise ValueError("startFrom would replace the founders; name their run as founders, or add start=scratch")
        if self.founders:
            self.refuseUnused(["founderEpisodes"], "with founders from another run")
        return self

    @property
    def _design(self) -> Design:
        own = self.ofTeam("team")
        return own.algorithm.design(own)

    @property
    def isWarm(self) -> bool:
        """Whether anybody is trained when the run's own episodes begin."""
        return self.numNewcomers > 0 and self.start != "scratch"

    def ofFounders(self) -> Self:
        """Give the condition of the run that trains the founders."""
        alone = {"numNewcomers": 0, "numTargets": min(self.numTargets, self.numFounders), "keepReplay": False}
        shared = {key: value for key, value in self.settings().items() if key not in (*JOINING_KEYS, *BUDGET_KEYS)}
        return self.fromSettings(shared | alone | {"maxEpisode": self.founderEpisodes})

    def memoryNeeded(self, world: World) -> int:
        seen = (self.numNeighbours + 1) * (world.observationSizes[0] + 2) + 2 * max(self.layerWidth)
        numDemonstrated = self.isWarm * self.distilEpisodes * self.maxTimeStep * self.numFounders
        return super().memoryNeeded(world) + 12 * numDemonstrated * (seen + self.numFounders)

    def checkAgainst(self, world: World) -> None:
        super().checkAgainst(world)
        if not self.founders:
            return
        models = readFounders(self.founders)
        if len(models) != self.numFounders:
            raise BadInput(f"{self.founders} holds a team of {len(models)}; give numFounders={len(models)}")
        theirs = models[0]["actor"]["network"]["shapes"][::2], len(models[0]["critic"])
        widths = [world.observationSizes[0], *self.layerWidth, self._design.head(world.actionSpaces[0]).size]
        if models[0].keys() - {"actor", "critic"} != self._design.keep().keys():
            raise BadInput(f"the founders in {self.founders} had another learner")
        if theirs != ([list(pair) for pair in itertools.pairwise(widths)], self._design.numCritics):
            raise BadInput(f"the founders in {self.founders} had another layerWidth, numNeighbours or twinCritics")
