"""Updates: a loss with an optimiser. Here, and nowhere else, rows are weighted by their presence and their weights.

A trainer is called as `trainActor(agentID, model, batch)` or `trainCritic(agentID, allModels, batch)`.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias, runtime_checkable

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Tensor
from rlcompose.errors import BadInput
from rlcompose.learning.batches import asTensors, gatherRows
from rlcompose.learning.costs import ActorLoss, Costs, CriticLoss, asColumn, meanOver
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic, Critic
from rlcompose.learning.network import Network, Together, clipEachByNorm

Figures: TypeAlias = dict[str, Tensor]
"""What an update found: the mean of each of its loss's figures, and any `errors` for each row."""
Trainer: TypeAlias = Callable[[int, Any, MiniBatch], object]
ERRORS = "errors"


@runtime_checkable
class WeighsRows(Protocol):
    """A trainer whose steps are all taken by an `Update`."""

    weighsRows: ClassVar[bool]


@dataclass(frozen=True)
class Update:
    """One step of a network down the mean of some costs. `clip` says how `clipNorm` is applied to the gradient."""

    loss: Callable[..., Costs | Tensor]
    learningRate: float
    _: KW_ONLY
    clipNorm: float | None = None
    clip: Callable[[Sequence[Tensor], float], list[Tensor]] = clipEachByNorm
    weighsRows: ClassVar[bool] = True

    def step(
        self,
        network: Network | Together,
        costsOf: Callable[[Any], Costs | Tensor],
        present: Tensor | None = None,
        weights: Tensor | None = None,
        *,
        rateFactor: float | Tensor = 1.0,
        **options: Any,
    ) -> Figures:
        """Minimise `costsOf(parameters)` over the rows that are present, by their weights.

        `rateFactor` scales this step's learning rate. The `options` are those of the network's `descend`.
        """
        found: list[Costs] = []

        def lossOf(parameters: Any) -> Tensor:
            found.append(Costs.of(costsOf(parameters)))
            return meanOver(found[0].rows, present, weights)

        network.descend(lossOf, self.learningRate * rateFactor, self.clipNorm, clip=self.clip, **options)
        figures = {name: meanOver(rows, present) for name, rows in found[0].figures.items() if name != ERRORS}
        if (errors := found[0].figures.get(ERRORS)) is not None:
            figures[ERRORS] = tf.abs(errors) * (1 if present is None else asColumn(present))
        return figures


@dataclass(frozen=True)
class TrainActor(Update):
    """Step an agent's actor down `loss(model, parameters, batch, noise)`, with noise for the head drawn afresh."""

    loss: ActorLoss
    keys: ClassVar = {"learningRateActor": "learningRate"}

    def __call__(self, agentID: int, model: ActorCritic, batch: MiniBatch) -> Figures:
        batch = asTensors(batch)
        noise = model.actor.drawNoise(batch.observations[agentID].shape[0])
        return self.step(model.actor.network, lambda own: self.loss(model, own, batch, noise), batch.present[agentID])


@dataclass(frozen=True)
class TrainCritic(Update):
    """Step an agent's critic, or each of its twins, down `loss(model, parameters, batch)`."""

    loss: CriticLoss
    keys: ClassVar = {"learningRateCritic": "learningRate"}

    def __call__(self, agentID: int, allModels: Sequence[ActorCritic], batch: MiniBatch) -> Figures:
        model, batch = allModels[agentID], asTensors(batch)
        shares = batch.present[agentID], batch.weights and batch.weights[agentID]
        found = [self.step(twin, lambda own: self.loss(model, own, batch), *shares) for twin in model.critic.networks]
        return {name: tf.add_n([twin[name] for twin in found]) / len(found) for name in found[0]}


