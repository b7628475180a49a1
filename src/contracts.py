"""What environments and learners agree on: the roles of pieces on both sides, action spaces, an environment, and
recorded episodes.

A state is an array for one environment, and has one more leading axis for a batch of environments. Observations,
actions and rewards are sequences with an entry per agent, and each entry has that leading axis too.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from rlcompose.errors import BadInput

Array: TypeAlias = NDArray[Any]
Tensor: TypeAlias = Any
Tensors: TypeAlias = Sequence[Tensor]
State: TypeAlias = Array
PerAgent: TypeAlias = Sequence[Array]
Rng: TypeAlias = np.random.Generator
NamedGenerators: TypeAlias = Callable[[str], Rng]


class Reset(Protocol):
    """Draw the first state of one environment, or of a batch."""

    def __call__(self, numWorlds: int | None = None, /) -> State: ...


class Transit(Protocol):
    """Give the next state. All randomness belongs here."""

    def __call__(self, state: State, actions: PerAgent, /) -> State: ...


class Reward(Protocol):
    """Give each agent's reward for a step."""

    def __call__(self, state: State, actions: PerAgent, nextState: State, /) -> PerAgent: ...


class Observe(Protocol):
    """Give what each agent sees."""

    def __call__(self, state: State, /) -> PerAgent: ...


class IsTerminal(Protocol):
    """Give a bool, or a list with one per agent; any true entry ends that environment's episode."""

    def __call__(self, state: State, /) -> Any: ...


class Policy(Protocol):
    """Map one agent's observation, or a batch of them, to actions. It samples only when given a generator."""

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array: ...


class ScriptedPolicy(Protocol):
    """One agent's fixed behaviour. It reads the state, so it works whatever the learners are let to observe."""

    def __call__(self, state: State, rng: Rng, /) -> Array: ...


@runtime_checkable
class Remembers(Protocol):
    """A policy, learned or scripted, that carries something from step to step."""

    def start(self) -> Any:
        """Give a player with an empty memory, to be called as the policy is, once a step, for one batch of episodes."""


@runtime_checkable
class Listens(Protocol):
    """The player of a script that wants to know what all agents did."""

    def hear(self, actions: PerAgent, /) -> None:
        """Take each agent's action in the step that it has just acted in."""


@runtime_checkable
class Notes(Protocol):
    """The player of a script that has values of its own to record, such as its beliefs."""

    def notes(self) -> Mapping[str, Array]:
        """Give, by name, what lay behind its last action. Each has a row for each environment."""


@runtime_checkable
class Stateful(Protocol):
    """Whatever changes during a run hands its state over, as nested dicts and lists of arrays and JSON values."""

    def getState(self) -> Any: ...

    def setState(self, state: Any, /) -> None: ...


class Status(IntEnum):
    """Whether an agent is still in its environment. One that was truncated is bootstrapped; one that terminated is
    not."""

    PLAYING = 0
    TERMINATED = 1
    TRUNCATED = 2


@dataclass(frozen=True)
class Choices:
    """Actions made of parts that each sum to 1: soft weights, or one-hot where `hard`. One size may come bare.

    Where they are `masked`, the agent's observation ends with a flag for each choice: 1 if it is legal, else 0.
    """

    sizes: tuple[int, ...]
    hard: bool = False
    masked: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(np.ravel(self.sizes).tolist()))

    @property
    def low(self) -> tuple[float, ...]:
        return (0.0,) * sum(self.sizes)

    @property
    def high(self) -> tuple[float, ...]:
        return (1.0,) * sum(self.sizes)


