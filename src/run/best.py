"""Keeping the policies that did best in validation, for learners whose skill can fall again."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rlcompose.storage.policies import PolicyKinds, StoredPolicy, policyOf


class BestPolicies:
    """The policies whose measures `rate` put highest. Of equals, the later are kept.

    No rating is stored: after a resume, validation may play other episodes, so the kept policies are rated again.
    """

    def __init__(self, rate: Callable[[Mapping[str, Any]], float], kinds: PolicyKinds | None = None) -> None:
        self._rate, self._kinds = rate, kinds
        self._rating: float | None = None
        self.policies: Sequence[StoredPolicy] = ()
        self.episode = 0

    def _ratingOf(self, measures: Mapping[str, float | None]) -> float:
        """Rate lowest what rests on a measure that no episode defined."""
        rating = float(self._rate({name: math.nan if mean is None else mean for name, mean in measures.items()}))
        return -math.inf if math.isnan(rating) else rating

    def consider(
        self,
        policies: Sequence[StoredPolicy],
        validate: Callable[[Sequence[StoredPolicy]], dict[str, float | None]],
        episode: int,
    ) -> dict[str, float | None]:
        """Validate policies, keep them if they are the best so far, and give their measures."""
        if self._rating is None:
            self._rating = self._ratingOf(validate(self.policies)) if self.policies else -math.inf
        measures = validate(policies)
        if (rating := self._ratingOf(measures)) >= self._rating:
            self.policies, self._rating, self.episode = list(policies), rating, episode
        return measures

    def getState(self) -> dict[str, Any]:
        return {"policies": [policy.asTree() for policy in self.policies], "episode": self.episode}

    def setState(self, state: Mapping[str, Any]) -> None:
        self.policies = [policyOf(tree, self._kinds) for tree in state["policies"]]
        self._rating, self.episode = None, state["episode"]
