"""What an agent expects, and what it would do, wherever one body is put."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlcompose.behaviour.bodies import agentNames, findNamed, requireBodies
from rlcompose.contracts import Array, Policy, State, World
from rlcompose.errors import BadInput
from rlcompose.loop.critics import StoredCritic
from rlcompose.loop.scaled import remembers
from rlcompose.storage.names import nameBodies


class ValueField(NamedTuple):
    """An agent's `values`, (y, x), with one body `moved` to each pair of `places` and all else as in `state`.

    `pushes` are (y, x, 2): that body's force there, or its action if that is two numbers; None for a body without one.
    """

    values: Array
    pushes: Array | None
    places: Array
    state: State
    agent: int
    moved: int


def valuesOf(
    world: World, policies: Sequence[Policy], critic: StoredCritic, states: State
) -> tuple[Array, list[Array]]:
    """Give a critic's value of a batch of states, if all agents act there without randomness, and those actions."""
    if any(map(remembers, policies)):
        raise BadInput("a recurrent policy or an ensemble needs an episode, so a single state has no value")
    seen = world.observe(states)
    actions = [policy(own) for policy, own in zip(policies, seen, strict=False)]
    return critic(seen, actions, world.globalState(states) if world.globalState else None), actions


def valueField(
    world: World,
    policies: Sequence[Policy],
    critics: Sequence[StoredCritic],
    state: State,
    agent: str | int,
    moved: str | int | None = None,
    halfWidth: float = 1.0,
    numPlaces: int = 41,
) -> ValueField:
    """Move a body, by default the agent's own, over a grid, and ask the agent's critic at each place."""
    bodies, agent = list(nameBodies(requireBodies(world, "a value field"))), findNamed(agentNames(world), agent)
    moved, places = (
        findNamed(bodies, agent if moved is None else moved, "body"),
        np.linspace(-1, 1, numPlaces) * halfWidth,
    )
    states = np.repeat(np.asarray(state, float)[None], numPlaces**2, axis=0)
    states[:, moved, :2] = np.stack(np.meshgrid(places, places), axis=-1).reshape(-1, 2)
    (values, actions), pushes = valuesOf(world, policies, critics[agent], states), None
    if moved < len(actions) and (world.forceOf or actions[moved].shape[1] == 2):
        pushes = (world.forceOf(moved, actions[moved]) if world.forceOf else actions[moved]).reshape(numPlaces, -1, 2)
    return ValueField(values.reshape(numPlaces, -1), pushes, places, state, agent, moved)