@dataclass(frozen=True)
class Bounded:
    """Real actions between two bounds, which need not be symmetric. The bounds of one number may come bare."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    def __post_init__(self) -> None:
        low, high = (np.ravel(bound).astype(float) for bound in (self.low, self.high))
        if low.shape != high.shape or (low > high).any():
            raise BadInput(f"Bounded needs as many lows as highs, and no low above its high: {self.low}, {self.high}")
        object.__setattr__(self, "low", tuple(low.tolist()))
        object.__setattr__(self, "high", tuple(high.tolist()))


@dataclass(frozen=True)
class Picks:
    """Actions of `count` whole numbers, each naming an option that the state offers, or −1 for none.

    Only the environment knows what is legal, so its last matchup must script every agent: the batching check plays
    that.
    """

    count: int = 1

    @property
    def low(self) -> tuple[float, ...]:
        return (-1.0,) * self.count

    @property
    def high(self) -> tuple[float, ...]:
        return (np.inf,) * self.count


ActionSpace: TypeAlias = Choices | Bounded | Picks


@dataclass(frozen=True)
class Image:
    """A picture that lies flattened in an observation, from the column `start` on.

    Its height and width are the two neighbouring axes whose shorter one is longest. All other axes are channels.
    """

    start: int
    shape: tuple[int, ...]
    isBytes: bool = False
    """Whether its numbers are whole, from 0 to 255. A replay then keeps each in one byte."""

    def __post_init__(self) -> None:
        if len(self.shape) < 2:
            raise BadInput(f"an Image needs a height and a width, and {self.shape} has not both")

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    @property
    def axes(self) -> tuple[int, int, int, int]:
        """The channels that come before the height, the height, the width, and the channels after that."""
        at = max(range(len(self.shape) - 1), key=lambda axis: min(self.shape[axis : axis + 2]))
        return math.prod(self.shape[:at]), self.shape[at], self.shape[at + 1], math.prod(self.shape[at + 2 :])


def asBytes(pixels: Array) -> Array:
    """Give an image's numbers as bytes, or refuse those that a byte would change."""
    if not np.array_equal(small := pixels.astype(np.uint8), pixels):
        raise BadInput("an image is declared as bytes, and holds numbers that are not whole or not from 0 to 255")
    return small


@dataclass(frozen=True)
class Recording:
    """Whole episodes as arrays. An episode that ended early repeats its last state and earns nothing more."""

    states: Array
    """(episodes, steps + 1, ...)"""
    actions: PerAgent
    """For each agent, (episodes, steps, action size)."""
    rewards: Array
    """(episodes, steps, agents)"""
    lengths: Array
    """(episodes,)"""
    notes: Sequence[Mapping[str, Array]] = ()
    """For each agent, what its script has recorded, by name, as (episodes, steps, ...). Empty if none has."""

    def mapped(self, change: Callable[[Array], Array]) -> "Recording":
        """Give the recording with a function applied to each array, as to pick some episodes."""
        notes = [{name: change(values) for name, values in own.items()} for own in self.notes]
        actions = list(map(change, self.actions))
        return Recording(change(self.states), actions, change(self.rewards), change(self.lengths), notes)

    @property
    def played(self) -> Array:
        """(episodes, steps): true for the steps that belong to the episode."""
        return np.arange(self.rewards.shape[1]) < self.lengths[:, None]


@dataclass(frozen=True)
class Altered:
    """In a matchup, an agent that plays its learned policy, whose actions, (environments, size), are then changed."""

    change: Callable[[Array], Array]


class Measure(Protocol):
    """Give one number for each recorded episode; NaN where the measure is not defined."""

    def __call__(self, recording: Recording, /) -> Array: ...


@dataclass(frozen=True)
class Described:
    """A measure with its meaning, which tables, figures and reports then state.

    `better` is the direction that `team` wants, and its opponents want the other. Leave `team` out if all want the
    same. `least` is the lowest value that the measure can have, and no interval reaches below it.
    """

    measure: Measure
    words: str
    better: Literal["higher", "lower"] | None = None
    team: str | None = None
    least: float = -math.inf

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower", None):
            raise BadInput(f"better must be 'higher', 'lower' or None, not {self.better!r}")

    def __call__(self, recording: Recording) -> Array:
        return self.measure(recording)


class Restarts(Protocol):
    """Lets the environments of a batch end and start again each on its own."""

    def begin(self, state: State, worlds: Array, /) -> State:
        """Give the batch with new episodes where `worlds` is true."""

    def revive(self, recording: Recording, /) -> State:
        """Begin a batch in which each of these unfinished episodes stands where it was."""


def neverTerminal(state: State) -> bool:
    """End episodes by the time limit alone."""
    return False


