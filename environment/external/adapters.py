"""Gymnasium environments, of one agent or of a Tuple of them, that speak as PettingZoo's parallel ones do."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

MASK = "action_mask"
MASK_NAMES = (MASK, "action_masks")


class Adapter:
    """What both kinds have in common. `limit` is the one that the environment was registered or made with."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.env: Any = env
        self.unwrapped, self.metadata, self.render, self.close = env.unwrapped, env.metadata, env.render, env.close
        self.limit, self.layers = getattr(env.spec, "max_episode_steps", None), [env]
        while isinstance(env, gymnasium.Wrapper):
            self.layers.append(env := env.env)


class OneAgent(Adapter):
    """An ordinary Gymnasium environment."""

    possible_agents = agents = ("agent",)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.env.observation_space

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.env.action_space

    def reset(self, seed: int | None) -> Any:
        return self._filed(self.env.reset(seed=seed))

    def step(self, actions: Mapping[str, Any]) -> Any:
        return self._filed(self.env.step(actions["agent"]))

    def _filed(self, answer: Any) -> Any:
        return [{"agent": value} for value in answer] if isinstance(answer, tuple | list) else answer


class SeveralAgents(Adapter):
    """An environment whose observations, actions and rewards have an entry for each agent, as lbforaging's do.

    A flag may hold for all agents or have an entry for each. So may an action mask among the infos.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.possible_agents = self.agents = [f"agent_{index}" for index in range(len(self.env.action_space))]

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.env.observation_space[self.agents.index(agent)]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.env.action_space[self.agents.index(agent)]

    def state(self) -> Any:
        return self.unwrapped.state()  # type: ignore[attr-defined]

    def reset(self, seed: int | None) -> Any:
        observations, info = self.env.reset(seed=seed)
        return self._filed(observations), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> Any:
        observations, rewards, *flags, info = self.env.step(tuple(actions[agent] for agent in self.agents))
        each = (own if isinstance(own, Sequence) or np.ndim(own) else [own] * len(self.agents) for own in flags)
        return self._filed(observations), self._filed(rewards), *map(self._filed, each), self._infos(info)

    def _filed(self, entries: Any) -> dict[str, Any]:
        return dict(zip(self.agents, entries, strict=True))

    def _infos(self, info: Mapping[str, Any] | None) -> dict[str, Any]:
        infos = dict(info or {})
        for name in infos.keys() & MASK_NAMES:
            infos |= {agent: {name: mask} for agent, mask in self._filed(infos.pop(name)).items()}
        return infos


def _paysEach(env: gymnasium.Env) -> bool:
    env.reset(seed=0)
    (space := copy.deepcopy(env.action_space)).seed(0)
    reward: Any = env.step(space.sample())[1]
    return np.shape(reward) == (len(space),)  # type: ignore[arg-type]


class Adapt:
    """Make instances with the adapter that suits them.

    One agent may also observe and act in Tuples, so where those are equally long, a trial step shows how it is paid.
    """

    def __init__(self, make: Callable[..., gymnasium.Env]) -> None:
        self._make, self._isSeveral = make, False
        self._isKnown = False

    def __call__(self, **arguments: Any) -> Adapter:
        unchecked = {**arguments, "disable_env_checker": True}  # Gymnasium's checker expects one reward
        if self._isSeveral:
            return SeveralAgents(self._make(**unchecked))
        env = self._make(**arguments)
        seen, done = env.observation_space, env.action_space
        isAlike = isinstance(seen, spaces.Tuple) and isinstance(done, spaces.Tuple) and len(seen) == len(done)
        if self._isKnown or not isAlike:
            return OneAgent(env)
        env.close()
        with closing(self._make(**unchecked)) as trial:
            self._isSeveral, self._isKnown = _paysEach(trial), True
        return self(**arguments)
