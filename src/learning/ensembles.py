"""Training an ensemble: each sub-policy learns from the rows that it played, and gives their target actions."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rlcompose.buffers.notes import Noting
from rlcompose.contracts import Array, Policy, Rng, Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.batches import Observed
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor
from rlcompose.learning.network import Network
from rlcompose.loop.ensembles import EnsemblePolicy


@dataclass(eq=False)
class Lot:
    """Which of `size` members plays in each environment. Teammates share one; `stride` is `EnsemblePolicy`'s."""

    size: int
    stride: int = 1
    drawn: Array | None = None


class EnsembleActor(Actor):
    """Like actors, with their parameters in one network."""

    isForeseeable = False

    def __init__(self, members: Sequence[Actor], lot: Lot, rng: Rng) -> None:
        first, parameters = members[0], [part for member in members for part in member.network.arrays()]
        super().__init__(Network(parameters), first.space, rng, first.head, first.observationSize)
        self.members, self.lot = members, lot

    def _shares(self, parameters: Sequence[Any]) -> list[Sequence[Any]]:
        edges = itertools.pairwise(itertools.accumulate((len(own.network.shapes) for own in self.members), initial=0))
        return [parameters[start:stop] for start, stop in edges]

    def outputs(self, parameters: Tensors, observations: Any) -> Tensor:
        if not isinstance(observations, Observed) or observations.member is None:
            raise BadInput("an ensemble needs a minibatch's observations as they are, which say who played each row")
        played, shares = observations.member, zip(self.members, self._shares(parameters), strict=True)
        return sum(
            tf.where(played == at, own.outputs(share, observations), 0) for at, (own, share) in enumerate(shares)
        )

    @cached_property
    def policyWith(self) -> Callable[[Sequence[Array], bool], Policy]:
        def policyWith(parameters: Sequence[Array], explores: bool) -> EnsemblePolicy:
            members = [
                own.policyWith(share, explores)
                for own, share in zip(self.members, self._shares(parameters), strict=True)
            ]
            return EnsemblePolicy(members, self.lot.stride, drawn=self.lot.drawn if explores else None)

        return policyWith


@dataclass(frozen=True)
class DrawLots:
    """Draws, before each batch of episodes, the member that plays in each environment. Agents without a lot have
    None."""

    lots: Sequence[Lot | None]
    rng: Rng

    def __call__(self, numWorlds: int) -> None:
        for lot in dict.fromkeys(filter(None, self.lots)):
            lot.drawn = self.rng.integers(lot.size, size=numWorlds)

    def noting(self, buffer: Any) -> Noting:
        """Give a buffer whose minibatches have the field `members`."""
        return Noting(
            buffer, "members", lambda: [lot.drawn if lot else None for lot in self.lots], [1] * len(self.lots)
        )
