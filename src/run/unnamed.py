"""State that a learner's `state` does not name, such as a counter in a user's sampler or a curriculum in a reset.

A resume needs it all the same. So the pieces are searched for it, and whatever has changed since they were built is
checkpointed under the path by which it was found. rlcompose's own pieces are trusted to change only through `getState`.
"""

import random
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from rlcompose.conditions import Condition
from rlcompose.contracts import Stateful, World
from rlcompose.errors import BadInput
from rlcompose.loop.learner import LearnerOf
from rlcompose.process.pieces import CONTAINERS, Place, isOurs, isUsers, partsOf, putAttribute
from rlcompose.run.fingerprint import Fingerprints
from rlcompose.state import getState, leavesOf, packState, setState, unpackState

_PLAIN = {*CONTAINERS, np.ndarray, int, float, str, bool, slice, range, FunctionType, type(None)}


def _handles(value: Any) -> tuple[Callable[[], Any], Callable[[Any], object]] | None:
    """Give the functions that take and restore the state of an object that has such."""
    if type(value) in _PLAIN:  # the commonest by far, and asking a protocol is slow
        return None
    if isinstance(value, Stateful | np.random.Generator) and not isinstance(value, type):
        return partial(getState, value), partial(setState, value)
    if value is random or isinstance(value, random.Random):
        return value.getstate, value.setstate
    if value is np.random or isinstance(value, np.random.RandomState):
        return partial(value.get_state, legacy=False), value.set_state
    if hasattr(type(value), "assign") and hasattr(type(value), "numpy"):  # a variable of TensorFlow or Keras
        return value.numpy, value.assign
    return None


def _take(value: Any) -> Any:
    """Give a value's state, or raise `BadInput` if a checkpoint cannot hold it."""
    if handles := _handles(value):
        return packState(handles[0]())
    return packState(dict(value) if isinstance(value, dict) else list(value) if type(value) in (set, deque) else value)


def _kindOf(value: Any) -> str:
    """Name the type of a value that can be restored only into another of that type."""
    isSpecial = _handles(value) or (isinstance(value, dict | set | deque) and type(value) is not dict)
    return type(value).__name__ if isSpecial else ""


def _restore(place: Place, kind: str, state: Any) -> bool:
    """Restore a value, in place where other pieces may hold it too. Tell whether that could be done."""
    value, wanted = place.value, kind or type(state).__name__
    if wanted == type(value).__name__ and isinstance(value, list | deque | set | dict) and not _handles(value):
        value.clear()
        (value.extend if isinstance(value, list | deque) else value.update)(state)
    elif kind:
        if kind != _kindOf(value) or not (handles := _handles(value)):
            return False
        handles[1](state)
    elif _fits(state, value):
        value[...] = state
    elif place.put:
        place.put(state)
    else:
        return False
    return True


def _fits(state: Any, value: Any) -> bool:
    areArrays = isinstance(state, np.ndarray) and isinstance(value, np.ndarray)
    return areArrays and value.flags.writeable and (state.shape, state.dtype) == (value.shape, value.dtype)


def _isPassedOver(value: Any) -> bool:
    """Tell what holds no state of a run. A Gymnasium or PettingZoo environment is seeded at each reset."""
    isEnvironment = hasattr(type(value), "reset") and hasattr(type(value), "step") and hasattr(type(value), "render")
    return isEnvironment or isinstance(value, ModuleType | Condition) or (isinstance(value, World) and not value.isPure)


def _isData(value: Any) -> bool:
    with suppress(BadInput):
        _take(value)
        return True
    return False


def _isForeign(value: Any) -> bool:
    """Tell an object of another library, whose changes can be noticed but not stored."""
    isCode = callable(value) or hasattr(type(value), "__get__")
    return not (isCode or isOurs(value) or isUsers(value) or isinstance(value, CONTAINERS))


