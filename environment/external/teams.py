"""Who plays with whom, told from the agents' names and from what random episodes pay them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput

CANCELLING = 0.1
"""Rewards cancel where the square of their sum is at most this share of the sum of their squares."""
FEWEST_EPISODES = 8


class Pay(NamedTuple):
    """What one episode paid. Both arrays are (steps, agents)."""

    rewards: Array
    playing: Array


def teamsByName(agents: Sequence[Any]) -> dict[str, list[int]]:
    """Group the agents by their names without their numbers."""
    teams: dict[str, list[int]] = {}
    for index, agent in enumerate(agents):
        teams.setdefault(re.sub(r"[-_ ]?\d+$", "", str(agent)) or "agent", []).append(index)
    return teams


def readTeams(teams: Mapping[str, Sequence[Any]], agents: Sequence[Any]) -> dict[str, list[int]]:
    """Give the teams that a user has listed by their agents' names."""
    names, listed = list(map(str, agents)), [str(agent) for members in teams.values() for agent in members]
    if sorted(listed) != sorted(names) or not all(teams.values()):
        raise BadInput(f"teams must put each of {', '.join(names)} in exactly one team, and leave no team empty")
    if odd := [team for team in teams if not re.fullmatch(r"\w+", team)]:
        raise BadInput(f"teams: {odd[0]!r} cannot name a team; use letters, digits and _")
    return {team: sorted(names.index(str(agent)) for agent in members) for team, members in teams.items()}


def _areRivals(episodes: Sequence[Pay], members: list[int]) -> bool:
    """Tell whether one's gain is another's loss: at each step, or else in the returns, by three standard errors."""
    rewards = [own.rewards[:, members] for own in episodes]
    steps, returns = np.concatenate(rewards), np.array([own.sum(axis=0) for own in rewards])
    if steps.any() and (steps.sum(axis=1) ** 2).sum() <= CANCELLING * (steps**2).sum():
        return True
    if len(returns) < FEWEST_EPISODES or np.allclose(returns, returns[0], rtol=1e-9, atol=0):
        return False
    error = np.sqrt(2 * (1 - 1 / len(members)) / len(returns))
    return bool(returns.sum(axis=1).var() <= max(1 - 3 * error, 1e-6) * returns.var(axis=0).sum())


def findPartners(episodes: Sequence[Pay]) -> list[list[int]]:
    """List for each agent those that share its reward: while both play they are paid alike, and that pay varies.

    A constant, such as a cost of 1 for each step, may as well be each agent's own.
    """
    rewards, playing = map(np.concatenate, zip(*episodes, strict=True))
    partners = []
    for agent, own in enumerate(rewards.T):
        both = playing & playing[:, [agent]]
        isAlike = ((rewards == own[:, None]) | ~both).all(axis=0)
        varies = np.where(both, rewards, -np.inf).max(axis=0) > np.where(both, rewards, np.inf).min(axis=0)
        partners.append([other for other in np.flatnonzero(isAlike & varies).tolist() if other != agent])
    return partners


def findTeams(agents: Sequence[Any], episodes: Sequence[Pay]) -> dict[str, list[int]]:
    """Group the agents by name, and part a group of rivals into the sides that share a reward."""
    teams, partners = dict[str, list[int]](), findPartners(episodes)
    names = [f"agent_{agent}" if str(agent).isdigit() else re.sub(r"\W", "_", str(agent)) for agent in agents]
    for team, members in teamsByName(agents).items():
        if len(members) == 1 or not _areRivals(episodes, members):
            teams[team] = members
            continue
        while members:
            side = [agent for agent in members if agent in (members[0], *partners[members[0]])]
            teams["_".join(names[agent] for agent in side)] = side
            members = [agent for agent in members if agent not in side]
    return teams


def findUntested(teams: Mapping[str, Sequence[int]], episodes: Sequence[Pay]) -> dict[str, Sequence[int]]:
    """Give the teams whose members' rewards never varied in the trials, and so showed nothing of their relation."""
    rewards = np.concatenate([own.rewards for own in episodes])
    return {team: own for team, own in teams.items() if len(own) > 1 and not np.ptp(rewards[:, list(own)])}


@dataclass(frozen=True)
class ShareRewards:
    """Give an agent that has ended, and that its environment no longer pays, what its playing partners earn."""

    partners: Sequence[Sequence[int]]
    isCertain: bool
    """False where the partners were inferred. An episode that pays two of them differently then shares no more."""

    def __call__(self, rewards: Array, playing: Array, unpaid: Sequence[int], isParted: Array) -> list[int]:
        """Fill in one world's rewards, note in `isParted` who was paid apart, and list the agents that gained."""
        if playing.all() and (rewards == rewards[0]).all():
            return []
        gainers = []
        for agent, partners in enumerate(self.partners):
            if not (earned := [rewards[other] for other in partners if playing[other]]):
                continue
            if playing[agent]:
                isParted[agent] |= not self.isCertain and any(own != rewards[agent] for own in earned)
            elif not isParted[agent] and (agent in unpaid or (self.isCertain and not rewards[agent])):
                rewards[agent] = np.mean(earned)
                gainers += [agent] * bool(rewards[agent])
        return gainers


class Sides(NamedTuple):
    """An environment's teams, with what a pool must do about them as it plays."""

    teams: Mapping[str, Sequence[int]]
    share: ShareRewards | None
    untested: Mapping[str, Sequence[int]]
    """The teams that rest on their names alone."""


def findSides(
    agents: Sequence[Any], episodes: Sequence[Pay], teams: Mapping[str, Sequence[int]] | None, sharedReward: bool | None
) -> Sides:
    """Take what the user has set, and infer the rest."""
    chosen, share = teams or findTeams(agents, episodes), None
    if sharedReward:
        teamOf = {agent: members for members in chosen.values() for agent in members}
        share = ShareRewards([teamOf[agent] for agent in sorted(teamOf)], isCertain=True)
    elif sharedReward is None and any(partners := findPartners(episodes)):
        share = ShareRewards(partners, isCertain=False)
    return Sides(chosen, share, {} if teams else findUntested(chosen, episodes))
