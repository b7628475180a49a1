"""Looking into the pieces that a script has wired: what each holds, and whose code it is."""

import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

CONTAINERS = (list, tuple, deque, dict)


def holdsLibraries(folder: Path) -> bool:
    """Tell a folder of Python's own or of installed packages from one of the user's."""
    isInstalled = not {"site-packages", "dist-packages"}.isdisjoint(folder.parts) or any(folder.glob("*.dist-info"))
    pythons = (Path(sysconfig.get_path("stdlib")), Path(sys.base_exec_prefix, "DLLs"))
    return isInstalled or any(map(folder.is_relative_to, pythons))


def isOwn(moduleName: str | None) -> bool:
    """Tell a module of the user's from one of Python's, of a library or of rlcompose."""
    package = (moduleName or "").partition(".")[0]
    if package == "rlcompose" or package in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    if package == "__main__" or not file:
        return True
    return not _isInstalled(file)


@cache
def _isInstalled(file: str) -> bool:
    return holdsLibraries(Path(file).resolve().parents[Path(file).stem == "__init__"])


def namesIn(code: CodeType) -> Iterator[str]:
    """Give the globals and attributes that code names, in its inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        yield from namesIn(constant) if isinstance(constant, CodeType) else ()


def attributesOf(value: Any) -> dict[str, Any]:
    """Give what an object holds, in its `__dict__` or in slots."""
    slots = [name for kind in type(value).__mro__ if "__slots__" in vars(kind) for name in _slotsOf(kind)]
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots if hasattr(value, name)}}


def _slotsOf(kind: type) -> list[str]:
    return [name for name, member in vars(kind).items() if isinstance(member, MemberDescriptorType)]


class Place(NamedTuple):
    """A value, and the means to put another in its place where that can be done."""

    value: Any
    put: Callable[[Any], object] | None = None


def isUsers(value: Any) -> bool:
    owner = value if isinstance(value, FunctionType | type) else type(value)
    return isinstance(value, SimpleNamespace) or isOwn(owner.__module__)


def isOurs(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "rlcompose"


def putAttribute(owner: Any, name: str, value: Any) -> None:
    (setattr if isinstance(owner, type) else object.__setattr__)(owner, name, value)  # a frozen dataclass's too


def partsOf(value: Any) -> Iterator[tuple[str, Place]]:
    """Name what a value holds."""
    if isinstance(value, CONTAINERS):
        entries: Any = value
        for key, part in list(value.items() if isinstance(value, dict) else enumerate(value)):
            yield f"[{key!r}]", Place(part, None if isinstance(value, tuple) else partial(entries.__setitem__, key))
    elif isinstance(value, MethodType):
        yield from (("", Place(value.__self__)), (f".{value.__name__}", Place(value.__func__)))
    elif isinstance(value, BuiltinMethodType):
        yield "", Place(value.__self__)
    elif isinstance(value, partial):
        yield from ((f".{name}", Place(getattr(value, name))) for name in ("func", "args", "keywords"))
    elif isinstance(value, FunctionType):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is empty
                yield f".{name}", Place(cell.cell_contents, partial(setattr, cell, "cell_contents"))
        if isUsers(value):
            for name in (name for name in namesIn(value.__code__) if name in value.__globals__):
                yield f".{name}", Place(value.__globals__[name], partial(value.__globals__.__setitem__, name))
            yield ".defaults", Place((value.__defaults__, value.__kwdefaults__))
    if isUsers(value) or isOurs(value):
        for name, part in attributesOf(value).items():
            if not name.startswith(("__", "_abc_")) or name == "__call__":
                yield f".{name}", Place(part, partial(putAttribute, value, name))
        if isUsers(value) and not isinstance(value, FunctionType):
            bases = value.__bases__ if isinstance(value, type) else [type(value)]
            yield from ((f".{base.__name__}", Place(base)) for base in bases)
    elif callable(value) and (wrapped := attributesOf(value).get("__wrapped__")):
        yield "", Place(wrapped)


def piecesOf(root: object) -> list[Any]:
    """List an object and all that it holds, however deeply."""
    found, waiting = dict[int, Any](), [root]
    while waiting:
        if id(piece := waiting.pop()) not in found and not isinstance(piece, ModuleType | str | float | int):
            found[id(piece)] = piece
            waiting += (place.value for _, place in partsOf(piece))
    return list(found.values())
