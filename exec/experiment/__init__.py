"""What every training script shares: its command line, its run folder, and the final evaluation and pictures."""

import argparse
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from rlcompose.conditions import RunCondition, parseCondition
from rlcompose.conditions.learners import LearnerCondition
from rlcompose.contracts import NamedGenerators, Recording, Rng, World
from rlcompose.errors import BadInput, importExtra
from rlcompose.exec.experiment.ownCode import findMaker, modulesOfEnv
from rlcompose.exec.experiment.pictures import drawPictures
from rlcompose.learning import Algorithm
from rlcompose.loop.batching import checkBatching
from rlcompose.loop.summaries import formatEvaluation
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.machine import checkRoomForTensorFlow
from rlcompose.process.signals import RESUMABLE
from rlcompose.run import Run, prepareProcess
from rlcompose.run.copies import isSame
from rlcompose.run.fingerprint import Fingerprints
from rlcompose.run.folder import RunFolder
from rlcompose.run.imports import ownModules
from rlcompose.run.rescoring import evaluateAgain
from rlcompose.run.run import Rehearsal
from rlcompose.run.sources import digestSources
from rlcompose.run.stored import begunRun, defaultName, describeKept, keptDefaults, withdraw
from rlcompose.state import Generators
from rlcompose.storage.files import PathLike, asJson, readJson, writeJson
from rlcompose.storage.policies import PolicyKinds
from rlcompose.study.results import changingRun
from rlcompose.visualize.scenes.keys import checkScene

__all__ = ["Experiment", "PlayOnline"]

SCRIPTS = Path(__file__).parents[1]
BUILT_IN = [
    "trainMADDPG",
    "trainIterSheep",
    "trainWalls",
    "trainLeash",
    "trainNewcomer",
    "trainDDPG",
    "trainPettingZoo",
]
BUILT_IN += ["trainParticle", "trainGraphDQN", "trainHandover", "trainDispatch"]
RUNS = "trainedModels"

PlayOnline: TypeAlias = Callable[[World, Recording, Rng], Recording]
"""Plays recorded episodes anew, each from the stored policies, and learns as it goes. It stores nothing."""
Settings = TypeVar("Settings", bound=RunCondition)
_PARTS = ("Condition", "buildWorld", "train")


class _Origin(NamedTuple):
    """The parts that an experiment's `file` gave it, and the file whose code last put it together."""

    parts: Mapping[str, object]
    maker: Path | None


