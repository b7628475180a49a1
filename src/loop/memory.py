"""A policy with a memory: an LSTM reads the past observations, and any other policy acts on that and the present."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Remembers, Rng
from rlcompose.errors import BadInput
from rlcompose.loop.likelihood import NOISE
from rlcompose.loop.policy import asObservations

FORGET_BIAS = 1.0


@runtime_checkable
class Renews(Protocol):
    """A player that can go on with newer weights."""

    def renew(self, policy: Any, /) -> None: ...


def startPlaying(policy: Any) -> Any:
    """Give what plays one batch of episodes: a new player of a policy that `Remembers`, and else the policy itself."""
    return policy.start() if isinstance(policy, Remembers) else policy


def renewed(player: Any, policy: Any) -> Any:
    """Give what plays on, with a newer copy of the policy and with all that its `player` remembers."""
    if isinstance(player, Renews):
        player.renew(policy)
    return player if isinstance(policy, Remembers) else policy


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(values / 2)


@dataclass(frozen=True, eq=False)
class MemoryPolicy:
    """`inner` observes the LSTM's output so far, and then the observation."""

    kernel: Array
    """(observationSize + width, 4·width): the gates are input, candidate, forget, output."""
    bias: Array
    inner: Any

    @property
    def space(self) -> ActionSpace:
        return self.inner.space

    @property
    def observationSize(self) -> int:
        return len(self.kernel) - len(self.bias) // 4

    def start(self) -> "MemoryPlayer":
        return MemoryPlayer(self)

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        raise BadInput("this policy is recurrent: for each batch of episodes take policy.start(), and call that")

    def logProbability(self, observations: Array, actions: Array, noise: float = NOISE) -> Array:
        """Judge whole episodes from their start, given as (episodes, steps, size)."""
        if (seen := asObservations(observations, self.observationSize)).ndim != 3:
            raise BadInput("this policy is recurrent, so it judges whole episodes: give (episodes, steps, size)")
        player = MemoryPlayer(self)
        inputs = np.stack([player.recall(step) for step in seen.swapaxes(0, 1)], axis=1)
        return self.inner.logProbability(inputs, actions, noise)

    def asTree(self) -> dict[str, Any]:
        return {"kind": "memory", "kernel": self.kernel, "bias": self.bias, "inner": self.inner.asTree()}


@dataclass(eq=False)
class MemoryPlayer:
    """Plays one batch of episodes."""

    policy: MemoryPolicy
    cell: Array | None = None
    output: Array | None = None

    def renew(self, policy: MemoryPolicy) -> None:
        self.policy = policy

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        return self.policy.inner(self.recall(observations), rng)

    def recall(self, observations: Array) -> Array:
        """Give what the inner policy observes at this step, and then remember the step."""
        policy = self.policy
        seen = asObservations(observations, policy.observationSize)
        if self.cell is None or self.output is None:
            self.cell = self.output = np.zeros((*seen.shape[:-1], len(policy.bias) // 4), np.float32)
        if self.cell.shape[:-1] != seen.shape[:-1]:
            raise BadInput("a player serves the same environments at every step; call start() for another batch")
        inputs = np.concatenate([self.output, seen], axis=-1)
        gates = np.concatenate([seen, self.output], axis=-1) @ policy.kernel + policy.bias
        entry, candidate, forget, leaving = np.split(gates, 4, axis=-1)
        self.cell = _sigmoid(forget + FORGET_BIAS) * self.cell + _sigmoid(entry) * np.tanh(candidate)
        self.output = _sigmoid(leaving) * np.tanh(self.cell)
        return inputs


def readPolicy(tree: Mapping[str, Any]) -> MemoryPolicy:
    """Undo `asTree`, once the `inner` policy has been read."""
    return MemoryPolicy(tree["kernel"], tree["bias"], tree["inner"])
