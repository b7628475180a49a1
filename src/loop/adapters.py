"""The edge at which plain callables are fitted to the fuller calls that our own pieces take."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Stateful
from rlcompose.errors import BadInput


def inTurn(piece: Any) -> Callable[..., None]:
    """Give the call that takes several of a piece's last argument: its own quicker `inTurn`, or else a loop."""

    def oneByOne(*arguments: Any) -> None:
        for last in arguments[-1]:
            piece(*arguments[:-1], last)

    return getattr(piece, "inTurn", oneByOne)


def keywordsTaken(piece: Callable[..., Any], offered: Iterable[str]) -> list[str]:
    """Pick the keyword arguments that a piece takes."""
    parameters = inspect.signature(piece).parameters
    takesAll = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return [name for name in offered if takesAll or name in parameters]


def withSize(getNoise: Callable[..., Any]) -> Callable[[int, tuple[int, ...]], Array]:
    """Give `noise(runTime, size)`. One that takes no size is asked again until each world and dimension has a draw."""
    if keywordsTaken(getNoise, ["size"]):
        return lambda runTime, size: getNoise(runTime, size=size)
    if any(own.kind is own.VAR_POSITIONAL for own in inspect.signature(getNoise).parameters.values()):
        return getNoise

    def drawEach(runTime: int, size: tuple[int, ...]) -> Array:
        first = np.asarray(getNoise(runTime))
        if (numDraws := int(np.prod(size)) // first.size) > 1 and isinstance(getNoise, Stateful):
            raise BadInput("a noise that remembers its past must take `size`, to keep one for each world and dimension")
        return np.reshape([first, *(getNoise(runTime) for _ in range(numDraws - 1))], size)

    return drawEach
