"""Who is in which team, and letting policies that were trained in teams of one size play in another."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.state import leavesOf


def teamsOfAgents(world: World) -> list[str]:
    """Name each agent's team: the first that lists it, or none."""
    agents = range(len(world.actionSpaces))
    return [next((team for team, members in world.teams.items() if agent in members), "") for agent in agents]


def areAlike(policies: Sequence[Any]) -> bool:
    """Tell whether stored policies are all the same, as those of a team that shared its weights are."""
    first, *others = (list(leavesOf(policy.asTree())) for policy in policies)
    return all(len(own) == len(first) and all(map(np.array_equal, own, first)) for own in others)


def recast(
    policies: Sequence[Any], trained: Mapping[str, Sequence[int]], teams: Mapping[str, Sequence[int]]
) -> list[Any]:
    """Give a policy for each member of `teams`. A team whose size is not as `trained` needs shared weights."""
    cast: dict[int, Any] = {}
    for name, members in teams.items():
        own = [policies[agent] for agent in trained.get(name, ())]
        if len(own) != len(members) and not (own and areAlike(own)):
            raise BadInput(
                f"the policies do not fit this environment: its {name} are {len(members)}, "
                f"and these {len(own)} do not share their weights"
            )
        cast |= dict(zip(members, own if len(own) == len(members) else own[:1] * len(members), strict=True))
    return [cast[agent] for agent in sorted(cast)]
