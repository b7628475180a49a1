"""Actors and critics: what DDPG, TD3 and MADDPG all learn."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from rlcompose.contracts import ActionSpace, Choices, Rng
from rlcompose.learning.network import TENSORFLOW, Network, Tensor, asTensor
from rlcompose.learning.views import Tensors, View
from rlcompose.loop.policy import ActorPolicy, forward, squash
from rlcompose.state import getState, setState


def layerShapes(numInputs: int, layersWidths: Sequence[int], numOutputs: int) -> list[tuple[int, int]]:
    """List the kernels' shapes of a stack of dense layers."""
    return list(itertools.pairwise([numInputs, *layersWidths, numOutputs]))


def meanOver(values: Tensor, present: Tensor | None = None) -> Tensor:
    """Average a column over the rows in which the agent was present."""
    if present is None:
        return tf.reduce_mean(values)
    present = asColumn(present)
    return tf.reduce_sum(values * (present / tf.maximum(tf.reduce_sum(present), 1)))


def asColumn(values: Any) -> Tensor:
    """Make a (rows, 1) tensor."""
    values = asTensor(values)
    return values if values.shape.rank == 2 else tf.reshape(values, [-1, 1])


def bellmanTarget(rewards: Any, gamma: float, nextValues: Any, discounts: Any = None) -> Tensor:
    """Give r + gamma·discount·Q′ as a column."""
    return asColumn(rewards) + (gamma if discounts is None else gamma * asColumn(discounts)) * asColumn(nextValues)


class Actor:
    """A policy network, with one generator for acting in NumPy and one for drawing inside graphs."""

    def __init__(self, network: Network, space: ActionSpace, rng: Rng) -> None:
        self.network, self.space, self.rng = network, space, rng.spawn(1)[0]
        self.graphRng = tf.random.Generator.from_seed(int(rng.integers(2**62)), alg="philox")

    @property
    def networks(self) -> list[Network]:
        return [self.network]

    @property
    def policy(self) -> ActorPolicy:
        """The trained actor as it stands, in NumPy."""
        return ActorPolicy(self.network.arrays(), self.space)

    def outputs(self, parameters: Tensors, observations: Any) -> Tensor:
        """Give the last layer's values: logits, or what the tanh is taken of."""
        return forward(parameters, asTensor(observations), TENSORFLOW)

    def sample(self, outputs: Tensor) -> Tensor:
        """Turn outputs into actions, differentiably; choices get Gumbel noise (Jang et al., 2017)."""
        if isinstance(self.space, Choices):
            outputs -= tf.math.log(-tf.math.log(self.graphRng.uniform(outputs.shape) + 1e-20))
        return squash(self.space, outputs, TENSORFLOW)

    def targetAction(self, observations: Any) -> Tensor:
        """Sample from the target network."""
        return self.sample(self.outputs(self.network.targetParameters(), observations))

    def getState(self) -> dict[str, Any]:
        return {**getState({"network": self.network, "rng": self.rng}), "graphRng": self.graphRng.state.numpy()}

    def setState(self, state: dict[str, Any]) -> None:
        setState({"network": self.network, "rng": self.rng}, state)
        self.graphRng.reset(state["graphRng"])


