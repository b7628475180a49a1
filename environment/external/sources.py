"""Environments found by name. Both libraries' come out with PettingZoo's parallel interface."""

import difflib
import importlib
import importlib.util
import json
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium

from rlcompose.environment.external.adapters import Adapt
from rlcompose.environment.external.conventions import Conventions
from rlcompose.environment.external.trust import LIBRARIES, PACKAGED_WORLD, libraryOf
from rlcompose.errors import BadInput, RunFailed, importExtra, oneLine

EXTRAS = dict.fromkeys(["Box2D", "glfw", "imageio", "mujoco", "pygame"], "gym") | {"pymunk": "pettingzoo"}
EXTRAS |= dict.fromkeys(["lbforaging", "minigrid", "rware"], "grids")
NAMING = "name a PettingZoo environment by its id, such as sisl/multiwalker-v10, or by a module with a parallel_env"


@contextmanager
def blaming(failure: str) -> Iterator[None]:
    """Report whatever another library raises as bad input, and name the extra if one is missing."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        for cause in (error, error.__cause__):
            if isinstance(cause, ModuleNotFoundError) and cause.name in EXTRAS:
                importExtra(cause.name, EXTRAS[cause.name])
        kind = "" if isinstance(error, RunFailed) else f"{type(error).__name__}: "
        raise BadInput(f"{failure}: {kind}{oneLine(error)}") from error


@dataclass(frozen=True)
class Source:
    """Make instances of one environment. Sources that are equal share one check."""

    env: str
    arguments: Mapping[str, Any] = field(compare=False)
    create: Callable[..., Any] = field(compare=False)
    identity: str
    isPackaged: bool = False
    """Whether it ships with a well-known library, whose worlds leave the global generators alone."""
    conventions: Conventions = field(default_factory=Conventions)

    def __post_init__(self) -> None:
        if "render_mode" in self.arguments:
            raise BadInput(f"leave render_mode out of the arguments of {self.env}; episodes are drawn afterwards")

    def __call__(self, **moreArguments: Any) -> Any:
        given = f" with the arguments {dict(self.arguments)}" if self.arguments else ""
        with blaming(f"cannot make {self.env}{given}"):
            instance = self.create(**self.arguments, **moreArguments)
        if hasattr(type(instance), "agent_iter"):
            raise _refuseTurns(self.env)
        return instance


def _refuseTurns(env: str) -> BadInput:
    return BadInput(
        f"{env} is turn-based (PettingZoo's AEC interface), and here all agents act at once; offer it as a "
        "parallel_env, which pettingzoo.utils.aec_to_parallel makes of a game whose agents each move once in a cycle"
    )


def _identify(*parts: Any) -> str:
    """Spell out plain values, and tell other objects by their identity."""
    return json.dumps(parts, default=id, skipkeys=True)


def _importFor(env: str) -> str:
    """Import the module that registers an id, if the id names it or belongs to a known library. Give the bare id."""
    _hideBanner()
    module, _, name = env.rpartition(":")
    if module := module or libraryOf(name):
        _importBesideUs(module)
    return name


def isInGymnasium(env: str) -> bool:
    """Tell whether Gymnasium's registry has a name, with or without its version."""
    with blaming(f"cannot find the environment {env}"):
        name = _importFor(env)
    return any(name in (known, known.rpartition("-v")[0]) for known in gymnasium.registry)


def isGymnasium(env: str) -> bool:
    """Tell whether a name is meant for Gymnasium rather than for PettingZoo. A misspelt one goes by its form."""
    if isInGymnasium(env):
        return True
    module, _, name = env.rpartition(":")
    isModule = not module and all(part.isidentifier() for part in name.split("."))
    if isModule:
        return "." not in name and not (importlib.util.find_spec(name) or PathFinder.find_spec(name, [str(Path.cwd())]))
    registry = getattr(sys.modules.get("pettingzoo"), "parallel_registry", ())
    return not (name in registry or "/" in name)


