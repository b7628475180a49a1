"""Tuning a study: train trials a few at a time, pick by their validation alone, and plan the winners' test."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rlcompose.errors import BadInput, RunFailed, importExtra
from rlcompose.exec.experiment.cells import Cell, PlannedRun, spellFactors
from rlcompose.exec.experiment.sweepPlan import Plan
from rlcompose.process.console import say
from rlcompose.run.reporter import validatedMatchups
from rlcompose.run.result import readResult
from rlcompose.state import Generators
from rlcompose.storage.files import renameAside, writeText
from rlcompose.storage.tables import asCsv
from rlcompose.study.results import asCell, flat
from rlcompose.study.search import FIRST_SEED, SEARCH, TRIAL, Range, Span, Tried, Values, propose, readRange
from rlcompose.study.validation import VALIDATION, readValidation

Train = Callable[[Plan, Sequence[PlannedRun]], None]
"""Trains some of a plan's runs, and raises `RunFailed` if any fails."""


@dataclass
class _Search:
    """One condition's search. `scores` are those of the trials that have ended, with NaN for one that failed."""

    cell: Cell
    measure: str
    sign: int
    ranges: Mapping[str, Range]
    trials: list[Values]
    scores: list[float] = field(default_factory=list)

    @property
    def merits(self) -> list[float]:
        return [-math.inf if math.isnan(score) else self.sign * score for score in self.scores]

    @property
    def best(self) -> int:
        """The place of the best trial, or of the first among equals."""
        return self.merits.index(max(self.merits))


def _measureOf(plan: Plan, cell: Cell, example: PlannedRun) -> str:
    """Name the column of validation that a condition is tuned for, or refuse one that its runs would not log."""
    condition, asked = example.folder.condition, (plan.study.maximise or plan.study.minimise).removeprefix(VALIDATION)
    if not condition.validates:
        raise BadInput("a search picks by validation, which evaluateEvery=0 turns off")
    world = cell.load(example.script).buildWorld(condition, Generators(0))
    returns = [f"{team}Return" for team in world.teams]
    matchups = validatedMatchups(world, condition.targetReturn is not None)
    columns = [f"{matchup}.{measure}" for matchup in matchups for measure in (*returns, *world.measures)]
    if not asked and len(returns) == 1:
        return columns[0]
    if asked not in columns:
        cause = f"validation has no column {asked[:80]}" if asked else "there are several teams"
        raise BadInput(f"{cause}; set maximise or minimise to one of {', '.join(columns)}")
    return asked


def _begin(plan: Plan, cell: Cell, tried: Tried) -> _Search:
    example = next(run for run in plan.runs if run.cell is cell)
    if idle := cell.search.keys() - example.folder.condition.identity().keys():
        raise BadInput(f"search: {min(idle)} does not change what is learned, so it cannot be tuned")
    ranges = {key: readRange(key, given) for key, given in cell.search.items()}
    for key, own in ranges.items():
        if isinstance(own, Span):
            kind = int if isinstance(getattr(example.folder.condition, key), int) else float
            ranges[key] = own._replace(low=kind(own.low), high=kind(own.high))
    trials = tried.trialsOf(cell.factors, cell.search)
    return _Search(cell, _measureOf(plan, cell, example), -1 if plan.study.minimise else 1, ranges, trials)


def checkSearch(plan: Plan, fresh: bool) -> None:
    """Refuse a search that could not be carried out, and write nothing."""
    importExtra("optuna", "tune")
    tried = Tried(plan.out / SEARCH, {}) if fresh else Tried.read(plan.out / SEARCH)
    for cell in plan.cells:
        if cell.search:
            _begin(plan, cell, tried)


def _scoreOf(runs: Sequence[PlannedRun], measure: str) -> float:
    """Give a trial's mean over its seeds, or NaN if any of them has no score."""
    scores = []
    for run in runs:
        result = readResult(run.folder.path)
        isDone = result and run.folder.condition.budget.isMetBy(result.summary)
        score = readValidation(run.folder.path, result.summary).get(VALIDATION + measure) if result and isDone else None
        scores.append(math.nan if score is None else score)
    return sum(scores) / len(scores) if scores else math.nan


def _planTrial(trials: Plan, search: _Search, place: int) -> list[PlannedRun]:
    """Give a trial's runs, or none if its values cannot work together."""
    try:
        return search.cell.runs(trials.study.seeds, trials.out, search.trials[place], trial=place + 1)
    except BadInput as error:
        say(f"warning: a trial is left out: {error}")
        return []


def _writeTable(plan: Plan, searches: Sequence[_Search]) -> None:
    rows = [
        {**own.cell.factors, TRIAL: place + 1, **own.trials[place]}
        | {VALIDATION + own.measure: None if math.isnan(score) else score}
        | {"best": place == best and not math.isnan(score)}
        for own, best in [(own, own.best) for own in searches]
        for place, score in enumerate(own.scores)
    ]
    columns = sorted(
        dict.fromkeys(itertools.chain(*rows)), key=lambda name: (name == "best", name.startswith(VALIDATION))
    )
    cells = [[asCell(flat(row.get(column))) for column in columns] for row in rows]
    writeText(plan.out / f"{SEARCH}.csv", asCsv([columns, *cells]))


def tune(plan: Plan, train: Train, fresh: bool) -> Plan:
    """Carry out a study's search, or go on with it, and give the plan in which each condition has its best values."""
    study, folder = plan.study, plan.out / SEARCH
    if fresh and folder.exists():
        say(f"set the earlier search aside as {renameAside(folder)}")
    tried = Tried.read(folder)
    searches = [_begin(plan, cell, tried) for cell in plan.cells if cell.search]
    seeds = tuple(range(FIRST_SEED, FIRST_SEED + study.seedsPerTrial))
    ofTrials = study.model_copy(update={"seeds": seeds, "crossPlay": False})
    trials = replace(plan, study=ofTrials, out=folder, runs=[])
    while (done := len(searches[0].scores)) < study.numTrials:
        known = min(len(own.trials) for own in searches)
        places = range(done, min(known if known > done else done + study.trialsAtOnce, study.numTrials))
        for own in searches:
            if (count := places.stop - len(own.trials)) > 0:
                merits = own.merits + [-math.inf] * (len(own.trials) - done)
                own.trials += propose(own.ranges, own.trials, merits, count)
        tried.save()
        planned = [(own, _planTrial(trials, own, place)) for own in searches for place in places]
        if runs := [run for _, each in planned for run in each]:
            try:
                train(trials := replace(trials, runs=[*trials.runs, *runs]), runs)
            except RunFailed as failure:
                say(f"warning: the search goes on without these trials. {failure}")
        for own, each in planned:
            own.scores.append(_scoreOf(each, own.measure))
        _writeTable(plan, searches)
    winners = {own.cell: _winnerOf(own) for own in searches}
    runs = [run for cell in plan.cells for run in cell.runs(study.seeds, plan.out, winners.get(cell, {}))]
    return replace(plan, runs=runs)


def _winnerOf(search: _Search) -> Mapping[str, Any]:
    where = f" for {spellFactors(search.cell.factors)}" if search.cell.factors else ""
    if math.isnan(score := search.scores[search.best]):
        raise RunFailed(f"no trial{where} has a score of {search.measure} in validation, so none can be picked")
    values = search.trials[search.best]
    say(f"trial {search.best + 1} is the best{where}, with {search.measure} {score:.5g}: {spellFactors(values)}")
    return values
