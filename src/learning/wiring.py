"""The parts of a learner that follow from its models, whatever the algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from rlcompose.contracts import Rng
from rlcompose.keys.learners import LearnerSettings
from rlcompose.learning.acting import Exploration
from rlcompose.learning.ensembles import DrawLots, EnsembleActor
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.rates import ScaleRates
from rlcompose.loop.learner import LearnerOf, doNothing
from rlcompose.loop.schedules import LinearSchedule


class HasGenerators(Protocol):
    """A run, as far as a learner needs it."""

    @property
    def generators(self) -> Callable[[str], Rng]: ...


def learnerAround(
    settings: LearnerSettings,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    act: Exploration | None = None,
    **parts: Any,
) -> LearnerOf:
    """Add to the `parts` of a `LearnerOf` that learn all the rest: acting, falling rates, policies and state."""
    explore = act or Exploration(settings, models, run.generators("noise"))
    learner = LearnerOf(
        act=explore,
        beforeEpisode=explore.beforeEpisode if explore.remembers else doNothing,
        getPolicies=lambda: [model.policy for model in models],
        state={"models": parts["log"].models, "noise": explore.noises, **parts.pop("state", {})},
        **parts,
    )
    own = [model.actor if not model.playsElsewhere else None for model in models]
    if any(lots := [actor.lot if isinstance(actor, EnsembleActor) else None for actor in own]):
        drawLots = DrawLots(lots, run.generators("members"))

        def beforeEpisode(numWorlds: int) -> None:
            drawLots(numWorlds)
            explore.beforeEpisode(numWorlds)

        learner = replace(learner, buffer=drawLots.noting(learner.buffer), beforeEpisode=beforeEpisode)
    if not settings.decaySteps:
        return learner
    networks = [network for model in models if not model.frozen for network in model.networks]
    return replace(learner, act=ScaleRates(explore, networks, LinearSchedule(1, 1 / 20, settings.decaySteps)))
