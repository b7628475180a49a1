"""Train a city's cells to dispatch ride-hailing orders with PPO, sharing networks in fixed or learned groups."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import rlcompose as rl
from rlcompose.contracts import NamedGenerators
from rlcompose.environment import city as cities
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings.city import buildCity, buildReward
from rlcompose.exec.settings.dispatch import DispatchCondition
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


def buildGrouping(condition: DispatchCondition, city: cities.City, generators: NamedGenerators) -> Any:
    from rlcompose import ppo  # here, so that --help and bad input do not wait for TensorFlow

    numGroups, rng = 1 if condition.grouping == "one" else condition.numGroups, generators("grouping")
    if condition.grouping == "learned":
        rate, interval = condition.learningRateGroups, condition.groupInterval
        return ppo.UpperPolicy(city.numCells, numGroups, rng, rate, interval, compile=condition.compile)
    levels = rng.random(city.numCells) if condition.grouping == "random" else city.demand.rates.sum(axis=0)
    return ppo.FixedGroups(ppo.groupsByLevel(levels, numGroups), numGroups)


def buildUpdate(
    condition: DispatchCondition, architecture: Any, credit: Any, numGroups: int, generators: NamedGenerators
) -> Any:
    from rlcompose import ppo

    def trainerOf(network: Any, loss: Any, rate: float) -> ppo.TrainInPasses:
        loss = ppo.Penalise(loss, condition.l1Penalty, condition.l2Penalty)
        return ppo.TrainInPasses(
            network, loss, rate, condition.numPasses, condition.clipNorm, compile=condition.compile
        )

    actor, critic = architecture.drawActor(generators("models")), architecture.drawCritic(generators("models"))
    groups = [ppo.Group(architecture, actor, critic) for _ in range(numGroups)]
    actorLoss = ppo.ActorLoss(architecture.judge, condition.clipRatio, condition.entropyWeight)
    criticLoss = ppo.CriticLoss(architecture.evaluate, condition.clipValue, condition.huberDelta)
    return ppo.UpdateGroups(
        groups,
        [trainerOf(group.actor, actorLoss, condition.learningRateActor) for group in groups],
        [trainerOf(group.critic, criticLoss, condition.learningRateCritic) for group in groups],
        credit,
        ppo.standardise if condition.normaliseAdvantages else None,
        ppo.ValueScale() if condition.normaliseValues else None,
        condition.numMinibatches,
        generators("minibatches"),
    )


def buildLearner(condition: DispatchCondition, world: Any, generators: NamedGenerators) -> Any:
    from rlcompose import ppo

    city, _ = buildCity(condition)
    architecture = ppo.Architecture.toFit(world.observe(world.reset(1))[0], world.maxTimeStep, condition.layerWidth)
    grouping = buildGrouping(condition, city, generators)
    constants = condition.gamma, condition.gaeLambda, condition.rewardScale
    credit: Any = ppo.CreditCells(world.reward.ofCells, *constants)
    if condition.credit == "drivers":
        credit = ppo.CreditDrivers(city.candidates, *constants, condition.marginalWeight)
    return ppo.LearnInGroups(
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
