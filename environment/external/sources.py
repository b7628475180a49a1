"""Environments found by name. Both libraries' come out with PettingZoo's parallel interface."""

import difflib
import importlib
import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gymnasium

from rlcompose.errors import BadInput, importExtra

GYM_EXTRA_MODULES = {"glfw", "imageio", "mujoco", "pygame"}


@contextmanager
def blaming(failure: str) -> Iterator[None]:
    """Report whatever another library raises as bad input, and name the extra if one is missing."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        for cause in (error, error.__cause__):
            if isinstance(cause, ModuleNotFoundError) and cause.name in GYM_EXTRA_MODULES:
                importExtra(cause.name, "gym")
        raise BadInput(f"{failure}: {type(error).__name__}: {error}") from error


class OneAgent:
    """A Gymnasium environment that speaks as a parallel one."""

    possible_agents = agents = ("agent",)

    def __init__(self, env: gymnasium.Env) -> None:
        self.env, self.unwrapped, self.metadata = env, env.unwrapped, env.metadata
        self.render, self.close = env.render, env.close

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.env.observation_space

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.env.action_space

    def reset(self, seed: int) -> list[dict[str, Any]]:
        return [{"agent": value} for value in self.env.reset(seed=seed)]

    def step(self, actions: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [{"agent": value} for value in self.env.step(actions["agent"])]


@dataclass(frozen=True)
class Source:
    """Make instances of one environment."""

    env: str
    arguments: Mapping[str, Any]
    create: Callable[..., Any]

    def __post_init__(self) -> None:
        if "render_mode" in self.arguments:
            raise BadInput(f"leave render_mode out of the arguments of {self.env}; episodes are drawn afterwards")

    def __call__(self, **moreArguments: Any) -> Any:
        given = f" with the arguments {dict(self.arguments)}" if self.arguments else ""
        with blaming(f"cannot make {self.env}{given}"):
            return self.create(**self.arguments, **moreArguments)


def findGymnasium(env: str, arguments: Mapping[str, Any], maxTimeStep: int | None) -> Source:
    """Find a registered id, or `module:id`; `maxTimeStep` replaces its time limit."""
    _hideBanner()
    module, _, name = env.rpartition(":")
    with blaming(f"cannot find the Gymnasium environment {env}"):
        if module:
            importlib.import_module(module)
        versions = [known for known in gymnasium.registry if known.startswith(f"{name}-v")]
        if versions and name not in gymnasium.registry:
            raise BadInput(f"{env} needs its version, as in {versions[-1]}")
        spec = gymnasium.spec(name)
    limit = {} if maxTimeStep is None else {"max_episode_steps": maxTimeStep}
    return Source(env, arguments, lambda **given: OneAgent(gymnasium.make(spec, **{**given, **limit})))


def findPettingZoo(env: str, arguments: Mapping[str, Any]) -> Source:
    """Find a module that has a `parallel_env`."""
    _hideBanner()
    expected = "a PettingZoo world is named by a module with a parallel_env, such as mpe2.simple_spread_v4"
    if not all(part.isidentifier() for part in env.split(".")):
        raise BadInput(f"{env!r} is not a module's name; {expected}")
    importExtra("mpe2" if env.startswith("mpe2.") else "pettingzoo", "pettingzoo")
    with blaming(f"cannot import {env}"):
        try:
            module = importlib.import_module(env)
        except ModuleNotFoundError as error:
            if error.name != env:
                raise
            raise BadInput(f"there is no module {env}; {_suggestSibling(env) or expected}") from error
    if not callable(getattr(module, "parallel_env", None)):
        raise BadInput(f"{env} has no parallel_env; {expected}")
    return Source(env, arguments, module.parallel_env)


def _suggestSibling(env: str) -> str | None:
    package, _, name = env.rpartition(".")
    folders = getattr(importlib.import_module(package), "__path__", []) if package else []
    siblings = [module.name for module in pkgutil.iter_modules(folders) if not module.ispkg]
    return next((f"did you mean {package}.{near}?" for near in difflib.get_close_matches(name, siblings)), None)


def _hideBanner() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "hide")
