import numpy as np
import pytest

import rlcompose as rl
from rlcompose.maddpg import RunAlgorithmWithIterSheep


def play(sampleMethod, numWorlds, maxEpisode):
    """Give the packs in the order of their savers' ticks, the clock that the learners heard, and both buffers."""
    ticks, heard, buffers = [], [], (rl.getBuffer(1e4), rl.getBuffer(1e4))

    def runEpisode(reward):
        sampleOneStep = rl.SampleOneStep(lambda state, action: state, lambda *step: reward)
        step = rl.RunTimeStep(lambda seen, time: seen, sampleOneStep, lambda buffer, time: heard.append(time))
        return rl.RunEpisode(rl.ForEachWorld(lambda: np.zeros(1)), step, 2, lambda state: False)

    savers = [lambda: ticks.append("i")], [lambda: ticks.append("s")]
    options = {"numWorlds": numWorlds, "rng": np.random.default_rng(0)}
    run = RunAlgorithmWithIterSheep(runEpisode(1), runEpisode(10), maxEpisode, *savers, sampleMethod, **options)
    assert len(run(*buffers)[0]) == maxEpisode
    return "".join(ticks), heard, buffers


@pytest.mark.parametrize("numWorlds", [None, 2, 100])
@pytest.mark.parametrize("sampleMethod", [3, "3"])
def test_blocks_start_with_the_shared_pack_and_each_pack_fills_its_own_buffer(sampleMethod, numWorlds):
    order, heard, (shared, individual) = play(sampleMethod, numWorlds, 11)
    assert (order, heard) == ("sssiiisssii", list(range(22)))
    assert ([row[2] for row in shared], [row[2] for row in individual]) == ([10] * 12, [1] * 10)


def test_random_tosses_a_fair_coin_for_each_episode_whatever_the_batch():
    order = play("random", None, 600)[0]
    assert order == play("random", 3, 600)[0] == play("random", 100, 600)[0]
    assert [order.count("s"), order.count("si") + order.count("is")] == pytest.approx([300, 300], abs=40)


@pytest.mark.parametrize("sampleMethod", ["often", 0, 2.5])
def test_another_method_is_refused(sampleMethod):
    with pytest.raises(rl.BadInput, match="sampleMethod"):
        play(sampleMethod, None, 1)
