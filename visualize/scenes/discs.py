"""Draw an environment of discs: bodies at true size, with their trails, touches, walls and rope."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from PIL.Image import Image

from rlcompose.behaviour.bodies import Chase, sidesOf
from rlcompose.behaviour.tables import BELIEF, agentsOf
from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.storage.names import nameBodies
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.canvas import AMBER, BLUE, GREEN, GREY, INK, PAPER, RED, Canvas, View, addCaptions, fade
from rlcompose.visualize.scenes.look import Colour, Look

ROPE: Colour = (140, 104, 68)
COLOURS = {"wolf": RED, "sheep": GREEN, "master": BLUE, "block": GREY, "obstacle": GREY, "knot": ROPE}
COLOURS |= {"agent": BLUE, "newcomer": RED, "target": GREEN, "landmark": GREY, "goal": GREEN}
COLOURS |= {"adversary": RED, "listener": BLUE, "Eve": RED, "Bob": BLUE}
SPARE_COLOURS: list[Colour] = [(128, 84, 188), (16, 156, 172), (228, 120, 28), (208, 84, 156)]
SCENERY = {"block", "obstacle", "target", "knot", "landmark", "goal"}
TRAIL_SECONDS = 1.0
FAINTEST_BELIEF = 0.05
WALL_THICKNESS = 0.05


@dataclass(frozen=True)
class _Body:
    role: str
    radius: float


def _readScene(scene: Mapping[str, Any]) -> tuple[list[_Body], float, list[int], list[list[int]]]:
    try:
        bodies = [_Body(str(body["role"]), float(body["radius"])) for body in scene["bodies"]]
        walls, rows = float(scene.get("walls") or 0), range(len(bodies))
        rope = [rows[index] for index in scene.get("rope") or []]
        goals = [[rows[body], rows[goal]] for body, goal in scene.get("goals") or []]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise BadInput(
            "a scene of discs needs bodies that each have a role and a radius; walls is a number, "
            "rope a list of the bodies' indices, and goals a list of pairs of them"
        ) from error
    if not bodies or not all(0 < body.radius <= 100 for body in bodies) or not 0 <= walls < np.inf:
        raise BadInput("a scene of discs needs a body or more, radii above 0 and up to 100, and walls of 0 or more")
    return bodies, walls, rope, goals


def _readMessages(scene: Mapping[str, Any], numBodies: int, shape: tuple[int, ...]) -> list[tuple[int, int, int, str]]:
    try:
        return [
            (
                range(numBodies)[own["body"]],
                range(shape[0])[own["row"]],
                range(shape[1] + 1)[own["size"]],
                str(own["label"]),
            )
            for own in scene.get("messages") or []
        ]
    except (KeyError, IndexError, TypeError) as error:
        raise BadInput(
            "a scene's messages each need a body, a row of the state, a size within it and a label"
        ) from error


def _between(positions: Array, moments: Array) -> Array:
    """Move in straight lines from each known position to the next."""
    before, shares = positions[moments.astype(int)], (moments % 1)[:, None, None]
    return before + shares * (positions[np.ceil(moments).astype(int)] - before)


class PaintDiscs:
    """The painter of scenes of kind "discs"."""

    def __init__(self, trajectories: Trajectories, look: Look) -> None:
        self.recording, self.look = trajectories.recording, look
        self.bodies, self.walls, self.rope, self.goals = _readScene(trajectories.scene)
        shape = self.recording.states.shape[2:]
        if len(shape) != 2 or shape[0] < len(self.bodies) or shape[1] < 2:
            raise BadInput(f"the scene has {len(self.bodies)} discs, which a state of shape {shape} cannot place")
        self.messages = _readMessages(trajectories.scene, len(self.bodies), shape)
        self.physicsFrames = trajectories.frames if look.everyFrame or look.fps else None
        self.knownPerStep = 1 if self.physicsFrames is None else self.physicsFrames.shape[2]
        self.frameSeconds = trajectories.scene["stepSeconds"] / self.knownPerStep
        self.framesPerStep = (
            look.fps * trajectories.scene["stepSeconds"] / look.speed if look.fps else self.knownPerStep
        )
        self.arena = self.walls or float(trajectories.scene.get("arena", 1))

        roles = np.array([body.role for body in self.bodies])
        hidden = [role for role, part in [("master", "master"), ("knot", "rope")] if not look.shows(part)]
        shown, moves = ~np.isin(roles, hidden), ~np.isin(roles, list(SCENERY))
        sides = sidesOf(trajectories.scene, len(self.recording.actions))
        chase = Chase(trajectories.scene, len(self.recording.actions))
        self.wolves, self.sheep, self._touching = chase.hunters, chase.prey, chase.touching
        person = trajectories.person
        self.steered = [*agentsOf(person), *person.get("partners", ())] if person else []
        """The agents that people steered, which get a ring."""
        self.believedIn = list(trajectories.scene.get("beliefs") or ())
        self.scenery, self.newcomers = np.flatnonzero(shown & ~moves), np.flatnonzero(roles == "newcomer")
        self.landmarks = np.flatnonzero(np.isin(roles, ["landmark", "goal"]))
        self.trueRadii = np.array([body.radius for body in self.bodies])
        self.movers = sorted(np.flatnonzero(shown & moves), key=lambda body: -self.trueRadii[body])
        self.radii = self.trueRadii.copy()
        if not look.shows("sizes"):
            self.radii[moves] = self.trueRadii[moves].max(initial=0)

        spare = cycle(SPARE_COLOURS)
        byRole = {role: COLOURS.get(role) or next(spare) for role in dict.fromkeys(roles[shown].tolist())}
        if not look.shows("colours"):
            byRole = {role: GREY if role in SCENERY else INK for role in byRole}
        self.colours = [byRole.get(body.role, INK) for body in self.bodies]
        self.marksTouches = look.shows("touches") and len(self.wolves) > 0 and len(self.sheep) > 0
        legend = [(role, colour) for role, colour in byRole.items() if role != "knot"]
        isPlain = sides == [["wolf"], ["sheep"]] or len(set(roles[moves])) == 2
        touch = "touch" if isPlain else " touches ".join("/".join(side) for side in sides)
        self.legend = legend + [(touch, AMBER)] * self.marksTouches if look.shows("colours") else []
        ofBeliefs = [BLUE] * (any(BELIEF in own for own in self.recording.notes) and look.shows("beliefs"))
        self.legend += [("believed goal", colour) for colour in ofBeliefs if look.shows("colours")]
        self.inks: Sequence[Colour] = list(dict.fromkeys([INK, GREY, AMBER, ROPE, *byRole.values(), *ofBeliefs]))

    def frames(self, episode: int) -> Iterator[Image]:
        """Draw the start and each frame after it, in one steady view."""
        positions = self._positions(episode)
        view, touching = self._view(positions), self._touching(positions)
        length = max(round(TRAIL_SECONDS / self.frameSeconds), 1)
        strengths = np.linspace(0, 0.7, length + 1)[1:]
        for moment in self._moments(positions):
            canvas, frame = self._backdrop(view, oversample=2), int(moment)
            recent = _between(positions, (moment - np.arange(min(np.ceil(moment), length), -1, -1)).clip(0))
            self._drawTrails(canvas, recent, strengths[length + 1 - len(recent) :])
            self._drawBeliefs(canvas, episode, frame // self.knownPerStep, recent[-1])
            self._drawBodies(canvas, recent[-1], touching[round(moment)])
            self._drawMessages(canvas, self.recording.states[episode, frame // self.knownPerStep], recent[-1])
            yield self._caption(canvas, episode, touching[: frame + 1])

    def still(self, episode: int) -> Image:
        """Draw whole trails that deepen with time, a mark at each touch, and the bodies where they end."""
        positions = self._positions(episode)
        canvas, touching = self._backdrop(self._view(positions), oversample=3), self._touching(positions)
        self._drawTrails(canvas, positions, np.linspace(0.2, 0.8, len(positions) - 1))
        self._drawBodies(canvas, positions[-1], np.zeros_like(touching[-1]))
        self._drawMessages(canvas, self.recording.states[episode, self.recording.lengths[episode]], positions[-1])
        if self.marksTouches:
            for frame, wolf, sheep in np.argwhere(touching):
                if frame > 0 and frame % self.knownPerStep == 0:
                    point = self._contact(positions[frame], self.wolves[wolf], self.sheep[sheep])
                    canvas.disc(point, 5.5 * canvas.hair, INK)
                    canvas.disc(point, 4.5 * canvas.hair, AMBER)
        return self._caption(canvas, episode, touching)

    def paths(self, episode: int) -> dict[str, Array]:
        """Give every body's positions, hidden or not, under names such as wolf0."""
        names = nameBodies(body.role for body in self.bodies)
        positions = self._positions(episode)
        return dict(zip(names, _between(positions, self._moments(positions)).swapaxes(0, 1), strict=True))

    def _moments(self, positions: Array) -> Array:
        """Give the times that are drawn, counted in the known positions."""
        stride = self.knownPerStep / self.framesPerStep
        return (stride * np.arange(int((len(positions) - 1) / stride + 1e-9) + 1)).round(9)

    def _positions(self, episode: int) -> Array:
        steps, numBodies = self.recording.lengths[episode], len(self.bodies)
        positions = self.recording.states[episode, : steps + 1, :numBodies, :2]
        if self.physicsFrames is not None:
            positions = np.concatenate([positions[:1], *self.physicsFrames[episode, :steps, :, :numBodies, :2]])
        if not np.isfinite(positions).all():
            raise BadInput(f"episode {episode} has positions that are not finite")
        return positions

    def _contact(self, positions: Array, wolf: int, sheep: int) -> Array:
        return np.average(positions[[wolf, sheep]], axis=0, weights=self.radii[[sheep, wolf]])

    def _view(self, positions: Array) -> View:
        """Hold the arena and the sheep's whole path, and the others as long as they stay near."""
        if self.look.view is not None:
            return View(self.look.view)
        arena = self.arena
        followed = positions[:, self.sheep if len(self.sheep) else self.movers]
        if self.walls and np.abs(followed).max(initial=0) <= arena + WALL_THICKNESS:
            return View(1.03 * (arena + WALL_THICKNESS))
        margin = self.radii[self.movers].max(initial=0)
        nearby = positions[:, self.movers].clip(-1.5 * arena, 1.5 * arena)
        points = np.concatenate([followed.reshape(-1, 2), nearby.reshape(-1, 2), [[-arena] * 2, [arena] * 2]])
        if np.abs(points).max() + margin <= 1.25 * arena:
            return View(1.25 * arena)  # most episodes share this one, so the arena stays put between them
        low, high = points.min(axis=0), points.max(axis=0)
        return View((high - low).max() / 2 * 1.04 + margin, *(low + high) / 2)

    def _backdrop(self, view: View, oversample: int) -> Canvas:
        canvas = Canvas(view, self.look.size, oversample)
        if self.look.shows("walls") and self.walls:
            canvas.square(self.walls + WALL_THICKNESS, fade(INK, 0.75))
            canvas.square(self.walls, PAPER)
        elif self.look.shows("walls"):
            canvas.line(
                self.arena * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1]]),
                1.5 * canvas.hair,
                fade(GREY, 0.4),
            )
        return canvas

    def _drawTrails(self, canvas: Canvas, positions: Array, strengths: Array) -> None:
        if self.look.shows("trails"):
            for body in self.movers:
                canvas.trail(positions[:, body], 6 * canvas.hair, self.colours[body], strengths.tolist())

    def _drawBeliefs(self, canvas: Canvas, episode: int, step: int, positions: Array) -> None:
        """Join each agent to the bodies that it believes to be the goal: the surer it is, the bolder the line."""
        for agent, notes in enumerate(self.recording.notes if self.believedIn and self.look.shows("beliefs") else ()):
            beliefs = notes[BELIEF][episode, min(step, self.recording.lengths[episode] - 1)] if BELIEF in notes else ()
            for belief, body in sorted(zip(beliefs, self.believedIn, strict=False)):
                if belief > FAINTEST_BELIEF:
                    canvas.line(
                        positions[[agent, body]], (1 + 2 * belief) * canvas.hair, fade(BLUE, 0.1 + 0.6 * belief)
                    )

    def _drawBodies(self, canvas: Canvas, positions: Array, touching: Array) -> None:
        if self.look.shows("colours"):
            for pair in self.goals:
                canvas.line(positions[pair], canvas.hair, fade(self.colours[pair[1]], 0.4))
            for body in self.newcomers:
                canvas.disc(positions[body], self.radii[body] + 9 * canvas.hair, fade(self.colours[body], 0.3))
        for body in self.scenery:
            canvas.disc(positions[body], self.radii[body], self.colours[body])
        if self.marksTouches:
            for sheep in self.sheep[touching.any(axis=0)]:
                canvas.disc(positions[sheep], self.radii[sheep] + 17 * canvas.hair, fade(AMBER, 0.35))
                canvas.disc(positions[sheep], self.radii[sheep] + 9 * canvas.hair, AMBER)
        if self.rope and self.look.shows("rope"):
            canvas.line(positions[self.rope], 2.5 * canvas.hair, ROPE if self.look.shows("colours") else GREY)
        for body in self.movers:
            canvas.disc(positions[body], self.radii[body], self.colours[body])
            if self.look.shows("trails"):
                canvas.pointAt(positions[body], self.radii[body], self.colours[body])
        for agent in self.steered if self.look.shows("text") else ():
            ring = (self.radii[agent] + 6 * canvas.hair) * np.exp(2j * np.pi * np.linspace(0, 1, 33))
            canvas.line(positions[agent] + np.column_stack([ring.real, ring.imag]), 2 * canvas.hair, INK)
        for body in self.landmarks:  # a pin, since an agent that arrives would hide it
            canvas.disc(positions[body], 4 * canvas.hair, self.colours[body])

    def _drawMessages(self, canvas: Canvas, state: Array, positions: Array) -> None:
        """Draw each as bars from 0 to 1, above its body and any earlier ones."""
        unit, below = 14 * canvas.hair, self.radii + 6 * canvas.hair
        for body, row, size, label in self.messages if self.look.shows("text") else ():
            corner, below[body] = positions[body] + (-size * unit / 2, below[body]), below[body] + 2.4 * unit
            for place, share in enumerate(state[row, :size].clip(0, 1)):
                for height, strength in ((1, 0.15), (share, 1))[: 1 + (share > 0.02)]:
                    bar = [[place, 0], [place + 0.8, 0], [place + 0.8, 2 * height], [place, 2 * height]]
                    canvas.polygon(corner + unit * np.array(bar), fade(self.colours[body], strength))
            canvas.write(label, corner + unit * np.array([size + 0.2, 1]), 2 * unit)

    def _caption(self, canvas: Canvas, episode: int, touchingSoFar: Array) -> Image:
        if not self.look.shows("text"):
            return canvas.finish()
        seconds = (len(touchingSoFar) - 1) * self.frameSeconds
        touches = touchingSoFar[self.knownPerStep :: self.knownPerStep].sum()  # after each step, as evaluation counts
        tally = f"touches: {touches}" if self.marksTouches else ""
        return addCaptions(canvas.finish(), f"episode {episode}     {seconds:.1f} s", tally, self.legend)
