"""What the user may choose about a picture, and what every kind of scene can do."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from PIL.Image import Image

from rlcompose.contracts import Array
from rlcompose.errors import BadInput

Colour: TypeAlias = tuple[int, int, int]
Frame: TypeAlias = Image | Array

CUES = ("rope", "colours", "sizes", "trails", "touches", "beliefs", "text")
HIDEABLE = (*CUES, "master", "walls", "cues")


@dataclass(frozen=True, kw_only=True)
class Look:
    """How episodes are drawn and played."""

    hide: Collection[str] = ()
    """Any of `HIDEABLE`; "cues" stands for all that tells one moving disc from another."""
    everyFrame: bool = False
    """Play each physics frame, where a step has several."""
    fps: float | None = None
    """Frames a second, with discs drawn between their steps. None draws each step, or in an MP4 of discs 30."""
    speed: float = 1.0
    size: int = 560
    """The width in pixels."""
    view: float | None = None
    """The half-width of a view centred on the origin; None fits a view to each episode."""

    def __post_init__(self) -> None:
        for name in self.hide:
            if name not in HIDEABLE:
                raise BadInput(f"cannot hide {name!r}; choose from {', '.join(HIDEABLE)}")
        for name, low, high in [("fps", 1, 240), ("speed", 0.01, 100), ("size", 100, 2160), ("view", 0.1, 1000)]:
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise BadInput(f"{name} must be between {low} and {high}, not {value}")

        if self.fps and self.everyFrame:
            raise BadInput("fps and everyFrame each choose the frames; give one of them")

    def shows(self, name: str) -> bool:
        """Tell whether a part of the picture is drawn."""
        return name not in self.hide and not (name in CUES and "cues" in self.hide)


class Painter(Protocol):
    """Draw the episodes of one kind of scene."""

    framesPerStep: float
    inks: Sequence[Colour]
    """The colours that it paints with; empty where they are not known."""

    def frames(self, episode: int) -> Iterator[Frame]:
        """Draw the start and each frame after it."""

    def still(self, episode: int) -> Frame:
        """Draw the whole episode in one picture."""

    def paths(self, episode: int) -> Mapping[str, Array]:
        """Give each body's positions, (frames, 2), by its name."""
