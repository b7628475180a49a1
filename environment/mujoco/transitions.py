"""Steps of the MuJoCo environments, each a function of the state and the actions alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array, IsTerminal, PerAgent, State
from rlcompose.environment.mujoco.simulation import MjSim
from rlcompose.environment.mujoco.stepping import Stepper
from rlcompose.environment.mujoco.viewer import LiveViewer
from rlcompose.errors import BadInput

ToForce: TypeAlias = Callable[[Array], Array]


class TransitionFunctionWithoutXPos:
    """Hold each agent's force, made by its own reshaper, for the frames of a step or until a terminal frame."""

    def __init__(
        self,
        simulation: MjSim,
        numSimulationFrames: int,
        visualize: bool,
        isTerminal: IsTerminal,
        reshapeActionList: Sequence[ToForce],
    ) -> None:
        if numSimulationFrames < 1 or numSimulationFrames % 1:
            raise BadInput(f"numSimulationFrames must be a whole number from 1 up, not {numSimulationFrames}")
        self.simulation = simulation
        self.numSimulationFrames = int(numSimulationFrames)
        self.isTerminal = isTerminal
        self.reshapeActionList = reshapeActionList
        self._step = Stepper(simulation.model, len(reshapeActionList))
        self._show = LiveViewer(simulation.model) if visualize else None

    def __call__(self, state: State, actions: PerAgent) -> State:
        return self.frames(state, actions)[..., -1, :, :].copy()

    def frames(self, state: State, actions: PerAgent) -> Array:
        """Give the state after every physics frame, (..., frames, entities, 4); a terminal one repeats to the end."""
        state = np.asarray(state, float)
        worlds, rows = state.shape[:-2], (self._step.numRows, 4)
        if state.shape[-2:] != rows:
            raise BadInput(f"a state of this model has the shape {rows}, after any batch axes, not {state.shape}")
        if len(actions) != len(self.reshapeActionList):
            raise BadInput(f"{len(self.reshapeActionList)} agents need an action each, and got {len(actions)}")
        forces = np.empty((*worlds, len(actions), 2))
        for agent, reshapeAction in enumerate(self.reshapeActionList):
            forces[..., agent, :] = reshapeAction(actions[agent])
        frames = self._step(state.reshape(-1, *rows), forces, self.numSimulationFrames).reshape(*worlds, -1, *rows)
        for frame in range(self.numSimulationFrames - 1):
            ended = _anyAgent(self.isTerminal(frames[..., frame, :, :]), worlds)
            if ended.any():
                frames[ended, frame + 1] = frames[ended, frame]
        if self._show:
            self._show(frames[(0,) * len(worlds)])
        return frames


class TransitionFunction(TransitionFunctionWithoutXPos):
    """The same with one reshaper for all agents; `forceScales` multiplies each agent's force."""

    def __init__(
        self,
        simulation: MjSim,
        numAgents: int,
        numSimulationFrames: int,
        visualize: bool,
        isTerminal: IsTerminal,
        reshapeAction: ToForce,
        *,
        forceScales: Sequence[float] | None = None,
    ) -> None:
        if forceScales is not None and len(forceScales) != numAgents:
            raise BadInput(f"forceScales needs a number for each of {numAgents} agents, and has {len(forceScales)}")
        scales = [1.0] * numAgents if forceScales is None else forceScales
        reshapers = [partial(_scaled, reshapeAction, scale) for scale in scales]
        super().__init__(simulation, numSimulationFrames, visualize, isTerminal, reshapers)


def _scaled(reshapeAction: ToForce, scale: float, action: Array) -> Array:
    return scale * np.asarray(reshapeAction(action))


def _anyAgent(answer: Any, worlds: tuple[int, ...]) -> Array:
    """Turn what isTerminal gave, one flag or one for each agent, into a flag for each environment."""
    ended = np.zeros(worlds, bool)
    for flags in answer if isinstance(answer, list | tuple) or np.ndim(answer) > len(worlds) else [answer]:
        ended |= np.asarray(flags, bool)
    return ended
