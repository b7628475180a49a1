"""Draw where a run's agents go, what they expect and what each hunter does, beside any trials of people."""

import argparse
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcompose import behaviour
from rlcompose.behaviour.bodies import Chase, findNamed, requireBodies
from rlcompose.behaviour.hunting import caught
from rlcompose.behaviour.tables import PEOPLE, byTrial, loadTrials, saveTable
from rlcompose.contracts import Recording
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import StoredRun, addReplayFlags, loadRun
from rlcompose.loop.episodes import joinRecordings
from rlcompose.loop.evaluation import LEARNED
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.storage.outputs import checkOutputs

__all__ = ["main"]

MOST_ROWS = 5_000_000
MOST_COMPARED = 12
"""The maps of so many agents are correlated in pairs at the most."""
TABLES = ("steps", "correlations", "roles", "catchRates")
FIGURES = ("occupancy", "occupancyAround", "valueField", "roles", "catchRates")


def _correlations(steps: Any, names: Sequence[str]) -> Any:
    import pandas

    rows, halfWidth = [], float(steps[["x", "y"]].abs().max(axis=1).quantile(0.99)) or 1
    for matchup, own in steps.groupby("matchup", sort=False):
        maps = {name: behaviour.occupancy(own, name, None, halfWidth) for name in names[:MOST_COMPARED]}
        rows += [[matchup, a, b, behaviour.correlationOf(maps[a], maps[b])] for a, b in itertools.combinations(maps, 2)]
    return pandas.DataFrame(rows, columns=["matchup", "agent", "other", "correlation"])


def _valueFields(run: StoredRun, recording: Recording) -> list[Any]:
    """Take the middle of the first episode, and the first agent of each team."""
    state, halfWidth = recording.states[0, recording.lengths[0] // 2], run.world.scene.get("walls")
    halfWidth = halfWidth or max(run.world.scene.get("arena", 1), abs(state[: len(run.agents), :2]).max() + 0.1)
    firsts = dict.fromkeys(members[0] for members in run.world.teams.values() if members)
    return [behaviour.valueField(run.world, run.policies, run.critics, state, own, None, halfWidth) for own in firsts]


def _ofHunt(
    run: StoredRun, recordings: Mapping[str, Recording], arguments: argparse.Namespace, keep: Callable[..., None]
) -> None:
    import pandas

    from rlcompose.visualize import behaviour as figures

    roles = {name: behaviour.rolesIn(run.world, own) for name, own in recordings.items()}
    keep("roles", pandas.concat(roles, names=["matchup"]).reset_index(level=0), figures.plotRoles(roles))
    matchup, loneRate, people = arguments.matchup[0], None, {}
    if arguments.lone:
        lone = loadRun(arguments.lone, arguments.script, arguments.env)
        if len(Chase.of(lone.world, "--lone").hunters) != 1:
            raise BadInput(f"--lone needs a run with one hunter, and {arguments.lone} has several")
        loneRate = float(caught(lone.world, lone.record(matchup, arguments.episodes).recording).mean())
    if PEOPLE in recordings:  # a longer trial would give more chances
        cut, limit = recordings[PEOPLE], run.world.maxTimeStep
        cut = Recording(cut.states[:, : limit + 1], [], cut.rewards[:, :limit], cut.lengths.clip(max=limit))
        people[f"people's first {limit} steps"] = float(caught(run.world, cut).mean())
    rates = behaviour.catchRates(run.buildWorld, run.policies, arguments.episodes, matchup, loneRate)
    keep("catchRates", rates, figures.plotCatchRates(rates, people))


def _draw(arguments: argparse.Namespace) -> None:
    import pandas  # late, as is the next, to keep --help quick

    from rlcompose.visualize import behaviour as figures

    run, matchups = loadRun(arguments.run, arguments.script, arguments.env), list(dict.fromkeys(arguments.matchup))
    world, out = run.world, arguments.out or Path(f"{arguments.run.resolve().name}_behaviour")
    requireBodies(world, "a picture of behaviour")
    chase, most = (
        Chase(world.scene, len(run.agents)),
        MOST_ROWS // (world.maxTimeStep * len(run.agents) * len(matchups)),
    )
    if not 1 <= arguments.episodes <= most:
        raise BadInput(f"--episodes must be from 1 to {most:,} here")
    if arguments.lone and not chase:
        raise BadInput("--lone would do nothing in an environment without hunters and prey")
    usual = int(chase.prey[0]) if chase and chase.prey[0] < len(run.agents) else 0
    around = run.agents[findNamed(run.agents, arguments.around or usual)]
    files = [*(out / f"{name}.csv" for name in TABLES), *(out / f"{name}.{arguments.format}" for name in FIGURES)]
    checkOutputs(*files, inputs=[run.folder, arguments.script, *arguments.people])
    trials = loadTrials(world, arguments.people)
    ofPeople = [behaviour.stepsOfPeople(world, trials)] if arguments.people else []
    recordings = {name: run.record(name, arguments.episodes).recording for name in matchups}
    steps = pandas.concat([*(behaviour.stepsOf(world, own, name) for name, own in recordings.items()), *ofPeople])
    recordings |= {PEOPLE: joinRecordings([copies[0].recording for copies in byTrial(trials)])} if trials else {}
    written: list[Path] = []

    def keep(name: str, table: Any = None, figure: Any = None) -> None:
        for content, save, suffix in ((table, saveTable, "csv"), (figure, figures.saveFigure, arguments.format)):
            if content is not None:
                written.append(out / f"{name}.{suffix}")
                save(content, written[-1])

    keep("steps", steps)
    keep("correlations", _correlations(steps, run.agents))
    keep("occupancy", figure=figures.plotOccupancy(steps))
    if len(run.agents) > 1:
        keep("occupancyAround", figure=figures.plotOccupancy(steps, around=around))
    try:
        keep("valueField", figure=figures.plotValueFields(world, _valueFields(run, recordings[matchups[0]])))
    except BadInput as reason:
        say(f"no value field: {reason}")
    if chase:
        _ofHunt(run, recordings, arguments, keep)
    for file in set(files) - set(written):  # none may show an earlier result
        file.unlink(missing_ok=True)
    print(f"Wrote {', '.join(file.name for file in written)} in {out}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    add("run", type=Path, help="a run folder, or a snapshot as RUN@N, of an environment of bodies")
    add("--matchup", nargs="+", default=[LEARNED], metavar="NAME", help="those to play and compare (default: learned)")
    add("--people", nargs="+", default=[], type=Path, metavar="DIR", help="folders of trials that `play` has saved")
    add("--episodes", type=int, default=500, metavar="N", help="for each matchup (default: %(default)s)")
    add("--around", metavar="AGENT", help="whose frame the second maps are in (default: the first prey)")
    add(
        "--lone", type=Path, metavar="RUN", help="a run with one hunter, whose catch rate independent hunters then have"
    )
    add("--out", type=Path, metavar="DIR", help="for the figures and their tables (default: RUN_behaviour, here)")
    add("--format", choices=["png", "pdf", "svg"], default="png", help="of the figures (default: %(default)s)")
    addReplayFlags(parser)
    arguments = parser.parse_args(argv)
    return reportErrors(lambda: _draw(arguments))


if __name__ == "__main__":
    sys.exit(main())
