import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal
from pettingzoo.test import parallel_api_test, parallel_seed_test

from rlcompose import Generators
from rlcompose.contracts import Choices, World
from rlcompose.environment import particle
from rlcompose.environment.external import asParallelEnv, buildPettingZooWorld
from rlcompose.environment.pendulum import buildPendulum
from rlcompose.environment.radio import Site, buildRadio
from rlcompose.errors import BadInput

CAST = particle.Cast(3, 1, 2)
NAMES = ["wolves_0", "wolves_1", "wolves_2", "sheep_0"]


@pytest.fixture(autouse=True)
def smallWorlds(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def buildChase(generators):
    position = particle.getPosFromAgentState
    teams, touch = (CAST.wolvesID, CAST.sheepsID, CAST.sizes), particle.IsCollision(position)
    wolves = particle.RewardWolf(*teams, touch)
    sheep = particle.RewardSheep(*teams, position, touch, particle.PunishForOutOfBound())
    return World(
        reset=particle.ResetMultiAgentChasing(4, 2, rng=generators("reset")),
        transit=particle.buildTransit(CAST),
        reward=lambda *step: wolves(*step) + sheep(*step),
        observe=particle.buildObserve(CAST),
        maxTimeStep=25,
        actionSpaces=[Choices((5,))] * 4,
        teams={"wolves": CAST.wolvesID, "sheep": CAST.sheepsID},
    )


def imported(env):
    return lambda generators: buildPettingZooWorld(env, {}, generators("reset"))


def stepRandomly(env):
    return env.step({agent: env.action_space(agent).sample() for agent in env.agents})


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "build",
    [
        buildChase,
        lambda generators: buildPendulum(generators("reset")),
        *map(imported, ["worlds.leavers", "worlds.mixed", "worlds.moveAndSpeak"]),
    ],
)
def test_pettingzoos_own_checks_pass(build):
    parallel_api_test(asParallelEnv(build))
    parallel_seed_test(lambda: asParallelEnv(build))


def test_a_step_is_the_worlds_own_with_weights_scaled_to_sum_to_one():
    env, world = asParallelEnv(buildChase), buildChase(lambda name: None)
    env.reset(seed=0)
    state = env.state().reshape(6, 4)
    given = [[0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [0, 0, 9, 0, -1], [0.1, 0.2, 0.3, 0.4, 0]]
    meant = [[0, 0.5, 0, 0.5, 0], [0.2] * 5, [0, 0, 1, 0, 0], given[3]]
    seen, rewards, *_ = env.step(dict(zip(NAMES, given, strict=True)))
    nextState = world.transit(state, meant)
    assert_allclose(list(rewards.values()), world.reward(state, meant, nextState), atol=1e-5)
    for agent, view in zip(NAMES, world.observe(nextState), strict=True):
        assert env.observation_space(agent).contains(seen[agent])
        assert_allclose(seen[agent], view, atol=1e-5)


def test_the_time_limit_truncates():
    env = asParallelEnv(buildChase)
    env.reset()
    for step in range(1, 26):
        _, _, terminated, truncated, _ = stepRandomly(env)
        assert (terminated, truncated) == (dict.fromkeys(NAMES, False), dict.fromkeys(NAMES, step == 25))
    with pytest.raises(BadInput, match="reset"):
        stepRandomly(env)


def test_one_true_entry_of_is_terminal_terminates_all_even_at_the_time_limit():
    ending = {"isTerminal": lambda state: [False, False, False, True], "maxTimeStep": 1}
    env = asParallelEnv(lambda generators: replace(buildChase(generators), **ending))
    env.reset()
    assert stepRandomly(env)[2:4] == (dict.fromkeys(NAMES, True), dict.fromkeys(NAMES, False))
    assert env.agents == []


def test_agents_leave_one_by_one_as_their_status_says():
    env = asParallelEnv(imported("worlds.leavers"))
    env.reset()
    _, second, third = (stepRandomly(env) for _ in range(3))
    assert (second[1]["quitter_0"], second[2]["quitter_0"]) == (5, True)
    assert third[3] == {"sleeper_0": True, "stayer_0": False}


def test_hard_choices_are_discrete_spaces():
    assert asParallelEnv(imported("worlds.mixed")).action_space("picker_0") == spaces.Discrete(3)
    env = asParallelEnv(imported("worlds.moveAndSpeak"))
    assert env.action_space("talker_0") == spaces.MultiDiscrete([5, 10])
    seen, _ = env.reset()
    rewards = env.step({agent: [cue[:5].argmax(), cue[5:].argmax()] for agent, cue in seen.items()})[1]
    assert rewards == {"talker_0": 2, "talker_1": 2}


def test_a_seed_fixes_the_episodes_that_follow_it():
    env = asParallelEnv(buildChase)
    starts = [env.reset(seed=seed)[0]["sheep_0"] for seed in (1, None, 2, 1, None)]
    assert_array_equal(starts[:2], starts[3:])
    assert len(np.unique(starts, axis=0)) == 3


def test_a_seed_gives_the_streams_that_it_gives_a_run():
    env = asParallelEnv(buildChase)
    env.reset(seed=7)
    assert_allclose(env.state(), buildChase(Generators(7)).reset().ravel(), atol=1e-6)


def test_picks_are_refused_since_no_space_says_which_are_legal():
    with pytest.raises(BadInput, match="Picks"):
        asParallelEnv(lambda generators: buildRadio(Site(), generators("radio")))


def test_a_missing_pettingzoo_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(BadInput, match=r"\[pettingzoo\]"):
        asParallelEnv(buildChase)
