"""How actors play while they learn."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Policy, Remembers, Rng, Stateful
from rlcompose.errors import BadInput
from rlcompose.keys.training import NoiseCondition
from rlcompose.learning.heads import Gaussian, Greedy
from rlcompose.learning.models import Actor, ActorCritic, actorOf
from rlcompose.loop.ensembles import startTogether
from rlcompose.loop.exploration import ActDDPGOneStep, ActEach, GetExponentialDecayGaussNoise, GetOrnsteinUhlenbeckNoise
from rlcompose.loop.memory import renewed
from rlcompose.loop.policy import NUMPY, centreAndHalfRange, squash


def buildNoise(condition: NoiseCondition, space: ActionSpace, rng: Rng) -> Callable[..., Array]:
    """Wire the noise that a condition's keys ask for."""
    deviation = condition.noiseScale * centreAndHalfRange(space)[1]
    getNoise = GetExponentialDecayGaussNoise(deviation, condition.noiseDecay, condition.noiseDecayStart, rng=rng)
    return GetOrnsteinUhlenbeckNoise(getNoise) if condition.noise == "ornsteinUhlenbeck" else getNoise


class Explore:
    """An actor as it stands at each step, with any memory that its `player` has of the episodes under way."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self._player = actor, None
        self.remembers = isinstance(self.policy, Remembers)
        self.latest: tuple[Array, Array] = (np.zeros(0), np.zeros(0))
        """What it last observed, and what it drew: the action, or for a `Gaussian` the action before its tanh."""

    @property
    def policy(self) -> Policy:
        return self._actor.policyWith(self._actor.network.arrays(), True)

    def begin(self, player: Any) -> None:
        self._player = player

    def __call__(self, observations: Array, runTime: int = 0) -> Array:
        policy, actor = self.policy, self._actor
        if self.remembers:
            if self._player is None:
                raise BadInput(
                    "an actor is recurrent, so the learner needs beforeEpisode=act.beforeEpisode to clear it"
                )
            policy = renewed(self._player, policy)
        self.latest = observations, (drawn := policy(observations, actor.rng))
        return squash(actor.space, drawn, NUMPY) if isinstance(actor.head, Gaussian) else drawn


def _needsNoise(actor: Actor) -> bool:
    return not (actor.head.noise or isinstance(actor.head, Greedy))


class Exploration:
    """The loop's `actOneStep` for some models, with the `noises` that have a state.

    A head that samples explores by that, and a greedy one is left to `EpsilonGreedy`. Any other gets the condition's
    noise, or the default if it has no such keys.
    A frozen agent plays as it was stored, and one that plays elsewhere gets None.
    """

    def __init__(self, condition: object, models: Sequence[Actor | ActorCritic], rng: Rng) -> None:
        keys, self._rng = condition if isinstance(condition, NoiseCondition) else NoiseCondition(), rng
        self._explorers = {
            agent: Explore(actorOf(model))
            for agent, model in enumerate(models)
            if not (isinstance(model, ActorCritic) and model.playsElsewhere)
        }
        self.noises: list[Stateful] = []
        self.afterActing: Callable[[], object] = lambda: None
        self._together = []
        for actor, agents in itertools.groupby(range(len(models)), lambda agent: actorOf(models[agent])):
            team = list(agents)
            if len(team) > 1 and not _needsNoise(actor) and team[0] in self._explorers and actor.isForeseeable:
                self._together.append(range(team[0], team[-1] + 1))
        self._act = ActEach([self._actingOf(keys, *pair) for pair in enumerate(models)], self._together)

    def _actingOf(self, keys: NoiseCondition, agent: int, model: Actor | ActorCritic) -> Callable[[Array, int], Any]:
        if not (explore := self._explorers.get(agent)):
            return lambda observations, runTime: None
        if not _needsNoise(actor := actorOf(model)):
            return explore
        noise = buildNoise(keys, actor.space, self._rng)
        self.noises += [noise] if isinstance(noise, Stateful) else []
        added = None if isinstance(model, ActorCritic) and model.frozen else noise
        return ActDDPGOneStep(actor.space.low, actor.space.high, lambda _, seen: explore(seen), actor, added)

    @property
    def remembers(self) -> bool:
        """Whether it needs to hear of each batch of episodes."""
        return any(explore.remembers for explore in self._explorers.values())

    def beforeEpisode(self, numWorlds: int) -> None:
        """Clear all memories."""
        players = startTogether([explore.policy for explore in self._explorers.values()], self._rng)
        for explore, player in zip(self._explorers.values(), players, strict=True):
            explore.begin(player)

    def __call__(self, observations: Sequence[Array], runTime: int) -> list[Array]:
        actions = self._act(observations, runTime)
        self.afterActing()
        return actions

    def latest(self, agent: int) -> tuple[Array, Array]:
        """Give what an agent last observed, and what it drew."""
        if team := next((team for team in self._together if agent in team), None):
            seen, drawn = self._explorers[team.start].latest
            return seen[agent - team.start], drawn[agent - team.start]
        return self._explorers[agent].latest


def buildExploration(
    condition: object, models: Sequence[Actor | ActorCritic], rng: Rng
) -> tuple[Exploration, list[Stateful]]:
    """Give the loop's `actOneStep`, and the noises that have a state."""
    return (act := Exploration(condition, models, rng)), act.noises
