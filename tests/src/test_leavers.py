"""Agents that are paid after they have terminated."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlcompose as rl
from rlcompose.buffers.leavers import CreditLeavers
from rlcompose.conditions import MADDPGCondition
from rlcompose.contracts import Experience, Status
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment

GAMMAS = [0.5, 0.9]
episodes = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=4)


@given(st.tuples(episodes, episodes), st.integers(0, 30))
def test_each_agents_last_row_holds_all_its_later_pay_in_worlds_that_restart_and_across_a_resume(worlds, resumeAt):
    """An episode is the step at which each of two agents terminates. All are paid the step's number throughout."""
    plans = [[(ends, time) for ends in own * 30 for time in range(1, max(ends) + 1)] for own in worlds]
    buffer, expected = CreditLeavers(ring := rl.getBuffer(99), GAMMAS), []
    for step in range(30):
        if step == resumeAt:
            state, buffer = buffer.getState(), CreditLeavers(ring := rl.getBuffer(99), GAMMAS)
            buffer.setState(state)
        ends, times = (np.array([plan[step][part] for plan in plans]).T for part in (0, 1))
        seen = [times[:, None] * 1.0] * 2
        buffer.add(Experience(seen, seen, times * np.ones((2, 1)), [seen[0] + 1] * 2, times < ends, times <= ends))
        for own, time in zip(ends.T, times, strict=True):
            later = range(time, min(max(own), time + 29 - step) + 1)
            pay = [
                sum(g ** (t - time) * t for t in later) if time == end else time
                for g, end in zip(GAMMAS, own, strict=True)
            ]
            expected.append([*(time * (time <= own)), *pay])
        if (hasEnded := times == ends.max(axis=0)).any():
            buffer.restart(hasEnded)
    buffer.finishEpisodes()
    rows = ring.take(np.arange(60))
    np.testing.assert_allclose(np.hstack([*rows.observations, *rows.rewards]), expected, rtol=1e-5)


def scout(condition, generators):
    """A state is the time and whether the scout has left. After three steps, both earn 10 if it has, and else 1."""

    def transit(state, actions):
        return np.stack([state[..., 0] + 1, np.maximum(state[..., 1], actions[0][..., 1] * (state[..., 0] == 0))], -1)

    return rl.World(
        reset=lambda numWorlds=None: np.zeros((numWorlds, 2) if numWorlds else 2),
        transit=transit,
        reward=lambda state, actions, nextState: [(nextState[..., 0] == 3) * (1 + 9 * nextState[..., 1])] * 2,
        observe=lambda state: [1 + state[..., :1]] * 2,
        isTerminal=lambda state: state[..., 0] == 3,
        agentStatus=lambda state: [Status.TERMINATED * state[..., 1], 0 * state[..., 1]],
        maxTimeStep=3,
        actionSpaces=[rl.Choices(2, hard=True)] * 2,
        teams={"team": [0, 1]},
    )


@pytest.mark.parametrize(
    ("learner", "isCredited"), [("mappo", True), pytest.param("maddpg", True, marks=pytest.mark.long), ("mappo", False)]
)
def test_a_scout_learns_to_leave_for_its_teams_later_pay_but_not_without_the_credit(tmp_path, learner, isCredited):
    settings = {"learner": learner, "creditLeavers": isCredited, "layerWidth": [16], "maxEpisode": 1500}
    settings |= {"minibatchSize": 100, "learningRateActor": 0.01, "pictures": False, "evaluateEvery": 0}
    settings |= (
        {"learnInterval": 300} if learner == "mappo" else {"learnInterval": 15, "learningStart": 600, "tau": 0.1}
    )
    summary = Experiment(__file__, MADDPGCondition, scout, trainMADDPG.train).run(settings, tmp_path)
    assert summary["evaluation"]["learned"]["teamReturn"] == pytest.approx(10 if isCredited else 1, abs=1)


def test_an_agent_that_is_gone_shows_zeros_also_where_observations_are_normalised():
    learner = rl.LearnerOf(buffer=rl.getBuffer(9), log=None, getPolicies=list)
    buffer = CreditLeavers(rl.Normalise(scout(None, None), 0.9)(learner).buffer, GAMMAS)
    for time in range(3):
        seen, there = [np.array([[1000.0 + time]])] * 2, np.array([[time < 2], [True]])
        buffer.add(Experience(seen, seen, 0 * there, [seen[0] + 1] * 2, np.array([[time < 1], [True]]), there))
    buffer.finishEpisodes()
    rows = buffer.take(np.arange(3))
    assert (rows.observations[0][2], rows.nextObservations[0][1]) == (0, 0)
    assert rows.observations[0][0] < -0.5
