"""Telling one function or class of a user's from another where no file holds it whole, as in a notebook or a loop."""

import hashlib
import inspect
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cached_property, partial
from pathlib import PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rlcompose.conditions import Condition
from rlcompose.process.pieces import attributesOf, isOwn, namesIn


def _hasNoContent(value: Any) -> bool:
    """Tell locks, the console, and NumPy's global generator, which SciPy's distributions hold."""
    isConsole = isinstance(value, io.IOBase) and (value is sys.stdout or value is sys.stderr)
    return isConsole or type(value).__module__ in ("_thread", "_abc") or value is vars(np.random.mtrand)["_rand"]


class Fingerprints:
    """Digests code with the values that it holds and the globals that it names. Comments and line numbers do not count.

    `modules` gathers the names of the user's modules that it meets, and `unreadable` the types of the objects whose
    contents it cannot tell, such as a connection to a database.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.unreadable: set[str] = set()

    def __call__(self, part: object) -> str:
        return hashlib.sha256(self._spell(part, {}).encode(errors="replace")).hexdigest()[:16]

    def _spell(self, value: Any, seen: dict[int, Any]) -> str:
        if value is None or isinstance(value, str | bytes | int | float | complex | range | PurePath | np.generic):
            return repr(value)
        if isinstance(value, set | frozenset):
            return repr(sorted(self._spell(member, dict(seen)) for member in value))
        if id(value) in seen and not isinstance(value, tuple):  # Python shares equal tuples, or does not
            return "again"
        seen[id(value)] = value  # which keeps its id taken
        try:
            return f"{type(value).__name__}({','.join(self._spell(part, seen) for part in self._partsOf(value))})"
        except RecursionError:
            self.unreadable.add(type(value).__name__)
            return "deep"

    def _note(self, moduleName: str) -> bool:
        if (isUsers := isOwn(moduleName)) and moduleName and moduleName != "__main__":
            self.modules.add(moduleName)
        return isUsers

    def _partsOf(self, value: Any) -> Iterator[Any]:
        match value:
            case list() | tuple():
                yield from value
            case Mapping():
                yield from value.items()
            case np.ndarray():
                yield value.shape, value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()
            case ModuleType():
                self._note(value.__name__)
                yield value.__name__
            case partial():
                yield value.func, value.args, value.keywords
            case MethodType():
                yield value.__func__, value.__self__
            case property():
                yield value.fget
            case cached_property():
                yield value.func
            case CodeType():
                yield value.co_code, value.co_names, value.co_consts
            case FunctionType():
                yield from self._partsOfFunction(value)
            case type():
                yield from self._partsOfClass(value)
            case _ if (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
                yield value.__wrapped__ if isinstance(value, classmethod | staticmethod) else wrapped
            case _:
                yield type(value), getattr(value, "__name__", None) if inspect.isroutine(value) else None
                yield from self._contentsOf(value)

    def _contentsOf(self, value: Any) -> Iterator[Any]:
        pandas = sys.modules.get("pandas")
        if isinstance(value, Condition):
            yield vars(value)
        elif is_dataclass(value) or isOwn(type(value).__module__):
            yield attributesOf(value)
        elif isinstance(value, BuiltinMethodType):
            yield from [] if isinstance(value.__self__, ModuleType | None) else [value.__self__]
        elif pandas and isinstance(value, pandas.DataFrame | pandas.Series):  # whose inner layout varies with its use
            table = pandas.DataFrame(value)
            yield [part.to_numpy() for part in (table.index, table.columns, *(own for _, own in table.items()))]
        elif not (inspect.isroutine(value) or _hasNoContent(value)):
            try:
                reduced = value.__reduce_ex__(4)  # what `copy` and `pickle` take an object to consist of
            except Exception:  # libraries refuse with errors of all kinds
                reduced = getattr(value, "pattern", None) or getattr(value, "__name__", None)
                self.unreadable.update([] if reduced else [type(value).__name__])
            yield [list(part) if isinstance(part, Iterator) else part for part in reduced or ()]

    def _partsOfFunction(self, function: FunctionType) -> Iterator[Any]:
        if self._note(function.__module__):
            yield function.__code__, function.__defaults__, function.__kwdefaults__
            names = dict.fromkeys(namesIn(function.__code__))
            yield {name: function.__globals__[name] for name in names if name in function.__globals__}
        else:
            yield function.__qualname__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield cell.cell_contents

    def _partsOfClass(self, kind: type) -> Iterator[Any]:
        yield kind.__name__
        if self._note(kind.__module__):
            yield kind.__bases__, kind.defaults() if issubclass(kind, Condition) else None
            members = vars(kind).items()
            yield {name: part for name, part in members if inspect.isroutine(part) or not name.startswith("__")}
