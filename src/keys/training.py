"""The keys that training scripts share. A script's own condition adds its environment's keys and may move defaults."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, JsonValue, model_validator

from rlcompose.contracts import World
from rlcompose.keys.base import (
    BOOKKEEPING,
    INPUT_FILE,
    UNLISTED,
    Condition,
    Count,
    CountOrZero,
    NonNegative,
    OnlyWith,
)
from rlcompose.loop.budget import Budget, Intervals
from rlcompose.loop.learner import LearnerOf
from rlcompose.process.console import say
from rlcompose.storage.snapshots import findInRun

Episodes: TypeAlias = Annotated[Count, BOOKKEEPING]
StepsApart: TypeAlias = Annotated[Count | None, BOOKKEEPING, OnlyWith("maxSteps")]
Switch: TypeAlias = Annotated[bool, BOOKKEEPING]
Steps: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]
Worlds: TypeAlias = Annotated[int, Field(ge=1, le=10_000)]
Rows: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]
Layers: TypeAlias = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=16)]
PoliciesFile: TypeAlias = Annotated[
    str | None, INPUT_FILE, AfterValidator(lambda source: source and str(findInRun(source, "policies", None)))
]
"""Policies, given by their file or by their run folder. The key then names the file, so that only it is copied."""
IN_STEPS = {"logEvery": "logSteps", "evaluateEvery": "evaluateSteps", "saveEvery": "saveSteps"}
"""For each interval in episodes, the key that gives it in steps."""
BUDGET_KEYS = (*Budget._fields, *IN_STEPS.values())
"""The keys that say how long a run trains, and those that only a budget of steps allows."""


class RunCondition(Condition):
    """The keys of every run."""

    helpHeading = "Length, validation and saving"
    helpFirst = ("env", "scenario", "learner", "seed", "maxEpisode", "maxSteps", "layerWidth", "gamma", "startFrom")

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes every random draw of the run."""
    maxEpisode: Episodes = 60_000
    """Episodes to play. A larger number extends a finished run."""
    maxSteps: Annotated[Count | None, BOOKKEEPING] = None
    """Steps to play, summed over all environments, in place of maxEpisode. The run ends with the batch that reaches
    them, and its progress, logs, validation and curves go by steps. A larger number extends a finished run."""
    targetReturn: Annotated[float | None, BOOKKEEPING] = None
    """Stop early, at the first validation in which every team that learns has at least this mean return."""
    numWorlds: Worlds = 100
    """Environments that are played in parallel. The number of updates for each step stays the same."""
    logEvery: Episodes = 500
    """Episodes between rows of metrics.csv."""
    evaluateEvery: Annotated[CountOrZero, BOOKKEEPING] = 1000
    """Episodes between validations during training; 0 for none."""
    evaluationEpisodes: Annotated[int, Field(ge=1, le=100_000), BOOKKEEPING] = 1000
    """Episodes for each matchup of the final evaluation. Validations play a fifth as many."""
    saveEvery: Episodes = 1000
    """Episodes between saves of policies.npz."""
    logSteps: StepsApart = None
    """With maxSteps: steps between rows of metrics.csv; null for those of logEvery episodes of full length."""
    evaluateSteps: StepsApart = None
    """With maxSteps: steps between validations; null for those of evaluateEvery episodes of full length."""
    saveSteps: StepsApart = None
    """With maxSteps: steps between saves of policies.npz; null for those of saveEvery episodes of full length."""
    saveAllmodels: Switch = False
    """Also keep a snapshot of the policies at each save."""
    checkpointSeconds: Annotated[NonNegative, BOOKKEEPING] = 60
    """Seconds between checkpoints, and so the most work that a crash can lose."""
    keepReplay: Switch = True
    """Keep the replay on disk when the run ends, so that extending the run equals one longer run."""
    pictures: Switch = True
    """End with learningCurve.png and demo.gif."""
    tensorboard: Switch = False
    """Also log the metrics for TensorBoard."""
    threads: Annotated[int, Field(ge=0, le=1024), BOOKKEEPING] = 0
    """Threads that learn; 0 for one on each available core. Results do not depend on it."""
    suggested: Annotated[dict[str, JsonValue], BOOKKEEPING, UNLISTED] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The settings that came from shipped conditions. They are not refused where they would do nothing."""

    @model_validator(mode="after")
    def _checkBudget(self) -> Self:
        for inEpisodes, inSteps in {"maxEpisode": "maxSteps", **IN_STEPS}.items():
            if getattr(self, inSteps):
                self.refuseUnused([inEpisodes], f"with {inSteps}; give one of the two")
        if self.targetReturn is not None and not self.validates:
            raise ValueError("targetReturn is judged in validation, which evaluateEvery=0 turns off")
        return self

    @property
    def budget(self) -> Budget:
        return Budget(self.maxEpisode, self.maxSteps, self.targetReturn)

    @property
    def validates(self) -> bool:
        """Whether skill is measured during training."""
        return bool(self.evaluateEvery or self.evaluateSteps)

    def intervals(self, world: World) -> Intervals:
        """Give how often the run logs, validates and saves, in the unit of its budget."""
        ofEpisode = self.budget.spent(1, world.maxTimeStep)
        return Intervals(*(getattr(self, own) or getattr(self, key) * ofEpisode for key, own in IN_STEPS.items()))

    def mostSteps(self, world: World) -> int:
        """Give the most steps that the run can play, with those by which its last batch may pass `maxSteps`."""
        return (self.maxSteps or 0) + (self.numWorlds if self.maxSteps else self.maxEpisode) * world.maxTimeStep

    def warnIfOverBy(self, firstUpdate: int, world: World) -> None:
        """Say so if the run would end before the step of its first update."""
        if (self.maxSteps or self.mostSteps(world)) <= firstUpdate:
            say(f"warning: learning starts at step {firstUpdate:,}, and {self.budget} ends before that")

    def learns(self, team: str) -> bool:
        """Tell whether a team's policies are trained."""
        return True

    def replayBytes(self, world: World) -> int:
        """Estimate the bytes of the replay at the run's end, in memory and on disk."""
        return 0

    def memoryNeeded(self, world: World) -> int:
        """Estimate the bytes that the run needs besides its libraries."""
        return 0

    def checkAgainst(self, world: World) -> None:
        """Refuse settings that do not fit the environment. It is called before TensorFlow loads."""

    def prepare(self, learner: LearnerOf, world: World, isResumed: bool) -> LearnerOf:
        """Give the learner as these settings have it play. `run.train` calls this with any learner."""
        return learner

    def forPoliciesOf(self, trained: Self) -> Self:
        """Fit these settings to policies that were trained under others, or refuse them. `evaluate` calls it."""
        return self


class NoiseCondition(Condition):
    """The keys of exploration with bounded actions."""

    helpHeading = "Exploration noise for continuous actions"

    noise: Literal["gaussian", "ornsteinUhlenbeck"] = "gaussian"
    """Exploration for bounded actions: independent draws, or draws that drift."""
    noiseScale: NonNegative = 0.1
    """The standard deviation of each draw, as a share of half the action range."""
    noiseDecay: Annotated[float, Field(gt=0, le=1)] = 1
    """The factor on noiseScale for each step after noiseDecayStart."""
    noiseDecayStart: CountOrZero = 0
    """The step from which the noise decays."""

    @model_validator(mode="after")
    def _checkNoise(self) -> Self:
        if not self.noiseScale:
            self.refuseUnused(["noise", "noiseDecay"], "with noiseScale=0")
        if self.noiseDecay == 1:
            self.refuseUnused(["noiseDecayStart"], "with noiseDecay=1")
        return self
