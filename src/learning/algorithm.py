"""What an algorithm is: its settings, its losses, and the builder that wires them into a learner."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from rlcompose.keys.base import BOOKKEEPING
from rlcompose.keys.learners import LearnerSettings, ReplaySettings
from rlcompose.keys.training import RunCondition
from rlcompose.learning.building import Design
from rlcompose.learning.costs import ActorLoss, CriticLoss
from rlcompose.learning.updates import TrainActor, TrainCritic, Trainers, UpdateParameters
from rlcompose.loop.learner import LearnerOf


class Losses(NamedTuple):
    """An algorithm's two losses."""

    actor: ActorLoss
    critic: CriticLoss


def plainTrainers(settings: Any, losses: Losses) -> Trainers:
    """Give Adam steps at the settings' rates, and targets that move by `tau`."""
    trainActor = TrainActor(losses.actor, settings.learningRateActor)
    return Trainers(
        UpdateParameters(1, settings.tau), trainActor, TrainCritic(losses.critic, settings.learningRateCritic)
    )


@dataclass(frozen=True, eq=False)
class Algorithm:
    """What users choose with `learner=NAME`. Each function is given the settings of the team that learns by it."""

    name: str
    Settings: type[LearnerSettings]
    """The keys that it reads. Any other algorithm's key is refused with it."""
    losses: Callable[[Any], Losses]
    build: Callable[..., LearnerOf]
    """From (settings, environment, run, models, trainers) to a learner, which trains the models that are not frozen."""
    _: KW_ONLY
    trainers: Callable[[Any, Losses], Trainers] = plainTrainers
    design: Callable[[Any], Design] = lambda settings: Design()
    """What its models must be like."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The defaults that it moves."""
    check: Callable[..., None] = lambda settings, spaces: None
    """Refuses settings that cannot work with its agents' action spaces, before any work."""
    family: str = ""
    """A name that it shares with algorithms whose critics mean the same, and can start from each other's."""
    optionalKeys: Collection[str] = ()
    """Keys that it reads in scripts that have them."""
    lacks: Collection[str] = ()
    """Keys that cannot work with it, although its settings inherit them or a script has them. They are refused."""

    @property
    def keys(self) -> list[str]:
        """All keys that belong to it, and that can differ between teams."""
        fields = self.Settings.model_fields
        own = [
            key for key in fields if key not in RunCondition.model_fields and BOOKKEEPING not in fields[key].metadata
        ]
        return [key for key in (*own, *self.optionalKeys) if key not in self.lacks]

    @property
    def hasReplay(self) -> bool:
        return issubclass(self.Settings, ReplaySettings)
