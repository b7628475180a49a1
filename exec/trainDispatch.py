"""Train a city's cells to dispatch ride-hailing orders with PPO, sharing networks in fixed or learned groups."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import rlcompose as rl
from rlcompose import dispatch
from rlcompose.buffers.rollouts import standardise
from rlcompose.contracts import NamedGenerators, Tensor
from rlcompose.environment import city as cities
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings.city import buildCity, buildReward
from rlcompose.exec.settings.dispatch import DispatchCondition
from rlcompose.learning import Costs, Sum, Update
from rlcompose.learning.network import clipAllByNorm
from rlcompose.loop.moments import Moments
from rlcompose.run import Run

__all__ = ["experiment"]


def buildWorld(condition: DispatchCondition, generators: NamedGenerators) -> rl.World:
    city, tabular = buildCity(condition)
    rules: dict[str, Any] = {"tabular": tabular, "farePerStep": cities.scoreByFarePerStep, "fare": cities.scoreByFare}
    rules["random"] = cities.scoreAtRandom
    return rl.World(
        reset=cities.ResetCity(city, generators("orders")),
        transit=cities.TransitCity(city, generators("orders")),
        reward=buildReward(condition, city),
        observe=cities.ObserveCity(city, condition.neighbourRings, tabular if condition.orderValue else None),
        isTerminal=cities.IsDayOver(city),
        maxTimeStep=city.numSteps,
        actionSpaces=[rl.Picks(city.numDrivers)],
        teams={"cells": [0]},
        measures=cities.cityMeasures(city),
        matchups={"untrained": {0: 1}} | {name: {0: cities.FollowRule(city, score)} for name, score in rules.items()},
        hindsight={"bound": cities.BoundInHindsight(city)} if condition.bound else {},
        heldOut={split: cities.ResetCity(city, generators("orders"), split) for split in city.demand.heldOut},
        samplesPolicies=condition.fleetManagement,
        scene=city.describeScene(),
    )


def buildGrouping(condition: DispatchCondition, city: cities.City, generators: NamedGenerators) -> dispatch.Grouping:
    numGroups, rng = 1 if condition.grouping == "one" else condition.numGroups, generators("grouping")
    if condition.grouping == "learned":
        rate, interval = condition.learningRateGroups, condition.groupInterval
        return dispatch.UpperPolicy(city.numCells, numGroups, rng, rate, interval, compile=condition.compile)
    levels = rng.random(city.numCells) if condition.grouping == "random" else city.demand.rates.sum(axis=0)
    return dispatch.FixedGroups(dispatch.groupsByLevel(levels, numGroups), numGroups)


def buildUpdate(
    condition: DispatchCondition,
    architecture: dispatch.Architecture,
    credit: dispatch.Credit,
    numGroups: int,
    generators: NamedGenerators,
) -> dispatch.UpdateGroups:
    def updateOf(loss: Callable[..., Costs | Tensor], learningRate: float) -> Update:
        if condition.l1Penalty or condition.l2Penalty:
            loss = Sum(loss, dispatch.WeightPenalty(condition.l1Penalty, condition.l2Penalty))
        return Update(loss, learningRate, clipNorm=condition.clipNorm, clip=clipAllByNorm)

    actor, critic = architecture.drawActor(generators("models")), architecture.drawCritic(generators("models"))
    actorLoss = dispatch.DecisionCosts(architecture.judge, condition.clipRatio, condition.entropyWeight)
    criticLoss = dispatch.ValueCosts(architecture.evaluate, condition.clipValue, condition.huberDelta)
    updates = updateOf(actorLoss, condition.learningRateActor), updateOf(criticLoss, condition.learningRateCritic)
    return dispatch.UpdateGroups(
        [dispatch.Group(architecture, actor, critic, *updates, condition.compile) for _ in range(numGroups)],
        credit,
        standardise if condition.normaliseAdvantages else None,
        Moments(1) if condition.normaliseValues else None,
        condition.numMinibatches,
        condition.numPasses,
        generators("minibatches"),
    )


def buildLearner(condition: DispatchCondition, world: rl.World, generators: NamedGenerators) -> dispatch.LearnInGroups:
    if not isinstance(world.reward, dispatch.PaysCells):
        raise rl.BadInput("the dispatch learner needs a reward with `ofCells`, which gives what each cell earned")
    city, _ = buildCity(condition)
    architecture = dispatch.Architecture.toFit(
        world.observe(world.reset(1))[0], world.maxTimeStep, condition.layerWidth
    )
    grouping = buildGrouping(condition, city, generators)
    constants = condition.gamma, condition.gaeLambda, condition.rewardScale
    credit: dispatch.Credit = dispatch.CreditCells(world.reward.ofCells, *constants)
    if condition.credit == "drivers":
        credit = dispatch.CreditDrivers(city.candidates, *constants, condition.marginalWeight)
    return dispatch.LearnInGroups(
        architecture,
        buildUpdate(condition, architecture, credit, grouping.shares().shape[1], generators),
        grouping,
        world.observe,
        rewardGrouping=cities.RewardIncome(city, np.eye(city.numCells)),
        rng=generators("picks"),
        episodesPerUpdate=condition.days,
        rateFactor=rl.LinearSchedule(1, 0.05, condition.decayEpisodes),
    )


def train(condition: DispatchCondition, world: rl.World, run: Run) -> None:
    groups = buildLearner(condition, world, run.generators)
    untrained = groups.policy
    learner = rl.LearnerOf(
        beforeEpisode=groups.beforeEpisode,
        act=groups.act,
        afterEpisode=groups.afterEpisode,
        buffer=rl.Rollout(),
        log=groups.log,
        getPolicies=lambda: [groups.policy, untrained],
        state={"learner": groups},
    )
    run.train(learner, replace(world, observe=lambda state: state), keepBest=lambda measures: measures["gmv"])


def drawGroups(folder: Path) -> None:
    from rlcompose.visualize.cityGroups import plotGroups

    plotGroups(folder, folder / "groups.png")


experiment = Experiment(__file__, DispatchCondition, buildWorld, train, __doc__, drawMore=drawGroups)

if __name__ == "__main__":
    sys.exit(experiment.main())
