"""A study file, and the conditions and names of the runs that it asks for."""

import itertools
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from rlcompose.conditions import Condition
from rlcompose.errors import BadInput
from rlcompose.keys.parsing import findFile, mergeConditions, readCondition, readFile
from rlcompose.process.console import say
from rlcompose.storage.names import nameAfter
from rlcompose.study.parts import PART_NAME
from rlcompose.study.results import ARM, OWN_COLUMNS
from rlcompose.study.search import FIRST_SEED, SEARCH, readRange

MAX_RUNS = 10_000


class Arm(NamedTuple):
    """A script with the settings that set it apart. A study without arms has one, whose name is empty."""

    name: str
    script: str
    settings: Mapping[str, Any]
    search: Mapping[str, Any]
    """The ranges of the keys that are tuned for it."""

    @property
    def factors(self) -> dict[str, str]:
        return {ARM: self.name} if self.name else {}


class Study(Condition):
    """The keys of a study file."""

    helpHeading = "In a study file"

    script: str = ""
    """A training script's name, such as train or trainMADDPG, or a file of your own, relative to the study."""
    base: JsonValue = {}  # noqa: RUF012 (pydantic copies defaults)
    """What all runs share: a table, a condition's file or shipped name, or a list of these, merged in order."""
    grid: dict[str, JsonValue] = {}  # noqa: RUF012
    """A list of values for each key that varies. Every combination is a condition."""
    arms: dict[str, dict[str, JsonValue]] = {}  # noqa: RUF012
    """Named tables of settings, each with its own script and search if it likes. Each is crossed with the grid and
    the seeds."""
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**63)], ...] = (0,)
    """Each condition runs once with each of these."""
    search: dict[str, JsonValue] = {}  # noqa: RUF012
    """Keys to tune for each condition before it is trained on the seeds. Each has a list of choices, or a table such
    as {low = 0.0001, high = 0.01, log = true}."""
    numTrials: Annotated[int, Field(ge=2, le=1000)] = 20
    """With search: the settings that are tried for each condition. Each trains for as long as the study's runs."""
    seedsPerTrial: Annotated[int, Field(ge=1, le=100)] = 1
    """With search: the runs whose mean scores a trial. Their seeds are none of the study's."""
    trialsAtOnce: Annotated[int, Field(ge=1, le=1000)] = 4
    """With search: the trials that are proposed together for each condition, and so can train side by side."""
    maximise: str = ""
    """With search: the column of validation that should be high, such as randomSheep.touches. The default is the
    return, where there is one team."""
    minimise: str = ""
    """With search: a column of validation that should be low, in place of maximise."""
    crossPlay: bool = False
    """Once all runs are done, judge them against one common pool of opponents."""
    sides: tuple[str, ...] = ()
    """The rows and the columns of cross-play, each as teams or agents' numbers: ["lions,hyenas", "sheep"]."""
    measures: tuple[str, ...] = ()
    """The columns of results.csv that the report shows, such as learned.touches."""
    labels: dict[str, str] = {}  # noqa: RUF012
    """Your own names for the report: of a column, matchup, measure, team, key, arm or part, or of "key=value"."""
    parts: dict[str, dict[str, JsonValue]] = {}  # noqa: RUF012
    """Named studies, each in a folder of its own. They take the keys above, and add to base and labels."""

    @model_validator(mode="after")
    def _checkStudy(self) -> Self:
        if self.parts:
            return self
        if not all(isinstance(arm.script, str) and arm.script for arm in self.listArms()):
            raise ValueError('script is missing: a study names what it runs, such as "trainMADDPG"')
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must list at least one seed, and none twice")
        if len(self.sides) not in (0, 2):
            raise ValueError('sides needs two entries, the rows and the columns, such as ["lions,hyenas", "sheep"]')
        for key, values in self.grid.items():
            if key == "seed":
                raise ValueError("seed cannot be in the grid; list its values under seeds")
            if key == "threads":
                raise ValueError("threads cannot be in the grid: every run of a study has one")
            if key in OWN_COLUMNS or (key == ARM and self.arms):
                raise ValueError(f"{key} cannot be in the grid: results.csv has a column of that name")
            if not isinstance(values, list) or not values:
                raise ValueError(f"grid: {key} needs a list of at least one value, not {json.dumps(values)[:80]}")
        ofArms = [len(self.seeds) + bool(arm.search) * self.numTrials * self.seedsPerTrial for arm in self.listArms()]
        if (numRuns := sum(ofArms) * math.prod(map(len, self._levels))) > MAX_RUNS:
            raise ValueError(f"this study has {numRuns:,} runs, and the limit is {MAX_RUNS:,}")
        return self

    @model_validator(mode="after")
    def _checkArms(self) -> Self:
        for name, settings in self.arms.items():
            if not name.strip():
                raise ValueError("an arm needs a name")
            if nested := [key for key in settings if key[:1].isdigit()]:
                raise ValueError(f'put quotes around a name with a point, as in [arms."{name}.{nested[0]}"]')
            if varied := [key for key in settings if key in (*self.grid, "seed", "threads")]:
                raise ValueError(f"the arm {name} cannot set {varied[0]}, which the study sets for each run")
        return self

    @model_validator(mode="after")
    def _checkSearch(self) -> Self:
        if not (self.searches or self.parts):
            self.refuseUnused(["numTrials", "seedsPerTrial", "trialsAtOnce", "maximise", "minimise"], "without search")
        if self.maximise and self.minimise:
            raise ValueError("give either maximise or minimise")
        for arm in self.listArms():
            for key, given in arm.search.items():
                if key in (*self.grid, *arm.settings, "seed"):
                    raise ValueError(f"search: {key} is already set by the grid, the seeds or an arm")
                readRange(key, given)
        if self.searches and any(0 <= seed - FIRST_SEED < self.seedsPerTrial for seed in self.seeds):
            raise ValueError(f"the trials of a search have the seeds from {FIRST_SEED}; test on others")
        return self

    @property
    def searches(self) -> bool:
        """Whether any key is tuned."""
        return any(arm.search for arm in self.listArms())

    def listParts(self) -> dict[str, Self]:
        """Give each part as a whole study."""
        parts: dict[str, Self] = {}
        shared: dict[str, Any] = self.settings() | {"parts": {}}
        for name, own in self.parts.items():
            if not PART_NAME.fullmatch(name) or name.casefold() in map(str.casefold, parts) or "parts" in own:
                raise BadInput(f"the part {name[:80]!r} needs a folder's name of its own, such as chase2, and no parts")
            try:
                part = self.fromSettings(shared | own)
            except BadInput as error:
                raise BadInput(f"in the part {name}: {error}") from None
            base = [*self._bases, *part._bases] if "base" in own else self._bases
            parts[name] = part.model_copy(update={"base": base, "labels": self.labels | part.labels})
        return parts

    @property
    def _bases(self) -> list[Any]:
        return self.base if isinstance(self.base, list) else [self.base]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a `.json` or `.toml` file."""
        if not isinstance(content := readFile(path), dict):
            raise BadInput(f"{path} must hold keys with values: {', '.join(cls.model_fields)}")
        try:
            return cls.fromSettings(content)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None

    @property
    def _levels(self) -> list[Any]:
        return list(self.grid.values())

    def listArms(self) -> list[Arm]:
        """List the arms, in the file's order."""
        arms: dict[str, Any] = self.arms or {"": {}}
        listed = []
        for name, own in arms.items():
            if not isinstance(search := own.get(SEARCH, {}), dict):
                raise ValueError(f"the search of the arm {name} must be a table with a range for each key")
            settings = {key: own[key] for key in own if key not in ("script", SEARCH)}
            listed.append(Arm(name, own.get("script", self.script), settings, self.search | search))
        return listed

    def points(self) -> list[dict[str, Any]]:
        """List every combination of the grid's values, the last key varying fastest."""
        return [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self._levels)]

    def sharedSettings(self, beside: Path, shipped: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Merge `base` and its overrides. A file is looked for `beside` the study first."""
        if varied := [key for key in overrides if key in self.grid]:
            raise BadInput(f"{varied[0]} is in the study's grid, and key=value overrides only its base")
        if own := [(key, arm.name) for arm in self.listArms() for key in arm.settings if key in overrides]:
            raise BadInput("{} is set by the arm {}, and key=value overrides only the study's base".format(*own[0]))
        if tuned := [key for arm in self.listArms() for key in arm.search if key in overrides]:
            raise BadInput(f"{tuned[0]} is searched, and key=value overrides only the study's base")
        tables: list[Mapping[str, Any]] = [{"pictures": False}]
        for part in self._bases:
            table = readCondition(_findBase(part, beside, shipped), shipped) if isinstance(part, str) else part
            if not isinstance(table, dict):
                raise BadInput(f"base: {json.dumps(part)[:80]} is neither keys with values nor a file that holds them")
            tables.append(table)
        settings = mergeConditions([*tables, overrides])
        if "seed" in settings:
            raise BadInput("seed would do nothing in a study; list its values under seeds")
        if str(settings.get("threads", 1)) != "1":
            say("warning: every run of a study has threads=1; --jobs sets how many run at once")
        return settings | {"threads": 1}


def _findBase(name: str, beside: Path, shipped: Path) -> Path:
    for candidate, folder in ((str(beside / name), None), (name, shipped)):
        try:
            return findFile(candidate, folder)
        except BadInput:
            continue
    raise BadInput(f"base: {name[:200]!r} is neither a file beside the study nor a shipped condition")


def nameRun(factors: Mapping[str, Any], seed: int) -> str:
    """Name a run after its factors, in any order, and its seed."""
    return f"{nameAfter(dict(sorted(factors.items())))}_seed={seed}".lstrip("_")
