"""Tasks of seconds, each of which needs one piece."""

import numpy as np

import rlcompose as rl
from rlcompose.contracts import Status


def cue(condition, generators):
    """A state is the time and a cue, which shows at the first step alone. Naming it at the fourth earns 1."""
    rng = generators("reset")

    def reset(numWorlds=None):
        cues = rng.choice([-1.0, 1.0], numWorlds)
        return np.stack([0 * cues, cues], axis=-1)

    def reward(state, actions, nextState):
        return [(state[..., 0] == 3) * np.where(state[..., 1] > 0, actions[0][..., 0], actions[0][..., 1])]

    return rl.World(
        reset=reset,
        transit=lambda state, actions: np.add(state, [1, 0]),
        reward=reward,
        observe=lambda state: [np.stack([state[..., 0] / 3, state[..., 1] * (state[..., 0] == 0)], axis=-1)],
        isTerminal=lambda state: state[..., 0] == 4,
        maxTimeStep=4,
        actionSpaces=[rl.Choices(2, hard=True)],
        teams={"one": [0]},
    )


def doors(masked):
    """Door i pays i, and one that is locked costs 5. Only the mask tells which of the upper three are open."""

    def buildWorld(condition, generators):
        rng = generators("reset")

        def reset(numWorlds=None):
            return (rng.random((4,) if numWorlds is None else (numWorlds, 4)) < [1, 0.5, 0.5, 0.5]).astype(float)

        return rl.World(
            reset=reset,
            transit=lambda state, actions: state + 0,
            reward=lambda state, actions, nextState: [(np.where(state, np.arange(4), -5) * actions[0]).sum(axis=-1)],
            observe=lambda state: [state if masked else state[..., :1]],
            isTerminal=lambda state: state[..., 0] > 0,
            maxTimeStep=1,
            actionSpaces=[rl.Choices(4, hard=True, masked=masked)],
            teams={"one": [0]},
        )

    return buildWorld


def motley(condition, generators):
    """Two masked players of two parts, and a slider who leaves early. A state is the time and two random numbers."""
    rng = generators("reset")

    def reset(numWorlds=None):
        return rng.random((3,) if numWorlds is None else (numWorlds, 3)) * [0, 1, 1]

    def observe(state):
        isHigh = state[..., 1:2] > 0.5
        player = np.concatenate([state, isHigh, ~isHigh, isHigh, isHigh | True, isHigh | True], axis=-1)
        return [player, player * [1, 1, -1, 1, 1, 1, 1, 1], state[..., 1:]]

    def transit(state, actions):
        moved = (state[..., 1] + 0.3 + 0.1 * actions[2][..., 0] * (state[..., 0] < 3)) % 1
        return np.stack([state[..., 0] + 1, moved, state[..., 2]], axis=-1)

    return rl.World(
        reset=reset,
        transit=transit,
        reward=lambda state, actions, nextState: [actions[0][..., 3], actions[1][..., 2], nextState[..., 1]],
        observe=observe,
        isTerminal=lambda state: state[..., 0] * state[..., 2] > 3,
        agentStatus=lambda state: [0 * state[..., 0], 0 * state[..., 0], Status.TRUNCATED * (state[..., 0] >= 3)],
        maxTimeStep=7,
        actionSpaces=[rl.Choices((2, 3), masked=True)] * 2 + [rl.Bounded(0, 2)],
        teams={"players": [0, 1], "slider": [2]},
        matchups={"still": {2: lambda state, rng: 0 * state[..., :1]}},
    )


def twoStep(condition, generators):
    """The game of Rashid et al. (2018). The first agent's first choice picks a table, in which both then choose."""
    tables = np.array([np.zeros((2, 2)), np.full((2, 2), 7), [[0, 1], [1, 8]], np.zeros((2, 2))])

    def transit(state, actions):
        return np.eye(4)[np.where(state[..., 0] > 0, 1 + actions[0].argmax(axis=-1), 3)]

    return rl.World(
        reset=lambda numWorlds=None: np.eye(4)[0 if numWorlds is None else [0] * numWorlds],
        transit=transit,
        reward=lambda state, actions, _: [tables[(*(own.argmax(axis=-1) for own in (state, *actions)),)]] * 2,
        observe=lambda state: [state, state],
        isTerminal=lambda state: state[..., 3] > 0,
        maxTimeStep=2,
        actionSpaces=[rl.Choices(2, hard=True)] * 2,
        teams={"pair": [0, 1]},
    )
