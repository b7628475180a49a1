"""Measuring policies in self-play and against scripted opponents. Every matchup of every run has the same starts."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rlcompose.contracts import (
    Altered,
    Array,
    Listens,
    NamedGenerators,
    Notes,
    Policy,
    Recording,
    Rng,
    ScriptedPolicy,
    State,
    World,
)
from rlcompose.errors import BadInput
from rlcompose.loop.comparing import Audit
from rlcompose.loop.ensembles import startTogether
from rlcompose.loop.episodes import Episodes, RunEpisode, joinRecordings
from rlcompose.loop.legend import LEARNED
from rlcompose.loop.masks import moveCheck
from rlcompose.loop.steps import NotedActions, RunTimeStep, SampleOneStep, Step, explainWriting, ofWorld, readOnly
from rlcompose.loop.summaries import STRETCH, Scores, summarise
from rlcompose.state import Generators
from rlcompose.storage.trajectories import Trajectories

EVALUATION_SEED = 2**63
"""Of final evaluations. Like the next, it lies beyond every training seed."""
VALIDATION_SEED = 2**63 + 1
"""Of the measurements during training."""

BATCH_BYTES = 200_000_000
"""The most that the states of the episodes that are measured together take."""
BATCH_STEPS = 200_000
"""The most steps, counted for each agent, that are measured together."""
PLAYED_BYTES = 500_000_000
"""The most that the steps of the episodes that are played side by side take."""
USUAL_LENGTH = 25
"""Longer episodes are played as many at a time as these, while they fit, since a step of a batch has a fixed cost."""


def buildPlay(
    world: World,
    policies: Sequence[Policy],
    scripts: Mapping[int, ScriptedPolicy | Altered | int],
    numEpisodes: int,
    rng: Rng,
    sample: bool = True,
) -> RunEpisode:
    """Wire one batch without learning. Agents that have a script follow it instead of their policy."""
    changes = {agent: role.change for agent, role in scripts.items() if isinstance(role, Altered)}
    roles = [agent if agent in changes else scripts.get(agent, agent) for agent in range(len(world.actionSpaces))]
    chosen: list[Any] = [policies[role] if isinstance(role, int) else role for role in roles]
    players = startTogether(chosen, rng)
    listeners = [player for player in players if isinstance(player, Listens)]
    takeNotes: list[Any] = [player.notes if isinstance(player, Notes) else dict for player in players]
    isObserved = any(isinstance(role, int) for role in roles)

    def act(state: State, runTime: int) -> list[Array]:
        observations = world.observe(state) if isObserved else [None] * len(roles)
        actions = [
            player(observation, rng if sample else None) if isinstance(role, int) else player(state, rng)
            for role, player, observation in zip(roles, players, readOnly(observations), strict=True)
        ]
        for agent, shape in enumerate(map(np.shape, actions)):
            if shape[:1] != (numEpisodes,):
                raise BadInput(
                    f"agent {agent}'s script or policy gave the shape {shape} for {numEpisodes} environments; "
                    "it is handed a batch, so index with [..., row, :]"
                )
        actions = readOnly([changes[agent](own) if agent in changes else own for agent, own in enumerate(actions)])
        notes = [{name: np.array(own) for name, own in note().items()} for note in takeNotes]
        for player in listeners:
            player.hear(actions)
        return NotedActions(actions, notes) if any(notes) else actions

    runTimeStep = RunTimeStep(act, SampleOneStep(world.transit, world.reward), None, checkMoves=moveCheck(world))
    return RunEpisode(world.reset, runTimeStep, world.maxTimeStep, world.isTerminal, agentStatus=world.agentStatus)


def playEpisodes(
    world: World,
    policies: Sequence[Policy],
    scripts: Mapping[int, ScriptedPolicy | Altered | int],
    numEpisodes: int,
    rng: Rng,
    sample: bool = True,
    maxTimeStep: int | None = None,
) -> Recording:
    """Play one batch without learning. Agents that have a script follow it instead of their policy."""
    play, limit = buildPlay(world, policies, scripts, numEpisodes, rng, sample), maxTimeStep or world.maxTimeStep
    return replace(play, maxTimeStep=min(world.maxTimeStep, limit))(numWorlds=numEpisodes).recording()


def _inParts(episodes: Episodes, width: int) -> Iterator[Recording]:
    """Stack a batch's steps for so many episodes at a time, since a measure needs several times their memory."""
    for first in range(0, len(episodes.lengths), width):
        part = slice(first, first + width)
        lengths = episodes.lengths[part]
        steps = [
            Step(step.state[part], ofWorld(step.action, part), None, step.nextState[part])
            for step in episodes.steps[: lengths.max()]
        ]
        yield Episodes(steps, episodes.rewards[part, : len(steps)], lengths, isBatch=True).recording()


def score(world: World, recording: Recording) -> Scores:
    """Give each episode's measures, and each team's return as the mean over its members."""
    returns = recording.rewards.sum(axis=1)
    recording = recording.mapped(readOnly)
    measures = {**world.measures, **({STRETCH: world.stretchOf} if world.stretchOf else {})}
    try:
        scores = {name: np.asarray(measure(recording), float) for name, measure in measures.items()}
    except ValueError as error:
        raise explainWriting(error) from error.__cause__
    for name, values in scores.items():
        if values.shape != recording.lengths.shape:
            raise BadInput(f"the measure {name} must give a number for each episode, not the shape {values.shape}")
    ofTeams = {f"{team}Return": returns[:, list(members)].mean(axis=1) for team, members in world.teams.items()}
    return ofTeams | scores if world.returnsLead else scores | ofTeams


