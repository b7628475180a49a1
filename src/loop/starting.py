"""Starting a learner from what another run has learned."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import Reusable
from rlcompose.errors import BadInput
from rlcompose.state import leavesOf
from rlcompose.storage.networks import Learned


def _areEqual(first: Any, second: Any) -> bool:
    first, second = list(leavesOf(first)), list(leavesOf(second))
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _sourcesOf(team: str, members: Sequence[int], numAgents: int, learned: Learned) -> list[Mapping[str, Any]]:
    """Give what each member starts from. A team of another size needs one that shared its actor."""
    if learned.teams is None:
        if len(learned.agents) != numAgents:
            raise BadInput(f"it has {len(learned.agents)} agents, and this environment has {numAgents}")
        return [learned.agents[agent] for agent in members]
    if team not in learned.teams:
        raise BadInput(f"it has no team {team!r}, but {', '.join(learned.teams)}; startTeams can leave that team out")
    theirs = [learned.agents[agent] for agent in learned.teams[team]]
    if len(theirs) != len(members) and not all(_areEqual(own["actor"], theirs[0]["actor"]) for own in theirs):
        raise BadInput(f"its {len(theirs)} {team} do not share their weights, and here they are {len(members)}")
    return theirs if len(theirs) == len(members) else theirs[:1] * len(members)


def startFrom(
    reusable: Sequence[Mapping[str, Reusable]],
    learned: Learned,
    teams: Mapping[str, Sequence[int]],
    leftOut: Collection[str] = (),
) -> set[str]:
    """Let the members of some teams take over another run's parts, and name the parts that it lacked."""
    lacking, taken = set[str](), list[tuple[Reusable, Any]]()
    for team, members in teams.items():
        for agent, source in zip(members, _sourcesOf(team, members, len(reusable), learned), strict=True):
            if ("normalisation" in source) != ("normalisation" in reusable[agent]):
                raise BadInput(f"only one of the two runs normalises the observations of {team}; see normalise")
            for name in sorted(reusable[agent].keys() - leftOut):
                if name not in source:
                    lacking.add(name)
                    continue
                try:
                    (part := reusable[agent][name]).startFrom(source[name])
                except BadInput as error:
                    remedy = "; startCritics=false takes the actors alone" * (name == "critic")
                    raise BadInput(f"the {name} of {team} does not fit: {error}{remedy}") from None
                taken += [(part, part.getLearned())] * (name == "actor")
        if not all(_areEqual(part.getLearned(), first) for part, first in taken):
            raise BadInput(f"its {team} have different weights, and here they share them; see shareWeights")
    return lacking
