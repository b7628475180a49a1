"""Policies on disk. A file names each policy's kind, and only the kinds that ship with rlcompose are ever imported."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from rlcompose.contracts import Policy
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.storage.files import PathLike, readArchive, writeArchive
from rlcompose.storage.snapshots import findInRun

READERS = {
    "actor": "rlcompose.loop.policy",
    "exported": "rlcompose.loop.exported",
    "scaled": "rlcompose.loop.scaled",
    "memory": "rlcompose.loop.memory",
    "ensemble": "rlcompose.loop.ensembles",
    "graphQ": "rlcompose.dqn.policy",
    "recurrent": "rlcompose.a3c.policy",
    "dispatcher": "rlcompose.dispatch.policy",
}
"""For each kind, the module whose `readPolicy(tree)` undoes `asTree`."""
PolicyKinds: TypeAlias = Mapping[str, Callable[[Any], Policy]]
"""For each kind of a user's own, the function that undoes `asTree`."""


class StoredPolicy(Policy, Protocol):
    """A policy that a run can keep. It is a copy: further training does not change it."""

    def asTree(self) -> dict[str, Any]:
        """Give its `kind` and all that it takes to rebuild it, as arrays and JSON values."""


class UnknownKind(BadInput):
    """A policy is of a script's own kind, and nothing was given that opens it."""


def policyOf(tree: Mapping[str, Any], kinds: PolicyKinds | None = None) -> Any:
    """Rebuild a policy of a kind that ships, or of one of the user's own `kinds`."""
    if kinds and tree["kind"] in kinds:
        return kinds[tree["kind"]](tree)
    if tree["kind"] not in READERS:
        kind = repr(tree["kind"])
        raise UnknownKind(
            f"nothing here opens a policy of kind {kind}; give the function that undoes its asTree to the script's "
            f"Experiment as policyKinds={{{kind}: read}}, and to loadPolicies as kinds"
        )
    if inner := tree.get("inner"):
        inner = [policyOf(own, kinds) for own in inner] if isinstance(inner, list) else policyOf(inner, kinds)
    return importlib.import_module(READERS[tree["kind"]]).readPolicy({**tree, "inner": inner})


def savePolicies(policies: Sequence[StoredPolicy], path: PathLike) -> None:
    """Write a `policies.npz`."""
    writeArchive(path, "policies", {"agents": [policy.asTree() for policy in policies]})


def loadOpponents(source: PathLike) -> list[Any]:
    """Load policies that a key names. Those of a script's own kind do not open here, since keys run no code."""
    try:
        return loadPolicies(source)
    except UnknownKind:
        raise BadInput(f"{source} has policies of a script's own kind, which cannot be frozen or pooled") from None


def listPolicyFiles(source: Path) -> list[Path]:
    """Give a file itself, or the policies of a run, of a study's runs or of the runs in a folder."""
    if not source.is_dir():
        return [source]
    found = (sorted(source.glob(f"{within}policies.npz")) for within in ("", "runs/*/", "*/"))
    if not (
        files := [
            own for own in next(filter(None, found), ()) if own.parent == source or ".old" not in own.parent.suffix
        ]
    ):
        raise BadInput(f"{source} holds no policies.npz, and no runs that have one")
    return files


def loadPolicies(folder: PathLike, snapshot: int | None = None, *, kinds: PolicyKinds | None = None) -> list[Any]:
    """Load a `policy(observations, rng=None)` for each agent, from a run folder, one of its snapshots or a file."""
    path = findInRun(folder, "policies", snapshot)
    try:
        return [policyOf(agent, kinds) for agent in readArchive(path, "policies")["agents"]]
    except KeyError as error:
        raise DamagedFile(f"{path} is damaged: it has no {error.args[0]}") from error
