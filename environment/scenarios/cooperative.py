"""The two environments of Lowe et al. (2017) in which all agents are on one side."""

from functools import partial
from typing import Any

import numpy as np

from rlcompose.contracts import Altered, Array, Choices, Described, NamedGenerators, State, World
from rlcompose.environment.particle import JoinObservations, ObserveNeighbours, actRandomly, describeScene
from rlcompose.environment.scenarios import pieces
from rlcompose.environment.scenarios.pieces import AtLastStep, NearestTo, OverSteps, distances, offsets
from rlcompose.environment.scenarios.scripts import CentreOf, Cover, GoTo, Say

SHUFFLED = Altered(lambda messages: np.roll(messages, 1, axis=0))
"""A speaker whose messages each go to the next episode of the batch."""


def buildCommunication(generators: NamedGenerators, maxTimeStep: int = 25) -> World:
    """A speaker knows which of three landmarks is the goal, and a listener can go there."""
    speaker, listener, landmarks, goal, message, rng = 0, 1, range(2, 5), 5, 6, generators("reset")
    distance, radii = NearestTo(goal, [listener]), {"speaker": 0.075, "listener": 0.075, "landmark": 0.04, "goal": 0.04}

    def observe(state: State) -> list[Array]:
        heard = [state[..., listener, 2:], offsets(state, listener, landmarks), state[..., message, :3]]
        return [np.where(state[..., goal, 2:3] == np.arange(3), 0.65, 0.15), np.concatenate(heard, axis=-1)]

    return World(
        reset=pieces.DrawGoal(pieces.Scatter(5, 2, rng=rng), landmarks, goal, rng=rng),
        transit=pieces.MoveAndSpeak(pieces.buildMotion([0.075], collides=False), [listener], {speaker: message}),
        reward=lambda state, actions, nextState: [-(distance(nextState) ** 2)] * 2,
        observe=observe,
        maxTimeStep=maxTimeStep,
        actionSpaces=[Choices((3,)), Choices((5,))],
        teams={"agents": [speaker, listener]},
        measures={
            "finalDistance": Described(AtLastStep(distance), "final distance to the goal", "lower", least=0),
            "touchesGoal": Described(
                AtLastStep(distance, below=0.115), "share of episodes that end on the goal", "higher"
            ),
            "nearGoal": Described(
                AtLastStep(distance, below=0.4), "share of episodes that end near the goal", "higher"
            ),
        },
        matchups={
            "shuffledMessages": {speaker: SHUFFLED},
            "random": {speaker: Say(3), listener: actRandomly},
            "toCentre": {speaker: Say(3), listener: GoTo(listener, CentreOf(landmarks))},
            "told": {speaker: Say(3, lambda state: state[..., goal, 2]), listener: GoTo(listener, CentreOf([goal]))},
        },
        scene=describeScene(
            ["speaker", "listener", *["landmark"] * 3, "goal"],
            radii=radii,
            goals=[[listener, goal]],
            messages=[{"body": speaker, "row": message, "size": 3, "label": "says"}],
            secrets=[[goal, speaker]],
            aims={
                "speaker": "Choose the message that sends the listener to the green goal.",
                "listener": "Each message means one of the lettered landmarks. Go there; the goal is shown afterwards.",
            },
            touches=[],
        ),
    )


def buildNavigation(
    generators: NamedGenerators, maxTimeStep: int = 25, numAgents: int = 3, numNeighbours: int | None = None
) -> World:
    """Agents cover as many landmarks, and do not touch each other. Beyond six, the arena grows with their number."""
    agents, landmarks, radius = range(numAgents), range(numAgents, 2 * numAgents), 0.15

    def gaps(state: State) -> Array:
        return distances(state, agents, landmarks).min(axis=-2)

    def touches(state: State) -> Array:
        return (distances(state, agents, agents) < 2 * radius).sum(axis=-1) - 1

    def observe(state: State, agent: int) -> Array:
        seen = offsets(state, agent, [*landmarks, *(other for other in agents if other != agent)])
        return np.concatenate([state[..., agent, [2, 3, 0, 1]], seen, 0 * seen[..., 2 * numAgents :]], axis=-1)

    observeAll: Any = lambda state: list(map(partial(observe, state), agents))  # noqa: E731
    if numNeighbours:
        nearest = (
            ObserveNeighbours(agents, numNeighbours),
            ObserveNeighbours(agents, numNeighbours + 1, landmarks, areFixed=True),
        )
        observeAll = JoinObservations([lambda state: [state[..., agent, 2:] for agent in agents], *nearest])
    reach, distance = max(numAgents / 6, 1) ** 0.5, OverSteps(lambda state: gaps(state).sum(axis=-1))
    return World(
        reset=pieces.Scatter(2 * numAgents, reach=reach, rng=generators("reset")),
        transit=pieces.MoveAndSpeak(pieces.buildMotion([radius] * numAgents, collides=True), agents),
        reward=lambda state, actions, after: list(
            np.moveaxis(-gaps(after).sum(-1, keepdims=True) - touches(after), -1, 0)
        ),
        observe=observeAll,
        maxTimeStep=maxTimeStep,
        actionSpaces=[Choices((5,))] * numAgents,
        teams={"agents": agents},
        measures={
            "distance": Described(
                lambda recording: distance(recording) / recording.lengths,
                "summed distance to the landmarks",
                "lower",
                least=0,
            ),
            "collisions": Described(
                OverSteps(lambda state: touches(state).sum(axis=-1) / 2), "collisions per episode", "lower", least=0
            ),
            "finalDistance": Described(
                AtLastStep(lambda state: gaps(state).sum(axis=-1)),
                "final summed distance to the landmarks",
                "lower",
                least=0,
            ),
            "covered": Described(
                AtLastStep(lambda state: (gaps(state) < 0.1).sum(axis=-1)),
                "landmarks covered at the end",
                "higher",
                least=0,
            ),
        },
        matchups={
            "random": dict.fromkeys(agents, actRandomly),
            "assigned": {agent: GoTo(agent, Cover(agent, agents, landmarks, 2.3 * radius)) for agent in agents},
        },
        scene=describeScene(
            ["agent"] * numAgents + ["landmark"] * numAgents,
            radii={"agent": radius, "landmark": 0.05},
            arena=reach,
            aims={"agent": "Cover every landmark with your team, without bumping into each other."},
            touches=[],
        ),
    )
