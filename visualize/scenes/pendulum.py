"""Draw a pendulum: its rod, and the torque as an arrow around the pivot."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL.Image import Image

from rlcompose.contracts import Array
from rlcompose.environment.pendulum.pieces import MAX_TORQUE
from rlcompose.errors import BadInput
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.canvas import BLUE, GREY, INK, PAPER, RED, Canvas, View, addCaptions, fade
from rlcompose.visualize.scenes.look import Colour, Look

TRAIL_STEPS = 10


def _toward(angle: Array | float) -> Array:
    """Give unit vectors at angles that run anticlockwise from upright, as in Gymnasium's picture."""
    return np.stack([-np.sin(angle), np.cos(angle)], axis=-1)


class PaintPendulum:
    """The painter of scenes of kind "pendulum"."""

    framesPerStep = 1
    inks: Sequence[Colour] = (INK, GREY, RED, BLUE)

    def __init__(self, trajectories: Trajectories, look: Look) -> None:
        self.recording, self.look, self.stepSeconds = trajectories.recording, look, trajectories.scene["stepSeconds"]
        if self.recording.states.shape[2:] != (2,) or not len(self.recording.actions):
            raise BadInput("a pendulum needs states of [angle, speed], and a torque for each step")
        if not (np.isfinite(self.recording.states).all() and np.isfinite(self.recording.actions[0]).all()):
            raise BadInput("the pendulum has states or torques that are not finite")
        self.rod, self.arrow = (RED, BLUE) if look.shows("colours") else (INK, INK)

    def frames(self, episode: int) -> Iterator[Image]:
        """Draw each state with the torque that is applied in it."""
        angles = self._angles(episode)
        torques = self.recording.actions[0][episode, : len(angles) - 1].ravel().clip(-MAX_TORQUE, MAX_TORQUE)
        for step, (angle, torque) in enumerate(zip(angles, [*torques, 0.0], strict=True)):
            canvas = self._backdrop(oversample=2)
            if self.look.shows("trails"):
                recent = np.interp(np.linspace(step - TRAIL_STEPS, step, 31), range(len(angles)), angles)
                canvas.trail(_toward(recent), 0.04, self.rod, np.linspace(0, 0.6, 30))
            self._drawRod(canvas, angle, self.rod)
            self._drawTorque(canvas, angle, torque)
            yield self._caption(canvas, episode, step, f"torque {torque:+.2f}")

    def still(self, episode: int) -> Image:
        """Draw the angle as a spiral that moves outward with time, and the rod where it ends."""
        angles, canvas = self._angles(episode), self._backdrop(oversample=3)
        self._drawRod(canvas, angles[-1], fade(self.rod, 0.3))
        if self.look.shows("trails"):
            time = np.linspace(0, 1, 4 * len(angles))
            swing = _toward(np.interp(time, np.linspace(0, 1, len(angles)), angles))
            canvas.trail(swing * (0.25 + 0.75 * time[:, None]), 0.02, self.arrow, 0.4 + 0.6 * time)
        return self._caption(canvas, episode, len(angles) - 1, "time runs outward")

    def paths(self, episode: int) -> dict[str, Array]:
        """Give the positions of the tip of a rod of length 1."""
        return {"tip": _toward(self._angles(episode))}

    def _angles(self, episode: int) -> Array:
        return np.unwrap(self.recording.states[episode, : self.recording.lengths[episode] + 1, 0])

    def _backdrop(self, oversample: int) -> Canvas:
        canvas = Canvas(View(self.look.view or 1.15), self.look.size, oversample)
        if self.look.shows("walls"):
            canvas.line(_toward(np.linspace(0, 2 * np.pi, 73)), 1.5 * canvas.hair, fade(GREY, 0.4))
            canvas.line([[0, 0], [0, 1.1]], 1.5 * canvas.hair, fade(GREY, 0.4))
        return canvas

    def _drawRod(self, canvas: Canvas, angle: float, colour: Colour) -> None:
        canvas.line(np.outer([0, 1], _toward(angle)), 0.12, colour)
        canvas.disc([0, 0], 0.03, PAPER)

    def _drawTorque(self, canvas: Canvas, angle: float, torque: float) -> None:
        if abs(torque) < 0.02:
            return
        end, radius = angle + 0.75 * np.pi * torque / MAX_TORQUE, 0.3
        canvas.line(radius * _toward(np.linspace(angle, end, 20)), 0.03, self.arrow)
        outward, onward = _toward(end), np.sign(torque) * _toward(end + np.pi / 2)
        canvas.polygon(radius * outward + np.array([0.055 * outward, 0.11 * onward, -0.055 * outward]), self.arrow)

    def _caption(self, canvas: Canvas, episode: int, step: int, note: str) -> Image:
        if not self.look.shows("text"):
            return canvas.finish()
        return addCaptions(canvas.finish(), f"episode {episode}     {step * self.stepSeconds:.1f} s", note, [])
