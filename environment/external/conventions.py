"""What an environment does without declaring it. Trial episodes find this out, and every instance is read by it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlcompose.errors import BadInput


@dataclass(frozen=True)
class Walk:
    """Each reset without a seed moves on to the next episode of a sequence, such as the days of a data set."""

    period: int | None
    """The episodes after which the sequence repeats or runs out, where that was seen."""
    seedRewinds: bool
    """Whether a seed leads back to the first episode. Otherwise only a new instance does."""
    stepsToPass: int
    """0 where a reset is enough to pass over an episode. Otherwise it is played out, for at most so many steps."""


@dataclass(frozen=True)
class Conventions:
    """How to start an environment's episodes, and how to read its answers."""

    formerRules: bool = False
    """Read it as release 0.2 did, for the runs that began then."""
    hasMasks: bool = False
    """An info or a method gives action masks."""
    hasInfinities: bool = False
    """Observations hold infinity, so each entry whose bounds allow that gets a flag."""
    seedFixesStart: bool = False
    """Every seed gives the same start, and only a reset without one draws it, so each episode takes both resets."""
    walk: Walk | None = None
    stateSize: int = 0
    """The numbers that its `state()` gives, where they are recorded."""

    @classmethod
    def ofScene(cls, scene: Mapping[str, Any]) -> "Conventions":
        """Read what `asdict` put in a scene. The scenes of release 0.2 only say whether the infos hold masks."""
        stored = scene.get("conventions", {"formerRules": True, "hasMasks": "masksInInfos" in scene})
        return cls(**{**stored, "walk": Walk(**stored["walk"]) if stored.get("walk") else None})


class Unannounced(BadInput):
    """An answer needs a convention that is not in force. Trials start again with it; later it is too late."""

    def __init__(self, message: str, convention: str = "") -> None:
        super().__init__(message)
        self.convention = convention