@dataclass(frozen=True, kw_only=True)
class World:
    """An environment's pieces, and what it takes to evaluate and draw it. Swap a piece with `dataclasses.replace`."""

    reset: Reset
    transit: Transit
    reward: Reward
    observe: Observe
    maxTimeStep: int
    actionSpaces: Sequence[ActionSpace]
    teams: Mapping[str, Sequence[int]]
    """The agents of each team. Returns and losses are reported by team."""
    isTerminal: IsTerminal = neverTerminal
    agentStatus: Callable[[State], PerAgent] | None = None
    """Each agent's `Status`, for environments that agents leave or that cut their own episodes short."""
    measures: Mapping[str, Measure] = field(default_factory=dict)
    """The metrics of an episode, best `Described`. The first is the one that progress lines and curves show."""
    matchups: Mapping[str, Mapping[int, ScriptedPolicy | Altered | int]] = field(default_factory=dict)
    """Baselines by name: the agents that play a script instead of their learned policy.

    A number in place of a script picks another of the run's policies, where it stores more than the environment has
    agents.
    """
    hindsight: Mapping[str, Callable[[Recording], Mapping[str, Array]]] = field(default_factory=dict)
    """Baselines that nobody plays, such as bounds: each gives some of the measures of recorded episodes, by name."""
    heldOut: Mapping[str, Reset] = field(default_factory=dict)
    """The resets for "validation" and "test", where starts come from a finite stock that training must not see."""
    samplesPolicies: bool = True
    """False where evaluation takes each learned policy's likeliest action."""
    scene: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that say how to draw a state; empty where the environment cannot be drawn."""
    meanings: Sequence[Mapping[str, Any]] = ()
    """For each agent, JSON values that say what the columns of its observation and action mean. Exports hold them."""
    physicsFrames: Callable[[State, PerAgent], Array] | None = None
    """The states after each physics frame of one step, (..., frames, entities, 4), where a step has several."""
    isPure: bool = True
    """False where the transition goes on from a hidden state, not from the one passed in."""
    restarts: Restarts | None = None
    """For costly environments, which should not wait for the rest of their batch."""
    stretchOf: Measure | None = None
    """Numbers the separate piece of data that each episode came from. Episodes that share one count as one."""
    maxWorlds: int | None = None
    """The most environments that an evaluation plays side by side, where each is costly, as with a process of its
    own."""
    returnsLead: bool = False
    """True where the returns, not the first measure, show how well the task is done."""
    globalState: Callable[[State], Array] | None = None
    """Gives numbers that central critics and mixers see after the agents' observations, and that no actor sees."""
    images: Mapping[int, Sequence[Image]] = field(default_factory=dict)
    """The pictures in each agent's observation, which the shipped networks pass through convolutions."""
    actionNames: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """For each agent, a name for each column of its action, which tables use."""
    forceOf: Callable[[int, Array], Array] | None = None
    """From an agent's number and its actions to the forces that they exert, (..., 2)."""
    events: Mapping[str, Reward] = field(default_factory=dict)
    """Further columns for tables of steps. Like a reward, each gives a number for each agent and step."""

    def __post_init__(self) -> None:
        taken = {"episode", "steps", "seconds", "matchup", "stretch", *(f"{team}Return" for team in self.teams)}
        if clashes := [*taken.intersection(self.measures), *{"learned"}.intersection(self.yardsticks)]:
            raise BadInput(f"a run logs {min(clashes)!r} itself; give your metric or baseline another name")

    @property
    def yardsticks(self) -> list[str]:
        """The names of all that the learned policies are evaluated beside."""
        return [*self.matchups, *self.hindsight]

    @cached_property
    def seenSizes(self) -> list[int]:
        """How many numbers each agent observes, and after those how many any `globalState` has."""
        state = self.reset()
        return [np.shape(own)[-1] for own in (*self.observe(state), *(see(state) for see in [self.globalState] if see))]

    @cached_property
    def observationSizes(self) -> list[int]:
        """How many numbers each agent observes."""
        return self.seenSizes[:-1] if self.globalState else self.seenSizes


