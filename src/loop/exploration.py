"""Acting while learning: noise for bounded actions, the pieces that add it, and random choices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Choices, Rng
from rlcompose.loop.adapters import withSize
from rlcompose.loop.policy import actOnLogits, hardened


@dataclass(frozen=True)
class GetExponentialDecayGaussNoise:
    """Draw normal noise that decays from a given step on. Despite the names, the sizes are standard deviations."""

    noiseInitVariance: float | Array
    varianceDiscount: float
    noiseDecayStartStep: int
    minVar: float = 0
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, runTime: int, size: tuple[int, ...] | None = None) -> Any:
        deviation = self.noiseInitVariance
        if runTime > self.noiseDecayStartStep:
            deviation = np.maximum(
                deviation * self.varianceDiscount ** (runTime - self.noiseDecayStartStep), self.minVar
            )
        return deviation * self.rng.standard_normal(np.shape(deviation) if size is None else size)


class GetOrnsteinUhlenbeckNoise:
    """Let noise drift: x ← (1 − theta)·x + a draw of `getNoise` (Lillicrap et al., 2016). Each environment has its own
    x."""

    def __init__(self, getNoise: Callable[[int, tuple[int, ...]], Array], theta: float = 0.15) -> None:
        self.theta = theta
        self._drift, self._draw = np.zeros(()), withSize(getNoise)

    def __call__(self, runTime: int, size: tuple[int, ...] = ()) -> Array:
        previous = self._drift if self._drift.shape == size else 0
        self._drift = np.asarray((1 - self.theta) * previous + self._draw(runTime, size))
        return self._drift

    def getState(self) -> Array:
        return self._drift

    def setState(self, state: Array) -> None:
        self._drift = state


class ActDDPGOneStep:
    """Add `getNoise(runTime, size=shape)` to a policy's action, and clip it to the bounds."""

    def __init__(
        self,
        actionLow: Any,
        actionHigh: Any,
        actByPolicyTrain: Callable[[Any, Any], Array],
        actorModel: Any,
        getNoise: Callable[..., Any] | None = None,
    ) -> None:
        self.actionLow, self.actionHigh = np.asarray(actionLow), np.asarray(actionHigh)
        self.actByPolicyTrain, self.actorModel = actByPolicyTrain, actorModel
        self._getNoise = getNoise and withSize(getNoise)

    def __call__(self, observation: Any, runTime: int) -> Array:
        action = self.actByPolicyTrain(self.actorModel, observation)
        if self._getNoise:
            action = action + self._getNoise(runTime, action.shape)
        return np.minimum(np.maximum(action, self.actionLow), self.actionHigh)


@dataclass(frozen=True)
class ActEach:
    """List the actions of agents that each act, as `act(observation, runTime)`, on their own observation."""

    actors: Sequence[Callable[[Array, int], Array]]
    together: Sequence[range] = ()
    """Agents in a row that act alike. The first one's actor is given all their observations, on a new first axis."""

    def __call__(self, observations: Sequence[Array], runTime: int) -> list[Array]:
        if not self.together:
            return [act(observation, runTime) for act, observation in zip(self.actors, observations, strict=True)]
        actions: list[Array] = []
        while (agent := len(actions)) < len(self.actors):
            if team := next((team for team in self.together if team.start == agent), None):
                actions += list(self.actors[agent](np.array(observations[team.start : team.stop]), runTime))
            else:
                actions.append(self.actors[agent](observations[agent], runTime))
        return actions


@dataclass(frozen=True)
class EpsilonGreedy:
    """Stand for a learner's `act`, and let each of some agents take any legal choice with probability epsilon."""

    act: Callable[[Sequence[Array], int], Sequence[Array]]
    spaces: Mapping[int, Choices]
    getEpsilon: Callable[[int], float]
    rng: Rng

    def __call__(self, observations: Sequence[Array], runTime: int) -> list[Array]:
        actions, epsilon = list(self.act(observations, runTime)), self.getEpsilon(runTime)
        for agent, space in self.spaces.items():
            luck = self.rng.random((*actions[agent].shape[:-1], 1 + len(space.low)), np.float32)
            drawn = actOnLogits(hardened(space), luck[..., 1:], observations[agent])
            actions[agent] = np.where(luck[..., :1] < epsilon, drawn, actions[agent])
        return actions
