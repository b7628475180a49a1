"""The models that the two wirings share, and their round."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Array, Bounded, Tensor
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, ActorCritic, actorOf
from rlcompose.learning.network import Network
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.updates import Figures
from rlcompose.process.pieces import piecesOf
from rlcompose.storage.logs import Writer
from rlcompose.tensorflow1.maddpg import refuseIgnored


def boundsOf(actionDim: int, actionRange: Any, centre: Any) -> Bounded:
    """Give the space centre ± actionRange; each may be one number or one for each dimension."""
    low, high = (np.broadcast_to(np.add(centre, sign * np.asarray(actionRange, float)), actionDim) for sign in (-1, 1))
    return Bounded(tuple(low.tolist()), tuple(high.tolist()))


def actByPolicyTrain(model: Actor | ActorCritic, states: Any) -> Any:
    """Give the trained actor's actions: an array for arrays, and a differentiable tensor for a tensor."""
    actor = actorOf(model)
    if isinstance(states, np.ndarray) or not tf.is_tensor(states):
        return actor.policy(states)
    return actor.head.mode(actor.outputs(actor.network.parameters(), states))


def actByPolicyTarget(model: Actor | ActorCritic, states: Any) -> Tensor:
    """Give the target actor's actions."""
    return actorOf(model).targetAction(states)


class Reports:
    """A trainer whose losses go to its `writer`, under its `lossName`."""

    writer: Writer | None
    lossName: str


class TrainOnMiniBatches:
    """Update the critic, then the actor on the same minibatch, then the targets. A call may take several."""

    def __init__(
        self, updateParameters: Any, trainActor: Any, trainCritic: Any, models: list[Any], compile: bool
    ) -> None:
        def criticStep(batch: MiniBatch) -> object:
            result = trainCritic(*models, batch)
            return result.figures if isinstance(result, Trained) else result

        actor, critic = [network for model in models for network in model.networks][:2]
        steps = [Step((0, "critic"), critic, criticStep), Step((0, "actor"), actor, partial(trainActor, *models))]
        round = Round(steps, finish=lambda: [updateParameters(model) for model in reversed(models)])
        self.runRounds, self._networks = RunRounds(round, models, compile), {"criticLoss": critic, "actorLoss": actor}
        self._reporting = [
            own for own in piecesOf([trainCritic, trainActor]) if isinstance(own, Reports) and own.writer
        ]
        self.log = self.runRounds.log

    def __call__(self, miniBatch: Any) -> Array | None:
        return next(iter(self.inTurn([miniBatch])), None)

    def inTurn(self, miniBatches: Sequence[Any]) -> list[Array | None]:
        """Learn from each minibatch, one after the other, and give any errors for a prioritised replay."""
        if not (writers := {own.lossName: own.writer for own in self._reporting if own.writer and own.writer.isOpen}):
            return self.runRounds([[miniBatch] for miniBatch in miniBatches])
        errors = []
        for miniBatch in miniBatches:
            errors += self.runRounds([[miniBatch]])
            for name, writer in writers.items():
                writer.addScalar(name, float(self._networks[name].loss))
        return errors


class Trained(tuple[Tensor, Any]):
    """A trainer's result. It unpacks as (loss, model), and has the update's `figures` too."""

    figures: Figures

    @classmethod
    def of(cls, network: Network, model: Any, figures: Figures) -> "Trained":
        trained = cls((network.loss.read_value(), model))
        trained.figures = figures
        return trained


def withRefusals(result: Any, batch: MiniBatch, taken: dict[str, Any]) -> Any:
    """Add to a critic's result what stops a run if its trainer lacks a keyword that matters."""
    trained = Trained(result if isinstance(result, tuple) else (result, None))
    trained.figures = (result.figures if isinstance(result, Trained) else {}) | refuseIgnored(batch, 0, taken)
    return trained
