"""Telling whether an environment is still the one that a run recorded, where an upgrade has changed every file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import NamedGenerators, World
from rlcompose.loop.steps import byAgentAndWorld
from rlcompose.state import Generators
from rlcompose.storage.trajectories import loadTrajectories

MOST_STEPS = 200


def changedPieces(run: Path, buildWorld: Callable[[NamedGenerators], World]) -> list[str]:
    """Play a run's stored steps again, and name the pieces that answer otherwise. Random ones are passed over."""
    if not (run / "trajectories.npz").exists() or not (world := buildWorld(generators := Generators(0))).isPure:
        return []
    recording, changed = loadTrajectories(run).recording, set[str]()

    def compare(role: str, play: Callable[[], Any], stored: Any) -> None:
        before = generators.getState()
        try:
            isSame = np.allclose(play(), stored, rtol=1e-3, atol=1e-3)
        except (ValueError, IndexError):  # the state is laid out otherwise
            changed.add(role)
        else:
            changed.update([] if isSame or generators.getState() != before else [role])

    def compareStep(step: int) -> None:
        playing = recording.played[:, step]
        state, nextState = recording.states[playing, step], recording.states[playing, step + 1]
        actions, rewards = [own[playing, step] for own in recording.actions], recording.rewards[playing, step].T
        compare("transition", lambda: world.transit(state, actions), nextState)
        if not world.agentStatus:  # or the stored rewards leave out those of agents that had gone
            compare("reward", lambda: byAgentAndWorld(world.reward(state, actions, nextState), len(state)), rewards)

    numSteps = int(recording.lengths.max())
    for step in range(0, numSteps, -(-numSteps // MOST_STEPS)):
        compareStep(step)
    return [f"the environment's {role}" for role in sorted(changed)]
