"""A run's `networks.npz`: each agent's actor, critic and normalisation, to start from and to query."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import Reusable
from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike, readArchive, writeArchive
from rlcompose.storage.policies import StoredPolicy

FILE = "networks.npz"
ASSUMED_COUNT = 10_000
"""How many observations a normalisation counts as, where only a policy tells of it."""


class Learned(NamedTuple):
    """For each agent, its parts by name. Policies alone do not tell the teams."""

    agents: Sequence[Mapping[str, Any]]
    teams: Mapping[str, Sequence[int]] | None = None


def _parametersOf(tree: Mapping[str, Any]) -> list[Any]:
    inner = tree.get("inner", [])
    within = [part for own in (inner if isinstance(inner, list) else [inner]) for part in _parametersOf(own)]
    return [*(tree[name] for name in ("kernel", "bias") if name in tree), *tree.get("parameters", ()), *within]


def _partsOfPolicy(tree: Mapping[str, Any]) -> dict[str, Any]:
    parts: dict[str, Any] = {"actor": _parametersOf(tree)}
    if tree["kind"] == "scaled":
        variances = np.divide(1, tree["scale"] ** 2, out=np.zeros(len(tree["scale"])), where=tree["scale"] > 0)
        parts["normalisation"] = {"observations": [ASSUMED_COUNT, tree["mean"], ASSUMED_COUNT * variances]}
    return parts


def saveNetworks(
    reusable: Sequence[Mapping[str, Reusable]],
    policies: Sequence[StoredPolicy],
    teams: Mapping[str, Sequence[int]],
    folder: Path,
) -> None:
    """Write the file. An agent that did not learn has what its policy tells."""
    agents = [
        {name: part.getLearned() for name, part in parts.items()} or _partsOfPolicy(policy.asTree())
        for parts, policy in zip(reusable, policies, strict=False)
    ]
    content = {"agents": agents, "teams": [[name, list(map(int, members))] for name, members in teams.items()]}
    writeArchive(folder / FILE, "networks", content)


def findNetworks(source: PathLike) -> Path:
    """Find a run folder's networks, or its policies where it has no more than those. A file stands for itself."""
    if not Path(source).is_dir():
        return Path(source)
    if not (files := [path for name in (FILE, "policies.npz") if (path := Path(source, name)).exists()]):
        raise BadInput(f"{source} is no run folder: it has neither {FILE} nor policies.npz")
    return files[0]


def readNetworks(source: PathLike) -> Learned:
    """Read a run's networks, or what its policies tell of them."""
    content = readArchive(findNetworks(source), "networks", "policies")
    if "teams" in content:
        return Learned(content["agents"], dict(content["teams"]))
    return Learned(list(map(_partsOfPolicy, content["agents"])))
