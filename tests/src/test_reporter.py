from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import ROOT, metricsOf
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import rlcompose as rl
from rlcompose.conditions import RunCondition
from rlcompose.loop.evaluation import VALIDATION_SEED, Evaluate
from rlcompose.run.best import BestPolicies
from rlcompose.run.metrics import Metrics
from rlcompose.run.reporter import Reporter
from rlcompose.run.showcase import recordShowcase
from rlcompose.storage.files import FileInUse
from rlcompose.storage.logs import Writer


@dataclass
class Step:
    size: float

    def __call__(self, observations, rng=None):
        return np.full_like(observations, self.size)

    def asTree(self):
        return {"kind": "step", "size": self.size}


KINDS = {"step": lambda tree: Step(tree["size"])}


def buildWorld(generators):
    """One step along a line, which pays the place reached. The first start of any batch lies 10 ahead of the rest."""
    rng = generators("reset")

    def reset(numWorlds=1):
        return rng.uniform(0, 1, (numWorlds, 1)) + 10 * np.eye(numWorlds, 1)

    return rl.World(
        reset=reset,
        transit=lambda state, actions: state + actions[0],
        reward=lambda state, actions, nextState: [nextState[..., 0]],
        observe=lambda state: [state],
        maxTimeStep=1,
        actionSpaces=[rl.Bounded(-1, 1)],
        teams={"walker": [0]},
        matchups={"stay": {0: lambda state, rng: 0 * state}},
    )


def startReporter(folder, numEpisodes, earlier=None, **settings):
    best = BestPolicies(lambda measures: measures["walkerReturn"], KINDS)
    condition = RunCondition(**{"evaluateEvery": 4, "logEvery": 4, "saveEvery": 1000} | settings)
    reporter = Reporter(folder, condition, buildWorld(rl.Generators(0)), Evaluate(buildWorld, numEpisodes), {}, best)
    if earlier:
        reporter.metrics.setState(earlier[0].metrics.getState())
        best.setState(earlier[1].getState() | {"rating": 10.5})  # release 0.1.0 stored one
    return reporter, best


def reach(reporter, episode, size, isEnd=False):
    reporter.metrics.count({"walkerReturn": np.zeros(1)})
    reporter.report({"episode": episode, "steps": 5 * episode}, [Step(size)], since=None if isEnd else episode - 4)


@pytest.mark.parametrize(("size", "kept"), [(0.5, 8), (-0.5, 4)])
@pytest.mark.parametrize("evaluateEvery", [4, 0])
def test_a_rating_on_one_lucky_episode_does_not_outrank_those_on_twenty(tmp_path, size, kept, evaluateEvery):
    first = startReporter(tmp_path, 5)
    reach(first[0], 4, 0)
    reporter, best = startReporter(tmp_path, 100, first, evaluateEvery=evaluateEvery)
    reach(reporter, 8, size, isEnd=True)
    assert best.episode == kept


def test_an_undefined_rating_gives_way():
    best = BestPolicies(lambda measures: -measures["ratio"])
    for episode, ratio in enumerate([None, 2.0, None, 3.0]):
        best.consider([Step(0)], lambda policies, ratio=ratio: {"learned": {"ratio": ratio}}, episode)
    assert best.episode == 1


def test_yardsticks_are_measured_on_the_curves_episodes_since_those_last_changed(tmp_path):
    first = startReporter(tmp_path, 10)
    assert first[0].yardsticks([Step(0)]) == {}
    reach(first[0], 4, 0)
    starts = rl.Generators(VALIDATION_SEED)("reset").uniform(0, 1, 2)
    expected = {"since": 0, "evaluation": {"stay": {"walkerReturn": pytest.approx(starts.mean() + 5)}}}
    assert first[0].yardsticks([Step(0)]) == {"validation": expected}
    for numEpisodes, since in ((10, 0), (50, 8)):
        reporter, _ = startReporter(tmp_path, numEpisodes, first)
        reach(reporter, 8, 0)
        validation = reporter.yardsticks([Step(0)])["validation"]
        assert validation["since"] == since
        curve = reporter.metrics.getState()["rows"][-1]["learned.walkerReturn"]
        assert validation["evaluation"]["stay"]["walkerReturn"] == curve


def test_tensorboard_has_each_episode_once_after_a_kill_and_keeps_other_writers_files(tmp_path):
    killed, resumed = (Metrics(tmp_path / "metrics.csv", tmp_path / "board") for _ in range(2))
    other = Writer()
    other.open(tmp_path / "board")
    other.addScalar("mine", 7)
    killed.write({"episode": 4, "gain": 1.0})
    checkpoint = killed.getState()
    killed.write({"episode": 8, "gain": 2.0})
    other.close(), killed.writer.close()
    resumed.setState(checkpoint)
    resumed.write({"episode": 8, "gain": 3.0})
    resumed.writer.close()
    events = [event for path in (tmp_path / "board").iterdir() for event in LegacyEventFileLoader(str(path)).Load()]
    logged = [(value.tag, event.step, *value.tensor.float_val) for event in events for value in event.summary.value]
    assert sorted(each for each in logged if each[0] != "episode") == [("gain", 4, 1), ("gain", 8, 3), ("mine", 1, 7)]


def test_metrics_that_a_spreadsheet_holds_do_not_stop_the_run_and_lose_no_row(tmp_path, monkeypatch, capsys):
    def refuse(*arguments):
        raise FileInUse("it is open")

    reporter, _ = startReporter(tmp_path, 5)
    reach(reporter, 4, 0)
    with monkeypatch.context() as held:
        held.setattr("rlcompose.run.metrics.writing", refuse)
        held.setattr("rlcompose.run.metrics.writeText", refuse)
        reach(reporter, 8, 0)
        with pytest.raises(FileInUse):
            reach(reporter, 12, 0, isEnd=True)
    reach(reporter, 16, 0)
    assert [row["episode"] for row in metricsOf(tmp_path)] == ["4", "8", "12", "16"]
    assert capsys.readouterr().err.count("open in another program") == 1


def test_the_stored_episodes_are_one_from_each_tenth_and_the_first_five_span_the_range():
    evaluate = Evaluate(buildWorld, 200)
    returns = np.sort(replace(evaluate, numEpisodes=100).scores([Step(0)])["walkerReturn"])
    recording = recordShowcase(evaluate, [Step(0)], [0]).recording
    tenths = np.searchsorted(returns, recording.rewards.ravel()) // 10
    assert (sorted(tenths), sorted(tenths[:5]), tenths[0]) == (list(range(10)), [1, 3, 5, 7, 9], 5)
    np.testing.assert_allclose(recording.states[:, 1, 0], recording.rewards.ravel())
    assert len(recordShowcase(Evaluate(buildWorld, 3), [Step(0)], [0]).recording.lengths) == 3


def test_the_pretrained_chase_shows_touches_in_most_of_the_episodes_that_are_drawn_first():
    rewards = rl.loadTrajectories(ROOT / "trainedModels/pretrained/chase").recording.rewards
    assert np.count_nonzero(rewards[:5, :, 0].sum(axis=1)) >= 3
