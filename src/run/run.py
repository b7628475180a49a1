"""A run: the loop, with reporting, checkpoints and signals around it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.buffers.rollouts import Rollout
from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput, DamagedFile, RunFailed
from rlcompose.loop.episodes import RunAlgorithm
from rlcompose.loop.evaluation import LEARNED, Evaluate
from rlcompose.process.console import Interrupted, say
from rlcompose.process.signals import StopRequest, handlingSignals
from rlcompose.run.best import BestPolicies
from rlcompose.run.checkpoint import Checkpoint
from rlcompose.run.clock import Stopwatch
from rlcompose.run.progress import Progress
from rlcompose.run.reporter import Reporter
from rlcompose.state import Generators, getState, leavesOf, setState
from rlcompose.storage.files import writeJson, writing
from rlcompose.storage.logs import LossLog
from rlcompose.storage.policies import PolicyKinds, StoredPolicy


def _checkHoldsWeights(state: Mapping[str, Any], policies: Sequence[StoredPolicy]) -> None:
    """Refuse a state that is too small to hold even one policy, since the run would resume with untrained ones."""
    sizes = [sum(getattr(leaf, "size", 0) for leaf in leavesOf(policy.asTree())) for policy in policies]
    if sum(getattr(leaf, "size", 1) for leaf in leavesOf(getState(state))) < min(sizes):
        raise BadInput("a resume would lose the policies' weights; name the models in run.train's state")


class Run:
    """What a script's `train` gets: `generators` for all its randomness, and `train` to play the loop that it wires.

    `replayStart` is the step at which the replay was last empty: 0, unless a run that had dropped it was extended.
    """

    def __init__(
        self,
        folder: Path,
        condition: Any,
        buildWorld: Callable[[Any, NamedGenerators], World],
        policyKinds: PolicyKinds | None = None,
    ) -> None:
        self.folder, self.condition, self._policyKinds = folder, condition, policyKinds
        self.generators = Generators(condition.seed)
        self.world = buildWorld(condition, self.generators)
        self._evaluate = Evaluate(partial(buildWorld, condition), condition.evaluationEpisodes)
        self._checkpoint = Checkpoint(folder / "checkpoint")
        self._saved = saved = self._loadCheckpoint()
        self.replayStart = 0 if not saved else saved["replayStart"] if "replay" in saved else saved["loop"]["runTime"]
        self._summary: dict[str, Any] = {}
        self._final: dict[str, Any] = {}

    def _loadCheckpoint(self) -> dict[str, Any]:
        try:
            saved = self._checkpoint.load() or {}
        except DamagedFile as error:
            raise DamagedFile(f"{error}. Put back a copy, or add --fresh to set the run aside") from None
        if not saved and (self.folder / "policies.npz").exists():
            raise BadInput(f"{self.folder} has no checkpoint to go on from; add --fresh to set it aside")
        if saved and (played := saved["loop"]["episode"]) > self.condition.maxEpisode:
            raise BadInput(f"{self.folder} has already played {played:,} episodes; raise maxEpisode to at least that")
        return saved

    @property
    def isResumed(self) -> bool:
        """Whether a checkpoint will replace all state, so that work which only prepares the start can be left out."""
        return bool(self._saved)

    def train(
        self,
        runAlgorithm: RunAlgorithm,
        replay: Any,
        *,
        getPolicies: Callable[[], Sequence[StoredPolicy]],
        losses: LossLog | Mapping[str, LossLog],
        state: Mapping[str, Any],
        keepBest: Callable[[Mapping[str, Any]], float] | None = None,
    ) -> None:
        """Resume if there is a checkpoint, play to the end, and evaluate.

        `state` names all else that changes while training, such as the models: what it omits is not resumed. Where
        learners take turns, `losses` has a log for each label of their episodes. `keepBest` rates the measures of a
        validation, higher being better; the run then keeps the policies that it rated highest, not the last.
        """
        _checkHoldsWeights(state, getPolicies())
        logs, stopwatch = losses if isinstance(losses, Mapping) else {"": losses}, Stopwatch()
        best = BestPolicies(keepBest, self._policyKinds) if keepBest else None
        reporter = Reporter(self.folder, self.condition, self.world, self._evaluate, logs, best)
        holders: dict[str, Any] = {
            "loop": runAlgorithm,
            "losses": losses,
            "script": state,
            "generators": self.generators,
        }
        holders |= {"metrics": reporter.metrics, "replay": replay, "stopwatch": stopwatch}
        holders |= {"best": best} if best else {}
        self._resume(holders)
        progress = Progress(runAlgorithm.episode, self.condition.maxEpisode)

        def totals() -> dict[str, float]:
            return {"episode": runAlgorithm.episode, "steps": runAlgorithm.runTime, "seconds": stopwatch.seconds}

        def reportedBatches() -> Iterator[tuple[int, float]]:
            isLearning = False  # also after a resume, whose first round waits for its graph
            for episodes in runAlgorithm.batches(replay):
                seconds = stopwatch.lap(int(episodes.lengths.sum()), isLearning)
                isLearning = any(log.numRounds for log in logs.values())
                reporter.count(episodes)
                before = runAlgorithm.episode - len(episodes.lengths)
                progress.show(runAlgorithm.episode, reporter.report(totals(), getPolicies(), since=before))
                yield len(episodes.lengths), seconds

        with closing(progress), closing(reporter.writer):
            self._saveBetween(reportedBatches(), runAlgorithm, holders)
            if not (self.condition.keepReplay or isinstance(replay, Rollout)):
                self._final = self._stateOf({name: holder for name, holder in holders.items() if name != "replay"})
            reporter.report(totals(), getPolicies(), since=None)
        self._summary = {"episodes": runAlgorithm.episode, "steps": runAlgorithm.runTime, "seconds": stopwatch.seconds}
        self._summary["stepsPerSecond"] = stopwatch.stepsPerSecond
        self._summary |= {"bestEpisode": best.episode} if best and best.policies else {}
        self._summary |= self._evaluate(reporter.kept(getPolicies()), [LEARNED, *self.world.yardsticks])

    def _saveBetween(
        self, batches: Iterable[tuple[int, float]], runAlgorithm: RunAlgorithm, holders: Mapping[str, Any]
    ) -> None:
        """Play batches, given as (episodes, seconds), with a checkpoint when one is due or a signal asks to stop."""
        stop, savedAt, numWorlds = StopRequest(), time.monotonic(), self.condition.numWorlds
        with handlingSignals(stop), closing(stop):
            for width, seconds in batches:
                isDue = time.monotonic() - savedAt + seconds >= self.condition.checkpointSeconds
                if mustStop := stop.signalNumber is not None:
                    stop.close()
                # Only the last batch can be narrowed by maxEpisode. Saving before it, and not after, keeps the
                # checkpoint on the path of a longer run.
                left = self.condition.maxEpisode - runAlgorithm.episode
                if (left or width == numWorlds) and (isDue or mustStop or left < numWorlds):
                    self._save(holders)
                    savedAt = time.monotonic()
                if mustStop:
                    break
        if stop.signalNumber is not None:
            played = self._saved["loop"]["episode"]
            raise Interrupted(stop.signalNumber, f"stopped and saved at episode {played:,}; the same command resumes")

    def _resume(self, holders: dict[str, Any]) -> None:
        if not self._saved:
            self._save(holders)
        else:
            if "replay" not in self._saved:
                say(
                    "warning: this run dropped its replay when it ended (see keepReplay). It fills a new one before it "
                    "learns again, so the result will not equal that of one uninterrupted run"
                )
            try:
                setState({name: holders[name] for name in holders if name in self._saved}, self._saved)
            except (KeyError, ValueError) as error:
                raise BadInput(f"the checkpoint in {self.folder} does not fit this script: {error}") from error
            say(f"resuming at episode {self._saved['loop']['episode']:,}")
        with writing(self.folder):
            (self.folder / "summary.json").unlink(missing_ok=True)

    def _stateOf(self, holders: Mapping[str, Any]) -> dict[str, Any]:
        return {**getState(holders), "replayStart": self.replayStart}

    def _save(self, holders: Mapping[str, Any]) -> None:
        state = self._stateOf(holders)
        self._checkpoint.save(state)
        self._saved = state

    def finish(self, drawPictures: Callable[[Mapping[str, Any]], None]) -> None:
        """Draw, then write `summary.json`, which marks the run finished, and only then drop the replay."""
        if not self._summary:
            raise RunFailed("the script's train function returned without calling run.train")
        if self.condition.pictures:
            drawPictures(self._summary)
        writeJson(self.folder / "summary.json", "summary", self._summary)
        if self._final:
            self._checkpoint.save(self._final)
