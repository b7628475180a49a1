"""The keys that training scripts share. A script's own condition adds its world's keys and may move defaults."""

import itertools
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from rlcompose.buffers.miniBatch import Layout
from rlcompose.conditions.base import (
    BOOKKEEPING,
    INPUT_FILE,
    Condition,
    Count,
    CountOrZero,
    NonNegative,
    Positive,
    Share,
)
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import checkPoliciesFit
from rlcompose.process.console import say
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.storage.policies import loadPolicies
from rlcompose.storage.snapshots import findInRun

Episodes: TypeAlias = Annotated[Count, BOOKKEEPING]
Switch: TypeAlias = Annotated[bool, BOOKKEEPING]
Steps: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]
Worlds: TypeAlias = Annotated[int, Field(ge=1, le=10_000)]
Rows: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]
Layers: TypeAlias = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=16)]
PoliciesFile: TypeAlias = Annotated[
    str | None, INPUT_FILE, AfterValidator(lambda source: source and str(findInRun(source, "policies", None)))
]
"""Policies, given by their file or by their run folder. The key then names the file, so that only it is copied."""


class RunCondition(Condition):
    """The keys of every run."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes every random draw of the run."""
    maxEpisode: Episodes = 60_000
    """Episodes to play. A larger number extends a finished run."""
    numWorlds: Worlds = 100
    """Episodes played side by side. The number of updates for each step stays the same."""
    logEvery: Episodes = 500
    """Episodes between rows of metrics.csv."""
    evaluateEvery: Annotated[CountOrZero, BOOKKEEPING] = 1000
    """Episodes between measurements of skill during training; 0 for none."""
    evaluationEpisodes: Annotated[int, Field(ge=1, le=100_000), BOOKKEEPING] = 1000
    """Episodes for each matchup of the closing evaluation. Measurements during training play a fifth as many."""
    saveEvery: Episodes = 1000
    """Episodes between saves of policies.npz."""
    saveAllmodels: Switch = False
    """Also keep a snapshot of the policies at each save."""
    checkpointSeconds: Annotated[NonNegative, BOOKKEEPING] = 60
    """The most work that a kill can lose."""
    keepReplay: Switch = True
    """Keep the replay on disk when the run ends, so that extending the run equals one longer run."""
    pictures: Switch = True
    """End with learningCurve.png and demo.gif."""
    tensorboard: Switch = False
    """Also log the metrics for TensorBoard."""
    threads: Annotated[int, Field(ge=0, le=1024), BOOKKEEPING] = 0
    """Threads that learn; 0 for one on each available core. Results do not depend on it."""

    def replayBytes(self, world: World) -> int:
        """Estimate the bytes of the replay at the run's end, in memory and on disk."""
        return 0

    def memoryNeeded(self, world: World) -> int:
        """Estimate the bytes that the run needs besides its libraries."""
        return 0

    def checkAgainst(self, world: World) -> None:
        """Refuse settings that do not fit the world. It is called before TensorFlow loads."""

    def forPoliciesOf(self, trained: Self) -> Self:
        """Fit these settings to policies that were trained under others, or refuse them. `evaluate` calls it."""
        return self


def _rowWidth(world: World) -> int:
    return Layout(tuple(world.observationSizes), tuple(len(space.low) for space in world.actionSpaces)).width


