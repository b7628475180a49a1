"""Tables across all participants of an experiment."""

import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rlcompose.behaviour.tables import stepsOfPeople
from rlcompose.contracts import World
from rlcompose.play.participant import Participant
from rlcompose.play.register import Register
from rlcompose.storage.trajectories import loadTrajectories

if TYPE_CHECKING:
    import pandas

TIMES = ["beganAt", "lastSeenAt", "endedAt", "at"]
ADDRESS = "address."
"""Begins the names of the columns that came from a page's address."""


def statusOf(person: Participant, isServed: bool) -> str:
    """Say how a visit has ended, or whether the person is playing or has dropped out."""
    comings = [own["event"] for own in person.visit["events"] if own["event"] in ("connected", "disconnected")]
    return person.ending or ("playing" if isServed and comings[-1:] == ["connected"] else "droppedOut")


def participantRows(register: Register, isServed: bool) -> list[dict[str, Any]]:
    """Give a row for each participant, and one without an id for each who has withdrawn."""
    rows, tokens = [], [person.visit.get("token") for person in register.people.values()]
    for person in register.people.values():
        visit, kinds = person.visit, [own["event"] for own in person.visit["events"]]
        row = {"id": person.id, "condition": visit["condition"] or None, "group": visit.get("group")}
        row |= {"status": statusOf(person, isServed), "trials": len(person.played)}
        row |= {"beganAt": visit["events"][0]["at"], "lastSeenAt": visit["events"][-1]["at"]} if kinds else {}
        row |= {"reconnections": max(kinds.count("connected") - 1, 0), "trialsGivenUp": kinds.count("givenUp")}
        row |= {"sharesBrowser": bool(visit.get("token")) and tokens.count(visit["token"]) > 1}
        rows.append(row | {f"{ADDRESS}{name}": value for name, value in visit.get("address", {}).items()})
    left = register.withdrawals()
    return rows + [
        {"condition": own["condition"] or None, "status": "withdrawn", "trials": own["trials"]} for own in left
    ]


def tablesOf(
    register: Register, isServed: bool, worldOf: Callable[[str], World] | None, anonymous: bool = False
) -> dict[str, "pandas.DataFrame"]:
    """Give the participants, trials, answers and events, and with each run's environment the steps.

    `anonymous` numbers the people in a random order, and leaves out the times of day and what the address gave.
    """
    import pandas  # late, to keep start-up short

    people = list(register.people.values())

    def ofEach(rowsOf: Callable[[Participant], Any]) -> list[dict[str, Any]]:
        return [
            {"id": own.id, "condition": own.visit["condition"] or None} | row for own in people for row in rowsOf(own)
        ]

    rows = {"participants": participantRows(register, isServed), "trials": ofEach(Participant.trials)}
    rows |= {"answers": ofEach(Participant.answers), "events": ofEach(lambda own: own.visit["events"])}
    tables = {name: pandas.DataFrame(own, dtype=object).convert_dtypes() for name, own in rows.items() if own}
    if worldOf and (trials := [loadTrajectories(own.trialPath(at)) for own in people for at in sorted(own.played)]):
        tables["steps"] = stepsOfPeople(worldOf, trials)
    if not anonymous:
        return tables
    random.SystemRandom().shuffle(people)
    names = {own.id: f"p{rank:0{len(str(len(people)))}}" for rank, own in enumerate(people, 1)}
    for name, table in tables.items():
        table = table.drop(columns=[own for own in table if own in TIMES or own.startswith(ADDRESS)])
        column = "person" if name == "steps" else "id"
        if column in table:
            table[column] = table[column].map(names, na_action="ignore")
        if name == "steps":  # the order of the episodes is that of the ids
            order = table.groupby("episode")[column].agg(lambda own: min(own.dropna())).rank(method="first")
            table["episode"], column = table.episode.map(order).astype(int) - 1, "episode"
        tables[name] = table.sort_values(column, kind="stable") if column in table else table
    return tables
