"""How actors play while they learn."""

from collections.abc import Callable, Sequence
from typing import Any

from rlcompose.conditions import NoiseCondition
from rlcompose.contracts import ActionSpace, Array, Rng, Stateful
from rlcompose.learning.models import Actor, ActorCritic, actorOf
from rlcompose.loop.exploration import ActDDPGOneStep, ActEach, GetExponentialDecayGaussNoise, GetOrnsteinUhlenbeckNoise
from rlcompose.loop.policy import centreAndHalfRange


def buildNoise(condition: NoiseCondition, space: ActionSpace, rng: Rng) -> Callable[..., Array]:
    """Wire the noise that a condition's keys ask for."""
    deviation = condition.noiseScale * centreAndHalfRange(space)[1]
    getNoise = GetExponentialDecayGaussNoise(deviation, condition.noiseDecay, condition.noiseDecayStart, rng=rng)
    return GetOrnsteinUhlenbeckNoise(getNoise) if condition.noise == "ornsteinUhlenbeck" else getNoise


def buildExploration(condition: Any, models: Sequence[Actor | ActorCritic], rng: Rng) -> tuple[ActEach, list[Stateful]]:
    """Give the loop's `actOneStep`, and the noises that have a state.

    A head that has chance samples. Any other gets the condition's noise, or the default if it has no such keys.
    """
    keys, noises = condition if isinstance(condition, NoiseCondition) else NoiseCondition(), list[Any]()

    def actingOf(actor: Actor) -> Callable[[Array, int], Array]:
        if actor.head.noise:
            return lambda observation, runTime: actor.policy(observation, actor.rng)
        noises.append(buildNoise(keys, actor.space, rng))
        return ActDDPGOneStep(actor.space.low, actor.space.high, lambda _, seen: actor.policy(seen), actor, noises[-1])

    act = ActEach([actingOf(actorOf(model)) for model in models])
    return act, [noise for noise in noises if isinstance(noise, Stateful)]
