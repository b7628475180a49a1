"""The Imagined We (Tang et al., 2020): hunters that were trained with one prey agree on one of several.

Each infers the pack's goal from all hunters' actions, its own included. It draws a goal from its belief, and acts as if
that prey were the only one. Nobody is told the goal.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcompose.behaviour.goals import GoalObserver
from rlcompose.behaviour.tables import BELIEF
from rlcompose.contracts import Array, Described, PerAgent, Recording, Rng, State, World

GOAL = "goal"
"""The note that says which prey a hunter acted for, counted among the prey from 0."""
MATCHUPS = ("imaginedWe", "toldGoal", "noInference", "nearestPrey")


@dataclass
class Hunter:
    """A script that acts for a goal, which it picks by one of `MATCHUPS`. The goal that is told is the first prey."""

    observer: GoalObserver
    agent: int
    rule: str
    _belief: Any = None
    _state: Any = None
    _goals: Any = None

    def start(self) -> "Hunter":
        return Hunter(self.observer, self.agent, self.rule)

    def __call__(self, state: State, rng: Rng) -> Array:
        observer, self._state = self.observer, state
        if self._belief is None:
            self._belief = np.full((len(state), len(observer.goals)), -np.log(len(observer.goals)))
        if self.rule == "toldGoal":
            self._goals = np.zeros(len(state), int)
        elif self.rule == "nearestPrey":
            offsets = state[:, observer.goals, :2] - state[:, [self.agent], :2]
            self._goals = np.linalg.norm(offsets, axis=-1).argmin(axis=1)
        else:
            self._goals = (self._belief + rng.gumbel(size=self._belief.shape)).argmax(axis=1)
        return observer.act(self.agent, state, self._goals, rng if observer.trained.samplesPolicies else None)

    def hear(self, actions: PerAgent) -> None:
        if self.rule == "imaginedWe":
            observer = self.observer
            self._belief = observer.inference(
                self._belief, observer.logLikelihoods(self._state, actions, observer.hunters)
            )

    def notes(self) -> Mapping[str, Array]:
        return {GOAL: self._goals} | ({BELIEF: np.exp(self._belief)} if self.rule == "imaginedWe" else {})


@dataclass(frozen=True)
class _AsIfAlone:
    """An agent that is no hunter: a prey acts as if it were the only one, and any other as if the first were."""

    observer: GoalObserver
    agent: int

    def __call__(self, state: State, rng: Rng) -> Array:
        goals, samples = self.observer.goals, self.observer.trained.samplesPolicies
        goal = goals.index(self.agent) if self.agent in goals else 0
        return self.observer.act(self.agent, state, goal, rng if samples else None)


def _meanOverSteps(values: Array, recording: Recording) -> Array:
    return np.where(recording.played, values, 0).sum(axis=1) / recording.lengths


def agreement(recording: Recording) -> Array:
    """Measure the share of steps on which all hunters act for one goal."""
    if not (goals := [own[GOAL] for own in recording.notes if GOAL in own]):
        return np.full(len(recording.lengths), np.nan)
    return _meanOverSteps((np.array(goals) == goals[0]).all(axis=0), recording)


def crossEntropy(recording: Recording) -> Array:
    """Measure the mean cross-entropy between two hunters' beliefs, in nats. It is 0 where all are sure of one goal."""
    if not (pairs := list(itertools.permutations([own[BELIEF] for own in recording.notes if BELIEF in own], 2))):
        return np.full(len(recording.lengths), np.nan)
    each = [-(ours * np.log(np.maximum(theirs, 1e-300))).sum(axis=-1) for ours, theirs in pairs]
    return _meanOverSteps(np.mean(each, axis=0), recording)


def withImaginedWe(observer: GoalObserver) -> World:
    """Give the observer's environment, with `MATCHUPS` in which all agents play the trained policies, and their
    measures."""
    world, agents = observer.world, range(len(observer.world.actionSpaces))
    matchups: dict[str, Any] = {
        rule: {
            own: Hunter(observer, own, rule) if own in observer.hunters else _AsIfAlone(observer, own) for own in agents
        }
        for rule in MATCHUPS
    }
    measures = {
        **world.measures,
        "agreement": Described(agreement, "share of steps on which all hunters have one goal", least=0),
        "crossEntropy": Described(crossEntropy, "cross-entropy between two hunters' beliefs, in nats", least=0),
    }
    return replace(world, matchups=matchups, measures=measures, scene={**world.scene, "beliefs": observer.goals})
