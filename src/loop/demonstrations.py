"""Recorded episodes as examples to learn from, and their parting into those that are fitted and those held out."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlcompose.contracts import Array, Recording, Rng, Status, World
from rlcompose.errors import BadInput
from rlcompose.storage.trajectories import findRecordings, loadTrajectories

HELD_OUT, WATCHED = 0.2, 0.1
"""The share of people or episodes that is held out, and the share of the other episodes that says when to stop."""
FEWEST_EPISODES = 3


class Demonstration(NamedTuple):
    """What one agent observed and did in one episode, with a row for each step that it played."""

    agent: int
    observations: Array
    actions: Array
    episode: tuple[str, int]
    """Where the episode came from, and its number there."""
    person: str | None = None


def demonstrationsIn(
    recording: Recording, world: World, agents: Iterable[int], source: str = "", person: str | None = None
) -> list[Demonstration]:
    """Give the episodes of some agents."""
    found, agents = [], list(agents)
    for episode, length in enumerate(recording.lengths):
        states = recording.states[episode, :length]
        seen, statuses = world.observe(states), world.agentStatus and world.agentStatus(states)
        for agent in agents:
            plays = slice(None) if statuses is None else np.asarray(statuses[agent]) == Status.PLAYING
            rows = np.asarray(seen[agent])[plays], recording.actions[agent][episode, :length][plays]
            found += [Demonstration(agent, *rows, (source, episode), person)] * bool(len(rows[0]))
    return found


def loadDemonstrations(sources: Iterable[Path], world: World, agents: Collection[int]) -> list[Demonstration]:
    """Read files of episodes, run folders and folders of people's trials, as far as they show some agents.

    Of a person's trial only an agent that they steered throughout counts, and practice does not.
    """
    found = []
    for file in findRecordings(sources, world):
        recording, person = (stored := loadTrajectories(file)).recording, stored.person or {}
        if not person.get("isPractice"):
            shown = set(agents).intersection(person.get("agents", [person["agent"]]) if person else agents)
            if "steered" in person:  # a trained agent may have taken the person's place
                shown = {agent for agent in shown if person["steered"][:, agent].all()}
            found += demonstrationsIn(recording, world, sorted(shown), str(file), person.get("id"))
    return found


class Parts(NamedTuple):
    """The demonstrations that are fitted, those that say when to stop, and those that only judge the result."""

    fitted: list[Demonstration]
    watched: list[Demonstration]
    heldOut: list[Demonstration]
    isByPeople: bool


def _setAside(
    demonstrations: Sequence[Demonstration], field: str, share: float, rng: Rng
) -> tuple[list[Demonstration], list[Demonstration]]:
    names = list(dict.fromkeys(getattr(own, field) for own in demonstrations))
    aside = {names[at] for at in rng.permutation(len(names))[: max(round(share * len(names)), 1)]}
    kept, others = ([own for own in demonstrations if (getattr(own, field) in aside) == flag] for flag in (False, True))
    return kept, others


def part(demonstrations: Sequence[Demonstration], rng: Rng) -> Parts:
    """Hold out whole people, or of one player whole episodes, since neighbouring steps are nearly equal."""
    people = {own.person for own in demonstrations}
    isByPeople = len(people) > 1 and None not in people
    rest, heldOut = _setAside(demonstrations, "person" if isByPeople else "episode", HELD_OUT, rng)
    fitted, watched = _setAside(rest, "episode", WATCHED, rng)
    if not fitted:
        count = len({own.episode for own in demonstrations})
        whose = "two of them by people who are not held out" if isByPeople else "so that one can be held out"
        raise BadInput(f"cloning needs at least {FEWEST_EPISODES} episodes, {whose}, and there are {count}")
    return Parts(fitted, watched, heldOut, isByPeople)
