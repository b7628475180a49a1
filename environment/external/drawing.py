"""Recorded episodes drawn by their own environment.

That happens in a child process, since a graphics driver that fails may take its process with it, and since MuJoCo's
choice of OpenGL is fixed once it has been imported.
"""

import ctypes.util
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlcompose.contracts import Array, PerAgent, Recording
from rlcompose.environment.display import hasDisplay
from rlcompose.environment.external.conventions import Conventions
from rlcompose.environment.external.layout import SEED, Layout
from rlcompose.environment.external.remote import Remote
from rlcompose.environment.external.sources import Source, blaming, findGymnasium, findPettingZoo
from rlcompose.environment.external.trust import requireTrusted
from rlcompose.environment.external.walking import makePlayer
from rlcompose.errors import BadInput


def renderEpisode(
    scene: Mapping[str, Any], recording: Recording, episode: int, trustedEnv: str | None = None, *, every: int = 1
) -> Iterator[Array]:
    """Give (height, width, 3) uint8 pictures of an episode's first state and of each `every`-th state after it."""
    source = replace(_findSource(scene, trustedEnv), conventions=Conventions.ofScene(scene))
    if not 0 <= episode < len(recording.lengths):
        raise BadInput(f"there is no episode {episode}; those recorded are 0 to {len(recording.lengths) - 1}")
    if every < 1:
        raise BadInput(f"every must be at least 1, not {every}")
    states = recording.states[episode, : int(recording.lengths[episode]) + 1]
    actions = [ofAgent[episode] for ofAgent in recording.actions]
    return _replay(source, states, actions, every)


def _findSource(scene: Mapping[str, Any], trustedEnv: str | None) -> Source:
    match scene:
        case {"library": "gymnasium" | "pettingzoo" as library, "env": str(env), "arguments": dict(arguments)}:
            requireTrusted(env, trustedEnv)
            if library == "gymnasium":
                return findGymnasium(env, arguments, scene.get("maxTimeStep"))
            return findPettingZoo(env, arguments)
    raise BadInput("this environment cannot be drawn: its scene names none that offers rgb_array pictures")


def _replay(source: Source, states: Array, actions: PerAgent, every: int) -> Iterator[Array]:
    failure, make = f"cannot draw {source.env}", partial(makePlayer, source, render_mode="rgb_array")
    firstSeen = Layout([0] * len(actions)).size
    with blaming(failure), closing(Remote(source.env, make, _offscreenVariables(), isQuiet=True)) as player:
        for step, recorded in enumerate(states):
            state, *_ = player.step([own[step - 1] for own in actions]) if step else player.start(int(recorded[SEED]))
            ours, theirs = state[firstSeen:], recorded[firstSeen : len(state)]
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-3, equal_nan=True):
                raise BadInput(f"{failure}: its replay departs from the recording at step {step}")
            if step % every == 0:
                picture = player.render()
                if picture.ndim != 3 or picture.shape[-1] not in (3, 4):
                    raise BadInput(f"{failure}: its render() gave no RGB picture")
                yield np.ascontiguousarray(picture[..., :3], np.uint8)


def _offscreenVariables() -> dict[str, str]:
    """Choose an OpenGL that needs no display where there is none."""
    if hasDisplay():
        return {}
    found = (name.lower() for name in ("EGL", "OSMesa") if ctypes.util.find_library(name))
    return {"SDL_VIDEODRIVER": "dummy", "MUJOCO_GL": next(found, "glfw")}
