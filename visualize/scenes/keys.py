"""The keys of each kind of scene. Checking them loads nothing that draws."""

import difflib
import math
from collections.abc import Collection, Mapping
from typing import Any

from rlcompose.errors import BadInput

SCENE_KEYS = {
    "discs": ("bodies", "walls arena rope goals messages secrets touches columns beliefs aims sight"),
    "pendulum": ("", ""),
    "external": ("library env arguments", "maxTimeStep conventions"),
    "graph": ("problem maxNodes maxEdges embeddingSize", ""),
    "radio": ("names", "stations hasPositions"),
    "city": ("neighbours longestTrip", "centres names"),
}
"""For each kind, the keys that it needs besides `kind` and `stepSeconds`, and those that it may have."""


def _checkKeys(given: Collection[Any], needed: Collection[str], optional: Collection[str], what: str) -> None:
    known = [*needed, *optional]
    for key in given:
        if key not in known:
            nearest = difflib.get_close_matches(str(key), known, n=1)
            remedy = f"did you mean {nearest[0]!r}?" if nearest else f"its keys are {', '.join(known)}"
            raise BadInput(f"{what} has no key {key!r}; {remedy}")
    if missing := [key for key in needed if key not in given]:
        raise BadInput(f"{what} needs the key {missing[0]!r}")


def kindOf(scene: Mapping[str, Any]) -> str:
    """Check what every scene has, and give its kind."""
    kind, stepSeconds = scene.get("kind"), scene.get("stepSeconds")
    if not isinstance(kind, str) or kind not in SCENE_KEYS:
        raise BadInput(f"cannot draw a scene of kind {kind!r}; the key kind is one of {', '.join(SCENE_KEYS)}")
    if not isinstance(stepSeconds, int | float) or not 0 < stepSeconds < math.inf:
        raise BadInput(f"a scene needs a positive stepSeconds, not {stepSeconds!r}")
    return kind


def checkScene(scene: Mapping[str, Any]) -> None:
    """Refuse an environment's scene if a key is unknown or missing. An empty one is an environment that is not
    drawn."""
    if not scene:
        return
    kind = kindOf(scene)
    needed, optional = map(str.split, SCENE_KEYS[kind])
    _checkKeys(scene, ["kind", "stepSeconds", *needed], optional, f"a scene of kind {kind}")
    bodies = scene.get("bodies", ())
    if not isinstance(bodies, list | tuple) or not all(isinstance(body, Mapping) for body in bodies):
        raise BadInput("a scene's bodies must be a list, with a dict of role and radius for each")
    for index, body in enumerate(bodies):
        _checkKeys(body, ["role", "radius"], [], f"body {index} of the scene")