@dataclass(frozen=True)
class Experiment(Generic[Settings]):
    """A script's three parts. `buildWorld` must not load TensorFlow: checks and evaluation use it alone.

    `file` is the script's `__file__`. In a notebook, which has none, it is any name for the experiment.
    """

    file: PathLike
    Condition: type[Settings]
    buildWorld: Callable[[Settings, NamedGenerators], World]
    train: Callable[[Settings, World, Run], None]
    description: str | None = None
    _: KW_ONLY
    drawMore: Callable[[Path], None] | None = None
    """Adds pictures of its own to a finished run's folder."""
    learnOnline: Callable[[Settings, Path, Sequence[Any]], PlayOnline] | None = None
    """Offers `evaluate --online`. It is given the condition, the run's folder and its policies."""
    policyKinds: PolicyKinds | None = None
    """Opens the policies whose `kind` is the script's own."""
    _origin: _Origin = field(default=_Origin({}, None), repr=False, compare=False)
    """`dataclasses.replace` hands this on, by which a swapped part is known."""

    def __post_init__(self) -> None:
        maker, (parts, earlier) = findMaker(__name__), self._origin
        if not (parts or earlier) and (self._ownFile or (maker and maker == Path(self.file).resolve())):
            parts = {part: getattr(self, part) for part in _PARTS}
        object.__setattr__(self, "_origin", _Origin(parts, maker))

    @property
    def name(self) -> str:
        return Path(self.file).stem

    @property
    def _ownFile(self) -> Path | None:
        if not (file := Path(self.file)).is_file():
            return None
        return None if self.name in BUILT_IN and isSame(file, SCRIPTS / f"{self.name}.py") else file

    @property
    def replacedParts(self) -> list[str]:
        """Name the parts that do not come from `file`."""
        return [part for part in _PARTS if getattr(self, part) is not self._origin.parts.get(part)]

    @property
    def ownScript(self) -> Path | None:
        """The user's file that puts this together. None in a notebook, and for a shipped script to the letter."""
        return (self._origin.maker if self.replacedParts else None) or self._ownFile

    def folderFor(self, condition: Settings, path: Path) -> RunFolder:
        """Describe a checked condition's run in a folder, with all the code that it rests on."""
        fingerprint, script = Fingerprints(), self.ownScript
        replaced = {part: fingerprint(getattr(self, part)) for part in self.replacedParts}
        scripts = dict.fromkeys(file.resolve() for file in (script, self._ownFile) if file)
        modules = ownModules(scripts, [*fingerprint.modules, *modulesOfEnv(condition.settings().get("env"))])
        modules |= {Path(file.name): file for file in list(scripts)[1:]}
        modules = {name: file for name, file in modules.items() if not (script and file.samefile(script))}
        ours = [f"rlcompose.exec.{self.name}", *(getattr(getattr(self, part), "__module__", "") for part in _PARTS)]
        sources = digestSources([__name__, *ours], [*scripts, *modules.values()], bool(replaced and not script))
        unreadable = sorted(fingerprint.unreadable)
        return RunFolder(path, self.name, condition, script, modules, replaced, unreadable, sources, self.buildWorld)

    def _defaultPath(self, settings: Mapping[str, Any]) -> Path:
        """Name a folder after the settings, or find their run under the name that former defaults gave it."""
        condition, former = self.Condition.fromSettings(settings), self.Condition.formerDefaults(settings)
        name = f"{self.name}_own" if self.replacedParts and not self._ownFile else self.name
        given = {key: value for key, value in condition.identity().items() if key in settings}
        before = Path(
            RUNS, defaultName(name, condition, condition.defaults(settings) | {key: former[key] for key in given})
        )
        isThere = (stored := begunRun(before)) and all(stored["settings"].get(key) == given[key] for key in given)
        return before if isThere else Path(RUNS, defaultName(name, condition))

    def check(self, settings: Mapping[str, Any]) -> Settings:
        """Refuse, before any work, what is wrong with the settings or with the environment that they build."""
        condition = self.Condition.fromSettings(settings)
        if condition.tensorboard:
            importExtra("tensorboard", "tensorboard")
        condition.checkAgainst(world := self.buildWorld(condition, Generators(0)))
        checkScene(world.scene)
        checkRoomForTensorFlow(condition.memoryNeeded(world))
        return condition

    def rehearse(self, condition: Settings) -> None:
        """Wire the learner, and refuse what a run would before its first step, where `check` cannot know that."""
        if self.ownScript or self.replacedParts or condition.settings().get("startFrom"):
            prepareProcess(condition.threads)
            with TemporaryDirectory() as scratch, suppress(Rehearsal.Over):
                run = Rehearsal(Path(scratch), condition, self.buildWorld, self.policyKinds)
                run.experiment = self
                self.train(run.condition, run.world, run)

    def offering(self, algorithm: Algorithm) -> "Experiment[Any]":
        """Give this experiment with one more algorithm to choose as `learner`, which is then the default."""
        if not issubclass(self.Condition, LearnerCondition):
            raise BadInput(f"{self.name} has a learner of its own, and no key `learner` that could choose another")
        return replace(self, Condition=self.Condition.offering(algorithm))

    def run(
        self,
        settings: Mapping[str, Any] | PathLike | Sequence[str] = (),
        out: PathLike | None = None,
        *,
        fresh: bool = False,
        acceptChanges: bool = False,
    ) -> dict[str, Any]:
        """Start, resume or extend a run, and give its summary with `folder` added.

        `settings` are a mapping, or what the command line takes, as one text or as words: "fast numWolves=2".
        """
        settings = (
            settings if isinstance(settings, Mapping) else parseCondition(_asWords(settings), SCRIPTS / "conditions")
        )
        path = Path(out) if out else self._defaultPath(settings)
        isOurs = not fresh and (stored := begunRun(path)) and stored["experiment"] == self.name
        kept = keptDefaults(path, self.Condition, settings) if isOurs else {}
        condition = self.check({**kept, **settings})
        checkBatching(partial(self.buildWorld, condition))
        folder = self.folderFor(condition, path)
        if fresh:
            folder.setAside()
        folder.checkIsOurs(acceptChanges)
        if kept:
            say(describeKept(path, kept))
        if folder.unreadable and begunRun(path):
            say(
                f"warning: your code reads a {' and a '.join(folder.unreadable)}, and the run cannot tell whether "
                "its contents have changed. If they have, start again with --fresh (fresh=True)"
            )
        if summary := folder.finishedSummary():
            say(f"{path} has {condition.budget.describeEnd(summary)} extends it")
            return summary | {"folder": str(path)}
        draw = partial(drawPictures, path, condition.settings().get("env"), self.drawMore)
        with changingRun(path), folder.locked():
            folder.checkIsOurs(acceptChanges)  # again: another process may have come and gone
            prepareProcess(condition.threads)
            if folder.trainedSummary():
                evaluateAgain(folder, partial(self.buildWorld, condition), self.policyKinds, draw)
            else:
                self._train(folder, acceptChanges).finish(draw)
        return readJson(path / "summary.json", "summary") | {"folder": str(path)}

    def _train(self, folder: RunFolder, acceptChanges: bool) -> Run:
        run = Run(folder.path, folder.condition, self.buildWorld, self.policyKinds, acceptChanges)
        run.experiment = self
        run.isExact &= folder.record() and folder.condition.settings().get("strictEnv", True)
        if run.world and run.world.meanings:
            writeJson(folder.path / "spaces.json", "spaces", {"agents": run.world.meanings})
        say(f"training in {folder.path}")
        try:
            self.train(run.condition, run.world, run)
        except BadInput:
            if run.hasNothingToKeep:  # so that the corrected command is not refused in its turn
                withdraw(folder.path)
            raise
        return run

    def main(self, argv: Sequence[str] | None = None) -> int:
        """Run the command line, and give the exit status."""
        arguments = readCommandLine(self.description, self.Condition.describe(), argv)
        return reportErrors(
            lambda: self.obey(parseCondition(arguments.condition, SCRIPTS / "conditions"), arguments), RESUMABLE
        )

    def obey(self, settings: Mapping[str, Any], flags: argparse.Namespace) -> None:
        """Check or run some settings, as the flags from `readCommandLine` ask, and print the result."""
        if flags.dry_run:
            self.rehearse(condition := self.check(settings))
            checkBatching(partial(self.buildWorld, condition))
            return say("the settings pass all checks")
        summary = self.run(settings, flags.out, fresh=flags.fresh, acceptChanges=flags.goOn)
        say(f"{summary['steps']:,} steps at {summary['stepsPerSecond']:,.0f} a second, in {summary['folder']}")
        print(asJson(summary) if flags.json else formatEvaluation(summary))


