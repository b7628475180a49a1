"""Train a team to navigate, distil what it knows into one or more newcomers, and go on training them all."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import rlcompose as rl
from rlcompose.contracts import NamedGenerators
from rlcompose.environment import navigation
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildLearner, buildModels
from rlcompose.exec.settings.newcomer import NewcomerCondition, readFounders
from rlcompose.learning import ActorCritic, SeeNeighbours
from rlcompose.learning.distillation import DistilActor, DistilCritic, Regress, demonstrate
from rlcompose.run import Run
from rlcompose.state import getState, setState

__all__ = ["experiment"]


def buildWorld(condition: NewcomerCondition, generators: NamedGenerators) -> rl.World:
    course = navigation.Course(condition.numFounders + condition.numNewcomers, numTargets=condition.numTargets)
    sizes = condition.model_dump(include={"numNewcomers", "numNeighbours", "maxTimeStep"})
    return navigation.buildNavigation(course, generators, **sizes)


def getFounders(condition: NewcomerCondition, run: Run) -> list[dict[str, Any]]:
    """Load the founders' models. Unless another run has them, they first train in a run of their own."""
    if condition.founders:
        return readFounders(condition.founders)
    run.experiment.run(condition.ofFounders().settings(), run.folder / "founders", acceptChanges=True)
    return readFounders(run.folder / "founders")


def startWarm(condition: NewcomerCondition, models: list[ActorCritic], run: Run) -> None:
    veterans, (first, *others) = models[: condition.numFounders], models[condition.numFounders :]
    for model, state in zip(veterans, getFounders(condition, run), strict=True):
        model.setState(state)
    rng, ownWorld = run.generators("distillation"), run.experiment.buildWorld(condition.ofFounders(), run.generators)
    regress = Regress(condition.distilUpdates, rng=rng)
    observations, actions = demonstrate(ownWorld, veterans, condition.distilEpisodes, rng)
    left = DistilActor(regress)(first, observations, actions)
    rl.say(f"the distilled actor explains {1 - left:.0%} of the variance of the founders' actions")
    if condition.start == "distilled":
        left = DistilCritic(regress, condition.distilNoise, rng=rng)(first, veterans, observations, actions)
        rl.say(f"the distilled critic explains {1 - left:.0%} of the variance of their Q values")
        setState([model.kept for model in (first, *others)], [getState(veterans[0].kept)] * (1 + len(others)))
    for model in others:
        for network, distilled in zip(model.networks, first.networks, strict=True):
            network.setState(distilled.getState())


def train(condition: NewcomerCondition, world: rl.World, run: Run) -> None:
    viewOf = partial(SeeNeighbours, numNeighbours=condition.numNeighbours)
    models = buildModels(condition, world, run.generators("models"), viewOf=viewOf)
    if condition.isWarm and not run.isResumed:
        startWarm(condition, models, run)
    learner = buildLearner(condition, world, run, models)
    state = {"navigators" if name == "models" else name: part for name, part in learner.state.items()}
    run.train(replace(learner, state=state), world)


experiment = Experiment(__file__, NewcomerCondition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
