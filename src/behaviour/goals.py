"""Which goal are some agents after? Bayesian inverse planning (Baker et al., 2009; Tang et al., 2020).

A policy that was trained with one prey says how a hunter would act if a given prey were the only one. At each step,

    prior(g)     = normalise(posterior(g)^forgetting) + floor
    posterior(g) ∝ prior(g) · (∏ᵢ p(aᵢ | the state with only the prey g))^softness

where p is the policy's own `logProbability`, or a normal density around the force that the policy would exert.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.behaviour.bodies import Chase, agentNames, findNamed, rolesOf
from rlcompose.contracts import Array, PerAgent, Recording, Rng, State, World
from rlcompose.errors import BadInput
from rlcompose.loop.scaled import remembers
from rlcompose.storage.names import nameBodies

LEAST_LIKELY = -1e9
"""Stands for the logarithm of 0, so that an action which no goal allows leaves the belief as it was."""


def _normalised(logs: Array) -> Array:
    return logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class Inference:
    """The rule by which a belief moves. Beliefs are logarithms here, with the goals along the last axis."""

    forgetting: float = 0.7
    """The power of the last posterior: 1 forgets nothing, and 0 everything."""
    floor: float = 1e-4
    """Added to each goal's prior, so that none is ever ruled out."""
    softness: float = 1.0
    """The power of the likelihood."""
    spread: float | None = None
    """The standard deviation of a force, or else of an action, around the policy's own; None to ask the policy."""

    def __post_init__(self) -> None:
        areShares = all(0 <= own <= 1 for own in (self.forgetting, self.floor, self.softness))
        if not (areShares and (self.spread is None or self.spread > 0)):
            raise BadInput("forgetting, floor and softness must be from 0 to 1, and spread must be above 0")

    def prior(self, posterior: Array) -> Array:
        """Give the belief before a step, from that after the last."""
        with np.errstate(divide="ignore"):
            return _normalised(np.logaddexp(_normalised(self.forgetting * posterior), np.log(self.floor)))

    def __call__(self, posterior: Array, logLikelihoods: Array) -> Array:
        """Give the belief after a step."""
        return _normalised(self.prior(posterior) + self.softness * logLikelihoods)


class GoalObserver:
    """Infers which prey of a `world` some hunters are after, by policies that were `trained` where there was one.

    The two environments must have the same bodies but for their prey.
    """

    def __init__(
        self, trained: World, policies: Sequence[Any], world: World, inference: Inference | None = None
    ) -> None:
        self.trained, self.policies, self.world, self.inference = trained, policies, world, inference or Inference()
        before, chase = Chase.of(trained, "goal inference"), Chase.of(world, "goal inference")
        if len(before.prey) != 1:
            raise BadInput(
                f"goal inference needs a run that was trained with one prey, and this had {len(before.prey)}"
            )
        if any(map(remembers, policies)):
            raise BadInput("goal inference asks a policy about single states, which a recurrent one cannot answer")
        ours, theirs = (list(nameBodies(rolesOf(own))) for own in (world, trained))
        others = [Counter(np.delete(rolesOf(own), hunt.prey)) for own, hunt in ((world, chase), (trained, before))]
        if others[0] != others[1]:
            raise BadInput("goal inference needs the bodies that the run was trained with; only the prey may be more")
        self.goals, self.hunters = chase.prey.tolist(), chase.hunters.tolist()
        self.goalNames = [ours[goal] for goal in self.goals]
        rows = [ours.index(name) if body not in before.prey else None for body, name in enumerate(theirs)]
        self._rows = np.array([[goal if row is None else row for row in rows] for goal in self.goals])
        self._asTrained = {row: body for body, row in enumerate(rows)} | dict.fromkeys(self.goals, int(before.prey[0]))

    def withOnly(self, states: State, goals: Array | int) -> State:
        """Give a batch of states as if each one's goal, counted among the prey, were the only prey."""
        rows = np.broadcast_to(self._rows[goals], (len(states), self._rows.shape[1]))
        bodies = np.take_along_axis(states, rows[..., None], axis=1)
        return np.concatenate([bodies, states[:, len(self.world.scene["bodies"]) :]], axis=1)

    def act(self, agent: int, states: State, goals: Array | int, rng: Rng | None = None) -> Array:
        """Give what an agent's policy does if those goals are the only prey."""
        own = self._asTrained[agent]
        return self.policies[own](self.trained.observe(self.withOnly(states, goals))[own], rng)

    def logLikelihoods(self, states: State, actions: PerAgent, agents: Sequence[int]) -> Array:
        """Give (states, goals): how likely some agents' actions are together, but for a constant."""
        logs = np.zeros((len(states), len(self.goals)))
        for goal in range(len(self.goals)):
            seen = self.trained.observe(self.withOnly(states, goal))
            for agent in agents:
                own = self._asTrained[agent]
                logs[:, goal] += self._judge(agent, self.policies[own], seen[own], actions[agent])
        return np.maximum(logs, LEAST_LIKELY)

    def _judge(self, agent: int, policy: Any, observations: Array, actions: Array) -> Array:
        if (spread := self.inference.spread) is None:
            return policy.logProbability(observations, actions)
        effectOf = self.world.forceOf or (lambda agent, own: own)
        return -((effectOf(agent, actions) - effectOf(agent, policy(observations))) ** 2).sum(axis=-1) / (2 * spread**2)

    def __call__(self, recording: Recording, agents: Sequence[str | int] | None = None) -> Array:
        """Give (episodes, steps, goals): the posterior after each step that some agents, or all hunters, share a goal.

        It is NaN after an episode's end.
        """
        sharing = [findNamed(agentNames(self.world), own) for own in (self.hunters if agents is None else agents)]
        if not set(sharing) <= set(self.hunters):
            raise BadInput("only hunters have a goal among the prey")
        belief, beliefs = np.zeros((len(recording.lengths), len(self.goals))), []
        for step in range(recording.rewards.shape[1]):
            actions = [own[:, step] for own in recording.actions]
            beliefs.append(
                belief := self.inference(belief, self.logLikelihoods(recording.states[:, step], actions, sharing))
            )
        return np.where(recording.played[..., None], np.exp(np.stack(beliefs, axis=1)), np.nan)
