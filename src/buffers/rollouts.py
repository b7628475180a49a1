"""What on-policy learners share: the steps since the last update, in order, and their advantages."""

from typing import Any

import numpy as np

from rlcompose.contracts import Array, Experience


class Rollout:
    """A buffer for the loop that keeps steps in order until they are taken."""

    def __init__(self) -> None:
        self._steps: list[Experience] = []

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, experience: Experience) -> None:
        """Store one step of a batch of environments."""
        self._steps.append(experience)

    def finishEpisodes(self) -> None:
        """Take no notice: the learner takes the steps."""

    def take(self) -> Experience:
        """Give the steps, which must be of one batch, with time as a new first axis of every array, and forget them.

        The discounts are masked where an agent was not present, so that `estimateAdvantages` knows the padding.
        """
        steps, self._steps = self._steps, []

        def stacked(field: Any) -> Any:
            isListed = isinstance(field[0], list)
            return [np.stack(agent) for agent in zip(*field, strict=True)] if isListed else np.stack(field)

        taken = Experience(*map(stacked, zip(*steps, strict=True)))
        return taken._replace(discounts=np.ma.array(taken.discounts, mask=taken.present == 0))

    def getState(self) -> list[Any]:
        return [list(step) for step in self._steps]

    def setState(self, state: list[Any]) -> None:
        self._steps = [Experience(*step) for step in state]


def estimateAdvantages(rewards: Array, values: Array, discounts: Array, gamma: float, lambda_: float = 1.0) -> Array:
    """Give generalised advantages (Schulman et al., 2016). Time is the first axis.

    `values` has one more step than `rewards`: that of the state after the last. `discounts` is 0 at a terminal step.
    Adding `values[:-1]` gives the value targets; with a `lambda_` of 1 those are the returns, summed backwards.
    A step whose discount is masked is padding: it has no advantage, and passes none back.
    """
    isPadding, discounts = np.ma.getmaskarray(discounts), np.ma.filled(discounts, 0)
    errors = np.where(isPadding, 0, rewards + gamma * discounts * values[1:] - values[:-1])
    advantages, later = np.empty_like(errors), 0.0
    for time in reversed(range(len(errors))):
        later = advantages[time] = errors[time] + gamma * lambda_ * discounts[time] * later
    return advantages


def standardise(advantages: Array) -> Array:
    """Shift and scale to mean 0 and deviation 1. Equal advantages, or a single one, become 0."""
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8) if advantages.size else advantages