@dataclass(frozen=True)
class Critic:
    """One Q network, or TD3's two. Actions join the observations at the input of layer `joinAt`."""

    networks: Sequence[Network]
    joinAt: int = 0
    agentsID: set[int] = field(default_factory=set, init=False)
    """The agents whose models hold this critic. Each takes a step on it in a round."""

    def evaluate(self, parameters: Tensors, observations: Tensors, actions: Tensors) -> Tensor:
        """Give Q, (rows, 1), under the given parameters."""
        inputs = [asTensor(observation) for observation in observations]
        if self.joinAt:
            inputs = [tf.nn.relu(forward(parameters[: 2 * self.joinAt], TENSORFLOW.join(inputs), TENSORFLOW))]
        joined = TENSORFLOW.join([*inputs, *map(asTensor, actions)])
        return forward(parameters[2 * self.joinAt :], joined, TENSORFLOW)

    def value(self, observations: Tensors, actions: Tensors) -> Tensor:
        """Give the first trained network's Q: the one that the actor climbs."""
        return self.evaluate(self.networks[0].parameters(), observations, actions)

    def targetValue(self, observations: Tensors, actions: Tensors) -> Tensor:
        """Give the lowest Q of the target networks."""
        values = [self.evaluate(network.targetParameters(), observations, actions) for network in self.networks]
        return values[0] if len(values) == 1 else tf.reduce_min(values, axis=0)

    def fit(
        self, observations: Tensors, actions: Tensors, targets: Tensor, present: Tensor | None = None, **step: Any
    ) -> Tensor:
        """Step each network down its squared error, and give the first's. `step` goes to `Network.descend`."""

        def squaredError(parameters: Tensors) -> Tensor:
            return meanOver(tf.square(self.evaluate(parameters, observations, actions) - asColumn(targets)), present)

        losses = [network.descend(squaredError, **step) for network in self.networks]
        return losses[0]

    def getState(self) -> list[Any]:
        return getState(self.networks)

    def setState(self, state: list[Any]) -> None:
        setState(self.networks, state)


def valueAlong(critic: Critic, observations: Tensors, actions: Tensors, own: Tensor) -> Tensor:
    """Give `critic.value`, working out its gradient for the one action `own` only, not for the whole joint input."""
    parts = [*observations, *actions]
    places = [index for index, part in enumerate(parts) if part is own]
    if critic.joinAt or len(places) != 1 or len(critic.networks[0].shapes) == 2:
        return critic.value(observations, actions)
    kernel, bias, *later = critic.networks[0].parameters()
    start = sum(part.shape[1] for part in parts[: places[0]])

    @tf.custom_gradient
    def firstLayer(own: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        hidden = tf.nn.relu(TENSORFLOW.dense(TENSORFLOW.join([asTensor(part) for part in parts]), kernel, bias))

        def gradient(upstream: Tensor) -> Tensor:
            rows = kernel[start : start + own.shape[1]]
            return tf.matmul(tf.raw_ops.ReluGrad(gradients=upstream, features=hidden), rows, transpose_b=True)

        return hidden, gradient

    return forward(later, firstLayer(own), TENSORFLOW)


@dataclass(frozen=True)
class ActorCritic:
    """One agent's model. `view` picks what its critic sees of all agents' observations and actions.

    A `frozen` one acts, and MADDPG's learner leaves it as it is.
    """

    agentID: int
    actor: Actor
    critic: Critic
    view: View
    frozen: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.critic.agentsID.add(self.agentID)

    @property
    def networks(self) -> list[Network]:
        return [self.actor.network, *self.critic.networks]

    @property
    def policy(self) -> ActorPolicy:
        """The trained actor as it stands, in NumPy."""
        return self.actor.policy

    def improveActor(
        self,
        observations: Tensors,
        actions: Tensors,
        present: Tensor | None = None,
        outputPenalty: float = 0,
        **step: Any,
    ) -> Tensor:
        """Step the actor down −Q + outputPenalty·mean(outputs²), its own action drawn afresh and the others' given."""

        def lossOf(parameters: Tensors) -> Tensor:
            outputs = self.actor.outputs(parameters, observations[self.agentID])
            own = self.actor.sample(outputs)
            withOwn = [*actions[: self.agentID], own, *actions[self.agentID + 1 :]]
            losses = -valueAlong(self.critic, *self.view(observations, withOwn), own)
            if outputPenalty:
                losses += outputPenalty * tf.reduce_mean(tf.square(outputs), axis=1, keepdims=True)
            return meanOver(losses, present)

        return self.actor.network.descend(lossOf, **step)

    def getState(self) -> dict[str, Any]:
        return getState({"actor": self.actor, "critic": self.critic})

    def setState(self, state: dict[str, Any]) -> None:
        setState({"actor": self.actor, "critic": self.critic}, state)


def actorOf(model: Actor | ActorCritic) -> Actor:
    """Give a model's actor, which in DDPG's separate wiring is the model itself."""
    return model.actor if isinstance(model, ActorCritic) else model
