"""The edge at which plain callables are fitted to the fuller calls that our own pieces take."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rlcompose.contracts import Array, Stateful
from rlcompose.errors import BadInput


@runtime_checkable
class TakesSeveral(Protocol):
    """A piece that is quicker when it is given several of its last argument at once."""

    def inTurn(self, *arguments: Any) -> Any: ...


def inTurn(piece: Callable[..., Any]) -> Callable[..., Any]:
    """Give the call that takes several of a piece's last argument: its own quicker `inTurn`, or else a loop."""

    def oneByOne(*arguments: Any) -> list[Any]:
        return [piece(*arguments[:-1], last) for last in arguments[-1]]

    return piece.inTurn if isinstance(piece, TakesSeveral) else oneByOne


def withState(act: Callable[..., Any]) -> Callable[..., Any]:
    """Give `act(observations, runTime, worldState=state)`, also of one that has no use for the state."""
    if "worldState" in inspect.signature(act).parameters:
        return act
    return lambda observations, runTime, *, worldState=None: act(observations, runTime)


def keywordsTaken(piece: Callable[..., Any], offered: Iterable[str]) -> list[str]:
    """Pick the keyword arguments that a piece takes."""
    parameters = inspect.signature(piece).parameters
    takesAll = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return [name for name in offered if takesAll or name in parameters]


def withSize(getNoise: Callable[..., Any]) -> Callable[[int, tuple[int, ...]], Array]:
    """Give `noise(runTime, size)`. One that takes no size is asked again until each environment and dimension has a
    draw."""
    if keywordsTaken(getNoise, ["size"]):
        return lambda runTime, size: getNoise(runTime, size=size)
    if any(own.kind is own.VAR_POSITIONAL for own in inspect.signature(getNoise).parameters.values()):
        return getNoise

    def drawEach(runTime: int, size: tuple[int, ...]) -> Array:
        first = np.asarray(getNoise(runTime))
        if (numDraws := int(np.prod(size)) // first.size) > 1 and isinstance(getNoise, Stateful):
            raise BadInput(
                "a noise that remembers its past must take `size`, to keep one for each environment and dimension"
            )
        return np.reshape([first, *(getNoise(runTime) for _ in range(numDraws - 1))], size)

    return drawEach
