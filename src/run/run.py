"""A run: the loop, with reporting, checkpoints and signals around it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.contracts import Learner, NamedGenerators, World
from rlcompose.errors import BadInput, DamagedFile, RunFailed
from rlcompose.keys.reading import refuseIdle, watch
from rlcompose.loop.budget import REACHED
from rlcompose.loop.casting import recast
from rlcompose.loop.comparing import Audit
from rlcompose.loop.episodes import RunAlgorithm, buildEpisode, buildLoop
from rlcompose.loop.evaluation import LEARNED, Evaluate, checkPoliciesFit
from rlcompose.loop.learner import LearnerOf, doNothing
from rlcompose.loop.restarting import RestartAtOnce, canRestart
from rlcompose.loop.summaries import withLegend
from rlcompose.process.console import Interrupted, say
from rlcompose.process.signals import StopRequest, handlingSignals
from rlcompose.run.best import BestPolicies
from rlcompose.run.checkpoint import Checkpoint, dropReplay
from rlcompose.run.clock import Stopwatch
from rlcompose.run.extension import PICTURES, replaceResult, workFolder
from rlcompose.run.progress import Progress
from rlcompose.run.reporter import Reporter
from rlcompose.run.stored import hasBegun
from rlcompose.run.unnamed import UnnamedState
from rlcompose.state import Generators, getState, leavesOf, setState
from rlcompose.storage.files import unlessInUse, writeJson
from rlcompose.storage.networks import saveNetworks
from rlcompose.storage.policies import PolicyKinds, policyOf

MOST_STEPS_UNSEEN = 1000
"""Where environments restart at once under `maxSteps`, the run reports and can stop at least this often."""


def _checkCanBeKept(learner: Learner, world: World, kinds: PolicyKinds | None) -> None:
    """Refuse policies that do not fit or could not be opened again, or a state too small to hold even one of them."""
    policies = learner.getPolicies()
    checkPoliciesFit(policies, world, "the learner")
    trees = [policy.asTree() for policy in policies]
    for tree in trees:
        policyOf(tree, kinds)
    sizes = [sum(leaf.size for leaf in leavesOf(tree) if getattr(leaf, "dtype", "") == "f") for tree in trees]
    if sum(getattr(leaf, "size", 1) for leaf in leavesOf(getState(learner))) < min(sizes):
        raise BadInput("a resume would lose the policies' weights; name the models in the learner's state")


class Run:
    """What a script's `train` gets: `generators` for all its randomness, and `train` to play the learner that it wires.

    A script sets `isExact` to false if its run cannot be repeated.
    """

    experiment: Any = None
    """What this is a run of, with any parts that were swapped: a script that needs a further run asks it."""

    def __init__(
        self,
        folder: Path,
        condition: Any,
        buildWorld: Callable[[Any, NamedGenerators], World],
        policyKinds: PolicyKinds | None = None,
        acceptChanges: bool = False,
    ) -> None:
        self._acceptChanges = acceptChanges
        self.folder, self._condition, self.policyKinds, self._keysRead = folder, condition, policyKinds, set[str]()
        self.condition, self.generators = watch(condition, self._keysRead), Generators(condition.seed)
        self.world, self._work = buildWorld(self.condition, self.generators), workFolder(folder)
        self._evaluate = Evaluate(partial(buildWorld, condition), condition.evaluationEpisodes)
        self._checkpoint = Checkpoint(folder / "checkpoint")
        self._saved = self._loadCheckpoint()
        self.isExact = self._saved.get("exact", True)
        self.hasNothingToKeep = not hasBegun(folder)
        """Whether the run began with this command, and has passed neither its first round nor a due checkpoint."""
        self._summary: dict[str, Any] = {}

    def _loadCheckpoint(self) -> dict[str, Any]:
        try:
            saved = self._checkpoint.load() or {}
        except DamagedFile as error:
            raise DamagedFile(f"{error}. Put back a copy, or add --fresh to set the run aside") from None
        if not saved and (self.folder / "policies.npz").exists():
            raise BadInput(f"{self.folder} has no checkpoint to go on from; add --fresh to set it aside")
        budget, loop = self._condition.budget, saved.get("loop", {"episode": 0, "runTime": 0})
        if saved.get("countsSteps") and not budget.maxSteps:
            raise BadInput(f"{self.folder} counts in steps, and has played {loop['runTime']:,}; give maxSteps to go on")
        played = budget.spent(loop["episode"], loop["runTime"])
        if played > budget.spent(budget.maxEpisode, self._condition.mostSteps(self.world)):
            raise BadInput(
                f"{self.folder} has already played {played:,} {budget.unit}; raise {budget.key} to at least that"
            )
        return saved

    @property
    def isResumed(self) -> bool:
        """Whether a checkpoint will replace all state, so that work which only prepares the start can be left out."""
        return bool(self._saved)

    def train(
        self,
        learner: Any,
        world: Any,
        *,
        restarts: bool = False,
        keepBest: Callable[[Mapping[str, Any]], float] | None = None,
        getPolicies: Any = None,
        losses: Any = None,
        state: Mapping[str, Any] | None = None,
    ) -> None:
        """Let a `Learner` play in a `World`: resume if there is a checkpoint, play to the end, and evaluate.

        `train(runAlgorithm, buffer, getPolicies=, losses=, state=)` is short for a `LearnerOf` with that `loop`.
        `keepBest` rates a validation, higher being better, and the run keeps the policies that it rated highest. It is
        given each measure as `matchup.measure`, and those of self-play by their bare names too.
        With `restarts`, an environment that ends starts again at once: see `RestartAtOnce`.
        Teams that share their weights may practise in a `world` where they are smaller than in the run's own.
        """
        if getPolicies or losses or state:
            if not (getPolicies and losses) or restarts:
                raise BadInput("a loop that is wired by hand needs getPolicies and losses, and takes no restarts")
            learner = LearnerOf(loop=learner, buffer=world, log=losses, getPolicies=getPolicies, state=state or {})
            world = self.world
        parts = self.condition.prepare(LearnerOf.around(learner), world, bool(self._saved))
        loop = parts.loop or self._loopOf(parts, world, restarts)
        loop.maxSteps = self._condition.maxSteps
        refuseIdle(self._condition, self._keysRead, [learner, world, keepBest])
        self._train(learner, parts, world, loop, BestPolicies(keepBest, self.policyKinds) if keepBest else None)

    def _loopOf(self, learner: LearnerOf, world: World, restarts: bool) -> RunAlgorithm:
        hooks: dict[str, Any] = {"beforeEpisode": learner.beforeEpisode, "afterEpisode": learner.afterEpisode}
        maxEpisode, numWorlds = self.condition.maxEpisode, self.condition.numWorlds
        if not restarts:
            options = {**hooks, "seesState": learner.seesState}
            return buildLoop(world, learner.act, learner.learn, maxEpisode, numWorlds, **options)
        needs = [name for name in hooks if hooks[name] is not doNothing] + ["buffer"] * (not canRestart(learner.buffer))
        if needs:
            raise BadInput(
                f"the learner's {needs[0]} needs a batch's episodes to end together; give restartAtOnce=false"
            )
        maxSteps = self._condition.maxSteps
        pauseEvery = maxSteps and math.gcd(MOST_STEPS_UNSEEN, maxSteps, *self._condition.intervals(self.world))
        runEpisode = buildEpisode(world, learner.act, learner.learn, seesState=learner.seesState)
        return RunAlgorithm(RestartAtOnce(runEpisode, world, numWorlds, pauseEvery), maxEpisode, numWorlds=numWorlds)

    def _train(
        self, learner: Learner, parts: LearnerOf, played: World, loop: RunAlgorithm, best: BestPolicies | None
    ) -> None:
        isPractice = len(played.actionSpaces) != len(self.world.actionSpaces)
        _checkCanBeKept(learner, played if isPractice else self.world, self.policyKinds)

        def policies() -> Sequence[Any]:
            return (
                recast(learner.getPolicies(), played.teams, self.world.teams) if isPractice else learner.getPolicies()
            )

        def saveLearned() -> None:
            if parts.reusable:
                saveNetworks(parts.reusable, learner.getPolicies(), played.teams, self._work)

        checkPoliciesFit(policies(), self.world, "the learner")
        logs, stopwatch = learner.log if isinstance(learner.log, Mapping) else {"": learner.log}, Stopwatch()
        reporter = Reporter(self._work, self._condition, self.world, self._evaluate, logs, best, saveLearned)
        holders: dict[str, Any] = {"loop": loop, "losses": learner.log, "script": learner, "stopwatch": stopwatch}
        holders |= {"generators": self.generators, "metrics": reporter.metrics, "replay": parts.buffer}
        holders |= {"best": best} if best else {}
        pieces, declared = {"learner": learner, "world": played, "loop": loop}, [learner, learner.log, parts.buffer]
        unnamed = UnnamedState(pieces, [*declared, self.generators], trusted=[loop, loop.runEpisode])
        holders = {"unnamed": unnamed, **holders}  # first, so that declared state has the last word
        self._resume(holders)
        budget, audit = self._condition.budget, Audit(self._evaluate.buildWorld)
        progress = Progress(budget.spent(loop.episode, loop.runTime), budget)

        def totals() -> dict[str, float]:
            return {"episode": loop.episode, "steps": loop.runTime, "seconds": stopwatch.seconds}

        def numUpdates() -> int:
            return sum(log.numRounds for log in logs.values())

        def hasReached() -> bool:
            return reporter.reachedReturn(totals()) is not None

        def reportedBatches() -> Iterator[tuple[int, float]]:
            isLearning = False  # after a resume too, the first round waits for its graph
            for episodes in loop.batches(parts.buffer, hasReached):
                seconds = stopwatch.lap(episodes.numSteps, isLearning)
                isLearning = numUpdates() > 0
                self.hasNothingToKeep &= not isLearning and bool(loop.episodesLeft)
                if self.world.isPure and episodes.isBatch and not isPractice:
                    audit(episodes.recording())
                if len(episodes.lengths):
                    reporter.count(episodes, played if isPractice else self.world)
                now = budget.spent(loop.episode, loop.runTime)
                before = now - budget.spent(len(episodes.lengths), episodes.numSteps)
                progress.show(now, reporter.report(totals(), policies(), since=before))
                yield len(episodes.lengths), seconds

        with closing(progress), closing(reporter.writer):
            self._saveBetween(reportedBatches(), loop, holders, hasReached)
            reached = reporter.reachedReturn(totals())
            if self._saved["loop"]["episode"] < loop.episode:
                self._checkpoint.saveLast(getState({"loop": loop, "script": learner}))
            reporter.report(totals(), policies(), since=None)
        if not numUpdates() and reached is None:
            say(f"warning: the run ended before its first update, so its policies are untrained; raise {budget.key}")
        self._summary = {"episodes": loop.episode, "steps": loop.runTime, "seconds": stopwatch.seconds}
        self._summary |= {"stepsPerSecond": stopwatch.stepsPerSecond, "updates": numUpdates(), "exact": self.isExact}
        self._summary |= {"maxSteps": budget.maxSteps} if budget.maxSteps else {}
        if reached is not None:
            self._summary[REACHED] = reached
            say(f"reached targetReturn={budget.targetReturn:g} after {loop.runTime:,} steps, with {reached:.5g}")
        if best and best.policies:
            self._summary |= {"bestEpisode": best.episode} | ({"bestSteps": best.steps} if best.steps else {})
            say(best.describe())
        self._summary |= withLegend(
            self._evaluate(reporter.kept(policies()), [LEARNED, *self.world.yardsticks]), self.world
        )
        self._summary |= reporter.yardsticks(policies())

    def _saveBetween(
        self,
        batches: Iterable[tuple[int, float]],
        loop: RunAlgorithm,
        holders: Mapping[str, Any],
        hasReached: Callable[[], bool],
    ) -> None:
        """Play batches, given as (episodes, seconds), with a checkpoint when one is due or a signal asks to stop."""
        stop, savedAt, numWorlds = StopRequest(), time.monotonic(), loop.numWorlds or 1
        with handlingSignals(stop), closing(stop):
            for width, seconds in batches:
                isDue = time.monotonic() - savedAt + seconds >= self._condition.checkpointSeconds
                if mustStop := stop.signalNumber is not None:
                    stop.close()
                # Only the last batch can be narrowed by maxEpisode. Saving before it, and not after, keeps the
                # checkpoint on the path of a longer run.
                isNarrowed = not (loop.maxSteps or loop.episodesLeft or width == numWorlds)
                isNeeded = mustStop or loop.episodesLeft < numWorlds or hasReached()
                if (isDue or isNeeded) and not isNarrowed:
                    with nullcontext() if isNeeded else unlessInUse():
                        self._save(holders)
                        savedAt = time.monotonic()
                    self.hasNothingToKeep &= not isDue
                if mustStop:
                    break
        if stop.signalNumber is not None:
            raise Interrupted(stop.signalNumber, f"stopped and saved at {self._savedAt()}; the same command resumes")

    def _savedAt(self) -> str:
        loop = self._saved["loop"]
        return f"step {loop['runTime']:,}" if self._condition.maxSteps else f"episode {loop['episode']:,}"

    def _resume(self, holders: dict[str, Any]) -> None:
        if not self._saved:
            return self._save(holders)
        try:
            setState({name: holders[name] for name in holders if name in self._saved}, self._saved)
        except (KeyError, ValueError) as error:
            raise BadInput(f"the checkpoint in {self.folder} does not fit this script: {error}") from error
        if (lost := holders["unnamed"].lost) and not self._acceptChanges:
            raise BadInput(
                f"{lost[0]} changed during training, and a checkpoint cannot restore it. Give its piece getState and "
                "setState and add --fresh, or add --continue (acceptChanges=True) to go on inexactly"
            )
        self.isExact &= not lost
        say(f"resuming at {self._savedAt()}")
        isDropped = "replay" not in self._saved or self._saved.get("replayStart")
        if isDropped and getState(holders["replay"]) != []:  # an on-policy buffer keeps nothing
            say("warning: this run's replay was dropped. It plays a new one first, and will not equal one longer run")
            self.isExact = False
            holders["loop"].refill(holders["replay"])
            holders["stopwatch"].setState(self._saved["stopwatch"])
            self._save(holders)

    def _save(self, holders: Mapping[str, Any]) -> None:
        state = {**getState(holders), "exact": self.isExact, "countsSteps": bool(self._condition.maxSteps)}
        self._checkpoint.save(state)
        self._saved = state

    def finish(self, drawPictures: Callable[[Mapping[str, Any]], None]) -> None:
        """Draw, then write `summary.json`, which marks the run finished, and only then drop the replay if asked."""
        if not self._summary:
            raise RunFailed("the script's train function returned without calling run.train")
        hadPictures = (self.folder / PICTURES[0]).exists()  # none may show an earlier result
        if self._work != self.folder:
            writeJson(self._work / "summary.json", "summary", self._summary)
            replaceResult(self.folder)
        if self._condition.pictures or hadPictures:
            drawPictures(self._summary)
        writeJson(self.folder / "summary.json", "summary", self._summary)
        if not self._condition.keepReplay:
            dropReplay(self.folder)


class Rehearsal(Run):
    """A run that lets a script wire its learner, refuses what does not fit, and then stops it before any step."""

    class Over(Exception):
        """Ends the script's `train`."""

    @property
    def isResumed(self) -> bool:
        return True

    def _train(self, *arguments: Any) -> None:
        raise self.Over
