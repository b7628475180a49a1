"""One episode in which people steer some agents, stepped by the run's own environment."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlcompose.contracts import Array, NamedGenerators, Policy, Recording, Rng, State, World
from rlcompose.loop.episodes import Episodes, RunEpisode
from rlcompose.loop.evaluation import LEARNED, buildPlay, score
from rlcompose.loop.memory import startPlaying
from rlcompose.loop.steps import Outcome, readOnly
from rlcompose.loop.summaries import meansOf
from rlcompose.play.steering import Control, Steer
from rlcompose.state import Generators
from rlcompose.storage.trajectories import Trajectories

LATE = 0.05
"""The seconds after which a step counts as late."""
POINTS = "points"
"""Among scores, the steered agent's own return."""
Scores = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class Game:
    """A run, the agents that people steer in it, and the steps of a trial."""

    name: str
    buildWorld: Callable[[NamedGenerators], World]
    policies: Sequence[Policy]
    agents: Sequence[int]
    numSteps: int
    _others: dict[tuple[int, ...], dict[str, Scores]] = field(default_factory=dict, init=False)

    @cached_property
    def steers(self) -> dict[int, Steer]:
        return {agent: Steer.of(self.buildWorld, agent) for agent in self.agents}

    def begin(self, seed: int, scripts: Mapping[int, Any]) -> tuple[World, RunEpisode]:
        """Wire the episode of a seed, with scripts in some agents' places."""
        generators = Generators(seed)
        world = replace(self.buildWorld(generators), maxTimeStep=self.numSteps)
        return world, buildPlay(world, self.policies, scripts, 1, generators("actions"), world.samplesPolicies)

    def scoresOf(self, world: World, recording: Recording, agents: Collection[int]) -> Scores:
        """Give the environment's measures and returns, and the mean `POINTS` of some agents."""
        return meansOf(score(world, recording)) | {
            POINTS: float(recording.rewards[..., list(agents)].sum() / len(agents))
        }

    def others(self, seed: int, agents: Sequence[int]) -> dict[str, Scores]:
        """Score the trained agents from a seed's start, and each of the environment's scripts in some agents'
        places."""
        if (key := (seed, *agents)) not in self._others:
            casts: dict[str, list[Any]] = {LEARNED: []}
            for name, scripts in sorted(
                self.buildWorld(Generators(seed)).matchups.items(), key=lambda own: len(own[1])
            ):
                cast = [scripts.get(agent) for agent in agents]
                if all(map(callable, cast)) and not any(own and own[0] is cast[0] for own in casts.values()):
                    casts[name] = cast
            played = {name: self.begin(seed, dict(zip(agents, cast, strict=False))) for name, cast in casts.items()}
            self._others[key] = {
                name: self.scoresOf(world, play(numWorlds=1).recording(), agents)
                for name, (world, play) in played.items()
            }
        return self._others[key]


class _Seat:
    """A script that does what a person asks. Where nobody does, the agent's own policy plays, which has watched all."""

    def __init__(self, trial: "Trial", agent: int) -> None:
        self._trial, self._agent, self._policy = trial, agent, startPlaying(trial.game.policies[agent])
        self._lastPlace: Array | None = None
        self.control: Control | None = None

    def __call__(self, state: State, rng: Rng) -> Array:
        world, steer, control = self._trial.world, self._trial.game.steers[self._agent], self.control
        seen, place, seconds = world.observe(state)[self._agent], state[0, self._agent, :2], world.scene["stepSeconds"]
        velocity, self._lastPlace = (place - (place if self._lastPlace is None else self._lastPlace)) / seconds, place
        if len(self._trial.game.agents) > 1 or control is None:
            own = self._policy(seen, rng if world.samplesPolicies else None)
        if control is None:
            return own
        push = control.push if control.target is None else steer.towards(control.target - place, velocity, seconds)
        return steer(push, control.picked or [0] * len(steer.choices), seen[0])[None]


class Trial:
    """Call it with what the people do, once for each step, until it `isOver`."""

    def __init__(self, game: Game, seed: int) -> None:
        self.game, self.seed = game, seed
        self._seats = {agent: _Seat(self, agent) for agent in game.agents}
        self.world, self._play = game.begin(seed, self._seats)
        self.state = readOnly(self.world.reset(1))
        self.points = np.zeros(len(self.world.actionSpaces))
        """What each agent has earned so far."""
        self._outcomes, self._frames, self._steered = list[Outcome](), list[Array](), list[list[bool]]()

    @property
    def numSteps(self) -> int:
        return len(self._outcomes)

    @property
    def isOver(self) -> bool:
        return len(self._outcomes) == self.game.numSteps or (bool(self._outcomes) and not self._outcomes[-1].goesOn[0])

    def __call__(self, controls: Mapping[int, Control]) -> Array:
        """Take a step, and give the positions after each of its frames, (frames, bodies, 2)."""
        world, state = self.world, self.state
        for agent, seat in self._seats.items():
            seat.control = controls.get(agent)
        outcome = self._play.runTimeStep(state, None, 0, world.isTerminal, world.agentStatus, np.ones(1, bool))
        self.state, self.points = outcome.step.nextState, self.points + outcome.rewards[:, 0]
        self._outcomes.append(outcome)
        self._steered.append([agent in controls for agent in range(len(self.points))])
        frames = world.physicsFrames(state, outcome.step.action)[0] if world.physicsFrames else self.state
        self._frames.append(frames[..., :2])
        return self._frames[-1]

    @cached_property
    def _recording(self) -> Recording:
        rewards, steps = np.array([own.rewards for own in self._outcomes]), [own.step for own in self._outcomes]
        return Episodes(steps, rewards.transpose(2, 0, 1), np.array([len(steps)]), True).recording()

    def recorded(self, agents: Sequence[int], about: Mapping[str, Any]) -> Trajectories:
        """Give the episode as that of the person who steered some agents, with what else is known `about` it."""
        person = {**about, "run": self.game.name, "seed": self.seed, "agent": agents[0], "agents": list(agents)}
        person |= {
            "steered": np.array(self._steered),
            "scores": self.game.scoresOf(self.world, self._recording, agents),
        }
        person["others"] = self.game.others(self.seed, agents)
        frames = np.array([self._frames], np.float32) if self.world.physicsFrames else None
        return Trajectories(self._recording, self.world.scene, frames, person)