class Experience(NamedTuple):
    """What one step of a batch of environments leaves to learn from. One environment is a batch of one here."""

    observations: Sequence[Array]
    """For each agent, (environments, size); so are `actions` and `nextObservations`.

    For a learner that asks for the global state, both kinds of observations have that as one more entry.
    """
    actions: Sequence[Array]
    rewards: Array
    """(agents, environments); so are `discounts` and `present`."""
    nextObservations: Sequence[Array]
    discounts: Array
    """0 where the step is the agent's last and nothing follows it, else 1. A time limit keeps 1."""
    present: Array
    """False for an agent that had left before the step, and for all agents of an environment that had ended."""


@runtime_checkable
class Architecture(Protocol):
    """A network's shape and forward pass, in TensorFlow's operations. It holds no weights and draws no random
    numbers."""

    def draw(self, rng: Rng, /) -> Sequence[Array]:
        """Give first parameters, of any number and shapes."""

    def __call__(self, parameters: Tensors, inputs: Tensor, /) -> Tensor:
        """Map (rows, inputSize) to (rows, outputSize), each row on its own."""


class Head(Protocol):
    """Turns an actor's outputs, (rows, size), into actions, in TensorFlow's operations."""

    @property
    def size(self) -> int: ...

    @property
    def noise(self) -> Literal["gumbel", "normal"] | None:
        """The kind of noise that `sample` is handed, a draw for each output."""

    def mode(self, outputs: Tensor, /) -> Tensor:
        """Give the actions without noise."""

    def sample(self, outputs: Tensor, noise: Tensor, /) -> Tensor:
        """Give actions that are differentiable in the outputs. It is not called where `noise` is None."""


@runtime_checkable
class Masking(Protocol):
    """What a head needs for masked choices."""

    def mask(self, outputs: Tensor, legal: Tensor, /) -> Tensor:
        """Give outputs under which only the legal actions are taken."""


@runtime_checkable
class Distribution(Head, Protocol):
    """A head that can also judge actions, as SAC and PPO need."""

    def logProbability(self, outputs: Tensor, actions: Tensor, /) -> Tensor: ...

    def entropy(self, outputs: Tensor, /) -> Tensor: ...

    def surprise(self, outputs: Tensor, noise: Tensor, /) -> Tensor:
        """Give, for the rows that `sample` draws with this noise, numbers whose expectation is the entropy."""


class Loss(Protocol):
    """Give each row's cost from its value and its target. All three are (rows, 1)."""

    def __call__(self, values: Tensor, targets: Tensor, /) -> Tensor: ...


@runtime_checkable
class Buffer(Stateful, Protocol):
    """Takes the loop's steps. One that is sampled from also has `take(places)`, which gives a `MiniBatch`."""

    def add(self, experience: Experience, /) -> None: ...

    def finishEpisodes(self) -> None:
        """Hear that all episodes of the batch have ended, so that the next step begins others."""

    def __len__(self) -> int: ...


@runtime_checkable
class Prioritised(Protocol):
    """A buffer that wants to know how large the errors of its rows were."""

    def hear(self, places: Array, errors: Array, /) -> None: ...


@runtime_checkable
class Reusable(Protocol):
    """Something that a run has learned, such as an actor or a normalisation, and that another run can start from."""

    def getLearned(self) -> Any:
        """Give it as arrays and JSON values."""

    def startFrom(self, learned: Any, /) -> None:
        """Take what `getLearned` gave in another run, or raise `BadInput` with the reason that it does not fit."""


class Learner(Stateful, Protocol):
    """All that a run needs besides its environment. Its state is everything that changes, but for its buffer and its
    log."""

    @property
    def buffer(self) -> Buffer: ...

    @property
    def log(self) -> Any:
        """A `LossLog`."""

    def getPolicies(self) -> Sequence[Any]:
        """Give a copy of each agent's policy as it stands."""

    def act(self, observations: PerAgent, runTime: int, /) -> PerAgent:
        """Give each agent's action, with exploration."""

    def learn(self, buffer: Any, runTime: int, /) -> object:
        """Hear that a step is in the buffer."""

    def beforeEpisode(self, numWorlds: int, /) -> object: ...

    def afterEpisode(self, buffer: Any, runTime: int, /) -> object: ...
