"""Learning from a replay: a critic step and an actor step for each agent, and then the targets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.nStep import NStepReplay
from rlcompose.buffers.packing import byteColumns
from rlcompose.buffers.priorities import PrioritisedReplay
from rlcompose.buffers.replay import SampleFromMemory, getBuffer
from rlcompose.buffers.runs import FillWithRuns, ReplayOfRuns
from rlcompose.contracts import Buffer, Tensor, Tensors, World
from rlcompose.errors import BadInput
from rlcompose.keys.learners import ReplaySettings, TeamReplaySettings
from rlcompose.learning.batches import byTeams
from rlcompose.learning.inferring import InferPolicies, WithLatest
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, ActorCritic, Critic
from rlcompose.learning.pooling import PooledCritic
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.updates import Trainers, forEachAgent, onPresentRows
from rlcompose.learning.wiring import HasGenerators, learnerAround
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.steps import LearnInRounds, StartLearn

Prepare = Callable[[Sequence[ActorCritic], MiniBatch], MiniBatch]
"""Adds to a minibatch what an algorithm's losses need of it, such as `nextActions`."""


def actionOfOutsider(model: ActorCritic, nextObservations: Tensors) -> Tensor:
    """Give what an agent that does not learn here would do next. Where no row can tell, no critic sees its actions."""
    seen = nextObservations[model.agentID]
    if model.actor.isForeseeable:
        return model.actor.currentAction(seen)
    return tf.zeros([seen.shape[0], len(model.actor.space.low)])


def _eachOnce(models: Iterable[ActorCritic]) -> Iterator[ActorCritic | Actor | Critic]:
    """Give each model, or of one that shares with an earlier model only the part that is its own."""
    seen: set[int] = set()
    for model in models:
        own = [part for part in (model.actor, model.critic) if id(part) not in seen]
        seen.update(map(id, own))
        yield from [model] if len(own) == 2 else own


def moveTargets(updateTargets: Callable[[Any], object] | None, models: Iterable[ActorCritic]) -> None:
    """Move the target of each set of weights once."""
    for holder in _eachOnce(models):
        if updateTargets:
            updateTargets(holder)


def buildRound(allModels: Sequence[ActorCritic], trainers: Trainers, prepare: Prepare, isShared: bool = True) -> Round:
    """List each learning agent's steps, on one minibatch if that `isShared`, and else on its own.

    Targets move last, once for each set of weights, so that agents are independent in a round and run side by side.
    With pooled critics, all members of a team have the same model, which takes one step on all their rows.
    """
    firsts = [agent for agent, model in enumerate(allModels) if not agent or model is not allModels[agent - 1]]
    models, teams = [allModels[agent] for agent in firsts], list(map(range, firsts, [*firsts[1:], len(allModels)]))
    if not isinstance(models[0].critic, PooledCritic):
        firsts, models = list(range(len(allModels))), list(allModels)
    if (agentsID := [model.agentID for model in models]) != list(range(len(models))):
        raise BadInput(f"allModels needs each agent's own model, in order; these were built for agents {agentsID}")
    updateTargets, *lists = trainers
    trainActors, trainCritics = (list(map(onPresentRows, forEachAgent(own, allModels))) for own in lists)
    learners, steps = {agent: allModels[agent] for agent in firsts if not allModels[agent].frozen}, []
    for index, (agent, model) in enumerate(learners.items()):
        batch = 0 if isShared else index
        steps += [
            Step(
                (agent, "critic"), model.critic.networks[0], partial(trainCritics[agent], model.agentID, models), batch
            ),
            Step((agent, "actor"), model.actor.network, partial(trainActors[agent], model.agentID, model), batch),
        ]
    return Round(
        steps,
        lambda batch: prepare(models, batch if len(models) == len(allModels) else byTeams(batch, teams)),
        partial(moveTargets, updateTargets, list(learners.values())),
        isOneChain=len({model.actor for model in learners.values()}) == 1,
    )


def buildReplay(
    settings: ReplaySettings, world: World, run: HasGenerators
) -> tuple[Buffer, Callable[[Any], MiniBatch]]:
    """Give the buffer, and the piece that draws minibatches from it."""
    size, numDrawn, rng = settings.replayRows(world), settings.minibatchSize, run.generators("replay")
    if cut := settings.cutIntoRuns(world, settings.nStep):
        mostRuns = settings.budget.spent(settings.maxEpisode * -(-world.maxTimeStep // cut.numCounted), size)
        size, numDrawn = min(-(-settings.bufferSize // cut.numCounted), mostRuns), max(numDrawn // cut.numCounted, 1)

    def findBytes(layout: Layout) -> Sequence[slice]:
        inStep = partial(byteColumns, world.images)
        return runs.columnsInRun(inStep) if cut else inStep(layout)

    buffer: Buffer = getBuffer(size, findBytes)
    sample: Callable[[Any], MiniBatch] = SampleFromMemory(numDrawn, rng=rng)
    if settings.prioritised:
        buffer = PrioritisedReplay(size, numDrawn, rng=rng, findBytes=findBytes)
        sample = buffer.sample
    if cut:
        buffer = runs = ReplayOfRuns(buffer, cut)
        sample = FillWithRuns(sample, runs)
    return NStepReplay(buffer, settings.nStep, settings.gamma) if settings.nStep > 1 else buffer, sample


def learnOffPolicy(
    settings: ReplaySettings,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    trainers: Trainers,
    prepare: Prepare,
    startLearn: Callable[[int], bool] | None = None,
) -> LearnerOf:
    """Wire a learner that trains the models from a replay, whose minibatches first pass through `prepare`."""
    (buffer, sample), state = buildReplay(settings, world, run), {}
    ofTeams = settings if isinstance(settings, TeamReplaySettings) else TeamReplaySettings()
    inferring = [agent for team in ofTeams.inferPolicies for agent in world.teams[team] if not models[agent].frozen]
    if inferring and trainers.updateTargets:
        infer = InferPolicies(
            trainers.trainCritic,
            trainers.updateTargets,
            models,
            inferring,
            layerWidth=settings.layerWidth,
            learningRate=settings.learningRateActor,
            rng=run.generators("guesses"),
        )
        trainers, sample, state = trainers._replace(trainCritic=infer), WithLatest(sample), {"own": infer}
    round = buildRound(models, trainers, prepare, ofTeams.sharedMinibatch)
    return learnInRounds(settings, world, run, models, round, (buffer, sample), startLearn, state)


def learnInRounds(
    settings: ReplaySettings,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    round: Round,
    replay: tuple[Buffer, Callable[[Any], MiniBatch]],
    startLearn: Callable[[int], bool] | None = None,
    state: Mapping[str, Any] | None = None,
) -> LearnerOf:
    """Wire a learner that runs a round on minibatches from a `buildReplay`, whenever one is due."""
    (buffer, sample), distinct = replay, list({id(model): model for model in models}.values())
    runRounds = RunRounds(round, distinct, settings.compile)
    startLearn = startLearn or StartLearn(settings.firstLearningStep(world.maxTimeStep), settings.learnInterval)
    learn = LearnInRounds(runRounds, sample, startLearn, runRounds.numBatches)
    return learnerAround(settings, run, models, learn=learn, buffer=buffer, log=runRounds.log, state=state or {})
