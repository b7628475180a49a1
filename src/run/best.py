"""Keeping the policies that did best in validation, for learners whose skill can fall again."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import LEARNED
from rlcompose.storage.policies import PolicyKinds, StoredPolicy, policyOf

Means: TypeAlias = dict[str, dict[str, float | None]]
"""The result of a validation, by matchup and measure."""


def byColumn(means: Means) -> dict[str, float | None]:
    """Name each figure as its column in metrics.csv is named."""
    return {f"{matchup}.{measure}": mean for matchup, own in means.items() for measure, mean in own.items()}


class _Measures(dict[str, float]):
    def __missing__(self, name: str) -> float:
        raise BadInput(f"keepBest asks for {name!r}, which validation does not measure; choose from {', '.join(self)}")


class BestPolicies:
    """The policies whose measures `rate` put highest. Of equals, the later are kept.

    No rating is stored: after a resume, validation may play other episodes, so the kept policies are rated again.
    """

    def __init__(self, rate: Callable[[Mapping[str, Any]], float], kinds: PolicyKinds | None = None) -> None:
        self._rate, self._kinds = rate, kinds
        self._rating: float | None = None
        self.policies: Sequence[StoredPolicy] = ()
        self.episode, self._isTrained = 0, True
        self.steps: int | None = None
        """When they were validated, in a run that counts in steps."""

    def _ratingOf(self, means: Means) -> float:
        """Rate lowest what rests on a measure that no episode defined."""
        measures = means[LEARNED] | byColumn(means)
        rating = self._rate(_Measures({name: math.nan if mean is None else mean for name, mean in measures.items()}))
        return -math.inf if math.isnan(rating) else float(rating)

    def consider(
        self,
        policies: Sequence[StoredPolicy],
        validate: Callable[[Sequence[StoredPolicy]], Means],
        episode: int,
        isTrained: bool = True,
        steps: int | None = None,
    ) -> Means:
        """Validate policies, keep them if they are the best so far, and give their measures."""
        if self._rating is None:
            self._rating = self._ratingOf(validate(self.policies)) if self.policies else -math.inf
        means = validate(policies)
        if (rating := self._ratingOf(means)) >= self._rating:
            self.policies, self._rating, self.episode, self._isTrained = list(policies), rating, episode, isTrained
            self.steps = steps
        return means

    def describe(self) -> str:
        """Tell the user which policies the run has kept."""
        when = f"episode {self.episode:,}" if self.steps is None else f"step {self.steps:,}"
        kept = f"kept the policies of {when}, which did best in validation"
        return kept if self._isTrained else f"warning: {kept}. They are from before the run's first update"

    def getState(self) -> dict[str, Any]:
        policies = [policy.asTree() for policy in self.policies]
        return {"policies": policies, "episode": self.episode, "steps": self.steps, "isTrained": self._isTrained}

    def setState(self, state: Mapping[str, Any]) -> None:
        self.policies = [policyOf(tree, self._kinds) for tree in state["policies"]]
        self._rating, self.episode, self._isTrained = None, state["episode"], state.get("isTrained", True)
        self.steps = state.get("steps")
