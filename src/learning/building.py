"""Drawing one agent's actor and critic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import ActionSpace, Distribution, Head, Rng
from rlcompose.errors import BadInput
from rlcompose.learning.architectures import MakeNetwork, denseLayers, drawCritics, drawNetwork
from rlcompose.learning.ensembles import EnsembleActor, Lot
from rlcompose.learning.heads import headOf
from rlcompose.learning.memory import RememberingActor, RememberingCritic, withCell
from rlcompose.learning.models import Actor, ActorCritic, Critic, ValueHead
from rlcompose.learning.views import HideActions, View


class Design(NamedTuple):
    """What an algorithm asks of an agent's model."""

    head: Callable[[ActionSpace], Head] = headOf
    needsDistribution: bool = False
    """Whether the head must be able to judge actions."""
    seesActions: bool = True
    """Whether the critic does."""
    numCritics: int = 1
    valueHead: ValueHead = ValueHead()
    criticLayers: Callable[[Sequence[int], int], MakeNetwork] = lambda widths, actionSize: denseLayers(widths)
    keep: Callable[[], Mapping[str, Any]] = dict
    """Makes what a model keeps besides its networks."""


@dataclass(frozen=True, kw_only=True)
class DrawModel:
    """Draw the models of agents that observe and act so."""

    observationSizes: Sequence[int]
    actionSpaces: Sequence[ActionSpace]
    actorNetwork: MakeNetwork
    criticNetwork: MakeNetwork
    rng: Rng
    design: Design = field(default_factory=Design)
    memoryWidth: int = 0

    def _numSeenBy(self, view: View) -> list[int]:
        """Count the observed numbers and the actions' that a view shows."""
        shown = view(
            [np.zeros((1, size)) for size in self.observationSizes], [np.array([own.low]) for own in self.actionSpaces]
        )
        return [sum(part.shape[1] for part in parts) for parts in shown]

    def actorOf(self, agentID: int) -> Actor:
        """Draw an agent's actor alone."""
        space, size = self.actionSpaces[agentID], self.observationSizes[agentID] + self.memoryWidth
        head = self.design.head(space)
        if self.design.needsDistribution and not (head.noise and isinstance(head, Distribution)):
            raise BadInput(
                f"this learner needs a head that samples and has logProbability, entropy and surprise, "
                f"and {type(head).__name__} is none"
            )
        actor = Actor(drawNetwork(self.actorNetwork, size, head.size, self.rng), space, self.rng, head, size)
        return RememberingActor(actor, self.memoryWidth, self.rng) if self.memoryWidth else actor

    def _critic(self, numObserved: int, numActions: int) -> Critic:
        width, head = self.memoryWidth, self.design.valueHead
        inputSize = width + numObserved + numActions
        networks = drawCritics(self.criticNetwork, inputSize, self.design.numCritics, self.rng, head.size)
        if not width:
            return Critic(networks, head=head)
        return RememberingCritic([withCell(own, numObserved, width, self.rng) for own in networks], head=head)

    def __call__(
        self, agentID: int, view: View, shareWith: ActorCritic | None = None, lot: Lot | None = None
    ) -> ActorCritic:
        """Give a model whose critic sees through `view`. `shareWith` lends its networks; a `lot` makes an ensemble."""
        space, size = self.actionSpaces[agentID], self.observationSizes[agentID]
        view = view if self.design.seesActions else HideActions(view)
        if shareWith is None:
            members = [self.actorOf(agentID) for _ in range(lot.size if lot else 1)]
            actor = EnsembleActor(members, lot, self.rng) if lot else members[0]
            return ActorCritic(agentID, actor, self._critic(*self._numSeenBy(view)), view, kept=self.design.keep())
        theirs = shareWith.actor.space, shareWith.actor.observationSize, self._numSeenBy(shareWith.view)
        if theirs != (space, size, self._numSeenBy(view)):
            raise BadInput(f"agents {shareWith.agentID} and {agentID} cannot share weights: they see or act unequally")
        return ActorCritic(agentID, shareWith.actor, shareWith.critic, view, kept=shareWith.kept)
