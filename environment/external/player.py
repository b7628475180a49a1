"""One instance of an environment. It plays an episode at a time, and each of its answers is checked."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlcompose.contracts import Array, Choices, PerAgent, State, Status
from rlcompose.environment.external.adapters import MASK
from rlcompose.environment.external.chance import GlobalChance, seedHoldings
from rlcompose.environment.external.conventions import Unannounced
from rlcompose.environment.external.description import Description
from rlcompose.environment.external.infos import MAPPING, Readings, readInfos
from rlcompose.environment.external.layout import SEED
from rlcompose.environment.external.masks import findMaskMethod, flattenMask
from rlcompose.environment.external.sources import Source
from rlcompose.environment.external.spaces import flattenObservation
from rlcompose.errors import BadInput, NonFinite

EVERYONE = "__all__"
"""RLlib's key for a flag that holds for all agents."""
RESET = ("observations", "infos")
STEP = ("observations", "rewards", "terminations", "truncations", "infos")


class Answer(NamedTuple):
    """What a reset or a step gave."""

    state: State
    readings: Readings
    unpaid: tuple[int, ...] = ()
    """The agents that had ended, and for which the rewards had no entry."""


class Plays(Protocol):
    """An instance, wherever it lives."""

    def start(self, seed: int, /) -> Answer: ...

    def step(self, actions: PerAgent, /) -> Answer: ...

    def close(self) -> None: ...


def playRandomly(player: Plays, about: Description, answer: Answer, seed: int, numSteps: int) -> Iterator[Answer]:
    """Give the latest answer, and those to random actions until the episode ends or has taken so many more steps."""
    rng = np.random.default_rng(seed)
    yield answer
    for _ in range(numSteps):
        if not about.layout.goesOn(answer.state):
            return
        yield (answer := player.step([script(answer.state, rng) for script in about.randomScripts]))


