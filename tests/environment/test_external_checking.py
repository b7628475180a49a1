"""Environments as people write them: each is played rightly, or refused with its cause."""

import random
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal
from worlds import habits

from rlcompose.contracts import Status
from rlcompose.environment.external import buildGymnasiumWorld, buildPettingZooWorld, renderEpisode
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import Evaluate, playEpisodes, score

TANK, ENDLESS = "worlds.habits:Tank-v0", "worlds.habits:EndlessTank-v0"


def tank(env=TANK, maxTimeStep=None, strict=True, **arguments):
    return buildGymnasiumWorld(env, arguments, np.random.default_rng(0), maxTimeStep, strict=strict)


def zoo(env, maxTimeStep=None, **arguments):
    return buildPettingZooWorld(env, arguments, np.random.default_rng(0), maxTimeStep)


def yard(slip=None, **arguments):
    return zoo("worlds.sloppy", slip=slip, **arguments)


def play(world, numEpisodes=1):
    return playEpisodes(world, [], world.matchups["random"], numEpisodes, np.random.default_rng(1))


def returns(world, numEpisodes=1):
    return play(world, numEpisodes).rewards.sum(axis=1).tolist()


class TestRepeating:
    @pytest.mark.parametrize("habit", ["numpyDice", "pythonDice", "spaceDice", "ownDice", "pumpDice", "forgetsToSeed"])
    def test_chance_from_any_generator_follows_each_episodes_seed_and_leaves_ours_alone(self, habit):
        np.random.seed(3), random.seed(3)
        world = tank(habit=habit)
        together = returns(world, 3)
        alone = tank(habit=habit)
        assert together == [returns(alone)[0] for _ in range(3)]
        assert len(np.unique(together)) == 3
        assert (np.random.random(), random.random()) == (np.random.RandomState(3).random(), random.Random(3).random())
        assert world.maxWorlds is None

    def test_an_episode_with_such_chance_is_drawn(self):
        world = tank(habit="pythonDice")
        assert len(list(renderEpisode(world.scene, play(world, 2), 1, TANK))) == 7

    def test_instances_that_share_a_simulator_get_a_process_each_which_ends_with_the_world(self):
        build = lambda generators: tank(habit="sharesLevel", maxTimeStep=60)
        assert Evaluate(build, 5).scores([], "random")["agentReturn"].tolist() == [60 * 61] * 5
        world = build(None)
        with pytest.raises(BadInput, match="share their state.*lower numWorlds"):
            world.reset(65)
        world.reset()
        child = world.restarts._crew._helpers[0]._child
        del world
        assert child.returncode == 0

    @pytest.mark.long
    def test_so_do_instances_whose_closing_ends_the_others(self):
        world, other = tank(habit="closesForAll"), tank(habit="closesForAll")
        play(world), play(other)
        del other
        assert returns(world, 2) == [[42], [42]]

    @pytest.mark.long
    def test_sharing_that_processes_do_not_end_is_refused(self, tmp_path):
        with pytest.raises(BadInput, match="share their state, even from separate processes"):
            tank(file=str(tmp_path / "level"), maxTimeStep=60)

    def test_what_a_reset_overlooks_is_gone_with_a_new_instance(self):
        with pytest.warns(UserWarning, match="each episode gets a new instance"):
            world = tank(habit="wearsOut")
        assert [returns(world) for _ in range(3)] == [[[42 + 4 + 9 + 15]]] * 3

    def test_a_recording_without_the_tallies_of_infos_is_drawn(self):
        world = tank(habit="tells")
        recording = play(world)
        assert len(list(renderEpisode(world.scene, replace(recording, states=recording.states[..., :4]), 0, TANK))) == 7

    def test_used_knights_and_archers_equal_new_ones(self):
        used, new = (zoo("butterfly/knights_archers_zombies-v11", 45) for _ in range(2))
        play(used), new.reset()
        assert_array_equal(play(used).states, play(new).states)

    def test_used_foragers_start_as_new_ones_do_although_they_avoid_their_last_places(self):
        world = zoo(env := "lbforaging:Foraging-5x5-2p-1f-coop-v3")
        for state in [world.reset() for _ in range(60)]:
            expected, _ = gymnasium.make(env, disable_env_checker=True).reset(seed=int(state[0]))
            assert_array_equal(world.observe(state), expected)

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            ({"habit": "systemDice"}, "plays differently from the same seed"),
            ({"habit": "pagesThroughData"}, "remembers earlier episodes"),
            ({"wrapper": "NormalizeObservation"}, "running statistics of NormalizeObservation"),
            ({"wrapper": "NormalizeReward"}, "running statistics of NormalizeReward"),
        ],
    )
    def test_what_cannot_be_made_to_repeat_is_refused_unless_the_user_takes_it_as_it_is(self, arguments, cause):
        with pytest.raises(BadInput, match=f"{cause}.*strictEnv=false"):
            tank(**arguments)
        with pytest.warns(UserWarning, match=cause):
            world = tank(strict=False, **arguments)
        assert not np.array_equal(*(play(world).states[..., 1:] for _ in range(2)))

    def test_a_memory_that_shows_late_is_found_when_the_instance_is_checked_again(self):
        world = tank(habit="raisesTheBar")
        with pytest.raises(BadInput, match="remembers earlier episodes"):
            world.reset(), [play(world) for _ in range(40)]

    def test_the_check_is_paid_once_and_every_instance_is_closed(self):
        habits.log.clear()
        tank(habit="none at all")
        numChecked = habits.log.count("made")
        assert returns(tank(habit="none at all"), 3) == [[42]] * 3
        assert habits.log.count("made") == habits.log.count("closed") == numChecked + 3


