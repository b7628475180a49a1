"""Time the MuJoCo transitions against a bare `mj_step` loop over the same frames.

Run: python benchmarks/mujocoStepping.py
"""

import copy
import json
import time
from typing import Any

import mujoco
import numpy as np

from rlcompose.contracts import Array, Reset
from rlcompose.environment import mujoco as worlds
from rlcompose.environment.particle import Cast, actRandomly

NUM_WORLDS = 100
NUM_STEPS = 25


def timeBareLoop(model: mujoco.MjModel, states: Array, forces: Array, numFrames: int) -> tuple[float, Array]:
    """Give the seconds inside `mj_step(nstep=frames)` alone, loading not counted, and the positions reached."""
    data, numSliders = mujoco.MjData(model), model.nq // 2
    seconds, reached = 0.0, []
    for state, force in zip(states, forces, strict=True):
        data.qpos[:], data.qvel[:] = state[:numSliders, :2].ravel(), state[:numSliders, 2:].ravel()
        data.ctrl[:], data.qacc_warmstart[:] = force.ravel(), 0
        model.body_pos[2 + numSliders : 2 + len(state), :2] = state[numSliders:, :2]
        start = time.perf_counter()
        mujoco.mj_step(model, data, nstep=numFrames)
        seconds += time.perf_counter() - start
        reached.append(data.qpos.reshape(-1, 2).copy())
    return seconds, np.array(reached)


def compare(reset: Reset, transit: worlds.TransitionFunctionWithoutXPos, repeats: int) -> dict[str, float]:
    """Play random episodes, timing each step both ways in turn; report the median episode."""
    rng, model, timings = np.random.default_rng(0), copy.copy(transit.simulation.model), []
    for _ in range(repeats):
        state, ours, bare = reset(NUM_WORLDS), 0.0, 0.0
        for _ in range(NUM_STEPS):
            actions = [actRandomly(state, rng) for _ in transit.reshapeActionList]
            forces = np.stack([push(a) for push, a in zip(transit.reshapeActionList, actions, strict=True)], axis=1)
            seconds, reached = timeBareLoop(model, state, forces, transit.numSimulationFrames)
            bare += seconds
            start = time.perf_counter()
            state = transit(state, actions)
            ours += time.perf_counter() - start
            np.testing.assert_allclose(state[:, : reached.shape[1], :2], reached.clip(-1, 1), atol=1e-9)
        timings.append((ours, bare))
    oursSeconds, bareSeconds = np.array(timings).T
    return {
        "stepsPerSecond": round(NUM_WORLDS * NUM_STEPS / np.median(oursSeconds)),
        "bareStepsPerSecond": round(NUM_WORLDS * NUM_STEPS / np.median(bareSeconds)),
        "shareOfBare": round(float(np.median(bareSeconds / oursSeconds)), 3),
    }


def measure(repeats: int = 5) -> dict[str, Any]:
    """Give each world's steps a second, the bare loop's, and their ratio, at the default settings."""
    rng, cast = np.random.default_rng(0), Cast(2, 4, 2)
    walls, leash = worlds.buildWallsSimulation(cast), worlds.buildLeashSimulation()
    return {
        "walls": compare(
            worlds.buildWallsReset(walls, cast, 1, rng=rng), worlds.buildWallsTransit(walls, cast), repeats
        ),
        "leash": compare(worlds.buildLeashReset(leash, rng=rng), worlds.buildLeashTransit(leash), repeats),
    }


def main() -> None:
    print(json.dumps(measure(), indent=2))


if __name__ == "__main__":
    main()
