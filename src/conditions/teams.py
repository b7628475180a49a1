"""The keys that say how each team of an environment learns, and whom it meets."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rlcompose.conditions.learners import ActorCriticCondition
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.keys.base import INPUT_FILE, Count, Needs, OnlyWith
from rlcompose.keys.training import PoliciesFile
from rlcompose.loop.casting import areAlike
from rlcompose.loop.evaluation import checkPoliciesFit
from rlcompose.loop.pools import LIVE, SNAPSHOTS, Opponents
from rlcompose.process.console import say
from rlcompose.storage.policies import listPolicyFiles, loadOpponents

RUNS = "runs"
OF_TEAMS = ("localCritic", "shareWeights", "ensemble", "inferPolicies")
"""The keys that list teams that learn."""


class MADDPGCondition(ActorCriticCondition):
    """The keys of teams that learn."""

    helpHeading = "Teams and opponents"

    localCritic: tuple[str, ...] = ()
    """Teams whose critics see only their own agent (independent learners), such as [sheep]."""
    shareWeights: tuple[str, ...] = ()
    """Teams whose members share one actor and one critic, such as [wolves]."""
    ensemble: tuple[str, ...] = ()
    """Teams whose members have several sub-policies. One plays each episode, the same for the whole team."""
    ensembleSize: Annotated[int, Field(ge=2, le=16), OnlyWith("ensemble")] = 3
    """Sub-policies in an ensemble."""
    poolTeam: str | None = None
    """A team whose places are taken, in each episode of training, by a member of the pool."""
    pool: tuple[str, ...] = ()
    """Members, each as likely as it is listed often: live (the team as it learns), snapshots (its earlier selves),
    runs (those of poolRuns), and matchups that script the team, such as randomSheep."""
    poolRuns: Annotated[str | None, INPUT_FILE, Needs(listPolicyFiles)] = None
    """A run, a study or a folder of runs, for the pool's member runs."""
    snapshotEvery: Count = 1000
    """Episodes between the pool's snapshots. At 32 of them, every second is dropped and this doubles."""
    frozenTeam: str | None = None
    """A team that plays the policies of frozenPolicies and does not learn."""
    frozenPolicies: PoliciesFile = None
    """The run folder, or the file of policies, that frozenTeam comes from."""

    @model_validator(mode="after")
    def _checkFrozen(self) -> Self:
        if bool(self.frozenTeam) != bool(self.frozenPolicies):
            raise ValueError("frozenTeam and frozenPolicies go together")
        if idle := [key for key in OF_TEAMS if self.frozenTeam in getattr(self, key) and not self.pooledCritic]:
            raise ValueError(f"{' and '.join(idle)} would do nothing for {self.frozenTeam}, the frozen team")
        return self

    @model_validator(mode="after")
    def _checkTeams(self) -> Self:
        if self.pooledCritic:
            for key in ("localCritic", "ensemble", "inferPolicies", "prioritised", "memory"):
                if getattr(self, key):
                    raise ValueError(f"pooledCritic cannot work with {key}")
            self.refuseUnused(["shareWeights"], "with pooledCritic, under which every team shares its weights")
            self.refuseUnused(["layerNorm"], "with pooledCritic, which has a network of its own")
        if both := set(self.inferPolicies).intersection(self.localCritic):
            raise ValueError(f"inferPolicies would do nothing for {min(both)}, whose critics see no other agent")
        if bool(self.poolTeam) != bool(self.pool):
            raise ValueError("poolTeam and pool go together")
        if (RUNS in self.pool) != bool(self.poolRuns):
            raise ValueError(f"poolRuns and the pool's member {RUNS} go together")
        if SNAPSHOTS not in self.pool:
            self.refuseUnused(["snapshotEvery"], f"without {SNAPSHOTS} in the pool")
        elif LIVE not in self.pool or self.poolTeam == self.frozenTeam:
            raise ValueError(f"{SNAPSHOTS} need a team that learns, and so {LIVE} in the pool too")
        return self

    def learns(self, team: str) -> bool:
        """A team does not learn if it is frozen, or if a pool always takes its places."""
        return team != self.frozenTeam and (team != self.poolTeam or LIVE in self.pool)

    def needsWholeBatches(self, world: World) -> bool:
        return super().needsWholeBatches(world) or bool(self.ensemble or self.poolTeam or self.frozenTeam)

    def loadPool(self, world: World) -> list[Any]:
        """Give the members for an `OpponentPool`."""
        team = set(world.teams[str(self.poolTeam)])
        members: dict[str, Any] = {LIVE: LIVE, SNAPSHOTS: SNAPSHOTS, RUNS: []}
        for name, players in world.matchups.items():
            if players.keys() == team and all(map(callable, players.values())):
                members[name] = [Opponents(players, areScripts=True)]
        for file in listPolicyFiles(Path(self.poolRuns)) if self.poolRuns else ():
            checkPoliciesFit(policies := loadOpponents(file), world, file)
            members[RUNS].append(Opponents({agent: policies[agent] for agent in team}))
        if unknown := [name for name in self.pool if name not in members]:
            raise BadInput(
                f"pool: nothing named {unknown[0]!r} plays {self.poolTeam}; choose from {', '.join(members)}"
            )
        return [members[name] for name in self.pool]

    def loadFrozen(self, world: World) -> dict[int, Any]:
        """Give the policy of each agent that does not learn."""
        policies = loadOpponents(self.frozenPolicies) if self.frozenPolicies else []
        return {agent: policies[agent] for agent in world.teams[self.frozenTeam]} if self.frozenTeam else {}

    def checkAgainst(self, world: World) -> None:
        named = {key: getattr(self, key) for key in OF_TEAMS} | {
            "frozenTeam": [self.frozenTeam],
            "poolTeam": [self.poolTeam],
        }
        for key, teams in named.items():
            if unknown := [team for team in teams if team is not None and team not in world.teams]:
                raise BadInput(f"{key}: there is no team {unknown[0]!r}; the teams are {', '.join(world.teams)}")
        if self.frozenPolicies:
            checkPoliciesFit(loadOpponents(self.frozenPolicies), world, self.frozenPolicies)
            if len(world.teams) == 1:
                raise BadInput(f"with {self.frozenTeam} frozen, no agent is left to learn")
        if self.poolTeam:
            self.loadPool(world)
            if not world.teams.keys() - {self.poolTeam, self.frozenTeam}:
                raise BadInput(f"with {self.poolTeam} drawn from a pool, no other team is left to learn against it")
            if LIVE not in self.pool and self.poolTeam != self.frozenTeam:
                say(
                    f"warning: without {LIVE} in the pool, the run's own {self.poolTeam} never play, and stay untrained"
                )
        for key in OF_TEAMS:
            for team in getattr(self, key):
                if key in (algorithm := self.ofTeam(team).algorithm).lacks:
                    raise BadInput(f"{key} cannot work with learner={algorithm.name}, by which {team} learn")
        if self.pooledCritic and world.images:
            raise BadInput("pooledCritic cannot work with images, since its network has no convolutions")
        for key in ("inferPolicies", "pooledCritic"):
            for team in filter(self.learns, self.inferPolicies if key == "inferPolicies" else world.teams):
                if getattr(self, key) and key not in (own := self.ofTeam(team)).algorithm.keys:
                    raise BadInput(f"{key} would do nothing with learner={own.learner}, by which {team} learn")
        if self.pooledCritic:
            if [agent for team in sorted(world.teams.values(), key=min) for agent in team] != list(
                range(len(world.actionSpaces))
            ):
                raise BadInput(
                    "pooledCritic needs each agent in just one team, and each team's members one after the other"
                )
            if self.frozenTeam and not areAlike(list(self.loadFrozen(world).values())):
                raise BadInput(f"with pooledCritic, the frozen {self.frozenTeam} must have shared their weights")
        for team in world.teams if self.pooledCritic else self.shareWeights:
            self.checkCanShare(world, team)
        super().checkAgainst(world)

    @staticmethod
    def checkCanShare(world: World, team: str) -> None:
        """Refuse a team for which one network would not do."""
        if team not in world.teams:
            raise BadInput(f"shareWeights: there is no team {team!r}; the teams are {', '.join(world.teams)}")
        if len({(world.observationSizes[agent], world.actionSpaces[agent]) for agent in world.teams[team]}) > 1:
            raise BadInput(
                f"the members of {team!r} cannot share weights: they differ in what they observe or how they act"
            )
