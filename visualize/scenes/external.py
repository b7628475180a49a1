"""Let a Gymnasium or PettingZoo environment draw itself."""

from collections.abc import Iterator, Sequence

from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.look import Colour, Look


class PaintExternal:
    """The painter of scenes of kind "external"."""

    framesPerStep = 1
    inks: Sequence[Colour] = ()

    def __init__(self, trajectories: Trajectories, look: Look, trustedEnv: str | None = None) -> None:
        if look.hide or look.view is not None:
            raise BadInput("this environment draws itself, so hide and view cannot be set")
        self.scene, self.recording, self.trustedEnv = trajectories.scene, trajectories.recording, trustedEnv

    def frames(self, episode: int, every: int = 1) -> Iterator[Array]:
        """Replay an episode in its environment, and draw the start and every so many steps."""
        from rlcompose.environment.external import renderEpisode

        return renderEpisode(self.scene, self.recording, episode, trustedEnv=self.trustedEnv, every=every)

    def still(self, episode: int) -> Array:
        """Give the episode's last frame."""
        return list(self.frames(episode, every=max(int(self.recording.lengths[episode]), 1)))[-1]

    def paths(self, episode: int) -> dict[str, Array]:
        """Refuse, since such an environment does not say where its bodies are."""
        raise BadInput("this environment draws itself and has no positions to export")
