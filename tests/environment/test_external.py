import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from mpe2 import simple_speaker_listener_v4
from numpy.testing import assert_allclose, assert_array_equal

from rlcompose.contracts import Bounded, Choices, Recording, Status
from rlcompose.environment.external import buildGymnasiumWorld, buildPettingZooWorld, renderEpisode
from rlcompose.environment.external.conventions import Conventions
from rlcompose.environment.external.trust import requireTrusted
from rlcompose.errors import BadInput

PLAYING, TERMINATED, TRUNCATED = Status


@pytest.fixture(autouse=True)
def smallWorlds(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def gym(env, maxTimeStep=None, **arguments):
    return buildGymnasiumWorld(env, arguments, np.random.default_rng(0), maxTimeStep)


def zoo(env, maxTimeStep=None, **arguments):
    return buildPettingZooWorld(env, arguments, np.random.default_rng(0), maxTimeStep)


def play(world, numWorlds=1, steps=None):
    """Record random play for a fixed number of steps, going on with the whole batch when worlds have ended."""
    rng, states, actions, rewards = np.random.default_rng(1), [world.reset(numWorlds)], [], []
    for _ in range(steps or world.maxTimeStep):
        states[-1].flags.writeable = False
        actions.append([policy(states[-1], rng) for policy in world.matchups["random"].values()])
        states.append(world.transit(states[-1], actions[-1]))
        rewards.append(np.stack(world.reward(states[-2], actions[-1], states[-1]), axis=-1))
    states = np.stack(states, axis=1)
    lengths = np.any(np.array(world.agentStatus(states[:, :-1])) == PLAYING, axis=0).sum(axis=1)
    byAgent = [np.stack(ofAgent, axis=1) for ofAgent in zip(*actions, strict=True)]
    return Recording(states, byAgent, np.stack(rewards, axis=1), lengths)


class TestPlaying:
    @pytest.mark.parametrize("env", ["Pendulum-v1", "MountainCarContinuous-v0", "Hopper-v5"])
    def test_each_world_of_a_batch_equals_gymnasium_played_by_hand(self, env):
        world = gym(env, 40)
        recording = play(world, 3)
        (seen,) = world.observe(recording.states)
        for episode, length in enumerate(recording.lengths):
            reference = gymnasium.make(env, max_episode_steps=40)
            assert_array_equal(seen[episode, 0], reference.reset(seed=int(recording.states[episode, 0, 0]))[0])
            for step in range(length):
                view, reward, *ended, _ = reference.step(np.float32(recording.actions[0][episode, step]))
                assert_array_equal(seen[episode, step + 1], view)
                assert recording.rewards[episode, step, 0] == reward
                assert any(ended) == (step == length - 1)

    def test_unequal_agents_equal_mpe2_played_by_hand(self):
        world, reference = zoo("mpe2.simple_speaker_listener_v4"), simple_speaker_listener_v4.parallel_env()
        assert world.actionSpaces == [Choices((3,), hard=True), Choices((5,), hard=True)]
        recording = play(world)
        reference.reset(seed=int(recording.states[0, 0, 0]))
        for step in range(25):
            chosen = [ofAgent[0, step].argmax() for ofAgent in recording.actions]
            seen, rewards, *_ = reference.step(dict(zip(reference.agents, chosen, strict=True)))
            for ours, theirs in zip(world.observe(recording.states[0, step + 1]), seen.values(), strict=True):
                assert_array_equal(ours, theirs)
            assert recording.rewards[0, step].tolist() == list(rewards.values())
        assert world.agentStatus(recording.states[0, -1]) == [TRUNCATED, TRUNCATED]

    @pytest.mark.parametrize(
        ("build", "env"),
        [(buildGymnasiumWorld, "Hopper-v5"), (buildPettingZooWorld, "mpe2.simple_world_comm_v3")],
    )
    @pytest.mark.parametrize("stepsBefore", [3, 30])
    def test_the_generator_is_all_that_a_reused_instance_needs_to_equal_a_new_one(self, build, env, stepsBefore):
        rng, restored = np.random.default_rng(0), np.random.default_rng()
        used = build(env, {}, rng)
        play(used, 3, stepsBefore)
        restored.bit_generator.state = rng.bit_generator.state
        assert_array_equal(play(used, 2, 10).states, play(build(env, {}, restored), 2, 10).states)

    def test_one_world_has_no_leading_axis_and_equals_a_batch_of_one(self):
        world, batch = zoo("worlds.mixed"), play(zoo("worlds.mixed"))
        state = world.reset()
        assert (state.dtype, state.shape) == (np.float64, (1 + 2 + 2 + 1 + 7,))
        assert [policy(state, np.random.default_rng()).shape for policy in world.matchups["random"].values()] == [
            (3,),
            (2,),
        ]
        actions = [ofAgent[0, 0] for ofAgent in batch.actions]
        nextState = world.transit(state, actions)
        assert_array_equal(nextState, batch.states[0, 1])
        assert world.reward(state, actions, nextState) == batch.rewards[0, 0].tolist()

    def test_an_agent_that_leaves_keeps_its_last_reward_and_view_and_then_sees_zeros(self):
        world = zoo("worlds.leavers", max_cycles=5)
        recording = play(world, steps=6)
        assert recording.rewards[0].T.tolist() == [[1, 5, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 0]]
        assert np.squeeze(world.observe(recording.states)).tolist() == [
            [0, 1, 2, 0, 0, 0, 0],
            [0, 1, 2, 3, 0, 0, 0],
            [0, 1, 2, 3, 4, 5, 5],
        ]
        assert_array_equal(
            world.agentStatus(recording.states[0]),
            [[PLAYING] * 2 + [TERMINATED] * 5, [PLAYING] * 3 + [TRUNCATED] * 4, [PLAYING] * 5 + [TRUNCATED] * 2],
        )
        assert not world.isTerminal(recording.states[0, -1])

    def test_an_agent_that_vanishes_without_a_word_has_terminated(self):
        world = zoo("worlds.awkward", fault="vanishes")
        states = play(world).states[0]
        assert world.agentStatus(states)[1].tolist() == [PLAYING] * 2 + [TERMINATED] * 3
        assert world.observe(states[2])[1] == world.observe(states[1])[1]

    def test_worlds_that_end_early_stand_still_while_the_others_go_on(self):
        world = zoo("worlds.leavers", staggered=True)
        recording = play(world, 20, steps=8)
        assert set(recording.lengths) == {4, 5, 6, 7}
        assert_array_equal(world.observe(recording.states)[2][..., 0], np.minimum(range(9), recording.lengths[:, None]))
        assert_array_equal(recording.rewards[..., 2], recording.played)

    @pytest.mark.parametrize(("terminalStep", "status"), [(None, TRUNCATED), (5, TERMINATED), (8, TERMINATED)])
    def test_a_time_limit_truncates_unless_that_step_terminates(self, terminalStep, status):
        world = gym("worlds.single:Steady-v0", terminalStep=terminalStep)
        recording = play(world)
        assert recording.lengths[0] == (terminalStep or 8)
        assert world.agentStatus(recording.states[0, -1]) == [status]

    def test_a_state_from_an_earlier_batch_or_a_part_of_one_is_refused(self):
        world = gym("Pendulum-v1")
        earlier, latest = world.reset(2), world.reset(2)
        for state in (earlier, latest[1]):
            with pytest.raises(ValueError, match="latest reset"):
                world.transit(state, [np.zeros((*state.shape[:-1], 1))])


class TestSpaces:
    def received(self, space, action):
        world = zoo("worlds.awkward", actions=space)
        world.transit(world.reset(), [action, action])
        return world.actionSpaces[0], world.restarts._crew._own._players[0].instance.lastActions["first_0"]

    def test_a_box_keeps_its_shape_and_its_unequal_bounds(self):
        box = spaces.Box(np.float32([[0, -3], [1, 1]]), np.float32([[1, 7], [2, 4]]))
        space, action = self.received(box, [-5, 6.5, 9, 2])
        assert space == Bounded((0, -3, 1, 1), (1, 7, 2, 4))
        assert action.tolist() == [[0, 6.5], [2, 2]]

    @pytest.mark.parametrize(
        ("theirs", "sizes", "hot", "expected"),
        [
            (spaces.Discrete(3, start=-1), (3,), [0], -1),
            (spaces.MultiDiscrete([5, 10]), (5, 10), [4, 5 + 7], [4, 7]),
            (spaces.MultiDiscrete([[2], [3]], start=[[1], [-5]]), (2, 3), [1, 2 + 2], [[2], [-3]]),
        ],
    )
    def test_one_hot_parts_become_integers_from_the_start(self, theirs, sizes, hot, expected):
        space, action = self.received(theirs, np.eye(sum(sizes))[hot].sum(axis=0))
        assert space == Choices(sizes, hard=True)
        assert action.tolist() == expected

    def test_dict_observations_are_flattened(self):
        world = zoo("worlds.mixed")
        picker, pusher = world.observe(world.reset(20))
        assert set(picker[:, 0]) == {-1, 0, 1}
        assert pusher.tolist() == [[sign, 0, 0.5, 1, sign == -1, sign == 0, sign == 1] for (sign,) in picker]

    def test_repeating_the_cues_earns_the_most_and_random_play_its_share(self):
        world = zoo("worlds.moveAndSpeak")
        state = world.reset(4)
        assert_array_equal(world.reward(state, None, world.transit(state, world.observe(state))), np.full((2, 4), 2))
        assert play(world, 100).rewards.mean() == pytest.approx(1 / 5 + 1 / 10, abs=0.05)

    def test_random_play_fills_unequal_bounds(self):
        actions = play(gym("worlds.single:Aim-v0"), 100).actions[0]
        assert_allclose([actions.min(axis=(0, 1)), actions.max(axis=(0, 1))], [[0, -3], [1, 7]], atol=0.1)


class TestDescribing:
    def test_teams_come_from_the_names_and_the_scene_is_json(self):
        world = zoo("mpe2.simple_tag_v4", num_good=2)
        assert world.teams == {"adversary": [0, 1, 2], "agent": [3, 4]}
        assert not world.isPure
        assert json.loads(json.dumps(world.scene)) == {
            "kind": "external",
            "library": "pettingzoo",
            "env": "mpe2.simple_tag_v4",
            "arguments": {"num_good": 2},
            "stepSeconds": 0.1,
            "maxTimeStep": 25,
            "conventions": asdict(Conventions()),
        }
        assert gym("Pendulum-v1").teams == {"agent": [0]}
        assert gym("Pendulum-v1").scene["stepSeconds"] == 0.05

    def test_a_world_without_pictures_or_with_arguments_that_cannot_be_stored_has_no_scene(self):
        assert zoo("worlds.leavers").scene == gym("worlds.single:Aim-v0").scene == {}
        assert zoo("worlds.awkward", actions=spaces.Discrete(3)).scene == {}

    def test_the_time_limit_is_the_given_one_else_its_own_else_1000(self):
        assert [gym("Pendulum-v1").maxTimeStep, gym("Pendulum-v1", max_episode_steps=7).maxTimeStep] == [200, 7]
        assert play(gym("worlds.single:Steady-v0", 12)).lengths[0] == 12
        assert [zoo("worlds.leavers").maxTimeStep, zoo("worlds.leavers", 5).maxTimeStep] == [8, 5]
        assert gym("worlds.habits:EndlessTank-v0", length=3).maxTimeStep == 1000

    def test_building_prints_nothing_and_imports_no_more_than_it_needs(self):
        script = (
            "import sys, numpy; from rlcompose.environment import external, pendulum\n"
            "assert not {'pettingzoo', 'pygame', 'mujoco'} & set(sys.modules)\n"
            "external.buildPettingZooWorld('mpe2.simple_v3', {}, numpy.random.default_rng())\n"
            "assert 'tensorflow' not in sys.modules"
        )
        variables = {name: value for name, value in os.environ.items() if "PYGAME" not in name}
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=variables)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr


