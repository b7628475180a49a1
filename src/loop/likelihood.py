"""How likely a stored policy finds some actions.

A policy that draws choices gives their log-probability. One that draws nothing is given a `noise`: the chance of a
uniformly random legal choice, or the standard deviation around its numbers as a share of half their range.
"""

import math
from typing import Any

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Choices
from rlcompose.errors import BadInput
from rlcompose.loop.masks import maskLogits

NOISE = 0.2


def _checked(space: ActionSpace, actions: Any, noise: float) -> Array:
    if (actions := np.asarray(actions, float)).shape[-1:] != (len(space.low),):
        raise BadInput(f"this policy's action has {len(space.low)} numbers, and it was given {actions.shape}")
    if not 0 < np.max(noise) <= (1 if isinstance(space, Choices) else math.inf):
        raise BadInput(f"noise must be above 0, and for choices at most 1, and it is {noise}")
    return actions


def logShares(space: Choices, logits: Array, observations: Array) -> Array:
    """Give the log-softmax of each part, among its legal choices."""
    masked = np.where(maskLogits(space, np.zeros(logits.shape), observations), -np.inf, np.asarray(logits, float))
    parts = np.split(masked, np.cumsum(space.sizes)[:-1], axis=-1)
    with np.errstate(invalid="ignore"):  # an agent that has left has no legal choice
        return np.concatenate([part - np.logaddexp.reduce(part, axis=-1, keepdims=True) for part in parts], axis=-1)


def lapsing(space: Choices, best: Array, observations: Array, noise: float) -> Array:
    """Give the log-probabilities of a policy that takes the `best` choices, or in each part at random any legal one."""
    with np.errstate(divide="ignore"):
        return np.log((1 - noise) * best + noise * np.exp(logShares(space, 0 * best, observations)))


def ofChoices(space: Choices, logProbabilities: Array, actions: Any, noise: float) -> Array:
    """Sum the log-probabilities of what was chosen. Weights count as the shares in which each choice was taken."""
    weights = _checked(space, actions, noise)
    return (weights * np.where(weights > 0, logProbabilities, 0)).sum(axis=-1)


def ofNumbers(space: ActionSpace, centres: Array, actions: Any, noise: float) -> Array:
    """Give the log-density of independent normal numbers around a policy's own. Those without a range do not count."""
    offsets, spreads = _checked(space, actions, noise) - centres, noise * np.subtract(space.high, space.low) / 2
    offsets, spreads = offsets[..., spreads > 0], spreads[spreads > 0]
    return -((offsets / spreads) ** 2 / 2 + np.log(spreads * math.sqrt(2 * math.pi))).sum(axis=-1)
