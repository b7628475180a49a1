"""What the adapter may not assume about an episode: where it starts, how long it is, and whom it pays."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rlcompose import Generators
from rlcompose.environment.external import (
    asParallelEnv,
    buildGymnasiumWorld,
    buildPettingZooWorld,
    renderEpisode,
    walking,
)
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import Evaluate, playEpisodes

LEDGER = "worlds.ledger:Ledger-v0"


def ledger(generators=None, formerRules=False, **arguments):
    return buildGymnasiumWorld(LEDGER, arguments, (generators or Generators(0))("reset"), formerRules=formerRules)


def table(pay, ends, maxTimeStep=None, options=(), **more):
    arguments = {"pay": pay, "ends": ends, **more}
    return buildPettingZooWorld("worlds.table", arguments, np.random.default_rng(0), maxTimeStep, **dict(options))


def play(world, numEpisodes=1):
    return playEpisodes(world, [], world.matchups["random"], numEpisodes, np.random.default_rng(1))


def pagesOf(recording):
    return recording.rewards[:, 0, 0].astype(int).tolist()


def paid(world, *choices):
    """Give what the world's own reward pays each agent at each step, while each holds to one choice."""
    state, actions, steps = world.reset(), [np.eye(2)[choice] for choice in choices], []
    while 0 in world.agentStatus(state):
        steps.append(world.reward(state, actions, state := world.transit(state, actions)))
    return np.transpose(steps).tolist()


