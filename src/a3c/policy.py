"""A recurrent policy as a run keeps it, and the player that carries its memory through an episode."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rlcompose.a3c.clusters import ONE_CLUSTER, Clusters
from rlcompose.a3c.network import RecurrentActorCritic, forward
from rlcompose.contracts import Array, Picks, Rng, Tensor
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.learning.dense import asTensor, glorotParameters


def sortUsers(clusters: Clusters, observations: Array) -> dict[int, Array]:
    """Give the users of each cluster that has some."""
    labels = clusters(observations)
    return {int(label): np.flatnonzero(labels == label) for label in np.unique(labels)}


class Player:
    """Acts for one batch of episodes, with the flat `weights` of each user's cluster."""

    def __init__(self, model: RecurrentActorCritic, clusters: Clusters, weights: Sequence[Tensor]) -> None:
        self.model, self.clusters, self.weights = model, clusters, list(weights)
        self.users: dict[int, Array] = {}
        self.memories: dict[int, Tensor] = {}

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        """Give the likeliest actions, or with a generator sampled ones, and remember the observations."""
        rows = np.atleast_2d(np.asarray(observations, np.float32))
        if rows.shape[1:] != (size := len(self.model.centre) + len(self.clusters.spread),):
            raise BadInput(f"this policy observes {size} numbers, not an array of shape {np.shape(observations)}")
        if not self.users:
            self.users = sortUsers(self.clusters, rows)
            self.memories = {cluster: self.model.emptyMemory(len(users)) for cluster, users in self.users.items()}
        if len(rows) != sum(map(len, self.users.values())):
            raise BadInput("a player serves the same users at every step; call start() for another batch")
        logits = np.empty((len(rows), self.model.numActions))
        for cluster, users in self.users.items():
            weights, memory = self.weights[cluster], self.memories[cluster]
            own, _, self.memories[cluster] = forward(self.model, weights, rows[None, users], memory)
            logits[users] = own.numpy()[0]
        if rng is not None:
            logits += rng.gumbel(size=logits.shape)
        return logits.argmax(axis=-1).reshape(*np.shape(observations)[:-1], 1)


@dataclass(frozen=True, eq=False)
class RecurrentPolicy:
    """A copy of each cluster's flat weights. `start()` gives a player with a memory; a plain call has none."""

    model: RecurrentActorCritic
    weights: Array
    """(clusters, the model's size)"""
    clusters: Clusters = ONE_CLUSTER
    space = Picks()

    @property
    def observationSize(self) -> int:
        return len(self.model.centre) + len(self.clusters.spread)

    def start(self) -> Player:
        return Player(self.model, self.clusters, list(map(asTensor, self.weights)))

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        """Choose as on an episode's first step."""
        return self.start()(observations, rng)

    def asTree(self) -> dict[str, Any]:
        return {"kind": "recurrent", "model": asdict(self.model), "weights": self.weights, **asdict(self.clusters)}


def randomPolicy(model: RecurrentActorCritic, rng: Rng, clusters: Clusters = ONE_CLUSTER) -> RecurrentPolicy:
    """Draw Glorot-uniform weights for each cluster."""
    weights = [np.concatenate(glorotParameters(model.shapes[::2], rng), axis=None) for _ in range(len(clusters))]
    return RecurrentPolicy(model, np.array(weights, np.float32), clusters)


def readPolicy(tree: Mapping[str, Any]) -> RecurrentPolicy:
    """Undo `asTree`."""
    try:
        sizes = tree["model"] | {key: tuple(tree["model"][key]) for key in ("centre", "spread")}
        model, clusters = RecurrentActorCritic(**sizes), Clusters(tree["centres"], tree["spread"])
        fits = tree["weights"].shape == (len(clusters), model.size) and np.isfinite(tree["weights"]).all()
    except (TypeError, AttributeError):
        fits = False
    if not fits:
        raise DamagedFile("a recurrent policy's weights are not finite, or do not fit its layers")
    return RecurrentPolicy(model, tree["weights"], clusters)
