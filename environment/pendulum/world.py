"""The pendulum as an environment of one agent."""

import numpy as np

from rlcompose.contracts import Array, Bounded, Rng, State, World
from rlcompose.environment.pendulum import pieces
from rlcompose.environment.pendulum.pieces import MAX_TORQUE, STEP_SECONDS


def twistRandomly(state: State, rng: Rng) -> Array:
    """Draw a torque uniformly."""
    return rng.uniform(-MAX_TORQUE, MAX_TORQUE, (*np.shape(state)[:-1], 1))


def buildPendulum(rng: Rng, maxTimeStep: int = 200) -> World:
    """Wire the pendulum so that its observations, actions and rewards are lists of one entry."""
    transit, reward = pieces.TransitGymPendulum(), pieces.RewardGymPendulum(pieces.angle_normalize)
    return World(
        reset=pieces.ResetGymPendulum(rng),
        transit=lambda state, actions: transit(state, actions[0]),
        reward=lambda state, actions, nextState: [reward(state, actions[0])],
        observe=lambda state: [pieces.observe(state)],
        maxTimeStep=maxTimeStep,
        actionSpaces=[Bounded((-MAX_TORQUE,), (MAX_TORQUE,))],
        teams={"agent": [0]},
        matchups={"random": {0: twistRandomly}},
        scene={"kind": "pendulum", "stepSeconds": STEP_SECONDS},
    )