class TestCutting:
    @pytest.mark.parametrize(("length", "said"), [(1001, "1,001 steps"), (None, "10,000 steps or more")])
    def test_an_episode_beyond_a_limit_that_nobody_set_is_refused(self, length, said):
        with pytest.raises(BadInput, match=f"episode of {said} would be cut at 1,000. Set maxTimeStep"):
            tank(ENDLESS, length=length)

    def test_one_within_it_or_within_the_users_own_is_played_whole(self):
        assert returns(tank(ENDLESS, length=1000)) == [[1000 * 1001]]
        assert returns(tank(ENDLESS, 1200, length=1001)) == [[1001 * 1002]]

    def test_an_episode_that_only_skill_makes_so_long_is_refused_when_it_comes(self):
        world = tank(ENDLESS, habit="canBeKeptGoing", length=3)
        with pytest.raises(BadInput, match="over 1,000 steps.*maxTimeStep"):
            playEpisodes(world, [], {0: lambda state, rng: np.ones((1, 1))}, 1, np.random.default_rng(0))


def numbered(part):
    return lambda env, answer: {part: dict(enumerate(answer[part].values()))}


class TestAnswers:
    def test_a_reward_in_an_array_of_one_counts(self):
        assert returns(tank(habit="paysInArrays", disable_env_checker=True)) == [[42]]

    def test_fractions_in_a_box_of_whole_numbers_stay(self):
        world = yard(space=spaces.Box(0, 2, (2,), np.int32))
        assert world.observe(world.reset())[0].tolist() == [0.5, 1.5]

    def test_observations_are_flattened_as_gymnasium_does(self):
        grid = spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 5]])
        parts = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary([2, 2]), spaces.Box(0, 1, ())])
        space = spaces.Dict({"z": grid, "a": parts, "m": spaces.Box(-1, 1, (2, 3))}, seed=0)
        for seen in [space.sample() for _ in range(5)]:
            world = yard(space=space, seen=seen)
            assert_array_equal(world.observe(world.reset())[0], spaces.flatten(space, seen))

    @pytest.mark.parametrize(("part", "status"), [("terminations", 1), ("truncations", 2)])
    def test_a_flag_for_all_ends_the_episode(self, part, status):
        world = yard(lambda env, answer: {part: {"__all__": env.steps == 2}})
        recording = play(world)
        assert (recording.lengths[0], world.agentStatus(recording.states[0, -1])) == (2, [Status(status)] * 3)

    def test_an_agent_that_has_ended_and_is_still_listed_earns_what_it_is_paid(self):
        world = yard(lambda env, answer: {"terminations": answer["terminations"] | {"hen_1": env.steps >= 3}})
        states = play(world).states[0]
        assert np.sum(world.reward(states[:-1], [], states[1:]), axis=1).tolist() == [8, 8, 8]

    @pytest.mark.parametrize(
        ("slip", "cause"),
        [
            *(
                (numbered(part), f"{part} of worlds.sloppy have the key 0 and lack 'hen_0'")
                for part in ("observations", "rewards", "terminations", "truncations")
            ),
            (lambda env, answer: {"rewards": {"__all__": 1}}, "only the key __all__"),
            (lambda env, answer: {"rewards": dict.fromkeys([*env.possible_agents, "fox0"], 1)}, "a reward to 'fox0'"),
            (lambda env, answer: {"rewards": [1, 2, 3]}, "rewards of worlds.sloppy are a list"),
            (lambda env, answer: {"rewards": {"fox_0": np.ones(2)}}, r"reward of fox_0 .* has the shape \(2,\)"),
            (lambda env, answer: {"rewards": {"fox_0": None}}, "reward of fox_0 of worlds.sloppy is None"),
            (lambda env, answer: {"terminations": {"fox_0": [False, False]}}, "termination of fox_0"),
            (lambda env, answer: {"truncations": None}, r"step\(\) of worlds.sloppy gives 4 values"),
            (lambda env, answer: {"observations": {}}, "hen_0 of worlds.sloppy plays, and has no observation"),
            (lambda env, answer: {"terminations": {"hen_1": env.steps == 2}}, "hen_1 .* is still listed in `agents`"),
            (lambda env, answer: env.agents.append("dog") or {}, "lists 'dog' in `agents`, and not in possible_agents"),
        ],
    )
    def test_an_answer_that_cannot_be_read_is_refused_by_name(self, slip, cause):
        with pytest.raises(BadInput, match=cause):
            yard(slip)

    @pytest.mark.parametrize(
        ("space", "seen", "cause"),
        [
            (spaces.Box(0, 1, (3,)), np.zeros(1), r"has the shape \(1,\)"),
            (spaces.Box(0, 1, (2, 3)), np.zeros((3, 2)), r"has the shape \(3, 2\)"),
            (spaces.Box(0, 1, (1,)), None, "is None"),
            (spaces.Discrete(3), -1, "is -1"),
            (spaces.Discrete(3), 0.5, "is 0.5"),
            (spaces.MultiDiscrete([2, 2]), [2, 0], r"is \[2, 0\]"),
            (spaces.Dict(a=spaces.Discrete(2)), {"b": 1}, "is {'b': 1}"),
            (spaces.Tuple([spaces.Discrete(2)] * 2), (1,), r"is \(1,\)"),
        ],
    )
    def test_so_is_an_observation_that_does_not_fit_its_space(self, space, seen, cause):
        with pytest.raises(BadInput, match=f"observation of hen_0 of worlds.sloppy {cause}, which does not fit"):
            yard(space=space, seen=seen)

    def test_a_slip_that_the_trials_miss_is_refused_at_its_step(self):
        world = yard(lambda env, answer: numbered("rewards")(env, answer) if env.seed > 100 else {})
        with pytest.raises(BadInput, match="rewards of worlds.sloppy have the key 0"):
            play(world)


