"""What a run writes as it goes: rows of metrics, measurements of skill, policies and their snapshots."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.conditions import RunCondition
from rlcompose.contracts import Altered, World
from rlcompose.loop.episodes import Episodes
from rlcompose.loop.evaluation import LEARNED, VALIDATION_SEED, Evaluate, score
from rlcompose.loop.learner import LossLog
from rlcompose.loop.summaries import meanOf, meansOf, withoutStretches
from rlcompose.run.best import BestPolicies, Means, byColumn
from rlcompose.run.metrics import Metrics, MetricsRow
from rlcompose.run.showcase import recordShowcase
from rlcompose.storage.files import unlessInUse
from rlcompose.storage.policies import StoredPolicy, savePolicies
from rlcompose.storage.snapshots import snapshotPath
from rlcompose.storage.trajectories import saveTrajectories


def _labelled(label: str, name: str) -> str:
    return f"{label}{name[0].upper()}{name[1:]}" if label else name


def validatedMatchups(world: World, isJudged: bool) -> list[str]:
    """Name each matchup that a learner plays in; self-play if there is none, if one alters it, or to judge the run."""
    numAgents = len(world.actionSpaces)
    names = [name for name, players in world.matchups.items() if sum(map(callable, players.values())) < numAgents]
    hasControl = any(isinstance(role, Altered) for players in world.matchups.values() for role in players.values())
    return [LEARNED] * (hasControl or isJudged or not names) + names


class Reporter:
    """Hears of each batch, and writes whatever has fallen due. `losses` has a log for each label of episodes.

    With `best`, the run's policies are those that did best in validation, not the latest.
    """

    def __init__(
        self,
        folder: Path,
        condition: RunCondition,
        world: World,
        evaluate: Evaluate,
        losses: Mapping[str, LossLog],
        best: BestPolicies | None,
        saveLearned: Callable[[], None] = lambda: None,
    ) -> None:
        self._saveLearned, self._validatedAt = saveLearned, -1
        self._folder, self._condition, self._world, self._losses = folder, condition, world, losses
        self._budget, self._intervals = condition.budget, condition.intervals(world)
        self._best, fifth = best, max(evaluate.numEpisodes // 5, 1)
        self._validate = replace(evaluate, numEpisodes=fifth, seed=VALIDATION_SEED, split="validation")
        self._record = partial(recordShowcase, evaluate, team=next(iter(world.teams.values())))
        self._validated = validatedMatchups(world, bool(best) or condition.targetReturn is not None)
        board = folder / "tensorboard" if condition.tensorboard else None
        self.metrics = Metrics(folder / "metrics.csv", board, "steps" if condition.maxSteps else "episode")
        self.writer = self.metrics.writer

    def count(self, episodes: Episodes, world: World) -> None:
        """Count a batch of training episodes toward the next row."""
        scores = withoutStretches(score(world, episodes.recording()))
        self.metrics.count({_labelled(episodes.label, name): values for name, values in scores.items()})

    def report(self, totals: Mapping[str, float], policies: Sequence[StoredPolicy], since: int | None) -> MetricsRow:
        """Write what has fallen due since an episode or step, or with None all that the end owes.

        Give the figures to show.
        """
        (log, evaluate, save), steps = self._intervals, int(totals["steps"])
        now = self._budget.spent(int(totals["episode"]), steps)

        def isDue(every: int) -> bool:
            return every > 0 and (since is None or now // every > since // every)

        means = self.metrics.takeMeans() if isDue(log) or isDue(evaluate) else {}
        isSkillDue = isDue(evaluate) and (now != self._validatedAt or bool(self._best))
        hasRival = since is None and bool(self._best and self._best.policies)  # even if validation was turned off since
        skill = self._skill(policies, totals) if isSkillDue or hasRival else {}
        self._validatedAt = now if skill else self._validatedAt
        isBest = bool(skill and self._best and self._best.policies and (self._best.steps or self._best.episode) == now)
        if isBest or (isDue(save) and self.kept(policies) is policies):
            with nullcontext() if since is None else unlessInUse():
                self._saveLearned()
        if isDue(save):
            with nullcontext() if since is None else unlessInUse():
                savePolicies(self.kept(policies), self._folder / "policies.npz")
            if self._condition.saveAllmodels:
                savePolicies(policies, snapshotPath(self._folder, now))
                saveTrajectories(self._record(policies), snapshotPath(self._folder, now, "trajectories"))
        if since is None:
            saveTrajectories(self._record(self.kept(policies)), self._folder / "trajectories.npz")
        isLogged = means or ((isDue(log) or skill) and not self.metrics.rowAt(totals))
        row = {**totals, **means, **self._learnersFigures()} if isLogged else {}
        row = {"episode": totals["episode"], "steps": steps, **row, **skill} if skill else row
        if row:
            self.metrics.write(row, self._validate.numEpisodes if skill else None)
        if since is None:
            self.metrics.catchUp()
        if not row:
            return {}
        measure = next(iter(skill), "").partition(".")[2]  # the world's headline comes first
        shown = [name for name in means if name.endswith("Return")]
        return {name: row[name] for name in shown + [name for name in skill if name.endswith(f".{measure}")][:2]}

    def reachedReturn(self, totals: Mapping[str, float]) -> float | None:
        """Give the lowest return of the teams that learn, if it was validated just now and meets the target."""
        row, teams = self.metrics.rowAt(totals), filter(self._condition.learns, self._world.teams)
        returns = [row.get(f"{LEARNED}.{team}Return") for team in teams]
        return min(own or 0.0 for own in returns) if all(map(self._budget.accepts, returns)) else None

    def kept(self, latest: Sequence[StoredPolicy]) -> Sequence[StoredPolicy]:
        """Give the policies that stand for the run."""
        return (self._best and self._best.policies) or latest

    def yardsticks(self, latest: Sequence[StoredPolicy]) -> dict[str, Any]:
        """Give the summary's `validation`: the baselines on the episodes that validation has played `since` one."""
        names = [name for name in self._world.yardsticks if name not in self._validated]
        if (since := self.metrics.validatedSince(self._validate.numEpisodes)) is None:
            return {}
        means = {name: self._means(self.kept(latest), name) for name in names}
        return {"validation": {"since": since, "evaluation": means}}

    def _means(self, policies: Sequence[StoredPolicy], matchup: str) -> MetricsRow:
        return meansOf(self._validate.scores(policies, matchup))

    def _learnersFigures(self) -> MetricsRow:
        row = {}
        for label, log in self._losses.items():
            means = log.take()
            losses = {(agent, f"{kind}Loss"): mean for (agent, kind), mean in means.items()}
            figures = dict([*losses.items(), *log.takeFigures().items()])
            for team, members in self._world.teams.items():
                for name in dict.fromkeys(name for agent, name in figures if agent in members):
                    found = np.array([figures[agent, name] for agent in members if (agent, name) in figures])
                    row[_labelled(label, _labelled(team, name))] = meanOf(found)
            others = {kind: mean for (agent, kind), mean in means.items() if agent is None}
            row |= {_labelled(label, kind): meanOf(np.array([mean])) for kind, mean in others.items()}
        return row

    def _skill(self, policies: Sequence[StoredPolicy], totals: Mapping[str, float]) -> MetricsRow:
        def validate(policies: Sequence[StoredPolicy]) -> Means:
            return {name: self._means(policies, name) for name in self._validated}

        if not self._best:
            return byColumn(validate(policies))
        isTrained = any(log.numRounds for log in self._losses.values())
        steps = self._budget.maxSteps and int(totals["steps"])
        return byColumn(self._best.consider(policies, validate, int(totals["episode"]), isTrained, steps))
