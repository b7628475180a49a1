"""What all workers share: a network for each cluster, the way a round moves it, the clock and the log."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rlcompose.a3c.clusters import ONE_CLUSTER, Clusters
from rlcompose.a3c.losses import Segment
from rlcompose.a3c.network import RecurrentActorCritic, forward
from rlcompose.a3c.policy import RecurrentPolicy
from rlcompose.contracts import Array, Tensor, Tensors
from rlcompose.learning.costs import Costs
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network, Optimizer, unflatten
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.tracing import anyLengths
from rlcompose.learning.updates import Figures, Update
from rlcompose.loop.learner import LossLog
from rlcompose.state import getState, setState

TERMS = ("actor", "critic")


def buildNetworks(policy: RecurrentPolicy, optimizer: Optimizer) -> list[Network]:
    """Give a network for each cluster that starts from a policy's weights."""
    return [Network(unflatten(flat, policy.model.shapes), optimizer, policy.model) for flat in policy.weights]


@dataclass(eq=False)
class Learner:
    """Applies workers' segments to the shared networks. Several threads may call it at once.

    The update's loss is `loss(logits, values, actions, returns)`, with the figures `actor` and `critic`. A copy from
    `dataclasses.replace` moves the same networks, with a clock and a log of its own.
    """

    model: RecurrentActorCritic
    networks: Sequence[Network]
    update: Update
    getReturns: Callable[[Segment, Array], Array]
    rateFactor: Callable[[int], float] = lambda numSteps: 1.0
    clusters: Clusters = ONE_CLUSTER

    def __post_init__(self) -> None:
        self.log, self.numSteps, self._clock = LossLog([(0, term) for term in TERMS]), 0, threading.Lock()
        steps = [Step((0, "both"), network, partial(self._step, network), terms=TERMS) for network in self.networks]
        runRounds = partial(RunRounds, models=[], log=self.log, shapeOf=anyLengths, inline=True)
        self._runRounds = [runRounds(Round([step])) for step in steps]

    def __call__(self, cluster: int, weights: Tensor, memory: Tensor, played: Segment) -> Tensor:
        """Replay a segment from the `weights` and `memory` it began with, apply its gradient, and give new weights."""
        seen = np.asarray(played.observations, np.float32)
        returns = self.getReturns(played, forward(self.model, weights, seen, memory)[1].numpy())
        rows = np.array([played.actions, returns, played.present], np.float32).reshape(3, -1)
        with self._clock:
            rateFactor, self.numSteps = self.rateFactor(self.numSteps), self.numSteps + int(played.present.sum())
        self._runRounds[cluster].ragged((weights, memory, seen[:-1], *rows, float(rateFactor)))
        return self.networks[cluster].weights.read_value()

    def _step(self, network: Network, batch: Tensors) -> Figures:
        weights, memory, seen, actions, returns, present, rateFactor = batch

        def costsOf(parameters: Tensors) -> Costs | Tensor:
            logits, values, _ = network.apply(parameters, seen, memory)
            logits, values = tf.reshape(logits, [-1, self.model.numActions]), tf.reshape(values, [-1])
            return self.update.loss(logits, values, tf.cast(actions, tf.int32), returns)

        numRows = tf.reduce_sum(present, keepdims=True)  # as each row's weight, this turns the mean into a sum
        return self.update.step(network, costsOf, present, numRows, rateFactor=rateFactor, at=weights)

    def copyWeights(self) -> list[Tensor]:
        """Give each cluster's flat weights as they stand. Later updates leave the copies alone."""
        return [network.weights.read_value() for network in self.networks]

    @property
    def policy(self) -> RecurrentPolicy:
        return RecurrentPolicy(self.model, np.stack(self.copyWeights()), self.clusters)

    def getState(self) -> dict[str, Any]:
        return {"networks": getState(self.networks), "numSteps": self.numSteps}

    def setState(self, state: dict[str, Any]) -> None:
        setState(self.networks, state["networks"])
        self.numSteps = state["numSteps"]
