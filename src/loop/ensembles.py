"""Policy ensembles (Lowe et al., 2017): an agent has several sub-policies, and one of them plays each episode."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Rng
from rlcompose.loop.likelihood import NOISE
from rlcompose.loop.memory import renewed, startPlaying
from rlcompose.loop.scaled import ScaledPolicy


@dataclass(frozen=True, eq=False)
class EnsemblePolicy:
    """The environments of a batch get the members in turn, `stride` environments each, so that teammates choose
    together.

    Where a team's stride is the product of the sizes of those before it, all their members meet equally often.
    """

    members: Sequence[Any]
    stride: int = 1
    first: int = 0
    """Where in the turns the batch's first environment stands."""
    drawn: Array | None = None
    """Each environment's member, where training has drawn them."""

    @property
    def space(self) -> ActionSpace:
        return self.members[0].space

    @property
    def observationSize(self) -> int:
        return self.members[0].observationSize

    def start(self) -> "_Player":
        return _Player(self, list(map(startPlaying, self.members)))

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        return _Player(self, self.members)(observations, rng)

    def logProbability(self, observations: Array, actions: Array, noise: float = NOISE) -> Array:
        """Judge each step as if its member were drawn anew."""
        each = [member.logProbability(observations, actions, noise) for member in self.members]
        return np.logaddexp.reduce(each) - np.log(len(each))

    def asTree(self) -> dict[str, Any]:
        return {"kind": "ensemble", "inner": [member.asTree() for member in self.members], "stride": self.stride}


@dataclass
class _Player:
    policy: EnsemblePolicy
    players: Sequence[Any]

    def renew(self, policy: EnsemblePolicy) -> None:
        self.policy, self.players = (
            replace(policy, first=self.policy.first),
            list(map(renewed, self.players, policy.members)),
        )

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        rows, policy = np.atleast_2d(observations), self.policy
        chosen = (
            (policy.first + np.arange(len(rows))) // policy.stride % len(self.players)
            if policy.drawn is None
            else policy.drawn
        )
        actions = np.empty((len(rows), len(policy.space.low)), np.float32)
        for index, player in enumerate(self.players):
            if (isOwn := chosen == index).any():
                actions[isOwn] = player(rows[isOwn], rng)
        return actions.reshape(*np.shape(observations)[:-1], -1)


def startTogether(policies: Iterable[Any], rng: Rng | None) -> list[Any]:
    """Give a player of each policy for one batch. All ensembles begin their turns at one place, drawn by `rng`."""
    draw = cache(lambda: int(rng.integers(2**40)) if rng else 0)

    def placed(policy: Any) -> Any:
        if isinstance(policy, ScaledPolicy):
            return replace(policy, inner=placed(policy.inner))
        return replace(policy, first=draw()) if isinstance(policy, EnsemblePolicy) else policy

    return [startPlaying(placed(policy)) for policy in policies]


def readPolicy(tree: Mapping[str, Any]) -> EnsemblePolicy:
    """Undo `asTree`, once the `inner` policies have been read."""
    return EnsemblePolicy(tree["inner"], tree["stride"])
