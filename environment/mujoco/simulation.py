"""Stand-ins for mujoco_py's two calls, and what the pieces read from a compiled model."""

import os
from pathlib import Path

import mujoco
import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.mujoco.xmlFiles import readXml
from rlcompose.errors import BadInput, oneLine

FLOOR_BODY = 1
FIRST_ROW_BODY = 2  # the body of a state's first row; MuJoCo counts the world itself and the floor before it
ROUND_GEOMS = (mujoco.mjtGeom.mjGEOM_CYLINDER, mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE)


class MjSim:
    """Hold a model, and data for a script's own use. No piece reads or writes that data."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model = model
        self.data = mujoco.MjData(model)


def load_model_from_xml(xmlText: str) -> mujoco.MjModel:
    """Compile MJCF text."""
    try:
        return mujoco.MjModel.from_xml_string(xmlText)
    except ValueError as error:
        raise BadInput(f"MuJoCo cannot load the XML: {oneLine(error)}") from error


def loadModelFromFile(path: str | os.PathLike[str]) -> mujoco.MjModel:
    """Compile an MJCF file in UTF-8 or UTF-16; the files that it names are looked for beside it."""
    text = readXml(path)
    if not text.strip():
        raise BadInput(f"{path} is empty")
    with mujoco.MjVfs() as files:
        name = f"{Path(path).absolute()}.xml"  # MuJoCo picks its parser by the suffix
        files[name] = text.encode()
        try:
            return mujoco.MjModel.from_xml_path(name, vfs=files)
        except ValueError as error:
            raise BadInput(f"MuJoCo cannot load {path}: {oneLine(error)}") from error


def geomsOf(model: mujoco.MjModel, body: int) -> Array:
    """List a body's geoms."""
    return np.flatnonzero(model.geom_bodyid == body)


def radiusOf(model: mujoco.MjModel, body: int) -> float | None:
    """Give the radius of a body's first geom, or None where it has no round one."""
    geoms = geomsOf(model, body)
    isRound = len(geoms) > 0 and mujoco.mjtGeom(model.geom_type[geoms[0]]) in ROUND_GEOMS
    return float(model.geom_size[geoms[0], 0]) if isRound else None


def findBlocks(model: mujoco.MjModel) -> list[int]:
    """List the round bodies without joints, the floor apart."""
    bodies = range(FIRST_ROW_BODY, model.nbody)
    return [body for body in bodies if model.body_jntnum[body] == 0 and radiusOf(model, body) is not None]


def findMotors(model: mujoco.MjModel, numAgents: int) -> Array:
    """Give the actuator of each agent's x and y joint, so that their order in the file does not matter."""
    driven = np.where(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value, model.actuator_trnid[:, 0], -1)
    for joint in range(2 * numAgents):
        if (count := np.count_nonzero(driven == joint)) != 1:
            raise BadInput(f"the {'xy'[joint % 2]} joint of agent {joint // 2} needs one motor, and has {count}")
    if model.nu != 2 * numAgents:
        raise BadInput(f"{numAgents} agents need {2 * numAgents} motors, and the model has {model.nu} controls")
    return np.argsort(driven)


def findWallFaces(model: mujoco.MjModel) -> tuple[Array, Array]:
    """Give the lowest and highest [x, y] inside the fixed boxes around the origin; infinite on an open side."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    low, high = np.full(2, -np.inf), np.full(2, np.inf)
    isFixed = (model.body_weldid[model.geom_bodyid] == 0) & (model.geom_bodyid != FLOOR_BODY)
    for geom in np.flatnonzero(isFixed & (model.geom_type == mujoco.mjtGeom.mjGEOM_BOX.value)):
        centre = data.geom_xpos[geom, :2]
        half = (np.abs(data.geom_xmat[geom].reshape(3, 3)) @ model.geom_size[geom])[:2]
        axis = half.argmin()
        if centre[axis] > half[axis]:
            high[axis] = min(high[axis], centre[axis] - half[axis])
        elif centre[axis] < -half[axis]:
            low[axis] = max(low[axis], centre[axis] + half[axis])
    return low, high