class TestSequences:
    @pytest.mark.parametrize(
        "style", ["rewinds", "neverRewinds", "onlyPays", "turnsAtTheEnd", "runsOut", "hidesItsDice"]
    )
    def test_batches_play_the_pages_in_order_and_a_resume_goes_on_exactly(self, style, monkeypatch):
        monkeypatch.setattr(walking, "LONGEST_PERIOD", 30)
        world = ledger(generators := Generators(0), style=style)
        assert pagesOf(play(world, 3)) + pagesOf(play(world, 3)) == [0, 1, 2, 3, 4, 5]
        resumed = ledger(others := Generators(0), style=style)
        others.setState(generators.getState())
        recording = play(world, 9)
        assert pagesOf(recording) == [6, 0, 1, 2, 3, 4, 5, 6, 0]
        assert_array_equal(play(resumed, 9).states, recording.states)
        assert len(set(world.observe(recording.states)[0][:, 0, 1])) == 9

    def test_unfinished_episodes_are_revived_and_finished_ones_drawn(self):
        recording = play(world := ledger(), 4)
        assert_array_equal(ledger().restarts.revive(recording), recording.states[:, -1])
        assert [picture.max() for picture in renderEpisode(world.scene, recording, 3, LEDGER)] == [3, 3, 3]

    def test_an_evaluation_is_spread_over_all_the_data(self):
        def pages(count):
            return Evaluate(lambda own: ledger(own, numPages=60), count).scores([], "random")["agentReturn"] / 2

        assert sorted(pages(60)) == list(range(60))
        assert set(pages(12) // 10) == set(range(6))

    def test_a_start_that_only_an_unseeded_reset_draws_is_drawn(self):
        assert set(pagesOf(play(ledger(style="drawsUnseeded"), 50))) == set(range(7))

    def test_a_generator_out_of_reach_is_not_taken_for_a_sequence(self):
        assert ledger(style="hasNoOrder").scene["conventions"]["walk"] is None

    def test_a_place_that_depends_on_the_actions_is_refused(self):
        with pytest.raises(BadInput, match="from what the agents did in the last"):
            ledger(style="turnsByAction")

    def test_the_former_rules_seed_every_episode(self):
        assert pagesOf(play(ledger(formerRules=True), 3)) == [0, 0, 0]


def atStep(last):
    return lambda agent, step, actions: step == last


def payStep(step, actions, rng):
    return dict.fromkeys(actions, step)


def whenBothHalt(agent, step, actions):
    return step == 9 or not all(actions.values())


class TestLengths:
    @pytest.mark.parametrize("last", [5, 6, 40])
    def test_an_episode_is_as_long_as_the_environment_makes_it(self, last):
        assert play(table(payStep, atStep(last), max_cycles=5)).lengths.tolist() == [last]

    def test_so_is_one_that_random_play_never_sees_to_its_end(self):
        world = table(payStep, whenBothHalt, max_cycles=8, numPlayers=3)
        always = dict.fromkeys(range(3), lambda state, rng: np.array([[0, 1]]))
        assert playEpisodes(world, [], always, 1, np.random.default_rng()).lengths.tolist() == [9]

    def test_an_environment_that_never_ends_is_cut_at_its_attribute(self):
        with pytest.warns(UserWarning, match="cut at its max_cycles of 5"):
            assert play(table(payStep, atStep(0), max_cycles=5)).lengths.tolist() == [5]

    def test_a_larger_limit_is_allowed_and_the_former_rules_still_cut(self):
        with pytest.warns(UserWarning, match="after 6 steps"):
            assert play(table(payStep, atStep(6), 8, max_cycles=5)).lengths.tolist() == [6]
        assert table(payStep, atStep(6), options={"formerRules": True}, max_cycles=5).maxTimeStep == 5


def firstMayLeave(agent, step, actions):
    return step == 3 or (agent == "p_0" and step == 1 and actions[agent])


def payLate(step, actions, rng):
    return {"p_0": 4 * (step == 3), "p_1": -step}


def payThoseListed(step, actions, rng):
    return dict.fromkeys(actions, (step == 3) * (2 if "p_0" in actions else 7))


class TestEndedAgents:
    def test_late_pay_counts_but_not_under_the_former_rules(self):
        assert paid(table(payLate, firstMayLeave), 1, 0) == [[0, 0, 4], [-1, -2, -3]]
        assert paid(table(payLate, firstMayLeave, options={"formerRules": True}), 1, 0)[0] == [0, 0, 0]

    def test_a_shared_reward_goes_on_to_one_that_is_no_longer_listed(self):
        with pytest.warns(UserWarning, match="sharedReward"):
            assert paid(table(payThoseListed, firstMayLeave), 1, 0) == [[0, 0, 7]] * 2
        assert paid(table(payThoseListed, firstMayLeave, options={"sharedReward": False}), 1, 0)[0] == [0, 0, 0]

    def test_a_cost_for_each_step_is_each_agents_own_unless_the_user_says_otherwise(self):
        def cost(step, actions, rng):
            return dict.fromkeys(actions, -1)

        assert paid(table(cost, firstMayLeave), 1, 0) == [[-1, 0, 0], [-1, -1, -1]]
        assert paid(table(cost, firstMayLeave, options={"sharedReward": True}), 1, 0) == [[-1, -1, -1]] * 2

    def test_an_episode_that_pays_partners_apart_shares_no_more(self):
        def pay(step, actions, rng):
            return dict.fromkeys(actions, step) | ({"p_0": 50} if isSkilled and step == 1 else {})

        isSkilled = False
        world = table(pay, firstMayLeave)
        isSkilled = True
        assert paid(world, 1, 0) == [[50, 0, 0], [1, 2, 3]]

    def test_late_pay_reaches_other_libraries(self):
        env = asParallelEnv(lambda generators: table(payLate, firstMayLeave))
        env.reset()
        rewards = [env.step(dict.fromkeys(env.agents, 1))[1] for _ in range(3)]
        assert rewards == [{"p_0": 0, "p_1": -1}, {"p_1": -2}, {"p_0": 4, "p_1": -3}]


GAMES = {
    "zeroSum": (lambda draws: [draws[0], -draws[0]], ["p_0", "p_1"]),
    "winnerTakesOne": (lambda draws: [draws[0] > 0, draws[0] < 0], ["p_0", "p_1"]),
    "withDraws": (lambda draws: [draws[0] > 0.3, draws[0] < -0.3], ["p_0", "p_1"]),
    "doubles": (lambda draws: [draws[0], 1 - draws[0]] * 2, ["p_0_p_2", "p_1_p_3"]),
    "shared": (lambda draws: [draws[0]] * 2, ["p"]),
    "independent": (lambda draws: draws, ["p"]),
}


class TestTeams:
    @pytest.mark.parametrize("game", GAMES)
    def test_rivals_are_parted_and_others_are_not(self, game):
        rule, teams = GAMES[game]

        def pay(step, actions, rng):
            return dict(zip(actions, rule(rng.normal(size=3)), strict=True))

        assert list(table(pay, atStep(1), numPlayers=len(rule(np.ones(3)))).teams) == teams

    def test_rock_paper_scissors_has_two_sides(self):
        world = buildPettingZooWorld("classic/rps-v2", {}, np.random.default_rng(0))
        assert world.teams == {"player_0": [0], "player_1": [1]}

    def test_the_user_has_the_last_word(self):
        world = table(payStep, atStep(1), options={"teams": {"b": ["p_2", "p_0"], "a": ["p_1"]}}, numPlayers=3)
        assert world.teams == {"b": [0, 2], "a": [1]}
        with pytest.raises(BadInput, match="each of p_0, p_1 in exactly one team"):
            table(payStep, atStep(1), options={"teams": {"a": ["p_0"]}})

    def test_rivals_that_random_play_does_not_show_are_named_once_they_score(self):
        def pay(step, actions, rng):
            return {"p_0": stake, "p_1": -stake}

        stake = 0
        with warnings.catch_warnings(action="error"):
            play(world := table(pay, atStep(1)))
        stake = 1
        with pytest.warns(UserWarning, match="cancel.*teams="):
            play(world)


class TestNotFinite:
    def test_infinity_becomes_a_flag(self):
        world = table(payStep, atStep(3), see=lambda step: [1, [5, np.inf, 0, -np.inf][step]])
        assert world.observe(play(world).states[0])[0].tolist() == [[1, 5, 0], [1, 0, 1], [1, 0, 0], [1, 0, -1]]

    @pytest.mark.parametrize(
        ("seen", "named"), [([np.inf, 0], "entry 0 .* is inf"), ([0, np.nan], "entry 1 .* is nan")]
    )
    def test_what_the_space_does_not_allow_is_named(self, seen, named):
        with pytest.raises(BadInput, match=f"{named} at step 2 of an episode"):
            table(payStep, atStep(3), see=lambda step: seen if step == 2 else [0, 0])
