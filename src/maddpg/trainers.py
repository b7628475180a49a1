"""MADDPG's updates (Lowe et al., 2017). Trainers hold only constants, so one serves every agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlcompose.buffers.replay import asMiniBatch
from rlcompose.learning.models import ActorCritic, Tensors, bellmanTarget
from rlcompose.learning.network import Tensor
from rlcompose.loop.keywords import offeringKeywords


@dataclass(frozen=True)
class TrainCriticBySASR:
    """Take one Adam step on the squared error to r + gamma·Q_target(o′, a′), and give the loss.

    Every argument has an entry for each agent, with a row for each replayed step.
    """

    actByPolicyTargetNoisyForNextState: Callable[[ActorCritic, Tensors], Tensor]
    learningRate: float
    gamma: float
    clipNorm: float | None = field(default=0.5, kw_only=True)

    def targetActions(self, allModels: Sequence[ActorCritic], nextObservations: Tensors) -> list[Tensor]:
        """Sample a′ from every agent's target actor."""
        return [self.actByPolicyTargetNoisyForNextState(model, nextObservations) for model in allModels]

    def __call__(
        self,
        agentID: int,
        allModels: Sequence[ActorCritic],
        observations: Tensors,
        actions: Tensors,
        nextObservations: Tensors,
        rewards: Tensors,
        *,
        discounts: Tensors | None = None,
        present: Tensors | None = None,
        nextActions: Tensors | None = None,
    ) -> Tensor:
        model = allModels[agentID]
        nextActions = self.targetActions(allModels, nextObservations) if nextActions is None else nextActions
        nextValues = model.critic.targetValue(*model.view(nextObservations, nextActions))
        targets = bellmanTarget(rewards[agentID], self.gamma, nextValues, _own(discounts, agentID))
        step: dict[str, Any] = {"learningRate": self.learningRate, "clipNorm": self.clipNorm}
        return model.critic.fit(*model.view(observations, actions), targets, _own(present, agentID), **step)


@dataclass(frozen=True)
class TrainCritic:
    """Train one agent's critic on a minibatch."""

    trainCriticBySASR: Callable[..., Tensor]

    def __call__(
        self, agentID: int, allModels: Sequence[ActorCritic], miniBatch: Any, *, nextActions: Tensors | None = None
    ) -> Tensor:
        batch = asMiniBatch(miniBatch)
        steps = (batch.observations, batch.actions, batch.nextObservations, batch.rewards)
        return offeringKeywords(self.trainCriticBySASR)(
            agentID, allModels, *steps, discounts=batch.discounts, present=batch.present, nextActions=nextActions
        )


@dataclass(frozen=True)
class TrainActorFromSA:
    """Take one Adam step on −mean Q + 0.001·mean z², z being the actor's outputs, and give the loss."""

    learningRate: float
    clipNorm: float | None = field(default=0.5, kw_only=True)
    outputPenalty: float = field(default=0.001, kw_only=True)

    def __call__(
        self,
        agentID: int,
        model: ActorCritic,
        observations: Tensors,
        actions: Tensors,
        *,
        present: Tensors | None = None,
    ) -> Tensor:
        step: dict[str, Any] = {"learningRate": self.learningRate, "clipNorm": self.clipNorm}
        return model.improveActor(observations, actions, _own(present, agentID), self.outputPenalty, **step)


@dataclass(frozen=True)
class TrainActor:
    """Train one agent's actor on a minibatch."""

    trainActorFromSA: Callable[..., Tensor]

    def __call__(self, agentID: int, model: ActorCritic, miniBatch: Any) -> Tensor:
        batch = asMiniBatch(miniBatch)
        train = offeringKeywords(self.trainActorFromSA)
        return train(agentID, model, batch.observations, batch.actions, present=batch.present)


def _own(entries: Tensors | None, agentID: int) -> Tensor | None:
    return None if entries is None else entries[agentID]
