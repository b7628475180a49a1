"""Actors and critics as a run stores them, and as another run starts from them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Reusable
from rlcompose.errors import BadInput
from rlcompose.learning.heads import Gaussian
from rlcompose.learning.models import Actor, ActorCritic
from rlcompose.learning.pooling import PooledCritic


@dataclass(frozen=True)
class ReusableActor:
    actor: Actor

    def getLearned(self) -> list[Array]:
        return self.actor.network.arrays()

    def startFrom(self, learned: Sequence[Array]) -> None:
        """A stored policy holds only a Gaussian's means, so its spreads then stay as they were drawn."""
        own = self.getLearned()
        if isinstance(self.actor.head, Gaussian) and learned and 2 * learned[-1].size == own[-1].size:
            pairs = zip(learned[-2:], own[-2:], strict=True)
            if learned[-2].shape[:-1] == own[-2].shape[:-1]:
                learned = [*learned[:-2], *(np.concatenate([new, old[..., new.shape[-1] :]], -1) for new, old in pairs)]
        self.actor.network.startFrom(learned)


@dataclass(frozen=True)
class ReusableCritic:
    """`sizes` are those of all agents' observations and of their actions."""

    model: ActorCritic
    family: str
    sizes: tuple[list[int], list[int]]

    @cached_property
    def columns(self) -> Array | None:
        """Where each input of the critic lies among all observations and actions, or −1 if it is always 0.

        It is None where the critic's view does more than pick and hide.
        """
        if isinstance(self.model.critic, PooledCritic):
            return None
        edges = list(itertools.accumulate(itertools.chain(*self.sizes)))
        places = np.arange(1.0, edges[-1] + 1)
        trial = np.array([places, np.random.default_rng(0).normal(size=len(places))], np.float32)
        parts, numAgents = np.split(trial, edges[:-1], axis=1), len(self.sizes[0])
        shown = np.hstack([*itertools.chain(*self.model.view(parts[:numAgents], parts[numAgents:]))])
        columns = np.clip(shown[0], 0, len(places)).astype(int) - 1
        return columns if np.array_equal(shown, trial[:, columns] * (columns >= 0)) else None

    def getLearned(self) -> dict[str, Any]:
        networks = [network.arrays() for network in self.model.critic.networks]
        kept = {name: part.getLearned() for name, part in self.model.kept.items() if isinstance(part, Reusable)}
        sizes = list(self.sizes)
        return {
            "family": self.family,
            "networks": networks,
            "isPlain": self.model.critic.isPlain,
            "layerNorm": self.model.critic.hasLayerNorm,
            "valueUnit": self.model.critic.valueUnit,
            "columns": self.columns,
            "sizes": sizes,
            "kept": kept,
        }

    def startFrom(self, learned: dict[str, Any]) -> None:
        if learned["family"] != self.family:
            raise BadInput(
                f"it was trained by {learned['family']}, whose values mean something else than {self.family}'s"
            )
        if (theirs := learned.get("layerNorm", False)) != self.model.critic.hasLayerNorm:
            raise BadInput(f"it was trained with layerNorm={str(theirs).lower()}")
        if (unit := learned.get("valueUnit")) != self.model.critic.valueUnit:
            raise BadInput(f"it was trained with valueUnit={unit or 'null'}")
        if len(learned["networks"]) < len(self.model.critic.networks):
            raise BadInput("it has no twin")
        for network, (first, *later) in zip(self.model.critic.networks, learned["networks"], strict=False):
            network.startFrom([self._rearranged(first, learned), *later])
        for name, part in learned["kept"].items():
            self.model.kept[name].startFrom(part)

    def _rearranged(self, kernel: Array, learned: dict[str, Any]) -> Array:
        """Order a first layer's rows as this critic sees its inputs. Those that the other did not see count 0."""
        theirs, ours = learned["columns"], self.columns
        if theirs is None or ours is None or not (learned["isPlain"] and self.model.critic.isPlain):
            if not np.array_equal(theirs, ours):  # type: ignore[arg-type]
                raise BadInput("it saw the agents otherwise; keep that run's shareWeights, localCritic and pool")
            return kernel
        if learned["sizes"] != list(self.sizes):
            raise BadInput("it judged another number of agents, or agents that observe or act otherwise")
        if not np.isin(theirs[theirs >= 0], ours).all():
            raise BadInput("it saw observations or actions that are hidden from it here")
        rows = np.zeros((sum(map(sum, self.sizes)) + 1, kernel.shape[1]), np.float32)
        rows[theirs[theirs >= 0]] = kernel[theirs >= 0]
        return rows[ours]
