"""Learn when to hand a moving user over to another base station, by A3C with an LSTM."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import rlcompose as rl
from rlcompose import a3c
from rlcompose.contracts import NamedGenerators
from rlcompose.environment.radio import BestRate, buildRadio, onTraces, tunedA3
from rlcompose.exec.experiment import Experiment, PlayOnline
from rlcompose.exec.settings.handover import HandoverCondition as Condition
from rlcompose.learning import Update
from rlcompose.run import Run, loadState

__all__ = ["experiment"]

SHOWN_AT_ONCE, USERS_SURVEYED = 64, 1000


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    return buildRadio(
        condition.source(),
        generators("radio"),
        beta=condition.beta,
        maxTimeStep=condition.episodeSteps(),
        outageDb=condition.outageDb,
        showsTraits=condition.maxClusters > 1,
    )


def firstPolicy(condition: Condition) -> a3c.RecurrentPolicy:
    """Give random weights, with the scaling and the clusters that suit the training users."""
    generators = rl.Generators(condition.seed)  # not the run's, so that a resumed run finds the same
    world, rng = buildWorld(condition, lambda name: generators(f"survey.{name}")), generators("survey")
    numStations = len(world.scene["names"])
    seen, traits = np.split(world.observe(world.reset(USERS_SURVEYED))[0], [2 * numStations], axis=1)
    centre, spread = a3c.scalingOf(seen, numStations)
    model = a3c.RecurrentActorCritic(numStations, centre, spread, condition.denseWidth, condition.lstmWidth)
    return a3c.randomPolicy(model, rng, a3c.findClusters(traits, condition.maxClusters, rng))


def buildLearner(condition: Condition, policy: a3c.RecurrentPolicy, learningRate: float) -> a3c.Learner:
    """Give a learner that starts from a policy's weights."""
    networks = a3c.buildNetworks(policy, a3c.SharedRMSProp())
    loss = a3c.ActorCriticLoss(condition.entropyWeight, condition.valueWeight)
    baseline = BestRate(policy.model.numActions) if condition.relativeReward else None
    returns = a3c.DiscountReturns(condition.gamma, condition.gaeLambda, condition.rewardScale, baseline)
    update = Update(loss, learningRate, clipNorm=condition.clipEachNorm)
    return a3c.Learner(policy.model, networks, update, returns, clusters=policy.clusters)


def imitateRule(condition: Condition, world: rl.World, learner: a3c.Learner, run: Run) -> None:
    rl.say(f"imitating {condition.imitationRule} for {condition.imitationEpisodes:,} episodes")
    update = replace(
        learner.update, loss=a3c.ImitationLoss(condition.valueWeight), learningRate=condition.imitationRate
    )
    pupil = replace(learner, update=update)
    for left in range(condition.imitationEpisodes, 0, -SHOWN_AT_ONCE):
        rule, rng = world.matchups[condition.imitationRule], run.generators("teacher")
        a3c.imitate(pupil, world, rl.playEpisodes(world, [], rule, min(left, SHOWN_AT_ONCE), rng), condition.roundSteps)


def train(condition: Condition, world: rl.World, run: Run) -> None:
    policy = firstPolicy(condition)
    rival = tunedA3(condition.source(), condition.beta, world.maxTimeStep)
    rl.say(f"stations {', '.join(world.scene['names'])}; clusters: {len(policy.clusters)}; tuned A3: {rival}")
    learner = buildLearner(condition, policy, condition.learningRate)
    if condition.imitationEpisodes and not run.isResumed:
        imitateRule(condition, world, learner, run)
    falling = rl.LinearSchedule(1, 0, condition.decayEpisodes * world.maxTimeStep)
    learner = replace(learner, rateFactor=lambda step: falling(step) or 1 / 20)

    def buildWorker(index: int) -> rl.RunEpisode:
        ownWorld = buildWorld(condition, lambda name: run.generators(f"worker{index}.{name}"))
        return a3c.Worker(learner, condition.roundSteps, run.generators(f"worker{index}")).episodeIn(ownWorld)

    workers = [buildWorker(index) for index in range(condition.numWorkers)]
    if len(workers) > 1:
        rl.say("asynchronous workers: this run resumes, but neither it nor its resumption can be repeated exactly")
        run.isExact = False
    runEpisode = a3c.RunOnThreads(workers) if len(workers) > 1 else workers[0]
    loop = rl.RunAlgorithm(runEpisode, condition.maxEpisode, numWorlds=condition.numWorlds)
    parts = rl.LearnerOf(
        loop=loop,
        buffer=rl.Rollout(),
        log=learner.log,
        getPolicies=lambda: [learner.policy],
        state={"learner": learner},
    )
    run.train(parts, world)


def learnOnline(condition: Condition, folder: Path, policies: Sequence[a3c.RecurrentPolicy]) -> PlayOnline:
    """Go on from the stored policy, with the checkpoint's RMSProp statistics."""
    saved = loadState(folder)
    learner = buildLearner(condition, policies[0], condition.onlineRate)
    for network, own in zip(learner.networks, saved["learner"]["networks"], strict=True):
        network.secondMoment.assign(own["secondMoment"])
    return a3c.LearnOnline(learner, condition.roundSteps, onTraces)


def drawMore(folder: Path) -> None:
    from rlcompose.visualize.plots.radioFigures import plotPath, plotSignals

    trajectories = rl.loadTrajectories(folder)
    plotSignals(trajectories, folder / "signals.png")
    if trajectories.scene["hasPositions"]:
        plotPath(trajectories, folder / "path.png")


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__, drawMore=drawMore, learnOnline=learnOnline)

if __name__ == "__main__":
    sys.exit(experiment.main())
