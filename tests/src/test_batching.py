import itertools
from dataclasses import replace

import numpy as np
import pytest
from worlds.line import line

import rlcompose as rl
from rlcompose.environment import particle
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildWorld
from rlcompose.loop.evaluation import Evaluate


def chaseWith(**pieces):
    return lambda generators: replace(buildWorld(ChaseCondition(), generators), **pieces)


def payForX(state, actions, nextState):
    return [nextState[agent][0] for agent in range(4)]


def payAllForAnyTouch(state, actions, nextState):
    touching = np.linalg.norm(nextState[..., 0, :2] - nextState[..., 3, :2], axis=-1) < 0.125
    return [10 * np.sum(touching)] * 4


def seeOwnRow(state):
    return [state[agent] for agent in range(4)]


def driftInPlace(state, actions):
    state += 0.1
    return state


@pytest.mark.parametrize("settings", [{}, {"selfishIndex": 2, "costActionRatio": 0.1}, {"sharingWeight": 0.5}])
def test_the_chase_passes(settings):
    assert rl.checkBatching(lambda generators: buildWorld(ChaseCondition(**settings), generators)) is None


@pytest.mark.parametrize(
    ("role", "piece"),
    [
        ("reward", payForX),
        ("reward", payAllForAnyTouch),
        ("observe", seeOwnRow),
        ("isTerminal", lambda state: bool(np.any(state[..., 0, 0] > 0.5))),
        ("transit", lambda state, actions: state - state.mean()),
        ("reset", lambda: np.zeros((6, 4))),
    ],
)
def test_a_piece_for_one_state_is_named_with_the_remedy_and_passes_once_lifted(role, piece):
    with pytest.raises(rl.BadInput, match=rf"the {role} piece \({piece.__name__}\).*ForEachWorld"):
        rl.checkBatching(chaseWith(**{role: piece}))
    rl.checkBatching(chaseWith(**{role: rl.ForEachWorld(piece)}))


def test_a_piece_that_changes_its_state_is_refused():
    with pytest.raises(rl.BadInput, match="driftInPlace.*changes the state"):
        rl.checkBatching(chaseWith(transit=driftInPlace))


def test_a_reward_that_changes_the_next_state_and_a_reset_that_ignores_the_seed_are_refused():
    with pytest.raises(rl.BadInput, match="the reward piece.*changes the state"):
        rl.checkBatching(chaseWith(reward=lambda state, actions, nextState: [driftInPlace(nextState, None).any()] * 4))
    with pytest.raises(rl.BadInput, match="ignores the run's seed"):
        rl.checkBatching(lambda generators: chaseWith(reset=particle.ResetMultiAgentChasing(4, 2))(generators))


def test_a_transition_that_draws_chance_is_checked_too():
    def build(generators):
        def holdRowThree(state, actions):
            moved = state + generators("wind").random(state.shape)
            moved[3] = state[3]
            return moved

        return chaseWith(transit=holdRowThree)(generators)

    with pytest.raises(rl.BadInput, match="holdRowThree"):
        rl.checkBatching(build)


@pytest.mark.parametrize(
    ("role", "piece", "cause"),
    [
        ("transit", lambda state, actions: None, r"the next state, of shape \(6, 4\), .* gives None"),
        ("transit", lambda state, actions: state[..., :2], r"gives an array of shape \(6, 2\)"),
        ("observe", lambda state: [state] * 4, r"a vector for each agent, .* shape \(6, 4\)"),
        ("observe", lambda state: state[..., :4, :], r"a list with \(environments, numbers\) for each agent"),
        ("reward", lambda *step: {"wolves": 1}, "a number for each agent, .* gives {'wolves': 1}"),
        ("reward", lambda *step, count=itertools.count(): [next(count)] * 4, "asked the same again"),  # noqa: B008
        ("isTerminal", lambda state: None, "a truth value"),
    ],
)
def test_a_piece_that_breaks_its_contract_is_told_how(role, piece, cause):
    with pytest.raises(rl.BadInput, match=f"the {role} piece.*{cause}"):
        rl.checkBatching(chaseWith(**{role: piece}))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"measures": {"steps": lambda recording: recording.lengths}}, "logs 'steps' itself"),
        ({"measures": {"sheepReturn": lambda recording: recording.lengths}}, "logs 'sheepReturn' itself"),
        ({"matchups": {"learned": {}}}, "logs 'learned' itself"),
        ({"measures": {"mean": lambda recording: recording.lengths.mean()}}, "a number for each episode"),
    ],
)
def test_a_measure_that_would_spoil_the_metrics_is_refused(fields, cause):
    scripts, rng = dict.fromkeys(range(4), particle.actRandomly), np.random.default_rng(0)
    recording = rl.playEpisodes(chaseWith()(rl.Generators(0)), [], scripts, 2, rng)
    with pytest.raises(rl.BadInput, match=cause):
        rl.score(chaseWith(**fields)(rl.Generators(0)), recording)


