"""Drawing one agent's actor and critic."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import ActionSpace, Distribution, Head, Image, Rng
from rlcompose.errors import BadInput
from rlcompose.learning.architectures import MakeNetwork, denseLayers, drawCritics, drawNetwork
from rlcompose.learning.encoders import withEncoders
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
    """Is given the hidden layers' widths, and how many of the critic's inputs are actions."""
    keep: Callable[[], Mapping[str, Any]] = dict
    """Makes what a model keeps besides its networks."""
    join: Callable[["DrawModel", list[ActorCritic]], list[ActorCritic]] = lambda draw, team: team
    """Is handed each team's models, and gives them what they have in common, such as one critic for all."""


@dataclass(frozen=True, kw_only=True)
class DrawModel:
    """Draw the models of agents that observe and act so. After the agents' sizes may come that of a global state.

    A network that is None is the shipped one: layers of `layerWidth`, behind convolutions over any `images`.
    """

    observationSizes: Sequence[int]
    actionSpaces: Sequence[ActionSpace]
    rng: Rng
    layerWidth: Sequence[int] = (64, 64)
    actorNetwork: MakeNetwork | None = None
    criticNetwork: MakeNetwork | None = None
    design: Design = field(default_factory=Design)
    memoryWidth: int = 0
    images: Mapping[int, Sequence[Image]] = field(default_factory=dict)

    def _seenBy(self, view: View) -> tuple[int, int, list[Image]]:
        """Count the observed numbers and the actions' that a view shows, and find the images among them."""
        given = [np.zeros((1, size)) for size in self.observationSizes]
        seen, done = view(given, [np.array([own.low]) for own in self.actionSpaces])
        starts = list(itertools.accumulate((part.shape[1] for part in seen), initial=0))
        images = [
            replace(image, start=start + image.start)
            for start, part in zip(starts, seen, strict=False)
            for agent, own in self.images.items()
            for image in own
            if part is given[agent]
        ]
        return starts[-1], sum(part.shape[1] for part in done), images

    def actorOf(self, agentID: int) -> Actor:
        """Draw an agent's actor alone."""
        space, size = self.actionSpaces[agentID], self.observationSizes[agentID] + self.memoryWidth
        head = self.design.head(space)
        if self.design.needsDistribution and not (head.noise and isinstance(head, Distribution)):
            raise BadInput(
                f"this learner needs a head that samples and has logProbability, entropy and surprise, "
                f"and {type(head).__name__} is none"
            )
        shipped = withEncoders(denseLayers(self.layerWidth), self.images.get(agentID, ()), self.memoryWidth)
        network = drawNetwork(self.actorNetwork or shipped, size, head.size, self.rng)
        actor = Actor(network, space, self.rng, head, size)
        return RememberingActor(actor, self.memoryWidth, self.rng) if self.memoryWidth else actor

    def criticFor(self, view: View) -> Critic:
        """Draw a critic that sees through a view."""
        (numObserved, numActions, images), width, head = self._seenBy(view), self.memoryWidth, self.design.valueHead
        make = self.criticNetwork or withEncoders(self.design.criticLayers(self.layerWidth, numActions), images, width)
        networks = drawCritics(make, width + numObserved + numActions, self.design.numCritics, self.rng, head.size)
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
            return ActorCritic(agentID, actor, self.criticFor(view), view, kept=self.design.keep())
        theirs = shareWith.actor.space, shareWith.actor.observationSize, self._seenBy(shareWith.view)
        if theirs != (space, size, self._seenBy(view)):
            raise BadInput(f"agents {shareWith.agentID} and {agentID} cannot share weights: they see or act unequally")
        return ActorCritic(agentID, shareWith.actor, shareWith.critic, view, kept=shareWith.kept)
