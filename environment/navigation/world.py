"""The navigation environment's usual wiring, on the particle physics, and its scripted baselines."""

from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Bounded, Described, NamedGenerators, Rng, State, World
from rlcompose.environment import particle
from rlcompose.environment.navigation.measures import MeasureTrips
from rlcompose.environment.navigation.pieces import Course, MoveTargets, ResetNavigation, RewardNavigation
from rlcompose.environment.particle.cast import RADII

GAIN, TOP_SPEED = 4, 1.3


def steerRandomly(state: State, rng: Rng) -> Array:
    """Draw each part of the action uniformly."""
    return rng.uniform(-1, 1, (*np.shape(state)[:-2], 2))


@dataclass(frozen=True)
class HeadForTarget:
    """Push straight at the target as hard as the bounds allow, whoever is in the way."""

    agentID: int
    targetID: int

    def __call__(self, state: State, rng: Rng) -> Array:
        offset = state[..., self.targetID, :2] - state[..., self.agentID, :2]
        return offset / np.maximum(np.abs(offset).max(axis=-1, keepdims=True), 1e-12)


AIMS = dict.fromkeys(["agent", "newcomer"], "Go to the target at the end of your line, without bumping into anything.")


def _buildPhysics(course: Course) -> particle.TransitMultiAgentChasing:
    count, getPos, getVel = course.targetsID.start, particle.getPosFromAgentState, particle.getVelFromAgentState
    movable = [row in course.agentsID for row in range(count)]
    sizes = [RADII["agent" if isAgent else "obstacle"] for isAgent in movable]
    return particle.TransitMultiAgentChasing(
        count,
        lambda action: GAIN * np.asarray(action, float),
        particle.ApplyActionForce(course.agentsID, [], movable),
        particle.ApplyEnvironForce(count, movable, sizes, particle.GetCollisionForce(), getPos),
        particle.IntegrateState(count, movable, [1.0] * count, [TOP_SPEED] * count, getVel, getPos),
    )


def buildNavigation(
    course: Course,
    generators: NamedGenerators,
    *,
    numNewcomers: int = 0,
    numNeighbours: int = 3,
    maxTimeStep: int = 100,
) -> World:
    """Wire the environment. Its last `numNewcomers` agents are also a team of their own, and are drawn apart.

    Agents have radius 0.05 and top speed 1.3, and push with 4 × an action in [−1, 1]². Obstacles and targets have
    radius 0.07. An agent observes its velocity and position, the offsets of the obstacles and its target, then the
    offsets and the velocities of its neighbours, nearest first.
    """
    agents, goals, trips = course.agentsID, course.goalsID, MeasureTrips(course)
    physics = _buildPhysics(course)
    newcomers = agents[len(agents) - numNewcomers :]
    landmarks = particle.ObserveLandmarks(agents, [[*course.obstaclesID, goal] for goal in goals])
    roles = ["newcomer" if agent in newcomers else "agent" for agent in agents]
    roles += ["obstacle"] * course.numObstacles + ["target"] * course.numTargets
    return World(
        reset=ResetNavigation(course, rng=generators("reset")),
        transit=MoveTargets(physics, course, rng=generators("targets")),
        reward=RewardNavigation(course),
        observe=particle.JoinObservations([landmarks, particle.ObserveNeighbours(agents, numNeighbours)]),
        maxTimeStep=maxTimeStep,
        actionSpaces=[Bounded((-1.0, -1.0), (1.0, 1.0))] * len(agents),
        teams={"team": agents} | ({"newcomers": newcomers} if newcomers else {}),
        measures={
            "arrivals": Described(trips.arrivals, "arrivals at a target per episode", "higher", least=0),
            "collisionsPerTrip": Described(trips.collisionsPerTrip, "collisions per trip", "lower", least=0),
            "directness": Described(trips.directness, "straight distance over distance travelled", "higher", least=0),
        },
        matchups={
            "random": dict.fromkeys(agents, steerRandomly),
            "straight": {agent: HeadForTarget(agent, goals[agent]) for agent in agents},
        },
        scene=particle.describeScene(roles, goals=[[agent, goals[agent]] for agent in agents], aims=AIMS),
        actionNames=dict.fromkeys(agents, ("x", "y")),
        forceOf=lambda agent, actions: physics.reshapeAction(actions),
    )
