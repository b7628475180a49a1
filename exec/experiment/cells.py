"""One condition of a study, and its runs, each checked before any starts."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlcompose.errors import BadInput
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.picks import PICKER, pickFor
from rlcompose.run.folder import RunFolder
from rlcompose.state import Generators
from rlcompose.study.plan import Arm, nameRun
from rlcompose.study.search import TRIAL, Values, endsOf, readRange
from rlcompose.study.userFiles import digestsOf


@dataclass(frozen=True)
class PlannedRun:
    """One condition with one seed, the bytes that it needs in memory and on disk, and the digests of its files.

    `script` is a built-in script's name or a user's absolute path.
    """

    cell: "Cell"
    script: str
    factors: Mapping[str, Any]
    settings: Mapping[str, Any]
    folder: RunFolder
    memory: float
    replayBytes: float
    digests: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"runs/{self.folder.path.name}"

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that decide what it learns, but for the files, which count by their content."""
        condition = self.folder.condition
        fileKeys = condition.inputFileKeys()
        return {key: value for key, value in condition.identity().items() if key not in fileKeys}


def spellFactors(factors: Mapping[str, Any]) -> str:
    """Write some keys with their values, for a message."""
    return ", ".join(f"{key}={json.dumps(value)[:80]}" for key, value in factors.items())


@dataclass(frozen=True, eq=False)
class Cell:
    """An arm at one point of the grid. Files that its settings name are looked for `beside` the study first."""

    arm: Arm
    point: Mapping[str, Any]
    shared: Mapping[str, Any]
    script: str
    beside: Path
    load: Callable[[str], Experiment[Any]] = field(repr=False)
    fresh: bool = False

    @property
    def factors(self) -> dict[str, Any]:
        return {**self.arm.factors, **self.point}

    @property
    def search(self) -> Mapping[str, Any]:
        return self.arm.search

    def runs(self, seeds: Sequence[int], out: Path, tuned: Values, trial: int | None = None) -> list[PlannedRun]:
        """Give a run for each seed. A trial's are named by its number, and others by the values that are `tuned`."""
        given, ofTrial = {**self.shared, **self.point, **tuned, "seed": seeds[0]}, {TRIAL: trial} if trial else {}
        try:
            picks = pickFor(given) if self.script == PICKER else None
            script = picks.script if picks else self.script
            experiment = self.load(script)
            settings, condition = self._checked(experiment, picks.settings if picks else given)
            checked, fileKeys = condition.settings(), condition.inputFileKeys()
            levels = {key: given[key] if key in fileKeys else checked[key] for key in (*self.point, *tuned)}
            factors = self.arm.factors | {key: levels[key] for key in self.point} | ofTrial
            paths = [out / "runs" / nameRun(factors if trial else factors | levels, seed) for seed in seeds]
            if picks and not self.fresh and (kept := picks.keptIn(paths)) != picks:
                settings, condition = self._checked(experiment, kept.settings)
        except BadInput as error:
            where = spellFactors({**self.factors, **tuned})
            raise BadInput(f"with {where}: {error}" if where else str(error)) from None
        world, first = experiment.buildWorld(condition, Generators(0)), experiment.folderFor(condition, out)
        needs, runs = (condition.memoryNeeded(world), condition.replayBytes(world), digestsOf(first, script)), []
        for seed, path in zip(seeds, paths, strict=True):
            folder = replace(first, path=path, condition=condition.fromSettings(seeded := settings | {"seed": seed}))
            runs.append(PlannedRun(self, script, factors, seeded, folder, *needs))
        return runs

    def _checked(self, experiment: Experiment[Any], given: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
        settings, fileKeys = dict(given), experiment.Condition.inputFileKeys()
        for key in fileKeys:
            if isinstance(settings.get(key), str) and settings[key] and (self.beside / settings[key]).exists():
                settings[key] = str((self.beside / settings[key]).resolve())
        checked = (condition := experiment.check(settings)).settings()
        return settings | {key: checked[key] for key in fileKeys if checked[key]}, condition

    def plannedRuns(self, seeds: Sequence[int], out: Path) -> list[PlannedRun]:
        """Give its runs. Those of a search are examples, made while each end of each range is checked.

        An end may need another key's, so it passes if it works beside either the first or the last of all others.
        """
        ends = {key: endsOf(readRange(key, given)) for key, given in self.search.items()}
        firsts, lasts = ({key: own[place] for key, own in ends.items()} for place in (0, -1))
        for end in [{key: value} for key, own in ends.items() for value in own] or [{}]:
            try:
                runs = self.runs(seeds, out, firsts | end)
            except BadInput:
                if len(ends) < 2:
                    raise
                runs = self.runs(seeds, out, lasts | end)
        return runs
