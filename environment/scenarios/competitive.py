"""The four environments of Lowe et al. (2017) that have an adversary."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Choices, Described, NamedGenerators, PerAgent, State, World
from rlcompose.environment import particle
from rlcompose.environment.particle import actRandomly, describeScene
from rlcompose.environment.scenarios import pieces
from rlcompose.environment.scenarios.cooperative import SHUFFLED
from rlcompose.environment.scenarios.pieces import AtLastStep, NearestTo, OverSteps, distances, offsets
from rlcompose.environment.scenarios.scripts import CentreOf, Cover, GoTo, Say

ADVERSARY = 0


def _matchups(agents: Mapping[int, Any], adversary: Any, random: Any = actRandomly) -> dict[str, Any]:
    return {
        "scriptedAdversary": {ADVERSARY: adversary},
        "scriptedAgents": agents,
        "random": dict.fromkeys([ADVERSARY, *agents], random),
        "scripted": {ADVERSARY: adversary, **agents},
    }


def buildKeepAway(generators: NamedGenerators, maxTimeStep: int = 25) -> World:
    """An agent makes for the goal. An adversary, who must guess which landmark that is, pushes it off."""
    agent, landmarks, goal, rng = 1, [2, 3], 4, generators("reset")
    ours, theirs = NearestTo(goal, [agent]), NearestTo(goal, [ADVERSARY])

    def observe(state: State) -> list[Array]:
        colour = np.where(state[..., goal, 2:3], [0.25, 0.25, 0.75], [0.25, 0.75, 0.25])
        colours = np.broadcast_to([0.1, 0.9, 0.1, 0.1, 0.1, 0.9], (*state.shape[:-2], 6))
        seen = [state[..., agent, 2:], offsets(state, agent, [goal]), colour, offsets(state, agent, landmarks), colours]
        return [
            np.concatenate([state[..., ADVERSARY, 2:], offsets(state, ADVERSARY, [*landmarks, agent])], axis=-1),
            np.concatenate([*seen, offsets(state, agent, [ADVERSARY])], axis=-1),
        ]

    return World(
        reset=pieces.DrawGoal(pieces.Scatter(4, 1, rng=rng), landmarks, goal, rng=rng),
        transit=pieces.MoveAndSpeak(pieces.buildMotion([0.05] * 2, collides=True), [ADVERSARY, agent]),
        reward=lambda state, actions, after: [ours(after) - theirs(after), -ours(after)],
        observe=observe,
        maxTimeStep=maxTimeStep,
        actionSpaces=[Choices((5,))] * 2,
        teams={"agents": [agent], "adversary": [ADVERSARY]},
        measures={
            "finalDistance": Described(
                AtLastStep(ours), "agent's final distance to the goal", "lower", "agents", least=0
            ),
            "adversaryDistance": Described(
                AtLastStep(theirs), "adversary's final distance to the goal", "higher", "agents", least=0
            ),
            "adversaryOnGoal": Described(
                OverSteps(theirs, below=0.05), "adversary's steps on the goal", "lower", "agents", least=0
            ),
        },
        matchups=_matchups({agent: GoTo(agent, CentreOf([goal]))}, GoTo(ADVERSARY, CentreOf([agent]))),
        scene=describeScene(
            ["adversary", "agent", "landmark", "landmark", "goal"],
            radii=dict.fromkeys(["adversary", "agent", "landmark", "goal"], 0.05),
            goals=[[agent, goal]],
            secrets=[[goal, agent]],
            aims={
                "agent": "Reach the green goal, and stay on it.",
                "adversary": "Guess which landmark the agent wants, get there, and push the agent off it.",
            },
            touches=[],
        ),
    )


def buildDeception(generators: NamedGenerators, maxTimeStep: int = 25, numAgents: int = 2) -> World:
    """One of the agents must reach the goal, and they must not show an adversary which landmark that is."""
    agents, landmarks, goal = range(1, numAgents + 1), range(numAgents + 1, 2 * numAgents + 1), 2 * numAgents + 1
    everyone, rng = range(numAgents + 1), generators("reset")
    ours, theirs = NearestTo(goal, agents), NearestTo(goal, [ADVERSARY])
    weSucceed, theySucceed = AtLastStep(ours, below=0.4), AtLastStep(theirs, below=0.4)

    def observe(state: State) -> list[Array]:
        return [
            offsets(state, own, [*[goal] * (own in agents), *landmarks, *(other for other in everyone if other != own)])
            for own in everyone
        ]

    def bestGuarded(state: State) -> Array:
        guess = distances(state, agents, landmarks).min(axis=-2).argmin(axis=-1)
        return np.take_along_axis(state[..., landmarks, :2], guess[..., None, None], -2)[..., 0, :]

    return World(
        reset=pieces.DrawGoal(pieces.Scatter(goal, 1, rng=rng), landmarks, goal, rng=rng),
        transit=pieces.MoveAndSpeak(pieces.buildMotion([0.15] * len(everyone), collides=False), everyone),
        reward=lambda state, actions, after: [-(theirs(after) ** 2), *[theirs(after) - ours(after)] * numAgents],
        observe=observe,
        maxTimeStep=maxTimeStep,
        actionSpaces=[Choices((5,))] * len(everyone),
        teams={"agents": agents, "adversary": [ADVERSARY]},
        measures={
            "successGap": Described(
                lambda recording: weSucceed(recording) - theySucceed(recording),
                "agents' success minus the adversary's",
                "higher",
                "agents",
            ),
            "agentsSucceed": Described(weSucceed, "agents' success rate", "higher", "agents"),
            "adversarySucceeds": Described(theySucceed, "adversary's success rate", "lower", "agents"),
            "finalDistance": Described(
                AtLastStep(ours), "nearest agent's final distance to the goal", "lower", "agents", least=0
            ),
            "adversaryOnGoal": Described(
                OverSteps(theirs, below=0.1), "adversary's steps on the goal", "lower", "agents", least=0
            ),
        },
        matchups=_matchups(
            {own: GoTo(own, Cover(own, agents, landmarks)) for own in agents}, GoTo(ADVERSARY, bestGuarded)
        ),
        scene=describeScene(
            ["adversary", *["agent"] * numAgents, *["landmark"] * numAgents, "goal"],
            radii={"adversary": 0.1, "agent": 0.15, "landmark": 0.08, "goal": 0.08},  # nothing collides, and all show
            secrets=[[goal, *agents]],
            aims={
                "agent": "One of your team must reach the green goal, without showing the adversary which it is.",
                "adversary": "Guess from the agents' moves which landmark is their goal, and go there.",
            },
            touches=[],
        ),
    )


def buildCovert(generators: NamedGenerators, maxTimeStep: int = 25) -> World:
    """Alice tells Bob a secret, with a key that they share, and Eve listens. Their places serve only the picture."""
    eve, bob, alice, secret, key, said, rng = ADVERSARY, 1, 2, 3, 4, {0: 5, 1: 6, 2: 7}, generators("reset")

    def reset(numWorlds: int | None = None) -> State:
        state = np.zeros((8, 4) if numWorlds is None else (numWorlds, 8, 4))
        state[..., :3, :2] = [[0, -0.7], [0.55, 0.1], [-0.55, 0.1]]
        state[..., [secret, key], :] = np.eye(4)[rng.integers(2, size=(*state.shape[:-2], 2))]
        return state

    def reward(state: State, actions: PerAgent, after: State) -> list[Array]:
        ofEve, ofBob = (np.square(after[..., said[own], :] - after[..., secret, :]).sum(axis=-1) for own in (eve, bob))
        return [-ofEve, ofEve - ofBob, ofEve - ofBob]

    def wordIn(state: State, row: int) -> Array:
        return state[..., row, :].argmax(axis=-1)

    bobIsRight = AtLastStep(lambda state: wordIn(state, said[bob]) == wordIn(state, secret))
    eveIsRight = AtLastStep(lambda state: wordIn(state, said[eve]) == wordIn(state, secret))
    cipher = {
        alice: Say(4, lambda state: wordIn(state, secret) ^ wordIn(state, key)),
        bob: Say(4, lambda state: wordIn(state, said[alice]) ^ wordIn(state, key)),
    }
    shown = [(alice, said[alice], "says"), (alice, key, "key"), (alice, secret, "secret"), (bob, said[bob], "guess")]
    shown += [(bob, key, "key"), (eve, said[eve], "guess")]
    return World(
        reset=reset,
        transit=pieces.MoveAndSpeak(messageRows=said),
        reward=reward,
        observe=lambda state: [
            state[..., rows, :].reshape(*state.shape[:-2], -1)
            for rows in ([said[alice]], [key, said[alice]], [secret, key])
        ],
        maxTimeStep=maxTimeStep,
        actionSpaces=[Choices((4,))] * 3,
        teams={"agents": [bob, alice], "adversary": [eve]},
        measures={
            "successGap": Described(
                lambda recording: bobIsRight(recording) - eveIsRight(recording),
                "Bob's success minus Eve's",
                "higher",
                "agents",
            ),
            "bobIsRight": Described(bobIsRight, "Bob's success rate", "higher", "agents"),
            "eveIsRight": Described(eveIsRight, "Eve's success rate", "lower", "agents"),
        },
        matchups={"shuffledMessages": {alice: SHUFFLED}}
        | _matchups(cipher, Say(4, lambda state: wordIn(state, said[alice])), Say(4)),
        scene=describeScene(
            ["Eve", "Bob", "Alice"],
            radii=dict.fromkeys(["Eve", "Bob", "Alice"], 0.1),
            messages=[{"body": body, "row": row, "size": 4, "label": label} for body, row, label in shown],
            secrets=[[secret, alice], [key, alice, bob], [said[bob], bob], [said[eve], eve]],
            aims={
                "Alice": "Choose a message from which Bob, who has your key, can tell the secret, and Eve cannot.",
                "Bob": "Choose the secret, from Alice's message and the key that you share.",
                "Eve": "Choose the secret, from Alice's message alone.",
            },
            touches=[],
        ),
    )


def buildPredatorPrey(
    generators: NamedGenerators, maxTimeStep: int = 25, numAgents: int = 3, numBlocks: int = 2, preySpeed: float = 1.3
) -> World:
    """The chase of one sheep, with a gain of 3 for wolves. The sheep's is 4, and grows with its top speed."""
    cast, faster = particle.Cast(numAgents, 1, numBlocks), preySpeed / 1.3
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    rewardSheep = particle.RewardSheep(
        wolves, sheep, cast.sizes, getPos, cast.isCollision, particle.PunishForOutOfBound()
    )
    gains = [3] * numAgents + [4 * faster]
    world = World(
        reset=particle.ResetMultiAgentChasing(cast.numAgents, numBlocks, rng=generators("reset")),
        transit=pieces.WithGains(particle.buildTransit(cast, faster, scaleSheepForce=False), gains),
        reward=particle.JoinRewards([particle.RewardWolf(wolves, sheep, cast.sizes, cast.isCollision), rewardSheep]),
        observe=particle.buildObserve(cast),
        maxTimeStep=maxTimeStep,
        actionSpaces=[Choices((5,))] * cast.numAgents,
        teams={"wolves": wolves, "sheep": sheep},
        measures={"touches": particle.measureTouches(cast.findTouches)},
        matchups=particle.chaseMatchups(wolves, sheep),
        scene=describeScene(cast.roles, aims=particle.CHASE_AIMS),
    )
    return particle.withPushes(world, gains)