def readCommandLine(description: str | None, keys: str, argv: Sequence[str] | None) -> argparse.Namespace:
    """Read the words and flags that every training script takes. `keys` ends the help."""
    parser = Parser(description, keys)
    meaning = "JSON text, a .json or .toml file or a shipped condition's name; then key=value pairs that override it"
    parser.add_argument("condition", nargs="*", help=meaning)
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: a name under trainedModels/)")
    parser.add_argument("--json", action="store_true", help="print the summary, alone, to stdout")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--fresh", action="store_true", help="set an earlier run in the folder aside")
    meaning = "go on although code or an input file has changed; the summary then has exact=false"
    choice.add_argument("--continue", dest="goOn", action="store_true", help=meaning)
    parser.add_argument("--dry-run", action="store_true", help="check settings and wiring, and train nothing")
    return parser.parse_intermixed_args(argv)


def _asWords(settings: PathLike | Sequence[str]) -> list[str]:
    if isinstance(settings, str) and not os.path.isfile(settings):  # noqa: PTH113 (long JSON is no path)
        table, brace, rest = settings.rpartition("}") if settings.lstrip().startswith("{") else ("", "", settings)
        return [table + brace, *rest.split()]
    return [os.fspath(settings)] if isinstance(settings, str | os.PathLike) else list(settings)


def loadExperiment(script: PathLike) -> Experiment[Any]:
    """Import a built-in experiment by its name, or run a user's file for its `experiment`."""
    if script in BUILT_IN:
        return importlib.import_module(f"rlcompose.exec.{script}").experiment
    spec = importlib.util.spec_from_file_location(f"rlcompose_script_{Path(script).stem}", script)
    if not (Path(script).is_file() and spec and spec.origin):
        raise BadInput(f"{script} is neither a Python file nor one of {', '.join(BUILT_IN)}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (beside := str(Path(script).resolve().parent)) not in sys.path:
        sys.path.append(beside)  # as when it is run, it may import its neighbours
    # An import could take cached bytecode, which misses an edit that keeps the file's size and its second.
    exec(compile(Path(script).read_bytes(), spec.origin, "exec"), vars(module))
    if not isinstance(experiment := getattr(module, "experiment", None), Experiment):
        raise BadInput(f"{script} must set `experiment = Experiment(...)`, as exec/trainMADDPG.py does")
    return experiment