class TestRefusing:
    @pytest.mark.parametrize(
        ("arguments", "named"),
        [
            ({"actions": spaces.Box(0, np.inf, (2,))}, "first_0 of worlds.awkward acts in an unbounded Box"),
            ({"actions": spaces.Box(0, np.finfo(np.float32).max, (2,))}, "unbounded"),
            ({"actions": spaces.Box(0, 3, (2,), np.int32)}, "Box of int32"),
            ({"actions": spaces.Text(4)}, "acts in a Text"),
            ({"observations": spaces.Tuple([spaces.Text(4)])}, "observes nothing but Text"),
            ({"observations": spaces.Graph(spaces.Box(0, 1, (2,)), None)}, "observes a Graph"),
            ({"observations": spaces.Sequence(spaces.Discrete(2))}, "observes a Sequence"),
            ({"fault": "masks", "actions": spaces.Box(0, 1, (2,))}, "only choices can be masked"),
            ({"fault": "joinsLate"}, "join late.*second_0"),
            ({"fault": "comesBack"}, "come back.*second_0"),
            ({"fault": "unlisted"}, "possible_agents"),
            ({"render_mode": "human"}, "render_mode"),
            ({"maxTimeStep": 0}, "at least 1"),
            ({"colour": 1}, "cannot make worlds.awkward.*colour"),
        ],
    )
    def test_what_cannot_be_learned_is_named_when_the_world_is_built(self, arguments, named):
        with pytest.raises(BadInput, match=named):
            zoo("worlds.awkward", **arguments)

    @pytest.mark.parametrize(
        ("build", "env", "arguments", "named"),
        [
            (gym, "Pendulm-v1", {}, "Pendulm-v1.*Pendulum"),
            (gym, "Hopper", {}, "needs its version, as in Hopper-v"),
            (gym, "absent:Thing-v0", {}, "No module named 'absent'"),
            (gym, "", {}, "cannot find"),
            (gym, "Pendulum-v1", {"gravity": 3}, "gravity"),
            (gym, "Pendulum-v1", {"g": "strong"}, "trial episode"),
            (zoo, "mpe2.simple_sprad_v4", {}, "did you mean mpe2.simple_spread_v4"),
            (zoo, "absent", {}, "no module absent"),
            (zoo, "absent.thing", {}, "No module named 'absent'"),
            (zoo, "Pendulum-v1", {}, "of one agent; train it with trainDDPG"),
            (zoo, "sisl/multiwalker", {}, "did you mean sisl/multiwalker-v"),
            (zoo, "worlds.single", {}, "no parallel_env"),
            (zoo, "classic/hanabi-v5", {}, "is turn-based"),
            (zoo, "pettingzoo.classic.go_v6", {}, "is turn-based"),
            (zoo, "mpe2.simple_v3", {"maxTimeStep": 26}, "after 25 steps.*max_cycles"),
            (zoo, "mpe2.simple_spread_v4", {"local_ratio": 2}, "local_ratio"),
        ],
    )
    def test_unknown_names_and_bad_arguments(self, build, env, arguments, named):
        with pytest.raises(BadInput, match=named):
            build(env, **arguments)

    def test_a_missing_extra_is_named_with_its_command(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "mpe2", None)
        with pytest.raises(BadInput, match=r'mpe2 is not installed.*pip install "\.\[pettingzoo\]"'):
            zoo("mpe2.simple_v3")
        for name in [name for name in sys.modules if name.startswith("gymnasium.envs.mujoco")]:
            monkeypatch.delitem(sys.modules, name)
        monkeypatch.setitem(sys.modules, "imageio", None)
        with pytest.raises(BadInput, match=r'imageio is not installed.*pip install "\.\[gym\]"'):
            gym("Hopper-v5", 17)


