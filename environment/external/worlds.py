"""Worlds made of Gymnasium and PettingZoo environments."""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Bounded, Rng, State, World
from rlcompose.environment.external.pool import Pool
from rlcompose.environment.external.sources import Source, blaming, findGymnasium, findPettingZoo
from rlcompose.environment.external.spaces import ActRandomly
from rlcompose.errors import BadInput

DEFAULT_MAX_TIME_STEP = 1000


@dataclass(frozen=True)
class ResetFromSeeds:
    """Begin each world's episode from a seed of its own."""

    pool: Pool
    rng: Rng

    def __call__(self, numWorlds: int | None = None) -> State:
        rows = self.pool.start(self.rng.integers(2**31, size=1 if numWorlds is None else numWorlds).tolist())
        return rows[0] if numWorlds is None else rows


def buildGymnasiumWorld(env: str, arguments: Mapping[str, Any], rng: Rng, maxTimeStep: int | None = None) -> World:
    """Make a world of one agent from a Gymnasium id with continuous actions."""
    _checkLength(maxTimeStep)
    source = findGymnasium(env, arguments, maxTimeStep)
    pool = Pool(env, source)
    made = pool.instances[0].env
    if not isinstance(pool.actionSpaces[0], Bounded):
        raise BadInput(f"{env} has the discrete actions {made.action_space}; DDPG needs a continuous Box")
    return _assemble("gymnasium", source, pool, rng, getattr(made.spec, "max_episode_steps", maxTimeStep))


def buildPettingZooWorld(env: str, arguments: Mapping[str, Any], rng: Rng, maxTimeStep: int | None = None) -> World:
    """Make a world from a module with a `parallel_env`, such as mpe2.simple_spread_v4."""
    _checkLength(maxTimeStep)
    source = findPettingZoo(env, arguments)
    pool = Pool(env, source)
    core = _coreOf(pool)
    limits = [getattr(holder, "max_cycles", None) for holder in (core, getattr(core, "env", None))]
    ownLimit = next((int(limit) for limit in limits if isinstance(limit, int | float) and 1 <= limit < np.inf), None)
    if maxTimeStep and ownLimit and maxTimeStep > ownLimit:
        raise BadInput(
            f"{env} ends its episodes after {ownLimit} steps; for maxTimeStep={maxTimeStep}, "
            "raise max_cycles in its arguments"
        )
    return _assemble("pettingzoo", source, pool, rng, maxTimeStep or ownLimit)


def _checkLength(maxTimeStep: int | None) -> None:
    if maxTimeStep is not None and maxTimeStep < 1:
        raise BadInput(f"maxTimeStep must be at least 1, not {maxTimeStep}")


def _coreOf(pool: Pool) -> Any:
    return getattr(pool.instances[0], "unwrapped", pool.instances[0])


def _assemble(library: str, source: Source, pool: Pool, rng: Rng, maxTimeStep: int | None) -> World:
    maxTimeStep = maxTimeStep or DEFAULT_MAX_TIME_STEP
    _tryOut(pool)
    return World(
        reset=ResetFromSeeds(pool, rng),
        transit=pool.transit,
        reward=pool.layout.reward,
        observe=pool.layout.observe,
        agentStatus=pool.layout.agentStatus,
        maxTimeStep=maxTimeStep,
        actionSpaces=pool.actionSpaces,
        teams=_groupByPrefix(pool.agents),
        matchups={"random": dict(enumerate(map(ActRandomly, pool.actionSpaces)))},
        scene=_describeScene(library, source, pool, maxTimeStep),
        isPure=False,
    )


def _tryOut(pool: Pool) -> None:
    """Play one step twice, since many a bad argument shows only then, and so does an ignored seed."""

    def play() -> list[State]:
        state, rng = pool.start([0]), np.random.default_rng(0)
        return [state, pool.transit(state, [ActRandomly(space)(state, rng) for space in pool.actionSpaces])]

    with blaming(f"{pool.env} cannot play its first step with these arguments"):
        repeats = np.array_equal(play(), play(), equal_nan=True)
    if not repeats:
        warnings.warn(
            f"{pool.env} plays differently from the same seed, so its runs will not repeat, resume exactly or be drawn",
            stacklevel=4,
        )


def _groupByPrefix(agents: Sequence[Any]) -> dict[str, list[int]]:
    teams: dict[str, list[int]] = {}
    for index, agent in enumerate(agents):
        teams.setdefault(re.sub(r"[-_ ]?\d+$", "", str(agent)) or "agent", []).append(index)
    return teams


def _describeScene(library: str, source: Source, pool: Pool, maxTimeStep: int) -> dict[str, Any]:
    metadata = getattr(pool.instances[0], "metadata", {})
    if "rgb_array" not in (metadata.get("render_modes") or ()):
        return {}
    try:
        arguments = json.loads(json.dumps(dict(source.arguments)))
    except (TypeError, ValueError):
        return {}  # a stored run could not make this environment again
    dt = getattr(_coreOf(pool), "dt", None)
    return {
        "kind": "external",
        "library": library,
        "env": source.env,
        "arguments": arguments,
        "stepSeconds": float(dt) if isinstance(dt, float) else 1 / (metadata.get("render_fps") or 10),
        "maxTimeStep": maxTimeStep,
    }
