"""Playing a stored run again. Nothing that the folder names is imported unless it ships with rlcompose."""

import argparse
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from rlcompose.behaviour.bodies import agentNames
from rlcompose.behaviour.tables import loadTrials, stepsOf, stepsOfPeople
from rlcompose.conditions import Condition
from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import BUILT_IN, Experiment, loadExperiment
from rlcompose.exec.experiment.ownCode import modulesOfEnv
from rlcompose.keys.reading import watch
from rlcompose.loop.critics import StoredCritic, loadCritics
from rlcompose.loop.evaluation import EVALUATION_SEED, LEARNED, Evaluate, checkPoliciesFit
from rlcompose.process.console import say
from rlcompose.run.copies import isSame, keptPlace
from rlcompose.run.imports import ownModules
from rlcompose.run.stored import readCondition
from rlcompose.state import Generators
from rlcompose.storage.files import PathLike, filesOf, readJson
from rlcompose.storage.policies import loadPolicies
from rlcompose.storage.snapshots import splitSnapshot
from rlcompose.storage.trajectories import Trajectories, loadTrajectories
from rlcompose.visualize.plots.metrics import readMetrics

if TYPE_CHECKING:
    import pandas

Script: TypeAlias = str | Experiment[Any] | None
"""How a user vouches for the code that made a run: by its file, or by the experiment itself."""


def addReplayFlags(parser: argparse.ArgumentParser) -> None:
    """Add the flags by which a user vouches for code of their own."""
    parser.add_argument("--script", metavar="FILE", help="the script of your own that made the run")
    parser.add_argument("--env", metavar="NAME", help="the run's env again, if it comes from a module of your own")


def _experimentOf(folder: Path, stored: Mapping[str, Any], script: Script) -> Experiment[Any]:
    if isinstance(script, Experiment):
        return script
    copy = keptPlace(folder, stored, "script")
    if not script and (stored["ownScript"] or stored["experiment"] not in BUILT_IN):
        where = f"the run keeps a copy as {copy}" if copy.exists() else "that file must set `experiment`"
        where += ". From Python, give loadRun the experiment" * (not copy.exists())
        raise BadInput(
            f"{folder} was made by a script of your own, and opening a run never runs its code unasked. "
            f"Name it with --script FILE; {where}"
        )
    experiment = loadExperiment(script or stored["experiment"])
    if stored.get("replaced") and script not in BUILT_IN and not experiment.ownScript:
        raise BadInput(
            f"{folder} was made with a {' and a '.join(stored['replaced'])} of your own, and the `experiment` "
            f"of {script} is the shipped one; set it as in `experiment = dataclasses.replace(...)`"
        )
    return experiment


def _warnOfChangedCode(folder: Path, stored: Mapping[str, Any], script: Path | None, env: str | None) -> None:
    """Say where the code that a user vouches for is not what the run was made by."""
    modules = ownModules([script] if script else [], modulesOfEnv(env))
    pairs = {folder / "inputs" / name: file for name, file in modules.items()}
    pairs |= {keptPlace(folder, stored, "script"): script} if script else {}
    if changed := [str(file) for copy, file in pairs.items() if copy.exists() and not isSame(copy, file)]:
        names = " and ".join(changed)
        say(f"warning: {folder} was not made by {names} as it stands; the run's copies are in {folder / 'inputs'}")


def _checkNeedsAreKept(folder: Path, condition: Condition) -> None:
    """Refuse a copy that names, by an absolute path, a file that has changed since."""
    kept = filesOf(folder / "inputs").values()
    for file in (file for each in condition.inputFiles().values() for file in each.files.values()):
        isOutside = not file.resolve().is_relative_to(folder.resolve())
        if isOutside and not any(isSame(file, copy) for copy in kept if copy.name == file.name):
            raise BadInput(f"{file} changed after the run in {folder} began; put back its copy in {folder / 'inputs'}")


def openRun(folder: Path, script: Script = None, env: str | None = None) -> tuple[Experiment[Any], dict[str, Any]]:
    """Give a run's experiment and its settings, in which its own copies stand for the user's files."""
    stored = readCondition(folder)
    experiment = _experimentOf(folder, stored, script)
    settings = experiment.Condition.completeStored(stored["settings"])
    if settings.get("env"):
        from rlcompose.environment.external.trust import requireTrusted

        requireTrusted(settings["env"], env)
    _warnOfChangedCode(folder, stored, experiment.ownScript, env)
    keys = [key for key in experiment.Condition.inputFileKeys() if settings.get(key)]
    settings |= {key: str(keptPlace(folder, stored, key)) for key in keys}
    if any("/" in name for name in stored.get("inputs", {}).values()):
        _checkNeedsAreKept(folder, experiment.Condition.fromSettings(settings))
    return experiment, settings