class TestTrusting:
    @pytest.mark.parametrize(
        "env", ["Pendulum-v1", "mpe2.simple_v3", "mpe2/simple-v3", "pettingzoo.sisl.pursuit_v6", "sisl/pursuit-v6"]
    )
    def test_the_libraries_own_worlds_pass(self, env):
        requireTrusted(env, None)

    @pytest.mark.parametrize(
        "env",
        [
            "worlds.mixed",
            "mine:Pendulum-v1",
            "Mine-v0",
            "mine:sisl/pursuit-v6",
            "mpe2mine.simple_v3",
            "pettingzoo.test",
            "GymV26Environment-v0",
        ],
    )
    def test_any_other_must_be_named_again(self, env):
        requireTrusted(env, env)
        for other in (None, "Pendulum-v1"):
            with pytest.raises(BadInput, match=f"--env {env}"):
                requireTrusted(env, other)

    @pytest.mark.parametrize(("library", "env"), [("pettingzoo", "homemade"), ("gymnasium", "homemade:Pendulum-v1")])
    def test_drawing_a_stored_run_imports_nothing_that_it_names(self, library, env, tmp_path, monkeypatch):
        (tmp_path / "homemade.py").write_text("")
        monkeypatch.syspath_prepend(tmp_path)
        world = zoo("worlds.mixed")
        with pytest.raises(BadInput, match="--env homemade"):
            renderEpisode({**world.scene, "library": library, "env": env}, play(world), 0)
        assert "homemade" not in sys.modules


