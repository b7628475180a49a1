"""MuJoCo's live viewer, fed with frames that have already been computed."""

import atexit
import copy
import importlib
import sys
import threading
import time
import warnings
from typing import Any

import mujoco
import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.display import hasDisplay
from rlcompose.environment.mujoco.simulation import findBlocks, findWallFaces
from rlcompose.errors import BadInput

_REMEDY = "pass visualize=False, and draw the trajectory afterwards with showTrajectory"


class LiveViewer:
    """Play one environment's frames at true speed, in a window that opens on the first call, until the user closes
    it."""

    def __init__(self, model: mujoco.MjModel) -> None:
        if not hasDisplay():
            raise BadInput(f"MuJoCo's live viewer needs a display, and there is none; {_REMEDY}")
        self.model = copy.copy(model)
        self.data = mujoco.MjData(self.model)
        self.blocks = findBlocks(model)
        self.halfWidth = np.nan_to_num(findWallFaces(model)[1], posinf=1.5).max()
        self.window: Any = None

    def __reduce__(self) -> tuple[type, tuple[mujoco.MjModel]]:
        """Let a copy open a window of its own."""
        return LiveViewer, (self.model,)

    def __call__(self, frames: Array) -> None:
        if self.window is None:
            earlier = set(threading.enumerate())
            self.window = self._open()
            atexit.register(self._close, set(threading.enumerate()) - earlier)
            with self.window.lock():
                camera = self.window.cam
                camera.azimuth, camera.elevation, camera.distance = 90, -90, 3.5 * self.halfWidth
        numSliders = self.model.nq // 2
        for frame in frames:
            if not self.window.is_running():
                return
            due = time.monotonic() + self.model.opt.timestep
            with self.window.lock():
                self.data.qpos[:] = frame[:numSliders, :2].ravel()
                for block, row in zip(self.blocks, frame[numSliders:], strict=True):
                    mocap = self.model.body_mocapid[block]
                    (self.model.body_pos[block] if mocap < 0 else self.data.mocap_pos[mocap])[:2] = row[:2]
                mujoco.mj_fwdPosition(self.model, self.data)
            self.window.sync()
            time.sleep(max(0, due - time.monotonic()))

    def _open(self) -> Any:
        try:
            viewer = importlib.import_module("mujoco.viewer")
            # Where GLFW cannot start, launch_passive waits for ever. On macOS only its own thread may start it.
            with warnings.catch_warnings(action="ignore"):
                if sys.platform != "darwin" and not viewer.glfw.init():
                    raise RuntimeError("the display does not answer")
            return viewer.launch_passive(self.model, self.data, show_left_ui=False, show_right_ui=False)
        except (ImportError, RuntimeError) as error:
            raise BadInput(f"MuJoCo's live viewer cannot open: {error}; {_REMEDY}") from error

    def _close(self, viewerThreads: set[threading.Thread]) -> None:
        """At exit MuJoCo shuts GLFW down, which crashes the process if the viewer is still drawing."""
        self.window.close()
        for thread in viewerThreads:
            thread.join(timeout=5)
