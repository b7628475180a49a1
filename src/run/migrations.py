"""Bringing the learner's state in a checkpoint of version 1 or 2 into today's shape."""

from typing import Any

import numpy as np


def _asMoments(sums: Any) -> list[Any]:
    """A value scale was a count, a sum and a sum of squares."""
    count, total, squares = sums.tolist()
    mean = total / max(count, 1)
    return [int(count), np.array([mean]), np.array([squares - count * mean**2])]


def _areApart(models: Any) -> bool:
    """DDPG with wiring=separate kept an actor and then a critic, not one model."""
    isPair = isinstance(models, list) and len(models) == 2
    return isPair and isinstance(models[0], dict) and "graphRng" in models[0] and isinstance(models[1], list)


def upgraded(state: Any) -> Any:
    """Give a state as today's learners take it. One that is today's already stays as it is."""
    if type(state) is list:
        return list(map(upgraded, state))
    if type(state) is not dict:
        return state
    state = {name: upgraded(part) for name, part in state.items()}
    if isinstance(state.get("valueScale"), np.ndarray):
        state["valueScale"] = _asMoments(state["valueScale"])
    if _areApart(state.get("models")) and "noise" in state:
        state["models"] = [dict(zip(("actor", "critic"), state["models"], strict=True))]
    if _areApart(state.get("unnamedModels")) and "learner" in state:
        del state["unnamedModels"]  # the learner within holds them too
    return state