def _inHindsight(world: World, recording: Recording, name: str) -> Scores:
    known, unknown = world.hindsight[name](recording), np.full(len(recording.lengths), np.nan)
    played = score(world, recording)
    return {key: played[key] if key == STRETCH else np.asarray(known.get(key, unknown), float) for key in played}


def checkPoliciesFit(policies: Sequence[Policy], world: World, source: object) -> None:
    """Refuse saved policies that observe or act otherwise than an environment's agents. Spare ones at the end are let
    be."""
    cause = f"the policies of {source} do not fit this environment"
    if len(policies) < len(world.actionSpaces):
        raise BadInput(f"{cause}: they are {len(policies)}, and it has {len(world.actionSpaces)} agents")
    for agent, (policy, size, space) in enumerate(zip(policies, world.observationSizes, world.actionSpaces)):  # noqa: B905
        if (theirs := getattr(policy, "observationSize", size)) != size:
            raise BadInput(f"{cause}: agent {agent}'s observes {theirs} numbers, and here it would observe {size}")
        if (theirs := getattr(policy, "space", space)) != space:
            raise BadInput(f"{cause}: agent {agent}'s acts in {theirs}, and here it would act in {space}")


@dataclass(frozen=True)
class Evaluate:
    """Play matchups in fresh environments, with generators of their own, so that evaluating never disturbs training."""

    buildWorld: Callable[[NamedGenerators], World]
    numEpisodes: int
    seed: int = EVALUATION_SEED
    sample: bool | None = None
    """Whether learned policies sample their actions; None leaves that to the environment."""
    split: Literal["training", "validation", "test"] = "test"

    @cached_property
    def _audit(self) -> Audit:
        return Audit(self.buildWorld)

    def _widths(self, world: World) -> tuple[int, int]:
        """Give the numbers of episodes that are played side by side, and that are measured together."""
        most, numAgents = world.maxWorlds or (1000 if world.isPure else 100), len(world.actionSpaces)
        if not world.isPure:  # these step one by one, so a wider batch would be no quicker
            numPixels = sum(math.prod(image.shape) for images in world.images.values() for image in images)
            mostSteps = min(BATCH_STEPS // numAgents, BATCH_BYTES // max(numPixels, 1))
            return (width := max(min(most, mostSteps // world.maxTimeStep), 1)), width
        stateBytes = self._audit.twin.reset().nbytes  # of another world, so that this one's draws stay as they are

        def measurable(length: int) -> int:
            return max(min(most, BATCH_STEPS // (length * numAgents), BATCH_BYTES // (length * stateBytes)), 1)

        stepBytes = stateBytes + 8 * sum(len(space.low) + 3 for space in world.actionSpaces)  # rewards are held thrice
        played = min(measurable(USUAL_LENGTH), PLAYED_BYTES // (world.maxTimeStep * stepBytes))
        return max(played, measurable(world.maxTimeStep)), measurable(world.maxTimeStep)

    def _play(self, policies: Sequence[Policy], matchup: str) -> Iterator[tuple[World, Recording]]:
        """Play a matchup in batches that fit in memory."""
        generators = Generators(self.seed)
        world, rng = self.buildWorld(generators), generators("actions")
        world = replace(world, reset=world.heldOut.get(self.split, world.reset))
        scripts = {} if matchup in (LEARNED, *world.hindsight) else world.matchups[matchup]
        (width, measured), sample = self._widths(world), world.samplesPolicies if self.sample is None else self.sample
        for done in range(0, self.numEpisodes, width):
            play = buildPlay(world, policies, scripts, numWorlds := min(width, self.numEpisodes - done), rng, sample)
            for recording in _inParts(play(numWorlds=numWorlds), measured):
                if world.isPure and self.split == "test":
                    self._audit(recording)
                yield world, recording

    def scores(self, policies: Sequence[Policy], matchup: str = LEARNED) -> Scores:
        """Give every episode's measures in one matchup, or by one baseline of hindsight."""
        batches = [
            _inHindsight(world, recording, matchup) if matchup in world.hindsight else score(world, recording)
            for world, recording in self._play(policies, matchup)
        ]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def __call__(self, policies: Sequence[Policy], matchups: Iterable[str]) -> dict[str, dict[str, Any]]:
        """Play some matchups, and summarise them."""
        return summarise({matchup: self.scores(policies, matchup) for matchup in matchups})

    def record(self, policies: Sequence[Policy], matchup: str = LEARNED) -> Trajectories:
        """Keep one matchup's episodes, with what it takes to draw them."""
        worlds, batches = zip(*self._play(policies, matchup), strict=True)
        world, recording = worlds[0], joinRecordings(batches)
        if world.physicsFrames is None:
            return Trajectories(recording, world.scene)
        steps = range(recording.rewards.shape[1])
        frames = [world.physicsFrames(recording.states[:, t], [own[:, t] for own in recording.actions]) for t in steps]
        return Trajectories(recording, world.scene, np.stack(frames, axis=1)[..., :2].astype(np.float32))
