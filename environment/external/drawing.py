"""Recorded episodes drawn by their own environment.

That happens in a child process, since a graphics driver that fails may take its process with it, and since MuJoCo's
choice of OpenGL is fixed once it has been imported.
"""

import contextlib
import ctypes.util
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from rlcompose.contracts import Array, PerAgent, Recording
from rlcompose.environment.display import hasDisplay
from rlcompose.environment.external.layout import SEED
from rlcompose.environment.external.pool import Pool
from rlcompose.environment.external.sources import Source, blaming, findGymnasium, findPettingZoo
from rlcompose.environment.external.trust import requireTrusted
from rlcompose.errors import BadInput


def renderEpisode(
    scene: Mapping[str, Any], recording: Recording, episode: int, trustedEnv: str | None = None, *, every: int = 1
) -> Iterator[Array]:
    """Give (height, width, 3) uint8 pictures of an episode's first state and of each `every`-th state after it."""
    source = _findSource(scene, trustedEnv)
    if not 0 <= episode < len(recording.lengths):
        raise BadInput(f"there is no episode {episode}; those recorded are 0 to {len(recording.lengths) - 1}")
    if every < 1:
        raise BadInput(f"every must be at least 1, not {every}")
    states = recording.states[episode, : int(recording.lengths[episode]) + 1]
    actions = [ofAgent[episode] for ofAgent in recording.actions]
    return _drawInChild(source.env, partial(_replay, source, states, actions, every))


def _findSource(scene: Mapping[str, Any], trustedEnv: str | None) -> Source:
    match scene:
        case {"library": "gymnasium" | "pettingzoo" as library, "env": str(env), "arguments": dict(arguments)}:
            requireTrusted(env, trustedEnv)
            if library == "gymnasium":
                return findGymnasium(env, arguments, scene.get("maxTimeStep"))
            return findPettingZoo(env, arguments)
    raise BadInput("this world cannot be drawn: its scene names no environment that offers rgb_array pictures")


def _replay(source: Source, states: Array, actions: PerAgent, every: int) -> Iterator[Array]:
    pool = Pool(source.env, partial(source, render_mode="rgb_array"))
    with contextlib.closing(pool.instances[0]) as instance:
        state = pool.start([int(states[0, SEED])])[0]
        for step, recorded in enumerate(states):
            if step > 0:
                state = pool.transit(state, [ofAgent[step - 1] for ofAgent in actions])
            if not _showsTheSame(pool, state, recorded):
                raise BadInput(f"cannot draw {source.env}: its replay departs from the recording at step {step}")
            if step % every == 0:
                picture = np.asarray(instance.render())
                if picture.ndim != 3 or picture.shape[-1] not in (3, 4):
                    raise BadInput(f"cannot draw {source.env}: its render() gave no RGB picture")
                yield np.ascontiguousarray(picture[..., :3], np.uint8)


def _showsTheSame(pool: Pool, state: Array, recorded: Array) -> bool:
    seen = slice(pool.layout.rewards.stop, None)
    return state.shape == recorded.shape and np.allclose(state[seen], recorded[seen], atol=1e-3, equal_nan=True)


def _drawInChild(env: str, draw: Callable[[], Any]) -> Iterator[Array]:
    """Yield what `serve` sends: pictures, then None or the reason for giving up."""
    failure = f"cannot draw {env}"
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    variables = {**_offscreenVariables(), **os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with blaming(failure):
        job = pickle.dumps((failure, CloudpickleWrapper(draw)))  # by value, for environments defined in a script
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=variables
        )
    assert child.stdin is not None
    assert child.stdout is not None
    with child:
        try:
            with child.stdin:
                child.stdin.write(job)
            while isinstance(message := pickle.load(child.stdout), np.ndarray):
                yield message
        except (EOFError, OSError, pickle.UnpicklingError):
            message = f"{failure}: the process that drew it died with status {child.wait()}"
        finally:
            child.kill()
    if message is not None:
        raise BadInput(message)


def _offscreenVariables() -> dict[str, str]:
    """Choose an OpenGL that needs no display where there is none."""
    if hasDisplay():
        return {}
    found = (name.lower() for name in ("EGL", "OSMesa") if ctypes.util.find_library(name))
    return {"SDL_VIDEODRIVER": "dummy", "MUJOCO_GL": next(found, "glfw")}


def serve() -> None:
    """Be the child: read a job from stdin, and answer on stdout, to which the environment may not print."""
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        failure, message = "cannot draw this world", None
        try:
            with blaming(failure):
                failure, draw = pickle.load(sys.stdin.buffer)
            with blaming(failure):
                for picture in draw():
                    pickle.dump(picture, answers)
                    answers.flush()
        except BadInput as error:
            message = str(error)
        pickle.dump(message, answers)