@dataclass(frozen=True)
class DelayActor:
    """Run `trainActor` only in every `delay`-th round, as the critic that it is handed counts them (TD3)."""

    trainActor: Callable[..., object]
    delay: int
    keys: ClassVar = {"actorDelay": "delay"}

    def __call__(self, *arguments: Any) -> object:
        if self.delay == 1:
            return self.trainActor(*arguments)
        model = next(argument for argument in arguments if isinstance(argument, ActorCritic | Critic))
        critic, names = model.critic if isinstance(model, ActorCritic) else model, list[str]()

        def train() -> Figures:
            names.extend(figures := asFigures(self.trainActor(*arguments)))
            return figures

        numRounds = (critic.networks[0].numSteps - 1) // max(len(critic.agentsID), 1) + 1
        return tf.cond(numRounds % self.delay == 0, train, lambda: dict.fromkeys(names, tf.constant(float("nan"))))


def asFigures(result: object) -> Figures:
    """Give what a trainer returned, if that was figures."""
    return result if isinstance(result, dict) else {}


def onPresentRows(trainer: Trainer) -> Trainer:
    """Let a trainer that takes its own steps meet only rows in which its agent played, since it may not weight them."""
    inner = trainer.trainActor if isinstance(trainer, DelayActor) else trainer
    return trainer if isinstance(inner, WeighsRows) else partial(_onPresentRows, trainer)


def _onPresentRows(trainer: Trainer, agentID: int, models: Any, batch: MiniBatch) -> object:
    """The rows that are present are repeated evenly in place of all. Where all are present, nothing changes."""
    counts = tf.cumsum(tf.cast(batch.present[agentID][:, 0] > 0, tf.int64))
    numRows = counts.shape[0]
    rows = tf.searchsorted(counts, tf.range(numRows, dtype=tf.int64) * counts[-1] // numRows, side="right")
    rows, shapes = tf.minimum(rows, numRows - 1), dict[str, Any]()

    def train() -> Figures:
        figures = dict(asFigures(trainer(agentID, models, gatherRows(batch, rows))))
        if ERRORS in figures:
            errors = tf.math.unsorted_segment_max(tf.abs(asColumn(figures[ERRORS])), rows, numRows)
            figures[ERRORS] = tf.maximum(errors, 0)
        shapes.update({name: own.shape for name, own in figures.items()})
        return figures

    def skip() -> Figures:
        return {name: tf.fill(shape, 0.0 if name == ERRORS else float("nan")) for name, shape in shapes.items()}

    return tf.cond(counts[-1] > 0, train, skip)


@dataclass(frozen=True)
class UpdateParameters:
    """On every interval-th call for a model: target ← (1 − tau)·target + tau·trained. No tau means a hard copy."""

    paramUpdateInterval: int
    tau: float | None = None
    keys: ClassVar = {"tau": "tau"}

    def __post_init__(self) -> None:
        if self.paramUpdateInterval < 1 or self.paramUpdateInterval % 1:
            raise BadInput(f"paramUpdateInterval must be a whole number of at least 1, not {self.paramUpdateInterval}")
        if self.tau is not None and not 0 <= self.tau <= 1:
            raise BadInput(f"tau must be from 0 to 1, not {self.tau}")

    def __call__(self, model: Any) -> Any:
        for network in model.networks:
            rate = 1.0 if self.tau is None else self.tau
            if self.paramUpdateInterval > 1:
                rate *= tf.cast(network.numTargetCalls.assign_add(1) % self.paramUpdateInterval == 0, tf.float32)
            network.target.assign((1 - rate) * network.target + rate * network.weights)
        return model


class Trainers(NamedTuple):
    """An algorithm's updates. A trainer serves all agents, or a list has one for each."""

    updateTargets: Callable[[Any], object] | None
    trainActor: Trainer | Sequence[Trainer]
    trainCritic: Trainer | Sequence[Trainer]


def forEachAgent(trainers: Trainer | Sequence[Trainer], allModels: Sequence[ActorCritic]) -> Sequence[Trainer]:
    """List a trainer for each agent, where one may be given for all."""
    if callable(trainers):
        return [trainers] * len(allModels)
    if len(trainers) != len(allModels):
        raise BadInput(
            f"there are {len(trainers)} trainers for {len(allModels)} agents; give one for all, or one for each"
        )
    return trainers