def measured(world):
    return {name: values[0] for name, values in score(world, play(world)).items()}


class TestMeasures:
    def test_each_number_and_truth_value_gives_its_last_value_and_its_sum(self):
        assert list(measured(tank(habit="tells")).items()) == [
            ("agentReturn", 42),
            *{"is_success": 0, "is_success_sum": 1, "info_steps": 1, "info_steps_sum": 6}.items(),
            *{"cost": 0.5, "cost_sum": 3}.items(),
            *{"pump_level": 12, "pump_level_sum": 42, "range": np.inf, "range_sum": np.inf}.items(),
            *{"ratio": 5, "ratio_sum": 15}.items(),
        ]

    def test_a_team_has_the_mean_of_its_agents(self):
        def tell(env, answer):
            infos = {"hen_0": {"eggs": 1, "rank": 7}, "hen_1": {"eggs": env.steps}, "fox_0": {"eggs": -1}, "hour": 5}
            infos["hen_1"] |= {"caught": True} if env.steps == 2 else {}
            return {"infos": infos}

        assert measured(yard(tell)) == {
            **{"henReturn": 8, "foxReturn": 8, "caught": 0.5, "caught_sum": 0.5, "hour": 5, "hour_sum": 20},
            **{"hen_eggs": 2.5, "hen_eggs_sum": 7, "fox_eggs": -1, "fox_eggs_sum": -4, "rank": 7, "rank_sum": 28},
        }

    @pytest.mark.parametrize("flag", [True, 1.0])
    def test_an_episode_without_a_key_has_no_number_and_a_false_flag(self, flag):
        found = measured(yard(lambda env, answer: {"infos": {"won": flag, "speed": 3} if env.seed == 1 else {}}))
        assert_array_equal([found[name] for name in ("won", "won_sum", "speed", "speed_sum")], [0, 0, np.nan, 0])

    def test_a_key_that_the_trials_miss_is_named(self):
        world = yard(lambda env, answer: {"infos": {"won": True} if env.seed > 100 else {}})
        with pytest.warns(UserWarning, match="'won' in the infos of worlds.sloppy is not measured"):
            play(world)

    def test_hoppers_measures_equal_its_infos_read_by_hand(self):
        world, reference = tank("Hopper-v5", 40), gymnasium.make("Hopper-v5")
        recording = play(world, 3)
        found = score(world, recording)
        for episode, length in enumerate(recording.lengths):
            reference.reset(seed=int(recording.states[episode, 0, 0]))
            infos = [reference.step(np.float32(action))[-1] for action in recording.actions[0][episode, :length]]
            assert found["x_position"][episode] == infos[-1]["x_position"]
            assert found["reward_ctrl_sum"][episode] == pytest.approx(sum(info["reward_ctrl"] for info in infos))


class TestNaming:
    @pytest.mark.parametrize("env", ["mpe2/simple_spread-v4", "mpe/simple_spread-v4", "mpe/simple_spread_v4"])
    def test_an_id_of_pettingzoos_registry_is_the_world_of_its_module(self, env):
        assert_array_equal(play(zoo(env, 3, N=2)).states, play(zoo("mpe2.simple_spread_v4", 3, N=2)).states)

    @pytest.mark.parametrize(
        ("build", "env", "text"),
        [
            (
                tank,
                "cellar:Vat-v0",
                "import gymnasium as g; g.register('Vat-v0', 'worlds.habits:Tank', max_episode_steps=4)",
            ),
            (zoo, "farm", "from worlds.sloppy import parallel_env"),
            (
                zoo,
                "barn:mine/yard-v1",
                "import pettingzoo; pettingzoo.register('parallel', 'mine/yard-v1', 'worlds.sloppy:Yard')",
            ),
        ],
    )
    def test_a_module_in_the_working_directory_is_found(self, build, env, text, tmp_path, monkeypatch):
        (tmp_path / f"{env.partition(':')[0]}.py").write_text(text)
        monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
        monkeypatch.chdir(tmp_path)
        assert build(env).maxTimeStep == 4