class TestDrawing:
    @pytest.fixture(autouse=True)
    def noDisplay(self, monkeypatch):
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(name, raising=False)

    def test_each_picture_shows_its_recorded_state(self):
        world = zoo("worlds.mixed")
        recording = play(world, 3, steps=7)
        signs = world.observe(recording.states[2])[0][:, 0]
        pixels = [picture[0, 0].tolist() for picture in renderEpisode(world.scene, recording, 2, "worlds.mixed")]
        assert pixels == [[40 * step, 100 + 100 * signs[step], 0] for step in range(6)]

    @pytest.mark.parametrize(("build", "env"), [(gym, "Pendulum-v1"), (zoo, "mpe2.simple_spread_v4")])
    def test_the_libraries_worlds_move_without_a_display(self, build, env):
        world = build(env, 6)
        pictures = list(renderEpisode(world.scene, play(world), 0, every=3))
        assert [(picture.dtype, picture.shape[2]) for picture in pictures] == [(np.uint8, 3)] * 3
        assert len({picture.tobytes() for picture in pictures}) == 3

    def test_a_world_defined_and_registered_in_a_script_is_drawn(self, monkeypatch):
        from gymnasium.envs.classic_control import PendulumEnv

        class Plain(PendulumEnv):
            def render(self):
                return np.full((2, 2, 3), 7, np.uint8)

        monkeypatch.setitem(gymnasium.registry, "Plain-v0", gymnasium.envs.registration.EnvSpec("Plain-v0", Plain))
        world = gym("Plain-v0", 50)
        pictures = renderEpisode(world.scene, play(world), 0)
        assert next(pictures).max() == 7
        pictures.close()

    def test_mujoco_without_opengl_is_refused(self, monkeypatch):
        world = gym("InvertedPendulum-v5", 2)
        monkeypatch.setenv("MUJOCO_GL", "disable")
        with pytest.raises(BadInput, match="cannot draw InvertedPendulum-v5.*MUJOCO_GL"):
            list(renderEpisode(world.scene, play(world), 0))

    @pytest.mark.parametrize(
        ("fault", "reason"),
        [("failsDrawing", "no OpenGL here"), ("diesDrawing", "died with status 3"), ("drawsNothing", "no RGB picture")],
    )
    def test_a_failure_is_reported_and_this_process_lives(self, fault, reason, capfd):
        world = zoo("worlds.awkward", fault=fault)
        with pytest.raises(BadInput, match=f"cannot draw worlds.awkward.*{reason}"):
            list(renderEpisode(world.scene, play(world), 0, "worlds.awkward"))
        assert capfd.readouterr().out == ""

    def test_a_replay_that_departs_from_the_recording_is_not_passed_off_as_it(self):
        world = zoo("worlds.awkward")
        recording = play(world)
        recording.states[0, 2, -1] += 1
        with pytest.raises(BadInput, match="departs from the recording at step 2"):
            list(renderEpisode(world.scene, recording, 0, "worlds.awkward"))

    def test_an_empty_scene_and_an_absent_episode_are_refused(self):
        world = gym("Pendulum-v1", 2)
        with pytest.raises(BadInput, match="cannot be drawn"):
            renderEpisode({}, play(world), 0)
        with pytest.raises(BadInput, match="no episode 1"):
            renderEpisode(world.scene, play(world), 1)
