"""Learning from the latest episodes: judge each step under the networks that played it, then make passes over them."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.notes import Noting
from rlcompose.buffers.rollouts import estimateAdvantages, standardise
from rlcompose.buffers.runs import CutIntoRuns, LastEpisodes
from rlcompose.contracts import Array, Buffer, Rng, Tensor, World
from rlcompose.errors import BadInput
from rlcompose.keys.learners import OnPolicySettings
from rlcompose.learning.acting import Exploration
from rlcompose.learning.batches import asTensors, stackMembers, withPast
from rlcompose.learning.heads import Gaussian
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.tracing import Traced, anyRows
from rlcompose.learning.updates import Trainer, Trainers, forEachAgent, onPresentRows
from rlcompose.learning.wiring import HasGenerators, learnerAround
from rlcompose.loop.learner import LearnerOf

JUDGED = ("logProbabilities", "values", "advantages", "targets")
"""The fields that a minibatch gains here, beside `draws`. Values and targets are in the critic's `valueScale`."""


class Passes(NamedTuple):
    """`make(rows)` learns from all rows since the last round, and `log` has its losses."""

    make: Callable[[MiniBatch], None]
    log: Any


Schedule: TypeAlias = Callable[["LearnOnPolicy"], Passes]
"""Says which agents make their passes when."""


def allAtOnce(learn: "LearnOnPolicy") -> Passes:
    """Let all agents step on each minibatch."""
    return learn.passesOver(learn.teams)


