"""The keys that algorithms share. Each algorithm's `Settings` adds its own."""

from typing import Annotated

from pydantic import Field

from rlcompose.buffers.runs import CutIntoRuns
from rlcompose.contracts import World
from rlcompose.keys.base import Condition, Count, CountOrZero, OnlyWith, Positive, Share
from rlcompose.keys.training import Layers, Rows, RunCondition, Switch


class LearnerSettings(RunCondition):
    """The keys of every algorithm with actors and critics."""

    helpHeading = "Networks and updates"

    layerWidth: Layers = (128, 128)
    """Widths of the hidden layers of actors and critics."""
    learningRateActor: Positive = 0.01
    """Adam's learning rate for actors."""
    learningRateCritic: Positive = 0.01
    """Adam's learning rate for critics, and in Q-learning for all networks."""
    decaySteps: CountOrZero = 0
    """Steps over which both rates fall to a twentieth; 0 keeps them."""
    gamma: Share = 0.95
    """The discount factor."""
    minibatchSize: Rows = 1024
    """Transitions in each minibatch."""
    learnInterval: Count = 100
    """Environment steps between updates. PPO waits for the end of their episodes."""
    memory: bool = False
    """Make the actors and critics recurrent, with an LSTM over the episode's past observations."""
    memoryWidth: Annotated[int, Field(ge=1, le=1024), OnlyWith("memory")] = 32
    """The LSTM's units."""
    memorySteps: Annotated[int, Field(ge=1, le=10_000), OnlyWith("memory")] = 40
    """The fewest steps that the LSTM is trained over. Episodes of up to twice as many steps are learned whole."""
    compile: Switch = True
    """Trace each update into one graph. False runs the learner's pieces eagerly, for a debugger."""

    def cutIntoRuns(self, world: World, nStep: int = 1) -> CutIntoRuns | None:
        """Give the piece that cuts episodes for recurrent networks."""
        return CutIntoRuns(self.memorySteps, world.maxTimeStep, nStep) if self.memory else None


class ReplaySettings(LearnerSettings):
    """The keys of algorithms that learn from a replay, with target networks."""

    helpHeading = "Off-policy learning"

    tau: Annotated[float, Field(gt=0, le=1)] = 0.01
    """The Polyak rate: how far a target network moves toward its trained network at each update."""
    bufferSize: Count = 1_000_000
    """Transitions that the replay buffer holds."""
    learningStart: CountOrZero | None = None
    """The step of the first update; null for minibatchSize × maxTimeStep, or in trainDDPG for minibatchSize."""
    nStep: Annotated[int, Field(ge=1, le=100)] = 1
    """The n of n-step returns."""
    prioritised: bool = False
    """Prioritised replay: sample transitions with larger TD errors more often."""
    twinCritics: bool = False
    """TD3 and SAC: train two critics and bootstrap from the lower."""

    def firstLearningStep(self, maxTimeStep: int) -> int:
        """Give the step from which the replay is learned from."""
        return self.minibatchSize * maxTimeStep if self.learningStart is None else self.learningStart

    def replayRows(self, world: World) -> int:
        """Give the most steps that this run can put in its replay."""
        return min(self.bufferSize, self.mostSteps(world))


class DelaySettings(ReplaySettings):
    """The keys of a replay's learner whose actors may step less often than its critics."""

    helpHeading = "Off-policy learning"

    actorDelay: Count = 1
    """TD3 and SAC: critic updates for each update of the actor, and in TD3 of the targets too."""


class TeamReplaySettings(Condition):
    """The further keys of a replay from which several agents learn."""

    helpHeading = "Off-policy learning"

    sharedMinibatch: bool = True
    """Draw one minibatch in each update for all agents. False draws one for each agent."""
    pooledCritic: bool = False
    """For many like agents: each team shares its networks and takes one gradient step per update, and critics take a
    mean over each team's members."""
    inferPolicies: tuple[str, ...] = ()
    """Teams whose critics take the other agents' next actions from models that they fit, not from the true actors."""


class OnPolicySettings(LearnerSettings):
    """The keys of algorithms that learn from the latest episodes alone."""

    helpHeading = "PPO"

    numPasses: Annotated[int, Field(ge=1, le=1000)] = 4
    """PPO: epochs over the steps since the last update."""
    gaeLambda: Share = 0.95
    """PPO: GAE's lambda; 1 gives Monte Carlo returns."""
