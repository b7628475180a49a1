"""The NumPy copies of the shipped actors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Choices, Head, Policy, Rng
from rlcompose.learning.heads import LOG_SPREAD, Gaussian, Greedy, Mixture, distributionOf, headOf
from rlcompose.loop.policy import NUMPY, ActorPolicy, forward


@dataclass(frozen=True, eq=False)
class _DrawNormally:
    parameters: Sequence[Array]
    space: ActionSpace

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        assert rng is not None
        outputs, size = forward(self.parameters, np.asarray(observations, np.float32), NUMPY), len(self.space.low)
        spreads = np.exp(np.minimum(np.maximum(outputs[..., size:], LOG_SPREAD[0]), LOG_SPREAD[1]))
        return outputs[..., :size] + spreads * rng.standard_normal(spreads.shape, np.float32)


def densePolicy(space: ActionSpace, head: Head, parameters: Sequence[Array], explores: bool) -> Policy:
    """Give a `Dense` actor with a shipped head. A `Gaussian` one explores by its draws before the tanh."""
    if not isinstance(head, Gaussian):
        isOneHot = head != headOf(space) and not isinstance(head, Mixture)
        return ActorPolicy(parameters, space, isOneHot, isinstance(head, Greedy | Mixture))
    if explores:
        return _DrawNormally(parameters, space)
    return ActorPolicy([*parameters[:-2], *(part[..., : len(space.low)].copy() for part in parameters[-2:])], space)


def headOfPolicy(policy: ActorPolicy) -> Head:
    """Give the head under which an actor with a policy's parameters plays as that does."""
    if isinstance(space := policy.space, Choices) and policy.isDeterministic:
        return Greedy(space) if policy.isOneHot else Mixture(space)
    return distributionOf(space) if policy.isOneHot else headOf(space)