class Player:
    """Play episodes that their seeds and actions fix. One that `renews` makes a new instance for each."""

    def __init__(self, source: Source, renews: bool = False, **moreArguments: Any) -> None:
        self._source, self._renews, self._moreArguments = source, renews, moreArguments
        self._formerRules, self.numSteps = source.conventions.formerRules, 0
        self._make()
        try:
            self.description = Description(source.env, self.instance, source.conventions)
        except Exception:
            self.close()
            raise
        self._agents = set(self.description.agents)

    def _make(self) -> None:
        with self._chanceOf(0):
            self.instance, self._isUsed = self._source(**self._moreArguments), False
        self._maskMethods: list[Callable[[], Any] | None] = []

    def _chanceOf(self, seed: int) -> AbstractContextManager[None]:
        return nullcontext() if self._source.isPackaged else GlobalChance(seed)

    def start(self, seed: int, renews: bool = False) -> Answer:
        """Begin an episode."""
        if (renews or self._renews) and self._isUsed:
            self.close()
            self._make()
        answer = self._begin(seed, seed)
        return self.proceed(seed) if self._source.conventions.seedFixesStart else answer

    def proceed(self, seed: int) -> Answer:
        """Begin the environment's next episode. The seed goes to its generators, and not to its reset."""
        return self._begin(seed, None)

    def _begin(self, seed: int, given: int | None) -> Answer:
        about, instance, self.numSteps = self.description, self.instance, 0
        self._isUsed, self._chance = True, self._chanceOf(seed)
        if not self._source.isPackaged:
            seedHoldings(instance, seed)
        observations, infos = self._ask("reset", RESET, lambda: instance.reset(seed=given))
        if not self._maskMethods:
            isSought = not (self._formerRules or self._source.isPackaged)
            self._maskMethods = [
                findMaskMethod(instance, agent) if isSought and isinstance(space, Choices) else None
                for agent, space in zip(about.agents, about.actionSpaces, strict=True)
            ]
        cause = ", or reset() does not fill `agents` with a new list"
        self._refuseJoiners([agent for agent in about.agents if agent not in instance.agents], cause)
        self._statuses, self._state = [Status.PLAYING] * len(about.agents), np.zeros(about.layout.size)
        self._state[SEED] = seed
        return self._answer(dict(enumerate(about.agents)), observations, infos)

    def step(self, actions: PerAgent) -> Answer:
        """Take an action from each agent. One that has ended sees zeros, and acts only as long as `agents` lists it."""
        about, listed = self.description, self.instance.agents
        offered = zip(about.agents, about.decoders, actions, strict=True)
        named = {agent: decode(action) for agent, decode, action in offered if agent in listed}
        acted, self.numSteps, self._actions = set(named), self.numSteps + 1, actions
        observations, rewards, *flags, infos = self._ask("step", STEP, lambda: self.instance.step(named))
        if not acted.issuperset(self.instance.agents):
            self._refuseJoiners([agent for agent in self.instance.agents if agent not in acted])
        playing, unpaid, self._state = {}, [], self._state.copy()
        self._state[about.layout.rewards] = 0
        for index, (agent, owner) in enumerate(zip(about.agents, about.owners, strict=True)):
            if self._statuses[index] == Status.PLAYING:
                playing[index] = agent
                self._state[about.layout.rewards.start + index] = self._reward(rewards.get(agent, 0), owner)
                self._statuses[index] = self._statusOf(agent, owner, *flags)
                continue
            if not self._formerRules:
                self._state[about.layout.observations[index]] = 0
                if (late := rewards.get(agent)) is None or math.isnan(_oneNumber(late, "reward", owner)):
                    unpaid.append(index)
                else:
                    self._state[about.layout.rewards.start + index] = self._reward(late, owner)
            if agent in self.instance.agents and agent in flags[0] and not self._statusOf(agent, owner, *flags):
                raise BadInput(
                    f"{owner} was flagged as ended, is still listed in `agents`, and is now flagged as playing; "
                    "take an agent out of `agents` once it has ended"
                )
        self._state[about.layout.statuses] = self._statuses
        for part, entries in zip(STEP[1:], (rewards, *flags), strict=False):
            self._refuseMisfiled(part, entries, playing)
        return self._answer(playing, observations, infos, tuple(unpaid))

    def readState(self, size: int | None = None) -> Array:
        """Give the environment's `state()`, flattened, which must be finite and have any `size` that is given."""
        with self._chance:
            given = self.instance.state()
        if isinstance(given, MAPPING):
            given = np.concatenate([np.ravel(part) for part in given.values()])
        if not np.isfinite(state := np.ravel(np.asarray(given, float))).all() or size not in (None, len(state)):
            raise BadInput(
                f"state() of {self._source.env} is not finite at step {self.numSteps}, or has changed its size; "
                "globalState=false leaves it out"
            )
        return state

    def render(self) -> Array:
        """Give the environment's picture."""
        return np.asarray(self.instance.render())

    def close(self) -> None:
        """Let the instance go. No result depends on whether it manages to."""
        with suppress(Exception):
            self.instance.close()

    def _ask(self, method: str, parts: Sequence[str], call: Callable[[], Any]) -> list[Mapping[Any, Any]]:
        with self._chance:
            answer = call()
        if not isinstance(answer, tuple | list) or len(answer) != len(parts):
            given = f"{len(answer)} values" if isinstance(answer, tuple | list) else f"one {type(answer).__name__}"
            raise BadInput(f"{method}() of {self._source.env} gives {given}; it must give {', '.join(parts)}")
        answer = [*answer[:-1], answer[-1] or {}]
        for part, entries in zip(parts, answer, strict=True):
            if not isinstance(entries, MAPPING):
                kind = type(entries).__name__
                raise BadInput(f"the {part} of {self._source.env} are a {kind}; give a dict with each agent's entry")
        return answer

    def _statusOf(self, agent: Any, owner: str, terminations: Mapping, truncations: Mapping) -> Status:
        for key in (agent, EVERYONE):
            if (flag := terminations.get(key)) is not None and _oneNumber(flag, "termination", owner):
                return Status.TERMINATED
            if (flag := truncations.get(key)) is not None and _oneNumber(flag, "truncation", owner):
                return Status.TRUNCATED
        return Status.PLAYING if agent in self.instance.agents else Status.TERMINATED

    def _answer(
        self, playing: Mapping[int, Any], observations: Mapping, infos: Mapping, unpaid: tuple[int, ...] = ()
    ) -> Answer:
        about = self.description
        self._refuseMisfiled("observations", observations, playing)
        for index, agent in playing.items():
            owner = about.owners[index]
            if agent in observations:
                about.layout.record(self._state, index, self._seen(index, observations[agent], infos.get(agent)))
            elif self._statuses[index] == Status.PLAYING:
                raise BadInput(f"{owner} plays, and has no observation; give one to each agent in `agents`")
        if self._source.conventions.stateSize:
            # An environment need not have a state once its episode is over. The last one then stands.
            with nullcontext() if Status.PLAYING in self._statuses else suppress(Exception):
                self._state[about.layout.ownState] = self.readState(self._source.conventions.stateSize)
        self.answer = Answer(self._state, readInfos(infos, about.agents, playing), unpaid)
        return self.answer

    def _reward(self, value: Any, owner: str) -> float:
        if not math.isfinite(reward := _oneNumber(value, "reward", owner)):
            self._blameActions()
            raise BadInput(
                f"the reward of {owner} is {reward} at step {self.numSteps} of an episode; it must be finite"
            )
        return reward

    def _blameActions(self) -> None:
        """An answer that is not finite is no fault of the environment if the actions were not."""
        if self.numSteps and not all(np.isfinite(action).all() for action in self._actions):
            raise NonFinite("an action is not finite")

    def _seen(self, index: int, observation: Any, info: Any) -> Array:
        about = self.description
        space, owner = about.actionSpaces[index], about.owners[index]
        seen = flattenObservation(about.observationSpaces[index], observation, owner)
        if flagged := about.flagged[index]:
            seen, signs = seen.astype(float), np.sign(seen[flagged]) * np.isinf(seen[flagged])
            seen[flagged] = np.where(np.isinf(seen[flagged]), 0, seen[flagged])
            seen = np.concatenate([seen, signs])
        if not np.isfinite(seen).all():
            seen = self._finite(index, seen)
        mask = self._maskOf(index, observation, info)
        if getattr(space, "masked", False):
            return np.concatenate([seen, flattenMask(mask, space, owner)])
        if mask is not None:
            remedy = "give it from the reset on" if isinstance(space, Choices) else "only choices can be masked"
            raise Unannounced(f"{owner} has an {MASK}; {remedy}", "hasMasks")
        return seen

    def _finite(self, index: int, seen: Array) -> Array:
        """Refuse an observation that is not finite, unless it follows a termination, where nothing is decided by it."""
        if self._statuses[index] == Status.TERMINATED:
            return np.where(np.isfinite(seen), seen, 0)
        self._blameActions()
        about, entry = self.description, int(np.argmin(np.isfinite(seen)))
        cause = f"{about.nameEntry(index, entry)} of {about.owners[index]} is {seen[entry]} at step {self.numSteps}"
        remedy = "give a finite number in its place, such as the sensor's range"
        if np.isinf(seen[entry]) and entry in about.unbounded[index]:
            raise Unannounced(f"{cause} of an episode, which no trial episode showed; {remedy}", "hasInfinities")
        raise BadInput(f"{cause} of an episode, which its space does not allow; {remedy}")

    def _maskOf(self, index: int, observation: Any, info: Any) -> Any:
        if path := self.description.maskPaths[index]:
            for key in path:
                observation = observation.get(key)
            return observation
        if isinstance(info, MAPPING):
            for name in self.description.maskNames:
                if name in info:
                    return info[name]
        if method := self._maskMethods[index]:
            # An environment need not have a mask for an agent that has ended.
            with self._chance, suppress(Exception) if self._statuses[index] else nullcontext():
                return method()
        return None

    def _refuseMisfiled(self, part: str, entries: Mapping, playing: Mapping[int, Any]) -> None:
        """Refuse entries that lack an agent and have a stranger, which is likely that agent under another name."""
        if entries.keys() <= self._agents:
            return
        strangers = entries.keys() - self._agents - {EVERYONE}
        for agent in playing.values():
            if agent not in entries and strangers:
                raise BadInput(
                    f"the {part} of {self._source.env} have the key {min(strangers, key=str)!r} and lack {agent!r}; "
                    "key them by the names in possible_agents"
                )
        if part == "rewards" and entries.keys() == {EVERYONE}:
            raise BadInput(f"the rewards of {self._source.env} have only the key {EVERYONE}; give each agent its own")
        for key in strangers if part == "rewards" else ():
            if np.any(entries[key]):
                raise BadInput(f"{self._source.env} pays a reward to {key!r}, which is not in possible_agents")

    def _refuseJoiners(self, joiners: Sequence[Any], otherCause: str = "") -> None:
        if strangers := [agent for agent in self.instance.agents if agent not in self.description.agents]:
            raise BadInput(f"{self._source.env} lists {strangers[0]!r} in `agents`, and not in possible_agents")
        if joiners:
            raise BadInput(
                f"{self._source.env} has agents that join late or come back ({', '.join(map(str, joiners))})"
                f"{otherCause}; all must play from the first step until they leave for good"
            )


def _oneNumber(value: Any, what: str, owner: str) -> float:
    try:
        return value if isinstance(value, (int, float)) else float(np.asarray(value).item())
    except (TypeError, ValueError):
        given = f"has the shape {value.shape}" if isinstance(value, np.ndarray) else f"is {value!r:.60}"
        raise BadInput(f"the {what} of {owner} {given}; it must be one value") from None
