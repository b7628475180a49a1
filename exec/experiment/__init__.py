"""What every training script shares: its command line, its run folder, and the closing evaluation and pictures."""

import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from rlcompose.conditions import RunCondition, parseCondition
from rlcompose.contracts import NamedGenerators, Recording, Rng, World
from rlcompose.errors import BadInput, importExtra
from rlcompose.loop.batching import checkBatching
from rlcompose.loop.summaries import formatEvaluation
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.signals import stoppingAtOnce
from rlcompose.run import Run, prepareProcess
from rlcompose.run.folder import RunFolder, defaultName
from rlcompose.state import Generators
from rlcompose.storage.files import PathLike, readJson
from rlcompose.storage.policies import PolicyKinds
from rlcompose.storage.trajectories import loadTrajectories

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
BUILT_IN += ["trainGraphDQN", "trainHandover", "trainDispatch"]
DEMO_STEPS = 200
"""demo.gif holds up to five episodes within this many steps, and cuts a longer one short."""

PlayOnline: TypeAlias = Callable[[World, Recording, Rng], Recording]
"""Plays recorded episodes anew, each from the stored policies, and learns as it goes. It stores nothing."""
Settings = TypeVar("Settings", bound=RunCondition)


@dataclass(frozen=True)
class Experiment(Generic[Settings]):
    """A script's three parts. `buildWorld` must not load TensorFlow: checks and evaluation use it alone."""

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

    @property
    def name(self) -> str:
        return Path(self.file).stem

    @property
    def ownScript(self) -> Path | None:
        """The user's file, or None if it is, to the letter, a script that ships with rlcompose."""
        isShipped = self.name in BUILT_IN and Path(self.file).read_bytes() == (SCRIPTS / f"{self.name}.py").read_bytes()
        return None if isShipped else Path(self.file)

    def check(self, settings: Mapping[str, Any]) -> Settings:
        """Refuse, before any work, what is wrong with the settings or with the world that they build."""
        condition = self.Condition.fromSettings(settings)
        if condition.tensorboard:
            importExtra("tensorboard", "tensorboard")
        condition.checkAgainst(self.buildWorld(condition, Generators(0)))
        return condition

    def run(
        self,
        settings: Mapping[str, Any],
        out: PathLike | None = None,
        *,
        fresh: bool = False,
        acceptChanges: bool = False,
    ) -> dict[str, Any]:
        """Start, resume or extend a run, and give its summary with `folder` added."""
        condition = self.check(settings)
        checkBatching(partial(self.buildWorld, condition))
        path = Path(out or Path("trainedModels", defaultName(self.name, condition)))
        folder = RunFolder(path, self.name, condition, self.ownScript)
        if fresh:
            folder.setAside()
        folder.checkIsOurs(acceptChanges)
        if summary := folder.finishedSummary():
            say(f"{path} has finished its {summary['episodes']:,} episodes; a larger maxEpisode extends it")
            return summary | {"folder": str(path)}
        with folder.locked():
            folder.checkIsOurs(acceptChanges)  # again: another process may have come and gone
            run = Run(path, condition, self.buildWorld, self.policyKinds)
            folder.record(Path(self.file))
            say(f"training in {path}")
            prepareProcess(condition.threads)
            self.train(run.condition, run.world, run)
            run.finish(partial(_drawPictures, path, condition.settings().get("env"), self.drawMore))
        return readJson(path / "summary.json", "summary") | {"folder": str(path)}

    def main(self, argv: Sequence[str] | None = None) -> int:
        """Run the command line, and give the exit status."""
        parser = Parser(self.description, self.Condition.describe())
        meaning = (
            "JSON text, a .json or .toml file or a shipped condition's name; then key=value pairs that override it"
        )
        parser.add_argument("condition", nargs="*", help=meaning)
        parser.add_argument("--out", metavar="DIR", help="the run folder (default: a name under trainedModels/)")
        parser.add_argument("--json", action="store_true", help="print the summary, alone, to stdout")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--fresh", action="store_true", help="set an earlier run in the folder aside")
        choice.add_argument("--continue", dest="goOn", action="store_true", help="go on although your script changed")
        arguments = parser.parse_intermixed_args(argv)

        def work() -> None:
            with stoppingAtOnce():
                settings = parseCondition(arguments.condition, SCRIPTS / "conditions")
                summary = self.run(settings, arguments.out, fresh=arguments.fresh, acceptChanges=arguments.goOn)
            say(f"{summary['steps']:,} steps at {summary['stepsPerSecond']:,.0f} a second, in {summary['folder']}")
            print(json.dumps(summary, indent=2) if arguments.json else formatEvaluation(summary))

        return reportErrors(work)


def _drawPictures(
    folder: Path, env: str | None, drawMore: Callable[[Path], None] | None, summary: Mapping[str, Any]
) -> None:
    from rlcompose.visualize.animation import saveAnimation
    from rlcompose.visualize.plotLearning import plotLearning

    plotLearning([folder], folder / "learningCurve.png", summary=summary)
    trajectories = loadTrajectories(folder)
    lengths = trajectories.recording.lengths.clip(max=DEMO_STEPS)
    trajectories = replace(trajectories, recording=replace(trajectories.recording, lengths=lengths))
    try:
        saveAnimation(trajectories, folder / "demo.gif", min(DEMO_STEPS // int(lengths.max()), 5), trustedEnv=env)
    except BadInput as reason:
        say(f"no demo.gif: {reason}")
    if drawMore:
        drawMore(folder)


def loadExperiment(script: PathLike) -> Experiment[Any]:
    """Import a built-in experiment by its name, or run a user's file for its `experiment`."""
    if script in BUILT_IN:
        return importlib.import_module(f"rlcompose.exec.{script}").experiment
    spec = importlib.util.spec_from_file_location(f"rlcompose_script_{Path(script).stem}", script)
    if not (Path(script).is_file() and spec and spec.loader):
        raise BadInput(f"{script} is neither a Python file nor one of {', '.join(BUILT_IN)}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(script).resolve().parent))  # as when it is run, it may import its neighbours
    spec.loader.exec_module(module)
    if not isinstance(experiment := getattr(module, "experiment", None), Experiment):
        raise BadInput(f"{script} must set `experiment = Experiment(...)`, as exec/trainMADDPG.py does")
    return experiment
