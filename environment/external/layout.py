"""The state of an external world: a flat record of what its environment last said."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from rlcompose.contracts import Array, PerAgent, State, Status

SEED = 0


class Layout:
    """The columns of a state: the reset's seed, every agent's `Status`, last reward, and flattened observation.

    The tallies of the infos follow these.
    """

    def __init__(self, observationSizes: Sequence[int]) -> None:
        numAgents = len(observationSizes)
        edges = list(accumulate([SEED + 1, numAgents, numAgents, *observationSizes]))
        self.statuses, self.rewards, *self.observations = (slice(*pair) for pair in pairwise(edges))
        self.size = edges[-1]

    def goesOn(self, state: State) -> bool:
        """Tell whether any agent of one world still plays."""
        return Status.PLAYING in state[self.statuses].tolist()

    def observe(self, state: State) -> list[Array]:
        """Give each agent's observation; it is zeros from the step after the agent's last."""
        return [state[..., columns] for columns in self.observations]

    def reward(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        """Give each agent's reward for the step that led to the next state."""
        return list(nextState[..., self.rewards].transpose(-1, *range(nextState.ndim - 1)))

    def agentStatus(self, state: State) -> list[Array]:
        """Give each agent's `Status`."""
        return list(state[..., self.statuses].astype(np.int64).transpose(-1, *range(state.ndim - 1)))
