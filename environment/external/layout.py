"""The state of an external world: a flat record of what its environment last said."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from rlcompose.contracts import Array, Image, PerAgent, State, Status, asBytes

SEED = 0
BYTES_IN_NUMBER = 6
"""A float64 holds a whole number of this many bytes exactly."""


class _Compact:
    """An observation as a state holds it: the pixels that are bytes, several in each number, and then the rest."""

    def __init__(self, size: int, images: Sequence[Image]) -> None:
        self._isByte = np.zeros(size, bool)
        for image in images:
            self._isByte[image.columns] = image.isBytes
        self._numBytes = int(self._isByte.sum())
        self._numPacked = -(-self._numBytes // BYTES_IN_NUMBER)
        self.size = self._numPacked + size - self._numBytes

    def pack(self, observation: Array) -> Array:
        if not self._numBytes:
            return observation
        pixels = np.zeros(self._numPacked * BYTES_IN_NUMBER)
        pixels[: self._numBytes] = asBytes(observation[self._isByte])
        packed = pixels.reshape(-1, BYTES_IN_NUMBER) @ 256.0 ** np.arange(BYTES_IN_NUMBER)
        return np.concatenate([packed, observation[~self._isByte]])

    def unpack(self, held: Array) -> Array:
        if not self._numBytes:
            return held
        digits = held[..., : self._numPacked, None].astype("<u8", order="C").view(np.uint8)[..., :BYTES_IN_NUMBER]
        observations = np.empty((*held.shape[:-1], len(self._isByte)))
        observations[..., self._isByte] = digits.reshape(*held.shape[:-1], -1)[..., : self._numBytes]
        observations[..., ~self._isByte] = held[..., self._numPacked :]
        return observations


class Layout:
    """The columns of a state: the reset's seed, every agent's `Status`, last reward and observation, and any `state()`.

    The tallies of the infos follow these.
    """

    def __init__(
        self, observationSizes: Sequence[int], images: Mapping[int, Sequence[Image]] | None = None, stateSize: int = 0
    ) -> None:
        numAgents = len(observationSizes)
        self._compact = [_Compact(size, (images or {}).get(agent, ())) for agent, size in enumerate(observationSizes)]
        edges = list(accumulate([SEED + 1, numAgents, numAgents, *(own.size for own in self._compact), stateSize]))
        self.statuses, self.rewards, *self.observations, self.ownState = (slice(*pair) for pair in pairwise(edges))
        self.size = edges[-1]

    def goesOn(self, state: State) -> bool:
        """Tell whether any agent of one world still plays."""
        return Status.PLAYING in state[self.statuses].tolist()

    def record(self, state: State, agent: int, observation: Array) -> None:
        """Write an agent's flattened observation into one world's state."""
        state[self.observations[agent]] = self._compact[agent].pack(observation)

    def observe(self, state: State) -> list[Array]:
        """Give each agent's observation; it is zeros from the step after the agent's last."""
        return [own.unpack(state[..., columns]) for own, columns in zip(self._compact, self.observations, strict=True)]

    def globalState(self, state: State) -> Array:
        """Give what the environment's `state()` gave, flattened."""
        return state[..., self.ownState]

    def reward(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        """Give each agent's reward for the step that led to the next state."""
        return list(nextState[..., self.rewards].transpose(-1, *range(nextState.ndim - 1)))

    def agentStatus(self, state: State) -> list[Array]:
        """Give each agent's `Status`."""
        return list(state[..., self.statuses].astype(np.int64).transpose(-1, *range(state.ndim - 1)))
