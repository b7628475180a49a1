"""Two walkers on a line who earn their positions, and a quick way to train them with pieces swapped."""

from dataclasses import replace

import numpy as np

import rlcompose as rl
from rlcompose.conditions import MADDPGCondition, NoiseCondition
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment


class Condition(NoiseCondition, MADDPGCondition):
    maxEpisode: int = 8
    numWorlds: int = 4
    minibatchSize: int = 8
    learningStart: int | None = 8
    learnInterval: int = 8
    layerWidth: tuple[int, ...] = (8,)
    evaluationEpisodes: int = 10
    evaluateEvery: int = 0
    compile: bool = False
    pictures: bool = False


def line(generators, **swapped):
    rng = generators("reset")
    world = rl.World(
        reset=lambda numWorlds=None: rng.uniform(-1, 1, (2, 1) if numWorlds is None else (numWorlds, 2, 1)),
        transit=lambda state, actions: state + 0.1 * np.stack(actions, axis=-2)[..., :1],
        reward=lambda state, actions, nextState: [nextState[..., 0, 0], nextState[..., 1, 0]],
        observe=lambda state: [state[..., 0, :], state[..., 1, :]],
        maxTimeStep=5,
        actionSpaces=[rl.Bounded(-1, 1)] * 2,
        teams={"left": [0], "right": [1]},
    )
    return replace(world, **swapped)


def experimentOf(train=trainMADDPG.train, policyKinds=None, **swapped):
    def buildWorld(condition, generators):
        return line(generators, **swapped)

    return Experiment(__file__, Condition, buildWorld, train, policyKinds=policyKinds)
