"""Building each agent's model, and acting with it."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Choices, PerAgent, Rng
from rlcompose.errors import BadInput
from rlcompose.learning.models import Actor, ActorCritic, Critic, Tensors, layerShapes
from rlcompose.learning.network import Network, Tensor, glorotParameters
from rlcompose.learning.views import SeeAgents, View


@dataclass(frozen=True)
class BuildMADDPGModels:
    """Build one agent's actor and critic, with their targets and Adam states.

    `actionDim` is the size of every agent's softmax action, or a list of each agent's action space. A softmax has no
    range to set, so `actionRange` must be 1.
    """

    actionDim: int | Sequence[ActionSpace]
    numAgents: int
    obsShapeList: Sequence[int]
    actionRange: float = 1
    _: KW_ONLY
    numCritics: int = 1
    rng: Rng = field(default_factory=np.random.default_rng)

    def __post_init__(self) -> None:
        if self.actionRange != 1:
            raise BadInput("a softmax action has no range; for bounded actions give a list of Bounded as actionDim")
        if len(self.obsShapeList) != self.numAgents:
            raise BadInput(f"obsShapeList has {len(self.obsShapeList)} entries for {self.numAgents} agents")

    def __call__(
        self,
        layersWidths: Sequence[int],
        agentID: int,
        *,
        sees: Sequence[int] | View | None = None,
        shareWith: ActorCritic | None = None,
    ) -> ActorCritic:
        """The critic `sees` all agents in order, unless given others or a view. `shareWith` lends its networks."""
        spaces = self.actionDim
        spaces = spaces if isinstance(spaces, Sequence) else [Choices((int(spaces),))] * self.numAgents
        view = sees if callable(sees) else SeeAgents(range(self.numAgents) if sees is None else sees)
        seen, done = view([np.zeros((1, size)) for size in self.obsShapeList], [np.array([own.low]) for own in spaces])
        numSeen = sum(part.shape[1] for part in (*seen, *done))
        actorShapes = layerShapes(self.obsShapeList[agentID], layersWidths, len(spaces[agentID].low))
        criticShapes = layerShapes(numSeen, layersWidths, 1)
        if shareWith is None:
            actor = Actor(Network(glorotParameters(actorShapes, self.rng)), spaces[agentID], self.rng)
            critic = Critic([Network(glorotParameters(criticShapes, self.rng)) for _ in range(self.numCritics)])
            return ActorCritic(agentID, actor, critic, view)
        theirs = [shareWith.actor.space, *(network.shapes[::2] for network in shareWith.networks[:2])]
        if theirs != [spaces[agentID], actorShapes, criticShapes]:
            raise BadInput(f"agents {shareWith.agentID} and {agentID} cannot share weights: they see or act unequally")
        return ActorCritic(agentID, shareWith.actor, shareWith.critic, view)


def actByPolicyTrainNoisy(model: ActorCritic, allObservations: PerAgent) -> Array:
    """Sample the agent's action from its trained actor, in NumPy."""
    return model.policy(allObservations[model.agentID], model.actor.rng)


def actByPolicyTargetNoisyForNextState(model: ActorCritic, allObservations: Tensors) -> Tensor:
    """Sample the agent's actions from its target actor, as a tensor."""
    return model.actor.targetAction(allObservations[model.agentID])


@dataclass(frozen=True)
class ActOneStep:
    """Give one agent's action, for one world or a batch."""

    actByPolicyTrainNoisy: Callable[[ActorCritic, PerAgent], Array]

    def __call__(self, model: ActorCritic, allObservations: PerAgent) -> Array:
        return np.asarray(self.actByPolicyTrainNoisy(model, allObservations))


@dataclass(frozen=True)
class ActAll:
    """List every agent's action: the loop's `actOneStep`."""

    actOneStep: Callable[[ActorCritic, PerAgent], Array]
    allModels: Sequence[ActorCritic]

    def __call__(self, allObservations: PerAgent, runTime: int) -> list[Array]:
        return [self.actOneStep(model, allObservations) for model in self.allModels]
