"""What a critic sees of all agents' observations and actions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rlcompose.contracts import Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.dense import asTensor
from rlcompose.learning.loading import tf

View: TypeAlias = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


@dataclass(frozen=True)
class SeeAgents:
    """Show a critic these agents' observations and actions, in this order."""

    agentsID: Sequence[int]

    def __call__(self, observations: Tensors, actions: Tensors) -> tuple[Tensors, Tensors]:
        return [observations[agent] for agent in self.agentsID], [actions[agent] for agent in self.agentsID]


@dataclass(frozen=True)
class SeeState:
    """Show a critic what another view does, and the global state, which follows the agents' observations."""

    view: View

    def __call__(self, observations: Tensors, actions: Tensors) -> tuple[Tensors, Tensors]:
        if len(observations) == len(actions):
            raise BadInput("a critic sees the global state, and the steps lack it; give the loop seesState=True")
        seen, done = self.view(observations, actions)
        return [*seen, observations[-1]], done


@dataclass(frozen=True)
class HideActions:
    """Show a critic what another view does, with zeros for some agents' actions. With None it sees no action at all."""

    view: View
    agentsID: Collection[int] | None = None

    def __call__(self, observations: Tensors, actions: Tensors) -> tuple[Tensors, Tensors]:
        if self.agentsID is None:
            return self.view(observations, actions)[0], []
        return self.view(
            observations, [0 * own if agent in self.agentsID else own for agent, own in enumerate(actions)]
        )


def _stacked(entries: Tensors) -> Tensor:
    """Give (rows, agents, size), with zeros after the entries that are shorter than the longest."""
    size = max(entry.shape[1] for entry in entries)
    padded = [
        entry if entry.shape[1] == size else tf.pad(entry, [[0, 0], [0, size - entry.shape[1]]]) for entry in entries
    ]
    return tf.stack(padded, axis=1)


@dataclass(frozen=True)
class SeeNeighbours:
    """Show a critic its own agent and then the nearest others, chosen anew in each row.

    Each agent's position is read from its observation, at `positionAt` and the next place, where the particle
    environments have it. So a state and its next state each have their own neighbours.
    """

    agentID: int
    numNeighbours: int
    positionAt: int = 2

    def __call__(self, observations: Tensors, actions: Tensors) -> tuple[Tensors, Tensors]:
        if not 0 < self.numNeighbours < len(observations):
            raise BadInput(f"each of {len(observations)} agents cannot have {self.numNeighbours} neighbours")
        seen, done = (_stacked([asTensor(entry) for entry in entries]) for entries in (observations, actions))
        x, y = seen[:, :, self.positionAt], seen[:, :, self.positionAt + 1]
        squares = (x - x[:, self.agentID, None]) ** 2 + (y - y[:, self.agentID, None]) ** 2
        squares += tf.one_hot(self.agentID, len(observations), float("inf"), 0.0)
        nearest = tf.math.top_k(-squares, self.numNeighbours).indices

        def ofNearest(table: Tensor) -> Tensor:
            return tf.reshape(tf.gather(table, nearest, batch_dims=1), [-1, self.numNeighbours * table.shape[2]])

        return [observations[self.agentID], ofNearest(seen)], [actions[self.agentID], ofNearest(done)]
