"""Telling one function or class of a user's from another where no file holds it whole, as in a notebook or a loop."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rlcompose.conditions import Condition
from rlcompose.run.imports import holdsLibraries

_holdsLibraries = cache(holdsLibraries)


def _isOwn(moduleName: str | None) -> bool:
    package = (moduleName or "").partition(".")[0]
    if package == "rlcompose" or package in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    if package == "__main__" or not file:
        return True
    return not _holdsLibraries(Path(file).resolve().parents[Path(file).stem == "__init__"])


def _namesIn(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _namesIn(constant) if isinstance(constant, CodeType) else ()


class Fingerprints:
    """Digests code with the values that it holds and the globals that it names. Comments and line numbers do not count.

    `modules` gathers the names of the user's modules that it meets.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()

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
        return f"{type(value).__name__}({','.join(self._spell(part, seen) for part in self._partsOf(value))})"

    def _note(self, moduleName: str) -> bool:
        if (isOwn := _isOwn(moduleName)) and moduleName and moduleName != "__main__":
            self.modules.add(moduleName)
        return isOwn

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
                kind = type(value)
                if is_dataclass(value) or isinstance(value, Condition) or _isOwn(kind.__module__):
                    yield getattr(value, "__dict__", None)

    def _partsOfFunction(self, function: FunctionType) -> Iterator[Any]:
        if self._note(function.__module__):
            yield function.__code__, function.__defaults__, function.__kwdefaults__
            names = dict.fromkeys(_namesIn(function.__code__))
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
