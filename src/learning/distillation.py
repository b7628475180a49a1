"""Starting a newcomer from what a trained team knows: one actor and one critic fitted to all the veterans'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rlcompose.contracts import Array, PerAgent, Rng, Tensor, Tensors, World
from rlcompose.learning.dense import asTensor
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.network import Network
from rlcompose.learning.tracing import Traced
from rlcompose.learning.updates import Figures, Update
from rlcompose.loop.evaluation import playEpisodes
from rlcompose.loop.policy import centreAndHalfRange


def demonstrate(world: World, veterans: Sequence[ActorCritic], numEpisodes: int, rng: Rng) -> tuple[PerAgent, PerAgent]:
    """Play without noise, and give each agent's observations and actions, with a row for each step."""
    recording = playEpisodes(world, [model.policy for model in veterans], {}, numEpisodes, rng, sample=False)
    played = recording.played
    return world.observe(recording.states[:, :-1][played]), [actions[played] for actions in recording.actions]


@dataclass(frozen=True)
class Regress:
    """Fit `predict(parameters, inputs)` to outputs by least squares, and give the share of their variance left over.

    The network then starts afresh from those weights: its target equals them, and its optimiser has no past.
    """

    numUpdates: int = 3000
    minibatchSize: int = 256
    learningRate: float = 0.01
    """At the first update. It falls linearly to 0."""
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(
        self, network: Network, predict: Callable[[Tensors, Tensor], Tensor], inputs: Array, outputs: Array
    ) -> float:
        pupil = Network(network.arrays())

        def errorsOf(inputs: Tensor, outputs: Tensor, parameters: Tensors) -> Tensor:
            return tf.reduce_mean(tf.square(predict(parameters, inputs) - outputs), axis=1)

        def step(inputs: Tensor, outputs: Tensor, rate: Tensor) -> Figures:
            return Update(errorsOf, rate).step(pupil, partial(errorsOf, inputs, outputs))

        update = Traced(step)
        for rate in np.linspace(self.learningRate, 0, self.numUpdates, endpoint=False):
            rows = self.rng.integers(len(inputs), size=self.minibatchSize)
            update(inputs[rows], outputs[rows], rate)
        pupil.changed()
        network.setState(Network(pupil.arrays(), network.optimizer).getState())
        error = float(np.mean(errorsOf(asTensor(inputs), asTensor(outputs), network.parameters())))
        return error / max(float(outputs.var(axis=0).mean()), 1e-12)


@dataclass(frozen=True)
class DistilActor:
    """Fit a model's actor to the veterans' pooled actions, and give the share of their variance left over."""

    regress: Regress

    def __call__(self, model: ActorCritic, observations: PerAgent, actions: PerAgent) -> float:
        def act(parameters: Tensors, seen: Tensor) -> Tensor:
            return model.actor.head.mode(model.actor.outputs(parameters, seen))

        return self.regress(model.actor.network, act, np.concatenate(observations), np.concatenate(actions))


@dataclass(frozen=True)
class DistilCritic:
    """Fit a model's critic to the veterans' pooled Q values, and give the share of their variance left over.

    Noise-free play shows one action in each state, which says nothing of the slope that an actor climbs. So each
    veteran is asked about its own action plus normal noise of `actionNoise`, as a share of half the action range.
    """

    regress: Regress
    actionNoise: float = 0.5
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def _ask(self, veteran: ActorCritic, observations: PerAgent, actions: PerAgent) -> tuple[Array, Array]:
        space, tried = veteran.actor.space, list(actions)
        noise = self.actionNoise * centreAndHalfRange(space)[1] * self.rng.normal(size=tried[veteran.agentID].shape)
        tried[veteran.agentID] = (tried[veteran.agentID] + noise).clip(space.low, space.high)
        seen, done = veteran.view(observations, tried)
        return np.concatenate([*seen, *done], axis=1, dtype=np.float32), veteran.critic.value(seen, done).numpy()

    def __call__(
        self, model: ActorCritic, veterans: Sequence[ActorCritic], observations: PerAgent, actions: PerAgent
    ) -> float:
        answers = [self._ask(veteran, observations, actions) for veteran in veterans]
        inputs, values = map(np.concatenate, zip(*answers, strict=True))
        seen, done = veterans[0].view(observations, actions)

        def evaluate(parameters: Tensors, rows: Tensor) -> Tensor:
            parts = tf.split(rows, [part.shape[1] for part in (*seen, *done)], axis=1)
            return model.critic.evaluate(parameters, parts[: len(seen)], parts[len(seen) :])

        return max(self.regress(network, evaluate, inputs, values) for network in model.critic.networks)
