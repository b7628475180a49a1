"""Acting while learning: noise for bounded actions, and the pieces that add it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlcompose.conditions import NoiseCondition
from rlcompose.contracts import ActionSpace, Array, Rng, Stateful
from rlcompose.loop.keywords import offeringKeywords
from rlcompose.loop.policy import centreAndHalfRange

__all__ = ["buildNoise", "statefulOf"]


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
        return deviation * self.rng.standard_normal(size)


class GetOrnsteinUhlenbeckNoise:
    """Let noise drift: x ← (1 − theta)·x + a draw of `getNoise` (Lillicrap et al., 2016). Each world has its own x."""

    def __init__(self, getNoise: Callable[[int, tuple[int, ...]], Array], theta: float = 0.15) -> None:
        self.getNoise, self.theta = getNoise, theta
        self._drift = np.zeros(())

    def __call__(self, runTime: int, size: tuple[int, ...] = ()) -> Array:
        previous = self._drift if self._drift.shape == size else 0
        self._drift = np.asarray((1 - self.theta) * previous + self.getNoise(runTime, size))
        return self._drift

    def getState(self) -> Array:
        return self._drift

    def setState(self, state: Array) -> None:
        self._drift = state


def buildNoise(condition: NoiseCondition, space: ActionSpace, rng: Rng) -> Callable[..., Array]:
    """Wire the noise that a condition's keys ask for."""
    deviation = condition.noiseScale * centreAndHalfRange(space)[1]
    getNoise = GetExponentialDecayGaussNoise(deviation, condition.noiseDecay, condition.noiseDecayStart, rng=rng)
    return GetOrnsteinUhlenbeckNoise(getNoise) if condition.noise == "ornsteinUhlenbeck" else getNoise


def statefulOf(noises: Sequence[Any]) -> list[Stateful]:
    """Pick the noises that a checkpoint must hold: those that remember their past."""
    return [noise for noise in noises if isinstance(noise, Stateful)]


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
        self._getNoise = getNoise and offeringKeywords(getNoise)

    def __call__(self, observation: Any, runTime: int) -> Array:
        action = self.actByPolicyTrain(self.actorModel, observation)
        if self._getNoise:
            action = action + self._getNoise(runTime, size=action.shape)
        return np.minimum(np.maximum(action, self.actionLow), self.actionHigh)


@dataclass(frozen=True)
class ActEach:
    """List the actions of agents that each act, as `act(observation, runTime)`, on their own observation."""

    actors: Sequence[Callable[[Array, int], Array]]

    def __call__(self, observations: Sequence[Array], runTime: int) -> list[Array]:
        return [act(observation, runTime) for act, observation in zip(self.actors, observations, strict=True)]
