"""The stored policy of kind "dispatcher": the actors of all groups, and the group of each cell."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Rng, Tensor, Tensors
from rlcompose.dispatch.networks import Architecture
from rlcompose.dispatch.offers import Cells, Options, asActions, readOffers, sizesOf
from rlcompose.dispatch.picks import pickInTurn
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.learning.loading import tf
from rlcompose.learning.network import unflatten
from rlcompose.learning.tracing import Traced, anyRows


def _score(architecture: Architecture, weights: Tensors, groups: Tensor, cells: Cells, options: Options) -> Tensor:
    numGroups, ofOptions = len(weights), tf.gather(groups, options.row)
    rows = tf.dynamic_partition(tf.range(tf.size(groups)), groups, numGroups)
    within = tf.gather(tf.dynamic_stitch(rows, [tf.range(tf.size(own)) for own in rows]), options.row)
    parts = [tf.dynamic_partition(field, groups, numGroups) for field in cells]
    fields = (within, options.destination, options.features, tf.range(tf.size(ofOptions)))
    *candidates, places = (tf.dynamic_partition(field, ofOptions, numGroups) for field in fields)
    logits = []
    for group, flat in enumerate(weights):
        own = Cells(*(part[group] for part in parts)), Options(*(part[group] for part in candidates))
        logits.append(architecture.score(unflatten(flat, architecture.actorShapes), *own))
    return tf.dynamic_stitch(places, logits)


scorer = Traced(_score, shapeOf=anyRows)
"""Score each candidate by its cell's group. It takes a list of the groups' weights, so all policies share one graph."""


@dataclass(frozen=True, eq=False)
class Dispatcher:
    """Pick for all cells at once. Each cell follows the actor of its likeliest group, unless `groups` are given."""

    architecture: Architecture
    weights: Array
    """(groups, parameters of an actor)"""
    groupShares: Array
    """(cells, groups): the upper policy's probabilities."""

    def __call__(self, observations: Array, rng: Rng | None = None, groups: Array | None = None) -> Array:
        batch = np.atleast_2d(observations)
        self._checkFits(batch)
        offers, groups = readOffers(batch), self.groupShares.argmax(axis=1) if groups is None else groups
        groups = np.broadcast_to(groups, (len(batch), self.architecture.numCells)).ravel()
        logits = scorer(self.architecture, list(self.weights), groups, offers.cells, offers.options)
        picks = pickInTurn(logits.numpy(), offers.options.row, offers.repeats, offers.choosers, rng)
        return asActions(offers, picks, sizesOf(batch)).reshape(*np.shape(observations)[:-1], -1)

    def _checkFits(self, batch: Array) -> None:
        ours, seen = self.architecture, sizesOf(batch)[1:]
        if seen != (known := (ours.numCells, ours.cellFeatures, ours.candidateFeatures)):
            counted = "cells, features of a cell and features of a candidate"
            raise BadInput(f"this dispatcher knows {known} {counted}, and the environment has {seen}")
        if batch[:, 0].max() >= ours.numSteps:
            raise BadInput(
                f"this dispatcher knows days of up to {ours.numSteps} steps, and the environment's are longer"
            )

    def asTree(self) -> dict[str, Any]:
        arrays = {"weights": self.weights, "groupShares": self.groupShares}
        return {"kind": "dispatcher", "architecture": asdict(self.architecture), **arrays}


def readPolicy(tree: Mapping[str, Any]) -> Dispatcher:
    """Undo `Dispatcher.asTree`."""
    try:
        sizes, weights, shares = tree["architecture"], tree["weights"], tree["groupShares"]
        ours = Architecture(**sizes | {"layerWidth": tuple(sizes["layerWidth"])})
        size = sum(map(math.prod, ours.actorShapes))
        fits = weights.shape[1:] == (size,) and shares.shape == (ours.numCells, len(weights))
    except (TypeError, ValueError, AttributeError, IndexError):
        fits = False
    if not fits:
        raise DamagedFile("a stored dispatcher is damaged: its weights do not fit its sizes")
    return Dispatcher(ours, weights, shares)
