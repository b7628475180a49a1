"""Action masks of PettingZoo worlds."""

import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from worlds import tasks

import rlcompose as rl
from rlcompose.environment.external import buildGymnasiumWorld, buildPettingZooWorld
from rlcompose.environment.external.parallel import WorldAsParallelEnv


class Turns:
    """Two players, of whom each may take only the time's choice or the last. Any other is an error."""

    possible_agents, max_cycles = ("a_0", "a_1"), 4

    def __init__(self, where, size=3):
        self.where, self.size = where, size

    def observation_space(self, agent):
        seen = spaces.Box(0, 9, (1,))
        return spaces.Dict(observation=seen, action_mask=spaces.MultiBinary(3)) if self.where == "observation" else seen

    def action_space(self, agent):
        return spaces.Discrete(3)

    def _told(self):
        seen, mask = np.float32([self.time]), np.int8([self.time % 2 == 0, self.time % 2, 1])[: self.size]
        if self.where == "observation":
            return [dict.fromkeys(self.agents, own) for own in ({"observation": seen, "action_mask": mask}, {})]
        return [dict.fromkeys(self.agents, own) for own in (seen, {"action_mask": mask})]

    def reset(self, seed=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self._told()

    def step(self, actions):
        assert all(action in (self.time % 2, 2) for action in actions.values())
        self.time += 1
        (seen, infos), no = self._told(), dict.fromkeys(self.agents, False)
        return seen, {agent: float(action) for agent, action in actions.items()}, no, {"__all__": self.time == 4}, infos


@pytest.fixture(autouse=True)
def _module(monkeypatch):
    monkeypatch.setitem(sys.modules, "turns", SimpleNamespace(parallel_env=Turns))


@pytest.mark.parametrize("where", ["observation", "info"])
def test_a_mask_ends_the_observation_and_random_play_keeps_to_it(where):
    world = buildPettingZooWorld("turns", {"where": where}, rng := np.random.default_rng(0))
    assert world.actionSpaces == [rl.Choices(3, hard=True, masked=True)] * 2
    played = rl.playEpisodes(world, [], world.matchups["random"], 50, rng)
    assert world.observe(played.states[0])[0][:2].tolist() == [[0, 1, 0, 1], [1, 0, 1, 1]]
    assert played.actions[0][..., 2].mean() == pytest.approx(0.5, abs=0.1)


def test_a_mask_of_another_length_is_refused():
    with pytest.raises(rl.BadInput, match="a 0 or 1 for each of 3 choices"):
        buildPettingZooWorld("turns", {"where": "info", "size": 2}, np.random.default_rng(0))


def test_our_masks_go_out_in_the_infos():
    env = WorldAsParallelEnv(lambda generators: tasks.doors(True)(None, generators))
    seen, infos = env.reset(seed=3)
    assert seen["one_0"][env.action_space("one_0").sample(infos["one_0"]["action_mask"])] == 1


class Asked(Turns):
    """It gives its masks only when a method is asked: for one agent, or for all."""

    def __init__(self, where):
        super().__init__(where)
        ofOne = lambda agent: Turns._told(self)[1][agent]["action_mask"]
        self.action_masks = ofOne if where == "one" else lambda: {agent: ofOne(agent) for agent in self.agents}

    def _told(self):
        return super()._told()[0], {}


@pytest.mark.parametrize("where", ["one", "all"])
def test_a_method_of_a_parallel_environment_gives_the_masks(where, monkeypatch):
    monkeypatch.setitem(sys.modules, "turns", SimpleNamespace(parallel_env=Asked))
    world = buildPettingZooWorld("turns", {"where": where}, rng := np.random.default_rng(0))
    played = rl.playEpisodes(world, [], world.matchups["random"], 5, rng)
    assert world.observe(played.states[0])[1][:2].tolist() == [[0, 1, 0, 1], [1, 0, 1, 1]]


class Dials(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.MultiDiscrete([[2, 3], [1, 2]])

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action.tolist() == [[1, 2], [0, 0]]), True, False, {}


class Locked(gymnasium.Wrapper):
    def action_masks(self):
        return (np.int8([0, 1]), np.int8([0, 0, 1])), (np.int8([1]), np.int8([1, 0]))


def test_a_wrappers_method_gives_a_nested_mask(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Dials-v0", lambda: Locked(Dials()))
    monkeypatch.setitem(gymnasium.registry, "Dials-v0", spec)
    world = buildGymnasiumWorld("Dials-v0", {}, rng := np.random.default_rng(0))
    assert rl.playEpisodes(world, [], world.matchups["random"], 10, rng).rewards.min() == 1
    assert not buildGymnasiumWorld("Dials-v0", {}, rng, formerRules=True).actionSpaces[0].masked


def test_a_mask_deep_in_the_observation_is_found():
    space = spaces.Dict(own=spaces.Dict(action_mask=spaces.MultiBinary(2), at=spaces.Discrete(2)))
    arguments = {"space": space, "seen": {"own": {"action_mask": [0, 1], "at": 0}}}
    world = buildPettingZooWorld("worlds.sloppy", arguments, np.random.default_rng(0))
    assert world.observe(world.reset())[0].tolist() == [1, 0, 0, 1]