class _Search:
    """One walk through the pieces, which gathers `places` by their paths."""

    def __init__(self, declared: list[Any], trusted: list[Any]) -> None:
        self.places: dict[str, Place] = {"numpy.random": Place(np.random), "random": Place(random)}
        self._declared: dict[int, Any] = {}
        self._covered: dict[int, Any] = {}
        self._seen: dict[int, Any] = {}
        self._declare(declared)
        for holders in (self._declared, self._covered):
            holders.update({id(holder): holder for holder in trusted})
        self.owners: dict[str, Any] = {}
        """The user's objects, which may gain attributes as they work."""

    def _declare(self, holder: Any) -> None:
        for leaf in leavesOf(holder):
            self._declared[id(leaf)] = leaf
            self._cover(leaf)

    def _cover(self, value: Any) -> None:
        """Note the pieces of ours within a holder, whose state is part of the holder's."""
        if id(value) in self._covered or _isPassedOver(value):
            return
        self._covered[id(value)] = value
        if isinstance(value, LearnerOf):
            self._declare([value.state, value.log, value.buffer])
        elif isOurs(value) or isinstance(value, CONTAINERS) or (isUsers(value) and _handles(value)):
            for _, place in partsOf(value):
                self._cover(place.value)

    def _isNamed(self, holder: Any) -> bool:
        if isUsers(holder):
            return id(holder) in self._declared
        inner = [
            place.value for _, place in partsOf(holder) if _handles(place.value) and isinstance(place.value, Stateful)
        ]
        return id(holder) in self._covered or (bool(inner) and all(id(part) in self._covered for part in inner))

    def visit(self, path: str, place: Place, isWatched: bool, isLearner: bool = False) -> None:
        """`isWatched` tells that a user's code holds the value, and so may change it."""
        value = place.value
        if _isPassedOver(value):
            return
        if handles := _handles(value):
            if not self._isNamed(value) and id(value) not in self._seen:
                self.places[path] = place
                self._cover(value)
            if not (isLearner or isOurs(value)):
                self._seen[id(value)] = value
        elif isWatched and (_isData(value) or _isForeign(value)):
            self.places[path] = place
            return
        if id(value) not in self._seen:
            self._seen[id(value)] = value
            watches = isWatched if isinstance(value, (*CONTAINERS, partial)) else isUsers(value) and not handles
            if watches and not isinstance(value, (*CONTAINERS, partial)):
                self.owners[path] = value
            for name, part in partsOf(value):
                self.visit(path + name, part, watches)

    def placeOf(self, path: str) -> Place:
        """Give a place that was found, or that of an attribute which its object has yet to set."""
        owner, _, name = path.rpartition(".")
        isNew = owner in self.owners and name.isidentifier()
        return self.places.get(path, Place(None, partial(putAttribute, self.owners[owner], name) if isNew else None))


def _digestOf(value: Any) -> str:
    with suppress(BadInput):
        value = _take(value)
    if frame := getattr(value, "gi_frame", None):  # a Python generator has moved on once it has been started
        value = frame.f_lasti, {name: part for name, part in frame.f_locals.items() if _isData(part)}
    return Fingerprints()(value)


class UnnamedState:
    """What the `pieces` change besides the state of the `declared` holders and all that these hold.

    The `trusted` holders are checkpointed too, but not the pieces that they hold, as a loop holds all the others.
    After `setState`, `lost` names what had changed and could not be restored, such as an iterator.
    """

    def __init__(self, pieces: Mapping[str, Any], declared: list[Any], trusted: list[Any]) -> None:
        self._pieces, self._declared, self._trusted = pieces, declared, trusted
        self._unchanged = {path: _digestOf(place.value) for path, place in self._search().places.items()}
        self.lost: list[str] = []

    def _search(self) -> _Search:
        search = _Search(self._declared, self._trusted)
        for name, piece in self._pieces.items():
            search.visit(name, Place(piece), isWatched=False, isLearner=name == "learner")
        return search

    def getState(self) -> dict[str, Any]:
        values, lost = {}, []
        for path, (value, _) in self._search().places.items():
            if path in self._unchanged and self._unchanged[path] == _digestOf(value):
                continue
            self._unchanged.pop(path, None)
            try:
                values[path] = [_kindOf(value), unpackState(_take(value))]
            except BadInput:
                lost.append(path)
        return {"values": values, "lost": lost}

    def setState(self, state: Mapping[str, Any]) -> None:
        search, self.lost = self._search(), list(state["lost"])
        for path, (kind, value) in state["values"].items():
            self._unchanged.pop(path, None)
            if not _restore(search.placeOf(path), kind, value):
                self.lost.append(path)