def test_action_spaces_take_bare_numbers_and_arrays():
    assert (rl.Choices(2).sizes, rl.Bounded(-1, 1).low) == ((2,), (-1,))
    assert {rl.Bounded(np.zeros(2), [1, 2])} == {rl.Bounded((0, 0), (1, 2))}
    for low, high in (((0, 0), 1), (1, 0)):
        with pytest.raises(rl.BadInput, match="as many lows as highs, and no low above"):
            rl.Bounded(low, high)


def test_a_reward_with_too_few_entries_is_refused():
    with pytest.raises(rl.BadInput, match="gives 3 entries for 4 agents"):
        rl.checkBatching(chaseWith(reward=lambda state, actions, nextState: [0, 0, 0]))


@pytest.mark.parametrize("container", [list, np.array])
def test_a_lifted_reward_has_an_entry_per_agent_even_when_there_are_as_many_worlds(container):
    states = np.arange(4 * 6 * 4.0).reshape(4, 6, 4)
    lifted = rl.ForEachWorld(lambda *step: container(payForX(*step)))
    np.testing.assert_array_equal(lifted(states, [np.zeros((4, 5))] * 4, states), states[:, :4, 0].T)


def rightward(seen, rng):
    return np.ones_like(seen)


def test_an_end_that_was_written_for_one_state_is_asked_of_each_world():
    world = line(rl.Generators(0), isTerminal=lambda state: bool(state[0].max() > 2), maxTimeStep=50)
    episodes = rl.playEpisodes(world, [rightward] * 2, {}, 5, np.random.default_rng(0))
    assert episodes.lengths.tolist() == np.ceil((2 - episodes.states[:, 0, 0, 0]) / 0.1).tolist()


def bonusForAll(state, actions, nextState):
    return [0 * state[..., 0, 0] + np.any(nextState[..., 0, 0] > 5)] * 2


def blindFarOut(state):
    return [state[..., agent, :] * (state.ravel()[0] < 5) for agent in (0, 1)]


@pytest.mark.parametrize(("role", "piece"), [("reward", bonusForAll), ("observe", blindFarOut)])
def test_a_fault_that_only_rare_states_bring_out_passes_the_trial_and_is_caught_in_the_run(role, piece):
    buildWorld = lambda generators: line(generators, maxTimeStep=52, **{role: piece})
    rl.checkBatching(buildWorld)
    with pytest.raises(rl.BadInput, match=f"{piece.__name__}.*other results for a batch"):
        Evaluate(buildWorld, 50).scores([rightward] * 2)
    lifted = lambda generators: line(generators, maxTimeStep=52, **{role: rl.ForEachWorld(piece)})
    assert len(Evaluate(lifted, 50).scores([rightward] * 2)["leftReturn"]) == 50


def shove(state, rng=None):
    state[..., 0, :] -= 1
    return state[..., 0, :]


def test_no_script_policy_or_measure_can_change_what_it_is_given_or_answer_for_one_world():
    world, rng = line(rl.Generators(0)), np.random.default_rng(0)
    for policies, scripts in (([rightward] * 2, {0: shove}), ([shove] * 2, {})):
        with pytest.raises(rl.BadInput, match=r"shove \(test_batching.py, line \d+\) changes the state"):
            rl.playEpisodes(world, policies, scripts, 3, rng)
    recording = rl.playEpisodes(world, [rightward] * 2, {}, 3, rng)
    with pytest.raises(rl.BadInput, match="shove"):
        rl.score(replace(world, measures={"far": lambda recording: shove(recording.states)}), recording)
    with pytest.raises(rl.BadInput, match=r"agent 1's script or policy gave the shape \(2, 1\) for 3 environments"):
        rl.playEpisodes(world, [rightward] * 2, {1: lambda state, rng: state[0]}, 3, rng)
