"""Calling pieces that may have been written without our optional keywords."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any


def offeringKeywords(piece: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a piece so that it gets only those keyword arguments that it takes."""
    parameters = inspect.signature(piece).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return piece
    return partial(_callWithTaken, piece, frozenset(parameters))


def _callWithTaken(piece: Callable[..., Any], taken: frozenset[str], /, *arguments: Any, **keywords: Any) -> Any:
    return piece(*arguments, **{name: value for name, value in keywords.items() if name in taken})
