"""PPO for cells in groups: each group's actor and critic learn from the cells that were in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.dispatch.credit import Credit, Played
from rlcompose.dispatch.minibatches import Decisions, Returns, roundsOf
from rlcompose.dispatch.networks import Architecture, Picked
from rlcompose.dispatch.offers import Cells, Offers, Options
from rlcompose.dispatch.picks import Turns, traceTurns
from rlcompose.learning.network import Network
from rlcompose.learning.rounds import RunRounds
from rlcompose.learning.tracing import Traced, anyRows
from rlcompose.learning.updates import Update
from rlcompose.loop.moments import Moments

Inputs = TypeVar("Inputs")


class Group:
    """An actor and a critic, each with its update. Their target networks are not used."""

    def __init__(
        self,
        architecture: Architecture,
        actor: Sequence[Array],
        critic: Sequence[Array],
        updateActor: Update,
        updateCritic: Update,
        compile: bool = True,
    ) -> None:
        self.actor, self.critic = Network(actor), Network(critic)
        self.judge = Traced(lambda picked: architecture.judge(self.actor.parameters(), picked), shapeOf=anyRows)
        self.evaluate = Traced(lambda cells: architecture.evaluate(self.critic.parameters(), cells), shapeOf=anyRows)
        self.trainActor = roundsOf("actor", self.actor, updateActor, compile)
        self.trainCritic = roundsOf("critic", self.critic, updateCritic, compile)

    def getState(self) -> dict[str, Any]:
        return {"actor": self.actor.getState(), "critic": self.critic.getState()}

    def setState(self, state: dict[str, Any]) -> None:
        self.actor.setState(state["actor"])
        self.critic.setState(state["critic"])


def _placesByLabel(labels: Array, numLabels: int) -> tuple[list[Array], Array]:
    """Give the entries that have each label below `numLabels`, and each entry's place among its like."""
    parts = np.split(np.argsort(labels.astype(np.uint16), kind="stable"), np.bincount(labels, None, numLabels).cumsum())
    within = np.zeros(len(labels), np.int32)
    for part in parts:
        within[part] = np.arange(len(part))
    return parts[:numLabels], within


def _cellsAt(cells: Cells, rows: Array) -> Cells:
    return Cells(*(field[rows] for field in cells))


def dealPicks(offers: Offers, picks: Array, labels: Array, numLabels: int) -> list[tuple[Picked, Array]]:
    """Deal the cells that had a choice into minibatches by their labels. Each comes with its places in `picks`."""
    rows = offers.options.row
    turns, places = traceTurns(picks, rows, offers.repeats, len(labels))
    labels = np.where(np.bincount(rows[turns.picks], minlength=len(labels)), labels, numLabels)
    ofCells, rowWithin = _placesByLabel(labels, numLabels)
    ofOptions, optionWithin = _placesByLabel(labels[rows], numLabels)
    ofTurns, _ = _placesByLabel(labels[rows[turns.picks]], numLabels)

    def minibatch(cells: Array, options: Array, taken: Array) -> tuple[Picked, Array]:
        offered = Options(rowWithin[rows[options]], *(field[options] for field in offers.options[1:]))
        own = Turns(optionWithin[turns.picks[taken]], turns.stages[taken], turns.lastStages[options])
        return Picked(_cellsAt(offers.cells, cells), offered, own), places[taken]

    return list(map(minibatch, ofCells, ofOptions, ofTurns))


@dataclass(frozen=True)
class UpdateGroups:
    """One PPO update of every group. A group without cells, or an actor whose cells had no choice, stays as it is."""

    groups: Sequence[Group]
    credit: Credit
    normaliseAdvantages: Callable[[Array], Array] | None
    valueScale: Moments | None
    numMinibatches: int
    numPasses: int
    rng: Rng

    def __call__(self, played: Played, rateFactor: float = 1.0) -> list[float]:
        """Give the mean actor loss, the mean critic loss and the mean entropy of a pick before the update."""
        groups = np.resize(played.groups, len(played.offers.choosers))
        labels = groups * self.numMinibatches + self.rng.integers(self.numMinibatches, size=len(groups))
        advantages, criticLosses = self._trainCritics(played, labels, rateFactor)
        dealt, actorLosses, entropies = dealPicks(played.offers, played.picks, labels, self._numLabels), [], []
        for group, own in zip(self.groups, self._byGroup(dealt), strict=True):
            if own and self.normaliseAdvantages:
                places = np.concatenate([places for _, places in own])
                advantages[places] = self.normaliseAdvantages(advantages[places])
            batches = []
            for picked, places in own:
                logProbabilities, entropy = group.judge(picked)
                batches.append(Decisions(picked, logProbabilities, advantages[places]))
                entropies.append(entropy.numpy())
            actorLosses += self._makePasses(group.trainActor, batches, rateFactor)
        return [float(np.hstack(figures or [0]).mean()) for figures in (actorLosses, criticLosses, entropies)]

    @property
    def _numLabels(self) -> int:
        return len(self.groups) * self.numMinibatches

    def _byGroup(self, minibatches: Sequence[tuple[Inputs, Array]]) -> list[list[tuple[Inputs, Array]]]:
        """Sort (inputs, places) by group, without the empty ones."""
        parts = (minibatches[at : at + self.numMinibatches] for at in range(0, len(minibatches), self.numMinibatches))
        return [[(inputs, places) for inputs, places in part if len(places)] for part in parts]

    def _makePasses(self, train: RunRounds, batches: Sequence[object], rateFactor: float) -> list[float]:
        """Give the mean loss, once for each minibatch."""
        for batch in list(batches) * self.numPasses:
            train.ragged((batch, float(rateFactor)))
        return list(train.log.take().values()) * len(batches)

    def _trainCritics(self, played: Played, labels: Array, rateFactor: float) -> tuple[Array, list[float]]:
        """Give each pick's advantage under the critics as they were, and the losses."""
        isValued, outputs = self.credit.isValued(played.offers), np.zeros(len(labels))
        dealt, _ = _placesByLabel(np.where(isValued, labels, self._numLabels), self._numLabels)
        inputs = self._byGroup([(_cellsAt(played.offers.cells, rows), rows) for rows in dealt])
        for group, own in zip(self.groups, inputs, strict=True):
            for cells, rows in own:
                outputs[rows] = group.evaluate(cells)
        scale = self.valueScale or Moments(1)  # one that has counted nothing changes nothing
        advantages, targets = self.credit(played, scale.restore(outputs).reshape(-1, *played.groups.shape))
        if self.valueScale:
            self.valueScale.add(targets.reshape(-1, 1)[isValued])
        targets, losses = scale.standardise(targets.ravel()), []
        for group, own in zip(self.groups, inputs, strict=True):
            batches = [Returns(cells, outputs[rows], targets[rows]) for cells, rows in own]
            losses += self._makePasses(group.trainCritic, batches, rateFactor)
        return advantages, losses