@dataclass(frozen=True)
class StoredRun:
    """A run folder, opened. Each part is read when it is first asked for."""

    folder: Path
    experiment: Experiment[Any]
    condition: Any
    snapshot: int | None = None
    """The snapshot whose policies and episodes stand for the run's own."""

    @property
    def name(self) -> str:
        """Its folder, as it was given, with any snapshot."""
        return str(self.folder) + (f"@{self.snapshot}" if self.snapshot is not None else "")

    def buildWorld(self, generators: NamedGenerators) -> World:
        """Build the run's environment anew."""
        return self.experiment.buildWorld(self.condition, generators)

    def withSettings(self, **changes: Any) -> "StoredRun":
        """Give the run with some of its environment's settings changed, as `evaluate` would change them."""
        condition = self.experiment.Condition.fromSettings(self.condition.settings() | changes)
        return replace(self, condition=condition.forPoliciesOf(self.condition))

    def refuseIdle(
        self, changed: "StoredRun", given: Collection[str], alsoBuild: Callable[[Any], object] = lambda condition: None
    ) -> None:
        """Refuse settings of a `changed` run that neither its environment nor `alsoBuild` reads."""

        def build(condition: Any) -> list[object]:
            return [self.experiment.buildWorld(condition, Generators(0)), alsoBuild(condition)]

        moved = [key for key, value in self.condition if value != getattr(changed.condition, key)]
        # Where a validator derives one key from another, the first may act without being read.
        if moved and set(moved) <= set(given) and (idle := sorted(keysUnread(changed.condition, build) & set(moved))):
            raise BadInput(
                f"{' and '.join(idle)} would do nothing in this evaluation; only the environment's own keys count"
            )

    def checkMatchups(self, names: Iterable[str]) -> None:
        """Refuse a name that is none of the environment's matchups."""
        if unknown := set(names).difference(known := [LEARNED, *self.world.matchups]):
            raise BadInput(f"there is no matchup {min(unknown)[:80]!r}; choose from {', '.join(known)}")

    def record(self, matchup: str = LEARNED, numEpisodes: int = 100, seed: int = EVALUATION_SEED) -> Trajectories:
        """Play new episodes. With the default seed, every run and matchup has the same starts."""
        self.checkMatchups([matchup])
        checkPoliciesFit(self.policies, self.world, self.folder)
        return Evaluate(self.buildWorld, numEpisodes, seed).record(self.policies, matchup)

    def steps(
        self, matchups: str | Sequence[str] = LEARNED, numEpisodes: int = 100, seed: int = EVALUATION_SEED
    ) -> "pandas.DataFrame":
        """Play one matchup or several, and give a table with a row for each episode, step and agent."""
        import pandas  # late, to keep start-up short

        names = [matchups] if isinstance(matchups, str) else matchups
        tables = [stepsOf(self.world, self.record(name, numEpisodes, seed), name) for name in names]
        return pandas.concat(tables, ignore_index=True)

    def stepsOfPeople(self, *sources: PathLike) -> "pandas.DataFrame":
        """Give that table for people's trials in this environment, from their files or the folders that `play`
        wrote."""
        return stepsOfPeople(self.world, loadTrials(self.world, sources))

    @property
    def agents(self) -> list[str]:
        """The agents' names, in their order."""
        return agentNames(self.world)

    @cached_property
    def critics(self) -> list[StoredCritic]:
        """A `critic(observations, actions)` for each agent, which gives the discounted return that it expects."""
        if self.snapshot is not None:
            raise BadInput("a snapshot holds policies and no critics; open the run itself")
        return loadCritics(self.folder)

    @cached_property
    def world(self) -> World:
        """The run's environment, with generators of the seed 0."""
        return self.buildWorld(Generators(0))

    @cached_property
    def policies(self) -> list[Any]:
        """A policy for each agent."""
        return loadPolicies(self.folder, self.snapshot, kinds=self.experiment.policyKinds)

    @cached_property
    def trajectories(self) -> Trajectories:
        """The stored episodes."""
        return loadTrajectories(self.folder, self.snapshot)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The final evaluation and the totals."""
        return readJson(self.folder / "summary.json", "summary")

    @cached_property
    def metrics(self) -> Any:
        """metrics.csv, as a pandas DataFrame."""
        import pandas

        return pandas.DataFrame(readMetrics(self.folder)).astype({"episode": int})


def loadRun(folder: PathLike, script: Script = None, env: str | None = None) -> StoredRun:
    """Open a run, or as RUN@N one of its snapshots.

    One made by code of your own needs its `script` or its experiment, or its `env`, named again.
    """
    folder, snapshot = splitSnapshot(folder)
    experiment, settings = openRun(folder, script, env)
    return StoredRun(folder, experiment, experiment.Condition.fromSettings(settings), snapshot)


def keysUnread(condition: Condition, build: Callable[[Any], object]) -> set[str]:
    """Give the keys that cannot affect what `build(condition)` makes, since it never reads them.

    There are none if it reads them all at once, or keeps the condition and so may read them later.
    """
    read: set[str] = set()
    watched = watch(condition, read)
    built, reference = build(watched), weakref.ref(watched)  # `built` stays alive, with whatever it holds
    del watched
    isOpaque = reference() is not None or read & {"__dict__", "__pydantic_private__"}
    del built
    return set() if isOpaque else set(type(condition).model_fields) - read
