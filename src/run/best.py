"""Keeping the policies that did best in validation, for learners whose skill can fall again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rlcompose.storage.policies import PolicyKinds, StoredPolicy, policyOf


class BestPolicies:
    """The policies whose measures `rate` put highest. Of equals, the later are kept."""

    def __init__(self, rate: Callable[[Mapping[str, Any]], float], kinds: PolicyKinds | None = None) -> None:
        self._rate, self._rating, self._kinds = rate, 0.0, kinds
        self.policies: Sequence[StoredPolicy] = ()
        self.episode = 0

    def consider(self, policies: Sequence[StoredPolicy], measures: Mapping[str, Any], episode: int) -> None:
        """Hear of one validation."""
        rating = float(self._rate(measures))
        if not self.policies or rating >= self._rating:
            self.policies, self._rating, self.episode = list(policies), rating, episode

    def getState(self) -> dict[str, Any]:
        trees = [policy.asTree() for policy in self.policies]
        return {"policies": trees, "rating": self._rating, "episode": self.episode}

    def setState(self, state: Mapping[str, Any]) -> None:
        self.policies = [policyOf(tree, self._kinds) for tree in state["policies"]]
        self._rating, self.episode = state["rating"], state["episode"]
