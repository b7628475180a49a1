"""Policies on disk. A file names each policy's kind, and only the kinds that ship with rlcompose are ever imported."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from rlcompose.contracts import Policy
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.files import PathLike, readArchive, writeArchive
from rlcompose.snapshots import findInRun

READERS = {
    "actor": "rlcompose.policy",
    "graphQ": "rlcompose.dqn.policy",
    "recurrent": "rlcompose.a3c.policy",
    "dispatcher": "rlcompose.ppo.policy",
}
"""For each kind, the module whose `readPolicy(tree)` undoes `asTree`."""


class StoredPolicy(Policy, Protocol):
    """A policy that a run can keep. It is a copy: further training does not change it."""

    def asTree(self) -> dict[str, Any]:
        """Give its `kind` and all that it takes to rebuild it, as arrays and JSON values."""


def policyOf(tree: Mapping[str, Any]) -> Any:
    """Rebuild a policy of any kind."""
    if tree["kind"] not in READERS:
        raise BadInput(f"there is no policy of kind {tree['kind']!r}; this rlcompose knows {', '.join(READERS)}")
    return importlib.import_module(READERS[tree["kind"]]).readPolicy(tree)


def savePolicies(policies: Sequence[StoredPolicy], path: PathLike) -> None:
    """Write a `policies.npz`."""
    writeArchive(path, "policies", {"agents": [policy.asTree() for policy in policies]})


def loadPolicies(folder: PathLike, snapshot: int | None = None) -> list[Any]:
    """Load a `policy(observations, rng=None)` for each agent, from a run folder, one of its snapshots or a file."""
    path = findInRun(folder, "policies", snapshot)
    try:
        return [policyOf(agent) for agent in readArchive(path, "policies")["agents"]]
    except KeyError as error:
        raise DamagedFile(f"{path} is damaged: it has no {error.args[0]}") from error
