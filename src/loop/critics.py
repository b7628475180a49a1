"""Asking a stored run's critics, in the environment's own units and without TensorFlow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, PerAgent
from rlcompose.errors import BadInput
from rlcompose.loop.moments import Moments
from rlcompose.loop.policy import NUMPY, asObservations, forward, withLayerNorm
from rlcompose.loop.scaled import readUnits
from rlcompose.storage.files import PathLike
from rlcompose.storage.networks import readNetworks

WIDEST_STRETCH = 16
"""The largest output that counts, of a critic that has learned the asinh of its values."""


@dataclass(frozen=True)
class StoredCritic:
    """One agent's critic. Called with all agents' observations and actions, it gives the discounted return expected.

    Of twins it gives the lower value. SAC's includes the bonus for entropy, and PPO's needs no actions.
    A critic that was trained with the environment's `globalState` needs that too.
    """

    agents: Sequence[Mapping[str, Any]]
    agentID: int

    def __call__(self, observations: PerAgent, actions: PerAgent | None = None, state: Array | None = None) -> Array:
        own = self.agents[self.agentID]
        if not (critic := own.get("critic")):
            raise BadInput(
                f"agent {self.agentID} has no stored critic: it did not learn, or its run kept only policies"
            )
        if (columns := critic["columns"]) is None or not critic["isPlain"]:
            raise BadInput(
                f"agent {self.agentID}'s critic is recurrent, pooled or your own, or it is a mixer or sees images, "
                "and only runs in training"
            )
        observationSizes, actionSizes = critic["sizes"]
        if actions is None and columns.max() >= sum(observationSizes):
            raise BadInput("this critic judges actions, so it needs those of all agents")
        if len(observations) != len(self.agents) or len(observations if actions is None else actions) != len(
            self.agents
        ):
            raise BadInput(f"a critic needs an entry for each of the {len(self.agents)} agents")
        units = [agent.get("normalisation", {}).get("units") for agent in self.agents]
        if len(observationSizes) > len(self.agents):
            if state is None:
                raise BadInput("this critic sees the global state, so it needs state=world.globalState(states)")
            observations, units = [*observations, state], [*units, own.get("normalisation", {}).get("stateUnits")]
        units = [each and readUnits(each) for each in units]
        seen = [asObservations(*pair, float) for pair in zip(observations, observationSizes, strict=True)]
        parts = [each.seen(part) if each else part for each, part in zip(units, seen, strict=True)]
        for each, action, size in zip(units, () if actions is None else actions, actionSizes, strict=False):
            if np.shape(action)[-1:] != (size,):
                raise BadInput(f"an action of {size} numbers is due, and this has the shape {np.shape(action)}")
            parts.append(each.inUnitRange(np.asarray(action)) if each else action)
        inputs = np.concatenate(parts, axis=-1, dtype=np.float32)[..., columns] * (columns >= 0)
        operations = withLayerNorm(NUMPY) if critic.get("layerNorm") else NUMPY
        values = np.min([forward(parameters, inputs, operations) for parameters in critic["networks"]], axis=0)
        if unit := critic.get("valueUnit"):
            values = unit * np.sinh(values.clip(-WIDEST_STRETCH, WIDEST_STRETCH))
        if "valueScale" in critic["kept"]:
            (scale := Moments(1)).setState(critic["kept"]["valueScale"])
            values = scale.restore(values)
        return values[..., 0] * own.get("normalisation", {}).get("rewardUnit", 1)


def loadCritics(folder: PathLike) -> list[StoredCritic]:
    """Load a `critic(observations, actions)` for each agent of a run."""
    agents = readNetworks(folder).agents
    return [StoredCritic(agents, agent) for agent in range(len(agents))]