class ActorCriticCondition(RunCondition):
    """The keys of DDPG and its relatives."""

    layerWidth: Layers = (128, 128)
    """Widths of the hidden layers of actors and critics."""
    learningRateActor: Positive = 0.01
    """Adam's rate for actors."""
    learningRateCritic: Positive = 0.01
    """Adam's rate for critics."""
    gamma: Share = 0.95
    """The discount for each step."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.01
    """How far a target network moves toward its trained network at each update."""
    bufferSize: Count = 1_000_000
    """Steps that the replay holds."""
    minibatchSize: Rows = 1024
    """Replayed steps in each update."""
    learnInterval: Count = 100
    """Steps between learning rounds."""
    learningStart: CountOrZero | None = None
    """The step of the first round; null for minibatchSize × maxTimeStep, or in trainDDPG for minibatchSize."""
    nStep: Annotated[int, Field(ge=1, le=100)] = 1
    """Steps whose rewards a replayed row sums before it bootstraps."""
    prioritised: bool = False
    """Replay a row the more often, the larger its critics' last error."""
    twinCritics: bool = False
    """TD3: train two critics and bootstrap from the lower."""
    targetNoise: NonNegative = 0
    """TD3: the standard deviation of noise on target actions, as a share of half the action range."""
    targetNoiseClip: Positive = 0.5
    """TD3: the bound on that noise, in the same unit."""
    actorDelay: Count = 1
    """TD3: rounds for each update of the actor and the targets."""
    compile: Switch = True
    """Trace each round into one graph. False runs the learner's pieces eagerly, for a debugger."""

    @model_validator(mode="after")
    def _checkLearner(self) -> Self:
        if self.minibatchSize > self.bufferSize:
            raise ValueError(f"minibatchSize={self.minibatchSize} is more than bufferSize={self.bufferSize} holds")
        if not self.targetNoise:
            self.refuseUnused(["targetNoiseClip"], "with targetNoise=0")
        return self

    def firstLearningStep(self, maxTimeStep: int) -> int:
        """Give the step from which the run learns."""
        return self.minibatchSize * maxTimeStep if self.learningStart is None else self.learningStart

    def replayRows(self, world: World) -> int:
        """Give the most steps that this run can put in its replay."""
        return min(self.bufferSize, self.maxEpisode * world.maxTimeStep)

    def replayBytes(self, world: World) -> int:
        return 4 * self.replayRows(world) * _rowWidth(world)

    def memoryNeeded(self, world: World) -> int:
        width, numWorlds = _rowWidth(world), min(self.numWorlds, self.maxEpisode)
        widths = [width // 2, *self.layerWidth]
        numWeights = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
        learner = len(world.actionSpaces) * (8 * numWeights + 2 * self.minibatchSize * sum(widths))
        return 4 * (self.replayRows(world) * width + learner + 2 * numWorlds * world.maxTimeStep * width)

    def checkAgainst(self, world: World) -> None:
        what, remedy = (
            f"a run that replays {self.replayRows(world):,} steps",
            "lower bufferSize, layerWidth or numWorlds",
        )
        checkFitsInMemory(self.memoryNeeded(world), what, remedy)
        if self.maxEpisode * world.maxTimeStep <= (first := self.firstLearningStep(world.maxTimeStep)):
            say(f"warning: learning starts at step {first:,}, and maxEpisode={self.maxEpisode} ends before that")


class MADDPGCondition(ActorCriticCondition):
    """The keys of MADDPG."""

    sharedMinibatch: bool = True
    """Draw one minibatch a round for all agents. False draws one for each agent."""
    localCritic: tuple[str, ...] = ()
    """Teams whose critics see only their own agent (independent DDPG), such as [sheep]."""
    shareWeights: tuple[str, ...] = ()
    """Teams whose members share one actor and one critic, such as [wolves]."""
    frozenTeam: str | None = None
    """A team that plays the policies of frozenPolicies and does not learn."""
    frozenPolicies: PoliciesFile = None
    """The run folder, or the file of policies, that frozenTeam comes from."""

    @model_validator(mode="after")
    def _checkFrozen(self) -> Self:
        if bool(self.frozenTeam) != bool(self.frozenPolicies):
            raise ValueError("frozenTeam and frozenPolicies go together")
        if self.frozenTeam in (*self.localCritic, *self.shareWeights):
            raise ValueError(f"localCritic and shareWeights would do nothing for {self.frozenTeam}, the frozen team")
        return self

    def loadFrozen(self, world: World) -> dict[int, Any]:
        """Give the policy of each agent that does not learn."""
        policies = loadPolicies(self.frozenPolicies) if self.frozenPolicies else []
        return {agent: policies[agent] for agent in world.teams[self.frozenTeam]} if self.frozenTeam else {}

    def checkAgainst(self, world: World) -> None:
        named = {"localCritic": self.localCritic, "shareWeights": self.shareWeights, "frozenTeam": [self.frozenTeam]}
        for key, teams in named.items():
            if unknown := [team for team in teams if team is not None and team not in world.teams]:
                raise BadInput(f"{key}: there is no team {unknown[0]!r}; the teams are {', '.join(world.teams)}")
        if self.frozenPolicies:
            checkPoliciesFit(loadPolicies(self.frozenPolicies), world, self.frozenPolicies)
            if len(world.teams) == 1:
                raise BadInput(f"with {self.frozenTeam} frozen, no agent is left to learn")
        for team in self.shareWeights:
            if len({(world.observationSizes[agent], world.actionSpaces[agent]) for agent in world.teams[team]}) > 1:
                raise BadInput(f"shareWeights: the members of {team!r} differ in what they observe or how they act")
        super().checkAgainst(world)


class NoiseCondition(Condition):
    """The keys of exploration with bounded actions."""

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
