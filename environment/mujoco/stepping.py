"""Runs a batch of environments through MuJoCo, on the calling thread and with no memory of earlier calls."""

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from rlcompose.contracts import Array, State
from rlcompose.environment.mujoco.builders import KEEP_INSIDE
from rlcompose.environment.mujoco.simulation import findBlocks, findMotors
from rlcompose.errors import BadInput, NonFinite, RunFailed

_WARNINGS = mujoco.mjtWarning
_DIVERGED = {_WARNINGS.mjWARN_BADQPOS, _WARNINGS.mjWARN_BADQVEL, _WARNINGS.mjWARN_BADQACC, _WARNINGS.mjWARN_BADCTRL}
_ADVICE = "try smaller forces, a smaller timestep or heavier bodies"


class Stepper:
    """Hold forces on the agents for some frames. A state's rows are the sliding bodies, then the blocks."""

    def __init__(self, model: mujoco.MjModel, numAgents: int) -> None:
        _refuseHiddenState(model)
        self.model = model
        self.motors = findMotors(model, numAgents)
        self.numSliders = model.nq // 2
        self.blocks = findBlocks(model)
        limit = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, KEEP_INSIDE)
        self.keepInside = model.numeric(limit).data[0] if limit >= 0 else np.inf
        self._modelBytes = np.empty(mujoco.mj_sizeModel(model), np.uint8)
        self._builtFor: tuple[int, bytes] | None = None

    def __reduce__(self) -> tuple[type, tuple[mujoco.MjModel, int]]:
        """Leave out the batch, which cannot be copied and holds nothing that outlives a call."""
        return Stepper, (self.model, len(self.motors) // 2)

    @property
    def numRows(self) -> int:
        return self.numSliders + len(self.blocks)

    def __call__(self, states: State, forces: Array, numFrames: int) -> Array:
        """(environments, entities, 4) and (environments, agents, 2) → (environments, frames, entities, 4)."""
        if not (np.isfinite(states).all() and np.isfinite(forces).all()):
            raise NonFinite("a state or an action given to the MuJoCo simulation is NaN or infinite")
        batch = self._load(states, forces)
        try:
            recorded = batch.rollout(numFrames, record=("qpos", "qvel"))
        except SimulationError as error:
            raise RunFailed(str(error)) from error
        _raiseOnWarning(batch)
        frames = np.repeat(states[:, None], numFrames, axis=1)
        shape = (len(states), numFrames, self.numSliders, 2)
        # A contact acts only once bodies overlap, so a body that covers its radius in a frame gets into any wall.
        frames[:, :, : self.numSliders, :2] = recorded["qpos"].reshape(shape).clip(-self.keepInside, self.keepInside)
        frames[:, :, : self.numSliders, 2:] = recorded["qvel"].reshape(shape)
        return frames

    def _load(self, states: State, forces: Array) -> Batch:
        self._prepare(len(states))
        batch = self._batch
        batch.state[:] = self._blank  # this clears the solver's warm start too
        batch.warning[:] = 0
        self._qpos[:] = states[:, : self.numSliders, :2].reshape(len(states), -1)
        self._qvel[:] = states[:, : self.numSliders, 2:].reshape(len(states), -1)
        self._ctrl[:, self.motors] = forces.reshape(len(states), -1)
        for row, block in enumerate(self.blocks, self.numSliders):
            mocap = self.model.body_mocapid[block]
            positions = batch.expand("body_pos")[:, block] if mocap < 0 else batch.mocap_pos[:, mocap]
            positions[:, :2] = states[:, row, :2]
        return batch

    def _prepare(self, numWorlds: int) -> None:
        """A batch copies the model, so make a new one when a script has edited that, as well as for a new size."""
        mujoco.mj_saveModel(self.model, None, self._modelBytes)
        wanted = (numWorlds, self._modelBytes.tobytes())
        if wanted == self._builtFor:
            return
        _refuseHiddenState(self.model)
        try:
            self._batch = Batch(self.model, numWorlds, nthread=1)
        except (ValueError, mujoco.FatalError) as error:
            raise BadInput(f"MuJoCo cannot step this model in a batch: {error}") from error
        self._blank = self._batch.state.copy()
        self._qpos, self._qvel, self._ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))
        self._builtFor = wanted


def _refuseHiddenState(model: mujoco.MjModel) -> None:
    """Refuse whatever MuJoCo carries from frame to frame besides the positions and velocities in a state's rows."""
    hidden = {
        "a motor's delay": model.actuator_delay.any(),
        "an actuator's activation (dyntype)": model.na,
        "a plugin's state": model.npluginstate,
        "plasticity": mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_PLASTIC),
        "the sleep flag": model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP.value,
        "a ball or free joint": model.nq != model.nv,
    }
    if found := [name for name, isThere in hidden.items() if isThere]:
        raise BadInput(
            f"{found[0]} needs a memory that every step would wipe, since a state holds only x, y and their "
            "velocities; take it out of the XML"
        )


def _raiseOnWarning(batch: Batch) -> None:
    """MuJoCo only counts a divergence, and by default goes on from the model's initial state."""
    counts = batch.warning[..., 1]
    if counts.any():
        world, kind = np.argwhere(counts)[0]
        text = mujoco.mju_warningText(kind, batch.warning[world, kind, 0])
        if _WARNINGS(kind) in _DIVERGED:
            raise NonFinite(f"the MuJoCo simulation diverged in environment {world}; {_ADVICE}. MuJoCo says: {text}")
        raise RunFailed(f"the MuJoCo simulation failed in environment {world}: {text}")
