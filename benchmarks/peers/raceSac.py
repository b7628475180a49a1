"""Train a peer's SAC until its validation holds a return or its time is up, and print its curve as JSON.

The curve has (steps, CPU seconds, mean return) for each validation. Seconds count from the first step, and include
compiling by JAX and validation, as ours do. RLtools' C++ is compiled before that. Validation takes the mean action, in
episodes with the given seeds.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

Act = Callable[[np.ndarray], np.ndarray]
Learn = Callable[[int], object]

LANDER = {"learning_starts": 10_000, "tau": 0.01, "policy_kwargs": {"net_arch": [400, 300]}}
ZOO: dict[str, dict[str, Any]] = {
    "Pendulum-v1": {"learning_rate": 1e-3},
    "LunarLanderContinuous-v3": LANDER | {"learning_rate": 7.3e-4},
    "Hopper-v5": {"learning_starts": 10_000},
    "HalfCheetah-v5": {"learning_starts": 10_000},
}
"""From hyperparams/sac.yml of RL Baselines3 Zoo 2.9.2. Its lander's rate falls over 500,000 steps, and here stays."""
SMALL = {"learning_rate": 1e-3, "tau": 0.01, "gradient_steps": 4, "policy_kwargs": {"net_arch": [128, 128]}}
SMALL_WORLDS = 8
"""With `SMALL`, that is an update at every second step, and four in each call."""
STEPS_AT_ONCE = 1000
"""Between looks at the clock."""


def sbx(env: str, seed: int, isSmall: bool) -> tuple[Learn, Act]:
    os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "False"
    from sbx import SAC
    from stable_baselines3.common.env_util import make_vec_env

    settings = SMALL | {"learning_starts": 2048} if isSmall else ZOO[env]
    model = SAC("MlpPolicy", make_vec_env(env, SMALL_WORLDS if isSmall else 1, seed=seed), seed=seed, **settings)
    return (
        lambda numSteps: model.learn(numSteps, reset_num_timesteps=False),
        lambda seen: model.predict(seen, deterministic=True)[0],
    )


def rltools(env: str, seed: int) -> tuple[Learn, Act]:
    """Its defaults: 2 × 64, minibatches of 100, and an update at each step of Gymnasium's own environment."""
    from rltools import SAC

    def make() -> gymnasium.Env:
        (made := gymnasium.wrappers.RescaleAction(gymnasium.make(env), -1, 1)).reset(seed=seed)
        return made

    state = SAC(make, enable_evaluation=False, STEP_LIMIT=200_000).State(seed)
    high = gymnasium.make(env).action_space.high
    return (
        lambda numSteps: [state.step() for _ in range(numSteps)],
        lambda seen: np.array([high * state.action(own) for own in seen]),
    )


def validate(envs: Sequence[gymnasium.Env], seeds: Sequence[int], act: Act) -> float:
    """Play the episodes side by side, so that the policy is called once for each step of them all."""
    seen = np.array([env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)])
    total, playing = 0.0, set(range(len(envs)))
    while playing:
        actions = act(seen)
        for place in sorted(playing):
            seen[place], reward, *ends, _ = envs[place].step(actions[place])
            total, playing = total + float(reward), playing - {place} if any(ends) else playing
    return total / len(envs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["zoo", "small", "rltools"])
    parser.add_argument("env")
    for name, kind in (("seed", int), ("target", float), ("seconds", float), ("every", int)):
        parser.add_argument(f"--{name}", type=kind, required=True)
    parser.add_argument("--episodes", type=int, nargs="+", required=True, help="the seeds of validation")
    given = parser.parse_args()
    learn, act = (
        rltools(given.env, given.seed) if given.peer == "rltools" else sbx(given.env, given.seed, given.peer == "small")
    )
    envs, curve, began = [gymnasium.make(given.env) for _ in given.episodes], [], time.process_time()
    numSteps = 0
    while not curve or (curve[-1][1] < given.seconds and curve[-1][2] < given.target):
        learn(STEPS_AT_ONCE)
        numSteps += STEPS_AT_ONCE
        if numSteps % given.every == 0 or time.process_time() - began >= given.seconds:
            earned = validate(envs, given.episodes, act)
            curve.append((numSteps, time.process_time() - began, earned))
    print(json.dumps(curve))


if __name__ == "__main__":
    main()
