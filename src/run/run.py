"""A run: the loop, with logging, saving, checkpoints and signals around it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.conditions import RunCondition
from rlcompose.console import Interrupted, say
from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput, DamagedFile, RunFailed
from rlcompose.evaluation import LEARNED, VALIDATION_SEED, Evaluate, meanOf, score
from rlcompose.files import writeJson, writing
from rlcompose.logs import LossLog, Writer
from rlcompose.loop import RunAlgorithm
from rlcompose.policy import ActorPolicy, savePolicies, snapshotPath
from rlcompose.run.checkpoint import Checkpoint
from rlcompose.run.clock import Stopwatch
from rlcompose.run.metrics import Metrics, MetricsRow
from rlcompose.run.progress import Progress
from rlcompose.run.signals import StopRequest, handlingSignals
from rlcompose.state import Generators, getState, setState
from rlcompose.trajectories import saveTrajectories

RECORDED_EPISODES = 10


class Run:
    """What a script's `train` gets: `generators` for all its randomness, and `train` to play the loop that it wires.

    `replayStart` is the step at which the replay was last empty: 0, unless a run that had dropped it was extended.
    """

    def __init__(self, folder: Path, condition: RunCondition, buildWorld: Callable[[NamedGenerators], World]) -> None:
        self.folder, self.condition = folder, condition
        self.generators = Generators(condition.seed)
        self.world = buildWorld(self.generators)
        self._evaluate = Evaluate(buildWorld, condition.evaluationEpisodes)
        self._checkpoint, self._metrics = Checkpoint(folder / "checkpoint"), Metrics(folder / "metrics.csv")
        self._writer = Writer()
        self._saved = self._loadCheckpoint()
        self.replayStart = 0
        if self._saved:
            self.replayStart = self._saved["replayStart"] if "replay" in self._saved else self._saved["loop"]["runTime"]
        self._policies: Sequence[ActorPolicy] = ()
        self._totals: dict[str, Any] = {}

    def _loadCheckpoint(self) -> dict[str, Any] | None:
        try:
            saved = self._checkpoint.load()
        except DamagedFile as error:
            raise DamagedFile(f"{error}. Put back a copy, or add --fresh to set the run aside") from None
        if saved is None and (self.folder / "policies.npz").exists():
            raise BadInput(f"{self.folder} has no checkpoint to go on from; add --fresh to set it aside")
        if saved and (played := saved["loop"]["episode"]) > self.condition.maxEpisode:
            raise BadInput(f"{self.folder} has already played {played:,} episodes; raise maxEpisode to at least that")
        return saved

    def train(
        self,
        runAlgorithm: RunAlgorithm,
        replay: Any,
        *,
        getPolicies: Callable[[], Sequence[ActorPolicy]],
        losses: LossLog,
        state: Mapping[str, Any],
    ) -> None:
        """Resume if there is a checkpoint, and play to the end.

        `state` names all else that changes while training, such as the models: what it omits is not resumed.
        """
        condition, stopwatch, stop = self.condition, Stopwatch(), StopRequest()
        holders = {"loop": runAlgorithm, "losses": losses, "script": state, "generators": self.generators}
        holders |= {"metrics": self._metrics, "replay": replay, "stopwatch": stopwatch}
        self._resume(holders)
        if condition.tensorboard:
            self._writer.open(self.folder / "tensorboard")
        progress = Progress(runAlgorithm.episode, condition.maxEpisode)
        episode, numRounds, savedAt = runAlgorithm.episode, losses.numRounds, time.monotonic()
        with handlingSignals(stop), closing(progress), closing(self._writer):
            for episodes in runAlgorithm.batches(replay):
                before, episode = episode, runAlgorithm.episode
                batchSeconds = stopwatch.lap(int(episodes.lengths.sum()), isLearning=numRounds > 0)
                numRounds = losses.numRounds
                self._totals = {"episode": episode, "steps": runAlgorithm.runTime, "seconds": stopwatch.seconds}
                self._policies = getPolicies()
                self._metrics.count(score(self.world, episodes.recording()))
                row = self._logAndSave(before, losses)
                progress.show(episode, self._headline(row))

                # The last checkpoint comes before the batch that maxEpisode may narrow, and before the closing row,
                # so that a longer run passes through it too.
                wasRoom, isRoom = (condition.maxEpisode - done >= condition.numWorlds for done in (before, episode))
                isDue = time.monotonic() - savedAt + batchSeconds >= condition.checkpointSeconds
                if signalNumber := stop.signalNumber:
                    stop.cancelDeadline()
                if wasRoom and (isDue or signalNumber or not isRoom):
                    self._save(holders)
                    savedAt = time.monotonic()
                if signalNumber:
                    raise Interrupted(signalNumber, f"stopped at episode {episode:,}; the same command resumes")
            stop.cancelDeadline()
            if stop.signalNumber:
                raise Interrupted(stop.signalNumber, f"stopped at episode {episode:,}; the same command resumes")
            self._totals = {"episode": episode, "steps": runAlgorithm.runTime, "seconds": stopwatch.seconds}
            self._policies, self._stepsPerSecond = getPolicies(), stopwatch.stepsPerSecond
            self._logAndSave(None, losses)

    def _resume(self, holders: dict[str, Any]) -> None:
        if self._saved is None:
            self._save(holders)
        else:
            if "replay" not in self._saved:
                say("warning: this run dropped its replay when it ended (see keepReplay). It fills a new one before it")
                say("learns again, so the result will not equal that of one uninterrupted run")
            try:
                setState({name: holders[name] for name in holders if name in self._saved}, self._saved)
            except (KeyError, ValueError) as error:
                raise BadInput(f"the checkpoint in {self.folder} does not fit this script: {error}") from error
            say(f"resuming at episode {self._saved['loop']['episode']:,}")
        with writing(self.folder):
            (self.folder / "summary.json").unlink(missing_ok=True)

    def _save(self, holders: Mapping[str, Any]) -> None:
        state = {**getState(holders), "replayStart": self.replayStart}
        self._checkpoint.save(state)
        self._saved = state

    def _logAndSave(self, before: int | None, losses: LossLog) -> MetricsRow:
        """Do what has fallen due since episode `before`; with None, all that the run's end still owes."""
        condition, episode = self.condition, self._totals["episode"]

        def isDue(every: int) -> bool:
            return every > 0 and (before is None or episode // every > before // every)

        if isDue(condition.saveEvery):
            savePolicies(self._policies, self.folder / "policies.npz")
            if condition.saveAllmodels:
                savePolicies(self._policies, snapshotPath(self.folder, episode))
        if not (isDue(condition.logEvery) or isDue(condition.evaluateEvery)) or not (
            means := self._metrics.takeMeans()
        ):
            return {}
        row = (
            self._totals | means | self._teamLosses(losses) | (self._skill() if isDue(condition.evaluateEvery) else {})
        )
        self._metrics.write(row)
        for name, value in row.items():
            if value is not None:
                self._writer.addScalar(name, value, episode)
        return row

    def _teamLosses(self, losses: LossLog) -> MetricsRow:
        means = losses.take()
        return {
            f"{team}{kind.capitalize()}Loss": meanOf(np.array([means.get((agent, kind), np.nan) for agent in members]))
            for team, members in self.world.teams.items()
            for kind in dict.fromkeys(kind for _, kind in means)
        }

    def _skill(self) -> MetricsRow:
        """Measure against each scripted opponent, or in self-play where there is none."""
        numAgents = len(self.world.actionSpaces)
        matchups = [name for name, scripts in self.world.matchups.items() if len(scripts) < numAgents] or [LEARNED]
        validate = replace(self._evaluate, numEpisodes=max(self._evaluate.numEpisodes // 5, 1), seed=VALIDATION_SEED)
        scores = {matchup: validate.scores(self._policies, matchup) for matchup in matchups}
        return {f"{matchup}.{name}": meanOf(values) for matchup in scores for name, values in scores[matchup].items()}

    def _headline(self, row: MetricsRow) -> MetricsRow:
        returns = [f"{team}Return" for team in self.world.teams]
        measure = next(iter(self.world.measures), returns[0])
        skills = [name for name in row if name.endswith(f".{measure}")][:2]
        return {name: row.get(name) for name in [*returns, *skills]}

    def evaluate(self) -> dict[str, Any]:
        """Write `trajectories.npz`, and give the summary with the closing evaluation."""
        if not self._policies:
            raise RunFailed("the script's train function returned without calling run.train")
        recorded = replace(self._evaluate, numEpisodes=min(RECORDED_EPISODES, self._evaluate.numEpisodes))
        saveTrajectories(recorded.record(self._policies), self.folder / "trajectories.npz")
        totals = {"episodes": self._totals["episode"], "steps": self._totals["steps"]}
        timing = {"seconds": self._totals["seconds"], "stepsPerSecond": self._stepsPerSecond}
        return totals | timing | self._evaluate(self._policies, [LEARNED, *self.world.matchups])

    def finish(self, summary: Mapping[str, Any]) -> None:
        """Write `summary.json`, which marks the run finished; only then drop the replay."""
        writeJson(self.folder / "summary.json", "summary", summary)
        if self._saved and not self.condition.keepReplay:
            self._checkpoint.save({name: state for name, state in self._saved.items() if name != "replay"})