class LearnOnPolicy:
    """A learner's `afterEpisode`: judge the episodes in `buffer`, and once enough steps wait, learn in passes.

    Agents that share their networks take one step on all their rows. Recurrent networks need the episodes `cut` into
    runs. The buffer's minibatches need the fields `seen` and `draws`: what each actor was shown, and what it drew.
    """

    def __init__(
        self,
        trainers: Trainers,
        allModels: Sequence[ActorCritic],
        settings: OnPolicySettings,
        rng: Rng,
        cut: CutIntoRuns | None = None,
        schedule: Schedule = allAtOnce,
    ) -> None:
        self.gamma, self.gaeLambda, self.numPasses = settings.gamma, settings.gaeLambda, settings.numPasses
        self.learnInterval, self.minibatchSize = settings.learnInterval, settings.minibatchSize
        self.buffer, self._rng, self._cut, self._models = LastEpisodes(), rng, cut, allModels
        self._trainers, self._compile = trainers, settings.compile
        actors = dict.fromkeys(model.actor for model in allModels if not model.frozen)
        self.teams = [[model.agentID for model in allModels if model.actor is actor] for actor in actors]
        """The agents that learn, grouped by the networks that they share."""
        self._learn, self.log = schedule(self)
        self._estimate = Traced(self._estimates, settings.compile, shapeOf=anyRows)
        self._waiting, self._numWaiting, self._longest = list[Array](), 0, 0

    def __call__(self, buffer: Any, runTime: int) -> None:
        judged = self._judged(buffer.take(np.arange(len(buffer))), self.buffer.lengths)
        self._waiting, self._numWaiting = [*self._waiting, judged.table], self._numWaiting + len(buffer)
        self._longest = max(self._longest, int(self.buffer.lengths.max()))
        if self._numWaiting >= self.learnInterval:
            tables = [self._withDraws(table, judged.layout) for table in self._waiting]
            self._waiting, self._numWaiting = [], 0
            self._learn(self._scaled(MiniBatch(np.concatenate(tables), judged.layout)))

    def passesOver(self, teams: Sequence[Sequence[int]]) -> Passes:
        """Give the passes in which some of the `teams` take a critic's and an actor's step on each minibatch."""
        trainActors, trainCritics = (forEachAgent(own, self._models) for own in self._trainers[1:])
        criticSteps, actorSteps = [], []
        for team in teams:
            first, model = team[0], self._models[team[0]]
            trainCritic = partial(_onAll, team, trainCritics[first], self._models)
            criticSteps.append(Step((first, "critic"), model.critic.networks[0], trainCritic))
            actorSteps.append(
                Step((first, "actor"), model.actor.network, partial(_onAll, team, trainActors[first], model))
            )
        runRounds = RunRounds(Round(criticSteps + actorSteps), self._models, self._compile)
        return Passes(partial(self._makePasses, runRounds), runRounds.log)

    def _makePasses(self, runRounds: RunRounds, rows: MiniBatch) -> None:
        cut = self._cut and self._cut.fittedTo(self._longest)
        rows, size = (
            (cut.trim(rows), max(self.minibatchSize // cut.numCounted, 1)) if cut else (rows, self.minibatchSize)
        )
        runs = rows.table.reshape(-1, rows.layout.runLength or 1, rows.layout.width)
        for _ in range(self.numPasses):
            order = np.resize(self._rng.permutation(len(runs)), (max(round(len(runs) / size), 1), size))
            runRounds([[MiniBatch(runs[own].reshape(-1, runs.shape[2]), rows.layout)] for own in order])

    def _estimates(self, layout: Layout, table: Tensor) -> list[Tensor]:
        """Give each team's log-probabilities, values and next values, as (3, members, rows)."""
        batch, estimates = asTensors(MiniBatch(table, layout)), []
        members = batch.members if "members" in layout.columns else [None] * len(self._models)
        batch = batch.replace(seen=[withPast(batch, *own) for own in zip(batch.seen, members, strict=True)])
        for team in self.teams:
            rows, model = stackMembers(batch, team), self._models[team[0]]
            outputs = model.actor.outputs(model.actor.network.parameters(), rows.seen[team[0]])
            values = [
                model.critic.value(*model.view(own, rows.actions)) for own in (rows.observations, rows.nextObservations)
            ]
            estimates.append(
                tf.reshape([model.actor.logProbability(outputs, rows.draws[team[0]]), *values], [3, len(team), -1])
            )
        return estimates

    def _judged(self, rows: MiniBatch, lengths: Array) -> MiniBatch:
        """Add the fields `JUDGED`, under the networks that played the episodes."""
        batch = self._cut(rows, lengths) if self._cut else rows
        counts = self._cut.places(lengths)[1].ravel() if self._cut else slice(None)
        fields = np.zeros((len(JUDGED), len(rows.actions), len(batch)), np.float32)
        for team, estimates in zip(self.teams, self._estimate(batch.layout, batch.table), strict=True):
            scale = self._models[team[0]].kept["valueScale"]
            for agent, (logProbabilities, *outputs) in zip(team, estimates.numpy().swapaxes(0, 1), strict=True):
                values, nextValues = (scale.restore(own[counts]) for own in outputs)
                advantages = self._advantages(rows, agent, lengths, values, nextValues)
                fields[:, agent, counts] = logProbabilities[counts], values, advantages, values + advantages
        judged = dict(zip(JUDGED, map(list, fields), strict=True))
        return batch.without("seen", "draws").replace(**judged, draws=batch.draws)

    def _advantages(self, rows: MiniBatch, agent: int, lengths: Array, values: Array, nextValues: Array) -> Array:
        played = np.arange(lengths.max()) < lengths[:, None]
        rewards, discounts, present, later = grid = np.zeros((4, *played.shape))
        grid[:, played] = rows.rewards[agent][:, 0], rows.discounts[agent][:, 0], rows.present[agent][:, 0], nextValues
        inTime = np.vstack([values[np.cumsum(lengths) - lengths], later.T])
        discounts = np.ma.array(discounts.T, mask=present.T == 0)
        return estimateAdvantages(rewards.T, inTime, discounts, self.gamma, self.gaeLambda).T[played]

    def _scaled(self, rows: MiniBatch) -> MiniBatch:
        """Standardise each team's advantages, and put its values and targets in its critic's units."""
        fields = {name: np.hstack(getattr(rows, name)) for name in JUDGED[1:]}
        for team in self.teams:
            counts = np.isin(np.arange(len(rows.actions)), team) & (np.hstack(rows.present) > 0)
            fields["advantages"][counts] = standardise(fields["advantages"][counts])
            (scale := self._models[team[0]].kept["valueScale"]).add(fields["targets"][counts][:, None])
            for name in ("values", "targets"):
                fields[name][counts] = scale.standardise(fields[name][counts])
        return rows.replace(**{name: list(field.T) for name, field in fields.items()})

    def _withDraws(self, table: Array, layout: Layout) -> Array:
        """Give the rows that wait in a checkpoint of version 2 the draws that they lack, as their actions tell them."""
        if table.shape[1] == layout.width:
            return table
        heads, actions = (
            [model.actor.head for model in self._models],
            (table[:, own] for own in layout.columns["actions"]),
        )
        draws = (
            head.drawsOf(own) if isinstance(head, Gaussian) else own for head, own in zip(heads, actions, strict=True)
        )
        return np.hstack([table, *draws])

    def getState(self) -> dict[str, Any]:
        return {"waiting": list(self._waiting), "numWaiting": self._numWaiting, "longest": self._longest}

    def setState(self, state: dict[str, Any]) -> None:
        self._waiting, self._numWaiting = list(state["waiting"]), state["numWaiting"]
        self._longest = state.get("longest", self._cut.maxTimeStep if self._cut else 0)


def _onAll(team: Sequence[int], trainer: Trainer, models: object, batch: MiniBatch) -> object:
    return onPresentRows(trainer)(team[0], models, stackMembers(batch, team))


class _Draws:
    """What the actors saw and drew at each step, kept until that step reaches the buffer."""

    def __init__(self, explore: Exploration, models: Sequence[ActorCritic]) -> None:
        self._explore, self._models = explore, models
        self._notes = {name: deque[list[Array | None]]() for name in ("seen", "draws")}

    def note(self) -> None:
        for part, notes in enumerate(self._notes.values()):
            notes.append([None if own.frozen else self._explore.latest(own.agentID)[part] for own in self._models])

    def next(self, name: str) -> list[Array | None]:
        self.checkInStep(bool(self._notes[name]))
        return self._notes[name].popleft()

    def forget(self) -> int:
        """Drop the notes of steps that were never stored, and give their number."""
        count = len(self._notes["seen"])
        for notes in self._notes.values():
            notes.clear()
        return count

    @staticmethod
    def checkInStep(isInStep: bool) -> None:
        if not isInStep:
            raise BadInput("an on-policy learner learns from what its actors drew, so call its `act` once a step")


def learnOnPolicy(
    settings: OnPolicySettings,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    trainers: Trainers,
    schedule: Schedule = allAtOnce,
) -> LearnerOf:
    """Wire a learner that trains the models on their latest episodes."""
    if (trainers := Trainers(*trainers)).updateTargets is not None:
        raise BadInput("an on-policy learner is given the trainers of a learner that has target networks")
    cut = settings.cutIntoRuns(world)
    learn = LearnOnPolicy(trainers, models, settings, run.generators("minibatches"), cut, schedule)
    explore = Exploration(settings, models, run.generators("noise"))
    draws = _Draws(explore, models)
    explore.afterActing = draws.note
    buffer = Noting(learn.buffer, "draws", partial(draws.next, "draws"), [len(own.low) for own in world.actionSpaces])
    buffer = Noting(buffer, "seen", partial(draws.next, "seen"), world.observationSizes)
    learner = learnerAround(settings, run, models, explore, buffer=buffer, log=learn.log, state={"own": learn})

    def beforeEpisode(numWorlds: int) -> None:
        draws.forget()
        learner.beforeEpisode(numWorlds)

    def afterEpisode(buffer: Buffer, runTime: int) -> None:
        draws.checkInStep(not draws.forget())
        learn(buffer, runTime)

    return replace(learner, beforeEpisode=beforeEpisode, afterEpisode=afterEpisode)
