"""Recorded episodes as a tidy table, with a row for each episode, step and agent."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcompose.behaviour.bodies import Chase, agentNames, rolesOf
from rlcompose.contracts import Array, Choices, PerAgent, Recording, Status, World
from rlcompose.errors import BadInput, importExtra
from rlcompose.loop.casting import teamsOfAgents
from rlcompose.storage.files import PathLike, replacing
from rlcompose.storage.names import nameBodies
from rlcompose.storage.tables import escaped
from rlcompose.storage.trajectories import Trajectories, findRecordings, loadTrajectories

if TYPE_CHECKING:
    import pandas

BELIEF = "belief"
"""The note that has a probability for each body that a scene lists under `beliefs`."""
PEOPLE = "people"
"""The matchup of people's trials."""
MOST_OBSERVED = 256
"""An agent that is no body has its observation in the table, if that has no more numbers than this."""
TABLE_SUFFIXES = (".csv", ".parquet")
_TRUTH = {"True": "TRUE", "False": "FALSE"}
Columns = dict[str, Any]


def _numbered(name: str, values: Array, names: Sequence[str] = ()) -> Columns:
    """Give a column for each number in a row: NAME alone, NAME.its own name, or NAME0, NAME1 and so on."""
    columns = list(np.reshape(values, (len(values), np.prod(values.shape[1:], dtype=int))).T)
    if len(names) == len(columns):
        return {f"{name}.{own}": column for own, column in zip(names, columns, strict=True)}
    return {name: columns[0]} if len(columns) == 1 else {f"{name}{at}": column for at, column in enumerate(columns)}


def _ofBody(scene: Mapping[str, Any], recording: Recording, body: int) -> Columns:
    """Velocities that the scene does not name are worked out from the last two positions."""
    rows, names = recording.states[:, :, body], scene.get("columns", ())
    if not len(names) == len(set(names)) == rows.shape[-1]:
        names = ["x", "y", *(f"column{index}" for index in range(2, rows.shape[-1]))]
    moves = np.diff(rows[:, :-1, :2], axis=1, prepend=np.nan)[recording.played] / scene["stepSeconds"]
    own = dict(zip(["x", "y", *names[2:]], rows[:, :-1][recording.played].T, strict=True))
    return {"x": own["x"], "y": own["y"], "vx": moves[:, 0], "vy": moves[:, 1]} | own


def _ofAction(world: World, agent: int, actions: Array) -> Columns:
    """A hard choice is one column for each part, with the name or the value of what was chosen."""
    space, names = world.actionSpaces[agent], list(world.actionNames.get(agent, ()))
    if names and len(names) != len(space.low):
        raise BadInput(f"actionNames has {len(names)} names for the {len(space.low)} columns of agent {agent}'s action")
    if not (isinstance(space, Choices) and space.hard):
        return _numbered("action", actions, names)
    parts = world.meanings[agent].get("action", {}).get("parts", ()) if world.meanings else ()
    values: list[Any] = names or [value for part in parts for value in part.get("values", ())]
    values = values or [choice for size in space.sizes for choice in range(size)]
    edges = itertools.pairwise(itertools.accumulate(space.sizes, initial=0))
    return _numbered("action", np.stack([np.array(values[a:b])[actions[:, a:b].argmax(axis=1)] for a, b in edges], 1))


def _touches(world: World, nextStates: Array) -> Array | None:
    """Count, for each step and body, the bodies of the other side that it overlaps after the step."""
    if not rolesOf(world) or not (chase := Chase(world.scene, len(world.actionSpaces))):
        return None
    touching, counts = chase.touching(nextStates), np.zeros((len(nextStates), len(world.scene["bodies"])), int)
    counts[:, chase.hunters] += touching.sum(axis=2)
    counts[:, chase.prey] += touching.sum(axis=1)
    return counts


def agentsOf(person: Mapping[str, Any]) -> list[int]:
    """Give the agents that were a person's to steer in a trial."""
    return list(person.get("agents", [person["agent"]]))


def steeredIn(person: Mapping[str, Any], numAgents: int) -> Array:
    """Tell for each step of a trial and each agent whether anybody steered it."""
    return person.get("steered", np.tile(np.arange(numAgents) == person["agent"], (len(person["late"]), 1)))


def _playerOf(world: World, matchup: str, person: Mapping[str, Any] | None, agent: int) -> Any:
    if person:
        return np.where(steeredIn(person, len(world.actionSpaces))[:, agent], "person", "learned")
    return "script" if callable(world.matchups.get(matchup, {}).get(agent)) else "learned"


