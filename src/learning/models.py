"""Actors and critics, as functions of their parameters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import ActionSpace, Array, Head, Policy, Rng, Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.dense import TENSORFLOW, Dense, LayerNormed, asTensor, denseAlong
from rlcompose.learning.export import exportPolicy
from rlcompose.learning.heads import Gaussian, checkHead, headOf, isShipped
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network
from rlcompose.learning.playing import densePolicy
from rlcompose.learning.views import View
from rlcompose.loop.critics import WIDEST_STRETCH
from rlcompose.loop.masks import isMasked, legalIn
from rlcompose.state import getState, setState


class Actor:
    """A network and its head, with one generator for acting and one for drawing inside graphs.

    `observationSize` is needed where the first parameter is no kernel on the observation.
    """

    isForeseeable = True
    """Whether one observation tells what it would do, so that another team's critic can ask."""

    def __init__(
        self,
        network: Network,
        space: ActionSpace,
        rng: Rng,
        head: Head | None = None,
        observationSize: int | None = None,
    ) -> None:
        if type(self).sample is not Actor.sample:
            raise BadInput("an Actor's own `sample` could be trained but not stored; give the Actor a head instead")
        self.network, self.space, self.rng = network, space, rng.spawn(1)[0]
        self.head: Any = head or headOf(space)  # a Head; SAC and PPO have checked that it is a Distribution
        if not isShipped(self.head, space):
            checkHead(self.head, space)
        self.observationSize = observationSize or network.shapes[0][0]
        self.graphRng = tf.random.Generator.from_seed(int(rng.integers(2**62)), alg="philox")

    @property
    def networks(self) -> list[Network]:
        return [self.network]

    @cached_property
    def policyWith(self) -> Callable[[Sequence[Array], bool], Policy]:
        """From parameters, and whether it is to explore, to a policy that plays without TensorFlow.

        What the shipped pieces compute is written in NumPy too. Anything else is exported as it is trained.
        """
        isDense = (type(self.network.architecture), type(self).outputs) == (Dense, Actor.outputs)
        if isDense and isShipped(self.head, self.space):
            return partial(densePolicy, self.space, self.head)
        policy = exportPolicy(self.outputs, self.head, self.network.arrays(), self.observationSize, self.space)
        noise = None if isinstance(self.head, Gaussian) else policy.noise
        return lambda parameters, explores: replace(
            policy, parameters=parameters, noise=policy.noise if explores else noise
        )

    @property
    def policy(self) -> Any:
        """A copy of the trained actor as it stands, as it is stored and evaluated."""
        return self.policyWith(self.network.arrays(), False)

    def outputs(self, parameters: Tensors, observations: Any) -> Tensor:
        """Give what the head reads, such as logits."""
        outputs = self.network.apply(parameters, observations)
        return self.head.mask(outputs, legalIn(self.space, asTensor(observations))) if isMasked(self.space) else outputs

    def drawNoise(self, numRows: int) -> Tensor | None:
        """Draw what the head needs to sample so many actions; None for a head that does not sample."""
        if self.head.noise == "normal":
            return self.graphRng.normal([numRows, self.head.size])
        return self.head.noise and -tf.math.log(-tf.math.log(self.graphRng.uniform([numRows, self.head.size]) + 1e-20))

    def actionOf(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        """Turn outputs into actions that are differentiable in them."""
        return self.head.mode(outputs) if noise is None else self.head.sample(outputs, noise)

    def sample(self, outputs: Tensor) -> Tensor:
        """Turn outputs into actions, with noise drawn afresh."""
        return self.actionOf(outputs, self.drawNoise(outputs.shape[0]))

    def logProbability(self, outputs: Tensor, draws: Tensor) -> Tensor:
        """Judge what was drawn in acting, as a column: actions, or for a `Gaussian` the actions before their tanh."""
        judge = self.head.logProbabilityOfDraws if isinstance(self.head, Gaussian) else self.head.logProbability
        return judge(outputs, draws)[:, None]

    def targetAction(self, observations: Any) -> Tensor:
        """Sample from the target network."""
        return self.sample(self.outputs(self.network.targetParameters(), observations))

    def currentAction(self, observations: Any) -> Tensor:
        """Sample from the trained network."""
        return self.sample(self.outputs(self.network.parameters(), observations))

    def getState(self) -> dict[str, Any]:
        return {**getState({"network": self.network, "rng": self.rng}), "graphRng": self.graphRng.state.numpy()}

    def setState(self, state: dict[str, Any]) -> None:
        setState({"network": self.network, "rng": self.rng}, state)
        self.graphRng.reset(state["graphRng"])


class ValueHead(NamedTuple):
    """For a distributional critic: how many outputs it has, and the function from those to the value, (rows, 1)."""

    size: int = 1
    value: Callable[[Tensor], Tensor] = lambda outputs: outputs


@dataclass(frozen=True)
class Stretch:
    """The value of a head whose output is asinh(value / unit), after Pohlen et al. (2018)."""

    unit: float

    def __call__(self, outputs: Tensor) -> Tensor:
        return self.unit * tf.sinh(tf.clip_by_value(outputs, -WIDEST_STRETCH, WIDEST_STRETCH))


@dataclass(frozen=True)
class Critic:
    """One network, or twins, on the observations and then the actions."""

    networks: Sequence[Network]
    head: ValueHead = field(default=ValueHead(), kw_only=True)
    agentsID: set[int] = field(default_factory=set, init=False)
    """The agents whose models hold this critic. Each takes a step on it in a round."""

    def outputs(self, parameters: Tensors, observations: Tensors, actions: Tensors) -> Tensor:
        """Give what the head reads, under the given parameters."""
        return self.networks[0].apply(parameters, TENSORFLOW.join([*map(asTensor, (*observations, *actions))]))

    def evaluate(self, parameters: Tensors, observations: Tensors, actions: Tensors) -> Tensor:
        """Give the value, (rows, 1), under the given parameters."""
        return self.head.value(self.outputs(parameters, observations, actions))

    def value(self, observations: Tensors, actions: Tensors) -> Tensor:
        """Give the first trained network's value."""
        return self.evaluate(self.networks[0].parameters(), observations, actions)

    def valueOfChange(
        self, parameters: Tensors, view: View, observations: Tensors, actions: Tensors, agentID: int, own: Tensor
    ) -> Tensor:
        """Give the value had one agent taken the action `own`. Only the gradient for that action is wanted."""
        observations, actions = view(observations, [*actions[:agentID], own, *actions[agentID + 1 :]])
        parts = [*observations, *actions]
        places = [index for index, part in enumerate(parts) if part is own]
        if self.isPlain and not self.hasLayerNorm and len(places) == 1 and len(parameters) > 2:
            return self.head.value(denseAlong(parameters, parts, places[0]))
        return self.evaluate(parameters, observations, actions)

    @property
    def isPlain(self) -> bool:
        """Whether it is the shipped layers with one output, and nothing else."""
        isDense = type(self.networks[0].architecture) in (Dense, LayerNormed)
        return isDense and type(self) is Critic and (self.head == ValueHead() or self.valueUnit is not None)

    @property
    def valueUnit(self) -> float | None:
        return self.head.value.unit if isinstance(self.head.value, Stretch) else None

    @property
    def hasLayerNorm(self) -> bool:
        return type(self.networks[0].architecture) is LayerNormed

    def targetValue(self, observations: Tensors, actions: Tensors) -> Tensor:
        """Give the lowest value of the target networks."""
        values = [self.evaluate(network.targetParameters(), observations, actions) for network in self.networks]
        return values[0] if len(values) == 1 else tf.reduce_min(values, axis=0)

    def targetOutputs(self, observations: Tensors, actions: Tensors) -> Tensor:
        """Give, in each row, the outputs of the target network whose value is the lowest."""
        lowest, *others = (self.outputs(network.targetParameters(), observations, actions) for network in self.networks)
        for outputs in others:
            lowest = tf.where(self.head.value(outputs) < self.head.value(lowest), outputs, lowest)
        return lowest

    def getState(self) -> list[Any]:
        return getState(self.networks)

    def setState(self, state: list[Any]) -> None:
        setState(self.networks, state)


@dataclass(frozen=True)
class ActorCritic:
    """One agent's model. `view` picks what its critic sees of all agents' observations and actions.

    A learner leaves a `frozen` one as it is, and acts for it unless it `playsElsewhere`, for another team's learner.
    `kept` is what an algorithm learns besides the networks, such as SAC's temperature. A view that `seesState` needs
    the global state after the observations.
    """

    agentID: int
    actor: Actor
    critic: Critic
    view: View
    frozen: bool = field(default=False, kw_only=True)
    playsElsewhere: bool = field(default=False, kw_only=True)
    kept: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    seesState: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.critic.agentsID.add(self.agentID)

    @property
    def networks(self) -> list[Network]:
        return [self.actor.network, *self.critic.networks]

    @property
    def policy(self) -> Any:
        return self.actor.policy

    def valueOfAction(self, batch: MiniBatch, own: Tensor, twin: int = 0) -> Tensor:
        """Give the critic's value had this agent taken the action `own`, and the others those of the minibatch."""
        parameters = self.critic.networks[twin].parameters()
        return self.critic.valueOfChange(parameters, self.view, batch.observations, batch.actions, self.agentID, own)

    def getState(self) -> dict[str, Any]:
        return getState({"actor": self.actor, "critic": self.critic, **self.kept})

    def setState(self, state: dict[str, Any]) -> None:
        setState({"actor": self.actor, "critic": self.critic, **self.kept}, state)


def actorOf(model: Actor | ActorCritic) -> Actor:
    """Give a model's actor, which in DDPG's separate wiring is the model itself."""
    return model.actor if isinstance(model, ActorCritic) else model
