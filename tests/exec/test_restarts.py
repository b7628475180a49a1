"""Worlds that start again at once, and that step in several processes."""

from dataclasses import replace

import numpy as np
import pytest
from support import resultOf

import rlcompose as rl
from rlcompose import maddpg
from rlcompose.contracts import Experience
from rlcompose.environment.external import buildGymnasiumWorld, crew
from rlcompose.environment.pendulum import buildPendulum
from rlcompose.exec import trainDDPG
from rlcompose.loop.restarting import RestartAtOnce

POLE = {
    "env": "InvertedPendulum-v5",
    "numWorlds": 4,
    "maxTimeStep": 12,
    "nStep": 3,
    "layerWidth": [8],
    "minibatchSize": 8,
}
POLE |= {
    "learnInterval": 8,
    "noiseScale": 1,
    "noise": "ornsteinUhlenbeck",
    "evaluateEvery": 0,
    "evaluationEpisodes": 2,
    "pictures": False,
}


def pole(**options):
    return buildGymnasiumWorld("InvertedPendulum-v5", {}, np.random.default_rng(0), 12, **options)


def played(world, numEpisodes):
    act, buffer = lambda seen, runTime: [np.sin(99 * seen[0][:, :1])], rl.getBuffer(9999)
    loop = rl.RunAlgorithm(RestartAtOnce(rl.buildEpisode(world, act, None), world, 4), numEpisodes, numWorlds=4)
    return [batch.recording() for batch in loop.batches(buffer)], buffer, loop


def test_no_world_waits_and_each_episode_is_the_one_that_its_seed_and_actions_give():
    recordings, buffer, loop = played(pole(), 10)
    assert [len(own.lengths) for own in recordings] == [4, 4, 2]
    assert len({*recordings[0].lengths, *recordings[1].lengths}) > 1
    assert len(buffer) == loop.runTime == 4 * (loop.runTime // 4) >= sum(own.lengths.sum() for own in recordings)
    for recording in recordings:
        np.testing.assert_array_equal(pole().restarts.revive(recording), recording.states[:, -1])


def test_other_processes_change_no_result(monkeypatch):
    monkeypatch.setattr(crew, "WORTH_HELP", 0), monkeypatch.setattr(crew, "SLOW", 0)
    alone, shared = pole(), pole(numProcesses=2)
    played(alone, 4), played(shared, 4)
    shared.restarts._crew._hiring.result()
    np.testing.assert_array_equal(*(played(world, 12)[1].take(np.arange(40)).table for world in (alone, shared)))
    assert [home is None for home in shared.restarts._crew._homes.values()] == [True, False] * 2


def test_an_n_step_row_stops_where_its_world_starts_again():
    replay, ones = rl.NStepReplay(99, 3, 1), np.ones((1, 2))
    for time in range(4):
        seen = np.full((2, 1), time)
        replay.add(Experience([seen], [seen], 10.0**time * ones, [seen + 1], ones, ones > 0))
        replay.restart(np.array([time == 0, False]))
    replay.finishEpisodes()
    rows = replay.take(np.arange(8))
    assert rows.rewards[0][:, 0].tolist() == [1, 111, 1110, 1110, 1100, 1100, 1000, 1000]
    assert rows.nextObservations[0][:2, 0].tolist() == [1, 3]


@pytest.mark.usefixtures("plainGraphs")
def test_a_run_resumes_bit_for_bit_amid_its_episodes(tmp_path):
    for out, stops in {"whole": [22], "parts": [8, 14, 22]}.items():
        for stop in stops:
            trainDDPG.experiment.run(POLE | {"maxEpisode": stop}, tmp_path / out)
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    with pytest.raises(rl.BadInput, match="restartAtOnce .* cannot work with .* memory"):
        trainDDPG.experiment.check(POLE | {"restartAtOnce": True, "memory": True})


def test_a_dropped_replay_is_refilled_with_all_its_steps_although_rows_wait_before_it():
    loop, replay = played(pole(), 40)[2], rl.NStepReplay(9999, 3, 0.9)
    assert loop.refill(replay) >= loop.runTime > 100
    assert loop.refill(rl.getBuffer(20)) < 100


@pytest.mark.parametrize("hook", ["beforeEpisode", "afterEpisode"])
def test_a_learners_own_hook_runs_or_is_refused(tmp_path, hook):
    calls = []

    def train(condition, world, run):
        learner = replace(trainDDPG.buildLearner(condition, world, run), **{hook: lambda *given: calls.append(given)})
        run.train(learner, world, restarts=condition.restartsAtOnce(world))

    run = replace(trainDDPG.experiment, train=train).run
    with pytest.raises(rl.BadInput, match=f"{hook} needs .* restartAtOnce=false"):
        run(POLE, tmp_path / "refused")
    run(POLE | {"restartAtOnce": False, "maxEpisode": 2 * POLE["numWorlds"]}, tmp_path / "waiting")
    assert len(calls) == 2


def test_helper_processes_need_an_environment():
    with pytest.raises(rl.BadInput, match="envProcesses"):
        trainDDPG.experiment.check({"envProcesses": 4})


def test_each_of_two_packs_replays_is_refilled_although_one_fills_within_a_block():
    episode = rl.buildEpisode(buildPendulum(np.random.default_rng(0), 10), lambda seen, runTime: [np.zeros(1)], None)
    loop = maddpg.RunAlgorithmWithIterSheep(episode, episode, 100, (), (), sampleMethod=5)
    loop.runTime, buffers = 1000, [rl.getBuffer(20), rl.getBuffer(80)]
    assert loop.refill(buffers) < 1000
    assert list(map(len, buffers)) == [20, 80]


def test_settings_as_one_text_may_have_pairs_after_their_json():
    with pytest.raises(rl.BadInput, match="^maxEpisode"):
        trainDDPG.experiment.run('{"seed": 1} maxEpisode=many')
