"""What the two wirings share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from rlcompose.buffers.replay import MiniBatch, asMiniBatch
from rlcompose.contracts import Bounded
from rlcompose.learning.models import Actor, ActorCritic, Critic, actorOf
from rlcompose.learning.network import TENSORFLOW, Tensor
from rlcompose.learning.rounds import RunRounds
from rlcompose.loop.policy import squash
from rlcompose.storage.logs import Writer


def boundsOf(actionDim: int, actionRange: Any, centre: Any) -> Bounded:
    """Give the space centre ± actionRange; each may be one number or one for each dimension."""
    low, high = (np.broadcast_to(np.add(centre, sign * np.asarray(actionRange, float)), actionDim) for sign in (-1, 1))
    return Bounded(tuple(low.tolist()), tuple(high.tolist()))


def reportTo(writer: Writer | None, name: str) -> Callable[[float], None] | None:
    """Give the function that hands a loss to a writer."""
    return None if writer is None else partial(writer.addScalar, name)


def actByPolicyTrain(model: Actor | ActorCritic, states: Any) -> Any:
    """Give the trained actor's actions: an array for arrays, and a differentiable tensor for a tensor."""
    actor = actorOf(model)
    if isinstance(states, np.ndarray) or not tf.is_tensor(states):
        return actor.policy(states)
    return squash(actor.space, actor.outputs(actor.network.parameters(), states), TENSORFLOW)


def actByPolicyTarget(model: Actor | ActorCritic, states: Any) -> Tensor:
    """Give the target actor's actions."""
    return actorOf(model).targetAction(states)


class TrainOnMiniBatches:
    """Run `learn(miniBatch)` as a graph: for one minibatch, or for several in one call."""

    def __init__(self, learn: Callable[[MiniBatch], Any], actor: Actor, critic: Critic, compile: bool) -> None:
        networks = {(0, "critic"): critic.networks[0], (0, "actor"): actor.network}
        self.runRounds = RunRounds(lambda batches: learn(batches[0]), networks, compile)
        self.log = self.runRounds.log

    def __call__(self, miniBatch: Any) -> None:
        self.inTurn([miniBatch])

    def inTurn(self, miniBatches: Sequence[Any]) -> None:
        """Learn from each minibatch, one after the other."""
        self.runRounds([[asMiniBatch(miniBatch)] for miniBatch in miniBatches])
