"""Train one sheep against two packs in turn: one paid as a whole, one paid wolf by wolf.

The run's policies are the shared pack's, then the sheep's, then the individual pack's.
"""

import sys
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

import rlcompose as rl
from rlcompose.conditions import Count, Formerly, MADDPGCondition, Positive
from rlcompose.contracts import NamedGenerators
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildLearner, buildModels
from rlcompose.exec.settings.chase import ChaseCondition, ParticleCastCondition
from rlcompose.loop.turns import StartLearnByOwnSteps, TakeTurns
from rlcompose.run import Run

__all__ = ["experiment"]


class Condition(ParticleCastCondition):
    presets = ParticleCastCondition.presets  # the defaults below are MADDPG's

    maxEpisode: int = 120_000
    sampleMethod: Count | Literal["random"] = 5
    """Episodes that a pack plays in a row, or random to draw the pack before each. No batch of environments spans two
    packs."""
    sheepLr: Positive = 0.005
    """Adam's learning rate for the sheep's actor and critic. The other rates are the wolves'."""
    sameTotal: Annotated[bool, Formerly(False)] = True
    """Pay either pack 10 in all for a touch. False pays 10 to each wolf of the shared pack."""

    @model_validator(mode="after")
    def _checkNoneIsFrozen(self) -> Self:
        if self.frozenTeam or self.poolTeam:
            raise ValueError("both packs and the sheep learn here; freeze a team, or give it a pool, in trainMADDPG")
        if self.pooledCritic:
            raise ValueError("pooledCritic cannot work here, where the packs take turns")
        return self

    def ofTeam(self, team: str) -> Self:
        rates = dict.fromkeys(["learningRateActor", "learningRateCritic"], self.sheepLr)
        given = vars(self)["teamSettings"].get(team, {})
        return (
            super().ofTeam(team).model_copy(update={k: rates[k] for k in rates if team == "sheep" and k not in given})
        )

    def replayBytes(self, world: rl.World) -> int:
        half = self.model_copy(update={self.budget.key: -(-self.budget.amount // 2)})
        return 2 * ParticleCastCondition.replayBytes(half, world)

    def memoryNeeded(self, world: rl.World) -> int:
        return 2 * super().memoryNeeded(world)


def buildPackWorld(condition: Condition, generators: NamedGenerators, isIndividual: bool) -> rl.World:
    cast = condition.model_dump(include=ParticleCastCondition.model_fields.keys() - MADDPGCondition.model_fields.keys())
    pay = {"sharingWeight": float(isIndividual)} if condition.sameTotal else {"individualRewardWolf": isIndividual}
    return trainMADDPG.buildWorld(ChaseCondition(**cast, **pay), generators)


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    """Give the shared pack's environment, with matchups in which the individual pack's policies stand in."""
    world = buildPackWorld(condition, generators, isIndividual=False)
    standIns = {wolf: len(world.actionSpaces) + wolf for wolf in world.teams["wolves"]}
    onRandom = {**standIns, **world.matchups["randomSheep"]}
    return replace(world, matchups={"individualPack": standIns, "individualOnRandom": onRandom, **world.matchups})


def train(condition: Condition, world: rl.World, run: Run) -> None:
    shared = buildModels(condition, world, run.generators("models"))
    secondPack = buildModels(condition, world, run.generators("models"))[: condition.numWolves]
    runEpisodes, learners, gates = {}, {}, {}
    for pack, models in (("shared", shared), ("individual", secondPack + shared[condition.numWolves :])):
        ofTeams = {
            teams[0]: StartLearnByOwnSteps(own.firstLearningStep(world.maxTimeStep), own.learnInterval)
            for own, teams in condition.groups(world)
            if own.algorithm.hasReplay
        }
        gates[pack] = ofTeams if len(ofTeams) != 1 else next(iter(ofTeams.values()))
        learner = learners[pack] = buildLearner(condition, world, run, models, startLearn=ofTeams)
        packWorld = buildPackWorld(condition, run.generators, isIndividual=pack == "individual")
        hooks: dict[str, Any] = {"beforeEpisode": learner.beforeEpisode, "afterEpisode": learner.afterEpisode}
        runEpisodes[pack] = rl.buildEpisode(packWorld, learner.act, learner.learn, **hooks)

    turns = TakeTurns(runEpisodes, condition.sampleMethod, run.generators("turns"))
    own = [learner.state["own"] for learner in learners.values() if "own" in learner.state]
    both = rl.LearnerOf(
        loop=rl.RunAlgorithm(turns, condition.maxEpisode, numWorlds=condition.numWorlds),
        buffer=[learner.buffer for learner in learners.values()],
        log={pack: learner.log for pack, learner in learners.items()},
        getPolicies=lambda: [model.policy for model in shared + secondPack],
        state={"models": shared + secondPack, "gates": gates, "own": own},
        reusable=[*learners["shared"].reusable, *learners["individual"].reusable[: condition.numWolves]],
    )
    run.train(both, world)


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
