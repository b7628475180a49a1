"""A script of a user's own that learns in NumPy. Tests copy it beside a package `near`, whose `size.py` sets SIZE."""

import os
import signal
import time
from pathlib import Path
from typing import Annotated

import numpy as np
from near.size import SIZE

import rlcompose as rl
from rlcompose.conditions import BOOKKEEPING, INPUT_FILE, Needs, RunCondition
from rlcompose.exec.experiment import Experiment
from rlcompose.loop.policy import ActorPolicy

SPACE = rl.Bounded((-1.0,), (1.0,))


def namedIn(path):
    return [path.parent / path.read_text()]


class Tiny(RunCondition):
    pay: float = 1
    rate: float = 0.01
    label: str = "plain"
    bonusFile: Annotated[str, INPUT_FILE, Needs(namedIn)] = ""  # it names the file that holds the bonus
    gate: Annotated[str, BOOKKEEPING] = ""  # a folder: the run leaves its pid there, and crawls until it holds "open"


def buildWorld(condition, generators):
    """Walkers earn their pay. Watchers earn the walkers' action, and ten times their own."""
    rng = generators("reset")
    bonus = float(namedIn(Path(condition.bonusFile))[0].read_text()) if condition.bonusFile else 0
    return rl.World(
        reset=lambda numWorlds=None: rng.normal(size=(SIZE,) if numWorlds is None else (numWorlds, SIZE)),
        transit=lambda state, actions: state + actions[0],
        reward=lambda state, actions, nextState: [
            0 * state[..., 0] + condition.pay + bonus,
            actions[0][..., 0] + 10 * actions[1][..., 0],
        ],
        observe=lambda state: [state, state],
        maxTimeStep=2,
        actionSpaces=[SPACE] * 2,
        teams={"walkers": [0], "watchers": [1]},
    )


class Biases:
    value = np.zeros((2, 1), np.float32)

    def getState(self):
        return [self.value, np.zeros(SIZE)]

    def setState(self, state):
        self.value = state[0]


def train(condition, world, run):
    if condition.label == "raises":
        raise KeyError("no such wolf")
    biases, rng = Biases(), run.generators("learner")

    def policies():
        return [ActorPolicy([np.zeros((SIZE, 1), np.float32), bias], SPACE) for bias in biases.value]

    def act(seen, runTime):
        return [policy(own) for policy, own in zip(policies(), seen, strict=True)]

    def learn(replay, runTime):
        biases.value = biases.value + np.float32(condition.rate * rng.normal(size=(2, 1)))
        if condition.gate and not Path(condition.gate, "open").exists() and runTime > 8:
            Path(condition.gate, str(os.getpid())).touch()
            time.sleep(0.1)
        how, _, step = os.environ.get("TINY_END", "").partition(" ")
        if how and runTime >= int(step):
            del os.environ["TINY_END"]
            signal.raise_signal(signal.SIGINT) if how == "stop" else 1 / 0

    loop = rl.buildLoop(world, act, learn, condition.maxEpisode, condition.numWorlds)
    run.train(loop, rl.getBuffer(100), getPolicies=policies, losses=rl.LossLog([]), state={"biases": biases})


experiment = Experiment(__file__, Tiny, buildWorld, train)