def stepsOf(world: World, recording: Recording | Trajectories, matchup: str = "learned") -> "pandas.DataFrame":
    """Give a row for each episode, step and agent: where it was, what it did, and what came of that.

    An agent that has left has no further rows.
    """
    import pandas  # late, to keep start-up short

    person = recording.person if isinstance(recording, Trajectories) else None
    recording = recording.recording if isinstance(recording, Trajectories) else recording
    played, numAgents = recording.played, len(world.actionSpaces)
    (episodes, steps), states, nextStates = (
        np.nonzero(played),
        recording.states[:, :-1][played],
        recording.states[:, 1:][played],
    )
    actions: PerAgent = [own[played] for own in recording.actions]
    areBodies, bodies = len(rolesOf(world)) >= numAgents, list(nameBodies(rolesOf(world)))
    seen, touches = None if areBodies else world.observe(states), _touches(world, nextStates)
    events = {name: event(states, actions, nextStates) for name, event in world.events.items()}
    statuses, tables = world.agentStatus and world.agentStatus(states), []
    for agent, (name, team) in enumerate(zip(agentNames(world), teamsOfAgents(world), strict=True)):
        columns: Columns = {"matchup": matchup, "episode": episodes, "step": steps, "agent": name, "team": team}
        columns["player"] = _playerOf(world, matchup, person, agent)
        if seen is None:
            columns |= _ofBody(world.scene, recording, agent)
        elif np.shape(seen[agent])[-1] <= MOST_OBSERVED:
            columns |= _numbered("observation", np.asarray(seen[agent]))
        columns |= _ofAction(world, agent, actions[agent])
        if world.forceOf:
            columns |= dict(zip(("forceX", "forceY"), world.forceOf(agent, actions[agent]).T, strict=True))
        columns["reward"] = recording.rewards[played][:, agent]
        columns |= {"touches": touches[:, agent]} if areBodies and touches is not None else {}
        columns |= dict(zip(("nextX", "nextY"), nextStates[:, agent, :2].T, strict=True)) if areBodies else {}
        columns |= {name: values[agent] for name, values in events.items()}
        for note, values in recording.notes[agent].items() if recording.notes else ():
            about = [bodies[body] for body in world.scene.get("beliefs", ())] if note == BELIEF else []
            columns |= _numbered(note, values[played], about)
        if person:
            columns |= {name: person[name][steps] for name in ("seconds", "delay", "paused", "late")}
        table = pandas.DataFrame(columns)
        tables.append(table if statuses is None else table[np.asarray(statuses[agent]) == Status.PLAYING])
    return pandas.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def loadTrials(world: World, sources: Iterable[PathLike]) -> list[Trajectories]:
    """Read people's trials, without the practice, from their files or from the folders that `play` wrote."""
    files = findRecordings(map(Path, sources), world)
    return [trial for trial in map(loadTrajectories, files) if trial.person and not trial.person.get("isPractice")]


def byTrial(trials: Iterable[Trajectories]) -> list[list[Trajectories]]:
    """Put together the copies that the members of a group have of one trial."""
    found: dict[object, list[Trajectories]] = {}
    for place, trial in enumerate(trials):
        person = trial.person or {}
        found.setdefault((person["group"], person["trial"]) if person.get("group") else place, []).append(trial)
    return list(found.values())


def stepsOfPeople(world: World | Callable[[str], World], trials: Sequence[Trajectories]) -> "pandas.DataFrame":
    """Give the same table for people's trials, each as one episode. `world` may be a function of a trial's run.

    In a trial of several people, each one's `person` is only in the rows of their own agent.
    """
    import pandas

    if not trials:
        raise BadInput("there are no trials of people here, other than practice")
    tables = []
    for episode, copies in enumerate(byTrial(trials)):
        first, persons = copies[0].person or {}, [own.person or {} for own in copies]
        table = stepsOf(played := world(first["run"]) if callable(world) else world, copies[0], PEOPLE)
        whose = {agentNames(played)[agent]: own["id"] for own in persons for agent in agentsOf(own)}
        about = {"person": table.agent.map(whose) if first.get("group") else first["id"]}
        about |= {key: first[key] for key in ("condition", "group", "trial", "isPractice", "run") if key in first}
        for at, (name, value) in enumerate(about.items()):
            table.insert(1 + at, name, value)
        tables.append(table.assign(episode=episode))
    return pandas.concat(tables, ignore_index=True).astype({"trial": "Int64"})


def checkTablePath(path: Path) -> None:
    """Refuse, before any work, a name that `saveTable` could not write."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise BadInput(f"cannot tell what to write as {path}; end its name in .csv or .parquet")
    if path.suffix.lower() == ".parquet":
        importExtra("pyarrow", "parquet")


def saveTable(table: "pandas.DataFrame", path: PathLike) -> None:
    """Write a table as CSV, in which users' text stays text for a spreadsheet, or as Parquet."""
    checkTablePath(Path(path))
    with replacing(path) as partial:
        if Path(path).suffix.lower() == ".parquet":
            mixed = [
                name for name, own in table.items() if own.dtype == object and own.dropna().map(type).nunique() > 1
            ]
            return table.astype(dict.fromkeys(mixed, "string")).to_parquet(partial, index=False)
        cells = table.copy()
        for name, column in table.items():
            if column.dtype.kind in "bO":
                spelt = {own: escaped(own) for own in column.dropna().unique() if isinstance(own, str)}
                cells[name] = column.map(lambda own, spelt=spelt: _TRUTH.get(repr(own), spelt.get(own, own)))
        cells.rename(columns=escaped).to_csv(partial, index=False, lineterminator="\r\n", encoding="utf-8")
