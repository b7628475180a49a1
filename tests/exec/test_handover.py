"""Whole runs of trainHandover, and what evaluate and the pictures make of them."""

import json
import shutil
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import ROOT, contentsOf, metricsOf, resultOf

import rlcompose as rl
from rlcompose import a3c
from rlcompose.a3c.network import forward
from rlcompose.buffers.rollouts import Rollout
from rlcompose.conditions import parseCondition
from rlcompose.exec import cli
from rlcompose.exec.experiment import SCRIPTS
from rlcompose.exec.experiment.stored import keysUnread
from rlcompose.exec.trainHandover import Condition, buildWorld, experiment
from rlcompose.visualize.animation import Look, saveAnimation
from rlcompose.visualize.plots.radioFigures import plotPath, plotSignals

TINY = {"denseWidth": 4, "lstmWidth": 4, "maxTimeStep": 7, "roundSteps": 3, "numWorlds": 4, "maxEpisode": 16}
TINY |= {"decayEpisodes": 24, "imitationEpisodes": 0, "logEvery": 8, "evaluateEvery": 8, "evaluationEpisodes": 5}
TINY |= {"pictures": False, "threads": 1}
RICH = TINY | {"imitationEpisodes": 4}
MATCHUPS = ["learned", "tunedA3", "ucb1", "neverSwitch", "alwaysStrongest", "expectedBound", "realisedBound"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    experiment.run(RICH, folder)
    return folder


@pytest.fixture
def drive(tmp_path):
    rng = np.random.default_rng(0)
    levels = np.where(rng.random((100, 6)) < 0.2, np.nan, rng.uniform(-120, -90, (100, 6)))
    table = pd.DataFrame(levels, columns=[f"${cell}$" for cell in range(6)]).rename_axis("time")
    table.to_csv(tmp_path / "drive.csv", sep=";", decimal=",", na_rep="-")
    return tmp_path / "drive.csv"


def evaluate(capsys, *words):
    assert cli.main(["evaluate", *map(str, words), "--json"]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)["evaluation"]


def test_a_run_resumes_exactly_without_tracing_its_policy_again_and_is_evaluated_as_it_ended(
    finished, tmp_path, capsys
):
    numTraces = forward.numTraces
    experiment.run(RICH | {"maxEpisode": 10}, tmp_path)
    summary = experiment.run(RICH, tmp_path)
    assert resultOf(tmp_path) == resultOf(finished)
    assert all(float(metricsOf(tmp_path)[-1][f"user{kind}Loss"]) for kind in ("Actor", "Critic"))
    assert forward.numTraces == numTraces
    assert evaluate(capsys, tmp_path) == summary["evaluation"]
    assert list(summary["evaluation"]) == MATCHUPS


def test_asynchronous_workers_with_clusters_resume_and_say_that_it_is_not_exact(tmp_path, capsys):
    settings = TINY | {"numWorkers": 2, "maxClusters": 2, "populations": "[{speed:1},{speed:9}]"}
    experiment.run(settings | {"maxEpisode": 8}, tmp_path)
    (earlier,) = rl.loadPolicies(tmp_path)
    assert experiment.run(settings, tmp_path)["steps"] == 16 * 7
    assert (rl.loadPolicies(tmp_path)[0].weights != earlier.weights).any(axis=1).tolist() == [True, True]
    assert "resuming at episode 8" in (said := capsys.readouterr().err)
    assert "repeated exactly" in said


def playRounds(policy, **pieces):
    """Give the rounds that a worker would learn from in one batch, and its episodes."""

    class Spy:
        model, clusters = policy.model, policy.clusters

        def copyWeights(self):
            return policy.start().weights

        def __call__(self, cluster, weights, memory, played):
            rounds.append(played)
            return weights

    rounds, world = [], replace(buildWorld(Condition(**TINY), rl.Generators(0)), **pieces)
    return rounds, a3c.Worker(Spy(), 3, np.random.default_rng(0)).episodeIn(world)(Rollout(), 0, 20).recording()


def test_a_switch_on_a_rounds_first_step_is_paid_for_and_counted(finished):
    rounds, recording = playRounds(rl.loadPolicies(finished)[0])
    numSwitches = 0
    for played in rounds:
        switched = played.actions != played.observations[:-1, :, 6:].argmax(axis=-1)
        rates = np.take_along_axis(played.observations[1:], played.actions[..., None], -1)[..., 0]
        np.testing.assert_allclose(played.rewards, rates - 3 * switched, atol=1e-5)
        assert switched[0].any()
        numSwitches += switched.sum(axis=0)
    measure = buildWorld(Condition(**TINY), rl.Generators(0)).measures["handoverRate"]
    np.testing.assert_allclose(measure(recording), numSwitches / 7)


def test_episodes_end_by_their_steps_whatever_the_clock_says_and_are_bootstrapped(finished, monkeypatch):
    policy, hours = rl.loadPolicies(finished)[0], iter(range(0, 10**12, 3600))
    usual = playRounds(policy)[1]
    with monkeypatch.context() as patch:
        for clock in ("time", "monotonic", "perf_counter"):
            patch.setattr(time, clock, lambda: next(hours))
        rounds, hurried = playRounds(policy)
    assert hurried.lengths.tolist() == [7] * 20
    np.testing.assert_array_equal(hurried.states, usual.states)
    assert rounds[-1].discounts.all()


@pytest.mark.parametrize(("missing", "flags"), [("policies.npz", []), ("checkpoint/state.npz", ["--online"])])
def test_missing_weights_are_refused_and_never_replaced_by_random_ones(finished, tmp_path, capsys, missing, flags):
    (shutil.copytree(finished, tmp_path / "run") / missing).unlink()
    assert cli.main(["evaluate", str(tmp_path / "run"), *flags]) == 2
    said = capsys.readouterr()
    assert (missing.split("/")[0] in said.err, said.out) == (True, "")


def test_online_evaluation_writes_a_row_for_each_repetition_and_leaves_the_run_alone(finished, tmp_path, capsys):
    before = contentsOf(finished)
    means = evaluate(capsys, finished, "onlineRate=0.01", "--online", "--rows", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert contentsOf(finished) == before
    assert rows.groupby("matchup").episode.apply(list).to_dict() == {name: [0, 1, 2, 3, 4] for name in means}
    assert rows.groupby("matchup").reward.mean().to_dict() == pytest.approx({k: means[k]["reward"] for k in means})
    rewards = rows.pivot(index="episode", columns="matchup", values="reward")
    assert (rewards.online <= rewards.realisedBound).all()


@pytest.mark.parametrize("change", ["learningRate=0.1", "onlineRate=0.1", "seed=4", "testShare=0.5"])
def test_evaluate_refuses_a_key_that_the_world_never_reads(finished, capsys, change):
    assert cli.main(["evaluate", str(finished), change, "beta=1"]) == 2
    assert f"error: {change.split('=')[0]} would do nothing" in capsys.readouterr().err


def test_no_key_counts_as_unread_if_the_condition_is_kept_or_read_whole():
    assert set(Condition.model_fields) - keysUnread(Condition(), lambda condition: condition.beta) == {"beta"}
    assert not keysUnread(Condition(), lambda condition: lambda: condition.beta)
    assert not keysUnread(Condition(), lambda condition: condition.settings())


def test_online_is_refused_by_name_where_it_is_not_offered(capsys):
    assert cli.main(["evaluate", str(ROOT / "trainedModels/pretrained/chase"), "--online"]) == 2
    assert "trainMADDPG offers no online learning" in capsys.readouterr().err


def test_measurements_are_evaluated_on_trained_on_and_drawn(finished, drive, tmp_path, capsys):
    assert "expectedBound" not in evaluate(capsys, finished, f"measurements={drive}", "testShare=1")
    summary = experiment.run(TINY | {"measurements": str(drive), "maxEpisode": 4}, tmp_path / "run")
    drive.unlink()
    assert evaluate(capsys, tmp_path / "run") == summary["evaluation"]
    experiment.drawMore(tmp_path / "run")
    saveAnimation(rl.loadTrajectories(tmp_path / "run"), tmp_path / "lanes.png", 1, look=Look(size=100))
    assert [path.name for path in (tmp_path / "run").glob("*.png")] == ["signals.png"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keepReplay": True}, "keepReplay would do nothing"),
        ({"cells": "a,b"}, "cells would do nothing"),
        ({"imitationEpisodes": 0, "imitationRate": 0.1}, "imitationRate would do nothing"),
        ({"numWorkers": 5, "numWorlds": 4}, "as many users"),
        ({"populations": [{"sped": 1}]}, "populations.*sped"),
        ({"stations": [[0, 0]]}, "at least 2"),
        ({"numWorlds": 10_000, "maxTimeStep": 100_000}, "GB"),
        ({"measurements": "drive", "shadowingDb": 1}, "shadowingDb would do nothing"),
        ({"measurements": "drive", "maxClusters": 2}, "maxClusters would do nothing"),
        ({"measurements": "drive", "testShare": 1}, "testShare=1"),
    ],
)
def test_settings_that_cannot_work_are_refused(drive, settings, message):
    with pytest.raises(rl.BadInput, match=message):
        experiment.check({key: str(drive) if value == "drive" else value for key, value in settings.items()})


def test_another_files_cells_are_matched_by_name_or_refused(tmp_path, capsys):
    def onFile(names, **changes):
        (path := tmp_path / names).write_text(f"time,{','.join(names)}\n0,1,2,3\n1,1,2,3\n")
        return Condition(measurements=str(path), **changes)

    trained = onFile("bcd", cells=("d", "c"))
    assert onFile("acd", cells=("d", "c")).forPoliciesOf(trained).source().names == ("d", "c")
    assert onFile("acd").forPoliciesOf(trained).source().names == ("d", "c")
    with pytest.raises(rl.BadInput, match="no cell 'b'.*cells="):
        onFile("acd").forPoliciesOf(onFile("bcd"))
    assert onFile("xyz", cells=("z", "x")).forPoliciesOf(trained).source().names == ("z", "x")
    assert "the cells z, x stand for the policy's d, c" in capsys.readouterr().err


def test_a_run_stored_without_the_key_lenient_reads_its_file_as_it_did(tmp_path, capsys):
    rows = [f"{140359 + 42 * time},{mast},{cell},5\n" for time in (0, 1) for mast, cell in ("A1", "A2", "B1")]
    (path := tmp_path / "drive.csv").write_text("time,site,cell,SNR\n" + "".join(rows))
    drive = Condition.fromSettings(Condition.completeStored({"measurements": str(path)})).source()
    assert (drive.names, drive.seconds.tolist(), capsys.readouterr().err.count("warning")) == (("1", "2"), [0, 42], 2)
    assert Condition(measurements=str(path), timeFormat="hhmmss").source().names == ("1@A", "1@B", "2")


def test_cells_may_be_typed_as_numbers_and_shipped_conditions_fit():
    assert experiment.Condition.fromSettings(parseCondition(["cells=301,007, a b"])).cells == ("301", "007", "a b")
    assert experiment.Condition.fromSettings({"cells": [301, 302]}).cells == ("301", "302")
    shipped = parseCondition(["handoverShort", "handoverScratch", "handoverMixed"], SCRIPTS / "conditions")
    assert len(experiment.check(shipped).populations) == 2


def test_the_shipped_study_passes_its_dry_run(tmp_path):
    assert cli.main(["sweep", "handoverBeta", "--dry-run", "--out", str(tmp_path)]) == 0


def test_the_pictures_show_the_serving_stations_and_refuse_what_is_not_theirs(finished, tmp_path, capsys):
    trajectories = rl.loadTrajectories(finished)
    states = trajectories.recording.states.copy()
    states[0, :, 0], states[0, :, 2] = [0, 0, 0, 3, 3, 3, 3, 3], np.arange(-4, 4)
    trajectories = replace(trajectories, recording=replace(trajectories.recording, states=states))
    plotPath(trajectories, tmp_path / "path.png")
    colours = {colour for _, colour in Image.open(tmp_path / "path.png").convert("RGB").getcolors(10**6)}
    assert {(40, 108, 208), (216, 52, 48)} <= colours
    saveAnimation(trajectories, tmp_path / "way.gif", 1, look=Look(size=100))
    with Image.open(tmp_path / "way.gif") as gif:
        assert gif.n_frames == 8
    plotSignals(trajectories, tmp_path / "signals.svg")
    assert "station 3" in (tmp_path / "signals.svg").read_text(encoding="utf-8")
    for broken in ({"names": "abc"}, {"names": ["a", "b"], "stations": []}, {"stations": [[0, "x"]]}):
        with pytest.raises(rl.BadInput, match="radio scene|their scene"):
            plotSignals(replace(trajectories, scene=trajectories.scene | broken), tmp_path / "no.png")

    assert cli.main(["handoverTradeoff", str(finished), "--out", str(tmp_path / "beta.svg")]) == 0
    assert "β 3" in (tmp_path / "beta.svg").read_text(encoding="utf-8")
    assert cli.main(["handoverTradeoff", str(ROOT / "trainedModels/pretrained/chase")]) == 2
    assert "not a run of trainHandover" in capsys.readouterr().err


@pytest.mark.long
def test_the_default_run_matches_tuned_a3_and_beats_the_other_rules(tmp_path):
    rewards = {name: own["reward"] for name, own in experiment.run({}, tmp_path)["evaluation"].items()}
    assert rewards["learned"] > max(0.97 * rewards["tunedA3"], *(rewards[name] for name in MATCHUPS[2:5]))


@pytest.mark.long
def test_the_handover_rate_falls_as_beta_rises(tmp_path):
    short = parseCondition(["handoverShort", "pictures=false"], SCRIPTS / "conditions")
    runs = [experiment.run(short | {"beta": beta}, tmp_path / str(beta)) for beta in (0.5, 12)]
    cheap, dear = (run["evaluation"]["learned"]["handoverRate"] for run in runs)
    assert cheap > 2 * dear
