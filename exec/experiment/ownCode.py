"""Which code of a user's own an experiment rests on, besides the file that it names."""

import dataclasses
import inspect
import sys
import typing
from pathlib import Path


def findMaker(passedOver: str) -> Path | None:
    """Give the file whose code is making an object of the module `passedOver`, or None in a notebook or a prompt."""
    frame, passed = inspect.currentframe(), {__name__, passedOver, dataclasses.__name__, typing.__name__, "copy"}
    while frame and frame.f_globals.get("__name__") in passed:
        frame = frame.f_back
    file = frame and frame.f_globals.get("__file__")
    return Path(file).resolve() if file and Path(file).is_file() else None


def modulesOfEnv(env: object) -> list[str]:
    """Name the modules that an `env` key may stand for: `module`, `module:id`, or what a registry names for it."""
    if not isinstance(env, str):
        return []
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    entry = getattr(registry.get(env.rpartition(":")[2]), "entry_point", None)
    names = [env, entry if isinstance(entry, str) else getattr(entry, "__module__", "")]
    modules = [name.partition(":")[0] for name in names]
    return [name for name in modules if name != "__main__" and all(map(str.isidentifier, name.split(".")))]
