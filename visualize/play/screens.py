"""What the page is told to show, as JSON values."""

import string
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Recording
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import LEARNED
from rlcompose.play.participant import PERSON
from rlcompose.play.trial import POINTS, Trial
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.plots.labels import Labels
from rlcompose.visualize.scenes.discs import PaintDiscs
from rlcompose.visualize.scenes.look import Look


class Stage:
    """A trial's scene as the people at one screen may see it, who steer some `agents`.

    It lacks the hidden cues, what only other agents know, and the agents that are out of sight.
    """

    def __init__(self, trial: Trial, agents: Sequence[int], hide: Collection[str], showsAll: bool = False) -> None:
        world, self._trial, self._agents, self._look = trial.world, trial, list(agents), Look(hide=hide)
        start = Recording(
            trial.state[:, None], [np.zeros(0)] * len(world.actionSpaces), np.zeros((1, 0, 0)), np.zeros(1, int)
        )
        self._paint = paint = PaintDiscs(Trajectories(start, world.scene), self._look)
        secrets = () if showsAll else world.scene.get("secrets", ())
        secret, *others = ({row for row, *knowing in secrets if agent not in knowing} for agent in agents)
        self._sight = None if showsAll else world.scene.get("sight")
        if any(own != secret for own in others) or (others and self._sight):
            raise BadInput("these agents may not see the same, so their players cannot share a screen")
        self._shown = [int(body) for body in (*paint.scenery, *paint.movers) if body not in secret]
        self._shown += [agent for agent in agents if agent not in self._shown]
        self._messages = [own for own in paint.messages if own[1] not in secret]
        self._showsPoints = self._look.shows("text") and not secret  # they would give a secret away

    def _choicesOf(self, agent: int) -> list[list[str]]:
        """Name each choice of each part that is picked, as the environment does or else by its number."""
        steer, names = self._trial.game.steers[agent], list(self._trial.world.actionNames.get(agent, ()))
        edges = np.cumsum([len(steer.space.low) - sum(steer.choices), *steer.choices])
        return [
            names[at : at + size] or [str(1 + own) for own in range(size)]
            for at, size in zip(edges, steer.choices, strict=False)
        ]

    def describe(self) -> dict[str, Any]:
        """Give what stays the same all trial. Bodies are numbered as they are drawn."""
        paint, shows, trial = self._paint, self._look.shows, self._trial
        place = {body: place for place, body in enumerate(self._shown)}

        def placed(bodies: Any) -> list[int]:
            return [place[body] for body in bodies if body in place]

        roles = {paint.bodies[body].role for body in self._shown}
        landmarks = [body for body in self._shown if paint.bodies[body].role == "landmark"]
        letters = dict(zip(landmarks, string.ascii_uppercase, strict=False)) if paint.messages and shows("text") else {}
        return {
            "bodies": [
                {
                    "radius": paint.radii[body],
                    "reach": paint.trueRadii[body] if paint.marksTouches else 0,
                    "colour": paint.colours[body],
                    "moves": body in paint.movers,
                    "letter": letters.get(body, ""),
                }
                for body in self._shown
            ],
            "seats": [
                {"body": place[agent], "moves": trial.game.steers[agent].moves, "choices": self._choicesOf(agent)}
                for agent in self._agents
            ],
            "arena": paint.arena,
            "sight": self._sight,
            "border": ("walls" if paint.walls else "line") if shows("walls") else None,
            "rope": placed(paint.rope) if shows("rope") else [],
            "goals": [pair for pair in map(placed, paint.goals) if len(pair) == 2 and shows("colours")],
            "pins": placed(paint.landmarks),
            "touches": [placed(paint.wolves), placed(paint.sheep)] if paint.marksTouches else [[], []],
            "speakers": [f"{paint.bodies[body].role} {label}" for body, _, _, label in self._messages],
            "legend": [entry for entry in paint.legend if entry[0] in roles and shows("text")],
            "trails": shows("trails"),
            "text": shows("text"),
            "stepSeconds": trial.world.scene["stepSeconds"],
            "numSteps": trial.game.numSteps,
        }

    def moment(self, frames: Array) -> dict[str, Any]:
        """Give the positions in some frames, with None for an agent out of sight, and the messages and the points."""
        trial, places = self._trial, frames[:, self._shown, :2].round(4).tolist()
        if self._sight:
            bodies = trial.state[0, : len(trial.points), :2]
            isFar = np.linalg.norm(bodies - bodies[self._agents[0]], axis=1) > self._sight
            hidden = [place for place, body in enumerate(self._shown) if body < len(isFar) and isFar[body]]
            places = [[None if place in hidden else own for place, own in enumerate(frame)] for frame in places]
        said = [trial.state[0, row, :size].round(3).tolist() for _, row, size, _ in self._messages]
        points = trial.points[self._agents].round(2).tolist() if self._showsPoints else []
        return {"step": trial.numSteps, "points": points, "frames": places, "said": said}

    def revealed(self) -> dict[str, Any]:
        """Give the stage and its last moment once the trial is over, with the secrets, so that a person can learn."""
        whole = Stage(self._trial, self._agents, self._look.hide, showsAll=True)
        return {"stage": whole.describe(), "moment": whole.moment(self._trial.state)}

    def aim(self) -> str:
        """Say what each steered role is to do, where the protocol has no instructions of its own."""
        paint, aims = self._paint, self._trial.world.scene.get("aims", {})
        roles = {paint.bodies[agent].role: agent for agent in self._agents} if self._look.shows("text") else {}

        def usual(agent: int) -> str:
            if paint.marksTouches and agent in (*paint.wolves, *paint.sheep):
                verb, other = (
                    ("Catch", paint.sheep[0]) if agent in paint.wolves else ("Keep away from", paint.wolves[0])
                )
                return f"{verb} every {paint.bodies[other].role}."
            return "Earn as many points as you can."

        return " ".join(f"Your role: {role}. {aims.get(role) or usual(agent)}" for role, agent in roles.items())


def scoreTable(means: Mapping[str, Mapping[str, float | None]], isGroup: bool = False) -> list[list[str]]:
    """Lay out the last screen: the mean points of a trial, for the person and for others in their place."""
    labels = Labels({PERSON: "You", LEARNED: "Trained agents alone" if isGroup else "The trained agent"})
    points = {who: own[POINTS] or 0 for who, own in means.items()}
    digits = 0 if max(map(abs, points.values())) >= 100 else 1

    def row(who: str) -> list[str]:
        title = labels.title(who) if who in labels.own else f"A simple rule: {labels.word(who)}"
        return [title, f"{round(points[who], digits) + 0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")]

    return list(map(row, means))