def findGymnasium(env: str, arguments: Mapping[str, Any], maxTimeStep: int | None) -> Source:
    """Find a registered id, or `module:id`; `maxTimeStep` replaces its time limit."""
    with blaming(f"cannot find the Gymnasium environment {env}"):
        name = _importFor(env)
        versions = [known for known in gymnasium.registry if known.startswith(f"{name}-v")]
        if versions and name not in gymnasium.registry:
            raise BadInput(f"{env} needs its version, as in {versions[-1]}")
        spec = gymnasium.spec(name)
    limit = {} if maxTimeStep is None else {"max_episode_steps": maxTimeStep}
    origins = ("gymnasium.envs.", *(f"{library}." for library in LIBRARIES.values()))
    isPackaged = str(spec.entry_point).startswith(origins) and not spec.additional_wrappers

    create = Adapt(lambda **given: gymnasium.make(spec, **{**given, **limit}))
    return Source(env, dict(arguments), create, _identify(spec, arguments, maxTimeStep), isPackaged)


def findPettingZoo(env: str, arguments: Mapping[str, Any]) -> Source:
    """Find a module that has a `parallel_env`, or an id in PettingZoo's registry, which may follow a `module:`."""
    _hideBanner()
    importExtra("mpe2" if env.startswith(("mpe2.", "mpe2/", "mpe/")) else "pettingzoo", "pettingzoo")
    with blaming(f"cannot find the PettingZoo environment {env}"):
        isModule = all(part.isidentifier() for part in env.split("."))
        origin = _findParallelEnv(env) if isModule else _findRegistered(env)
    create = origin if isModule else partial(importlib.import_module("pettingzoo").make, "parallel", origin)
    return Source(env, dict(arguments), create, _identify(origin, arguments), bool(PACKAGED_WORLD.fullmatch(env)))


def _isTurnBased(name: str) -> bool:
    """Tell from PettingZoo's registry, whatever the version, so that the game's own libraries need not be installed."""
    library = importlib.import_module("pettingzoo")
    games = {known.rpartition("-v")[0] for known in library.aec_registry.keys() - library.parallel_registry.keys()}
    return re.sub(r"[-_]v\d+$", "", name) in games


def _findParallelEnv(env: str) -> Any:
    if env.startswith("pettingzoo.") and _isTurnBased(env.removeprefix("pettingzoo.").replace(".", "/")):
        raise _refuseTurns(env)
    try:
        module = _importBesideUs(env)
    except ModuleNotFoundError as error:
        if error.name != env:
            raise
        raise BadInput(f"there is no module {env}; {_suggestSibling(env) or NAMING}") from error
    if not callable(getattr(module, "parallel_env", None)):
        if any(callable(getattr(module, name, None)) for name in ("env", "raw_env")):
            raise _refuseTurns(env)
        raise BadInput(f"{env} has no parallel_env; {NAMING}")
    return module.parallel_env


def _findRegistered(env: str) -> Any:
    module, _, name = env.rpartition(":")
    if module:
        _importBesideUs(module)
    registry, name = importlib.import_module("pettingzoo").parallel_registry, re.sub(r"_v(\d+)$", r"-v\1", name)
    for known in (name, re.sub("^mpe2/", "mpe/", name)):  # mpe2 registers its worlds under mpe/
        if known in registry:
            return registry[known]
    if _isTurnBased(name):
        raise _refuseTurns(env)
    nearest = [f"did you mean {near}?" for near in difflib.get_close_matches(name, registry)]
    raise BadInput(f"PettingZoo has no parallel environment {name!r}; {[*nearest, NAMING][0]}")


def _importBesideUs(module: str) -> ModuleType:
    """Import a module that the user has named. One that is not installed is looked for in the working directory."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0] or not PathFinder.find_spec(error.name, [str(Path.cwd())]):
            raise
    sys.path.append(str(Path.cwd()))
    return importlib.import_module(module)


def _suggestSibling(env: str) -> str | None:
    package, _, name = env.rpartition(".")
    folders = getattr(importlib.import_module(package), "__path__", []) if package else []
    siblings = [module.name for module in pkgutil.iter_modules(folders) if not module.ispkg]
    return next((f"did you mean {package}.{near}?" for near in difflib.get_close_matches(name, siblings)), None)


def _hideBanner() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "hide")
