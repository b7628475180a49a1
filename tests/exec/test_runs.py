"""Whole runs, in this process."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import ROOT, TINY, contentsOf, metricsOf, resultOf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcompose as rl
from rlcompose.errors import NonFinite
from rlcompose.exec import cli
from rlcompose.exec.experiment import loadExperiment
from rlcompose.exec.trainMADDPG import experiment as chase
from rlcompose.run.checkpoint import Checkpoint, dropReplay
from rlcompose.storage.files import readArchive

PAIR = TINY | {"numWolves": 1}
TD3 = {"twinCritics": True, "targetNoise": 0.2, "actorDelay": 2}
OWN_LIMIT = {"maxTimeStep": None}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    chase.run(PAIR | {"saveAllmodels": True, "pictures": True, "tensorboard": True}, folder)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.mark.parametrize(
    ("script", "settings"),
    [
        ("trainMADDPG", {"numWolves": 2, "numBlocks": 0, "selfishIndex": 1, "shareWeights": ["wolves"], **TD3}),
        ("trainIterSheep", {"numWolves": 1, "sampleMethod": "random", "prioritised": True, "sharedMinibatch": False}),
        pytest.param("trainWalls", {"numWolves": 1, "numSheeps": 1}, marks=pytest.mark.long),
        ("trainLeash", {"localCritic": ["master"], "nStep": 3}),
        ("trainDDPG", {"noise": "ornsteinUhlenbeck", "noiseDecay": 0.99, "wiring": "separate", **TD3}),
        pytest.param("trainDDPG", {"env": "Pendulum-v1", "numWorlds": 1}, marks=pytest.mark.long),
        ("trainPettingZoo", {"env": "worlds.leavers", "nStep": 2, "prioritised": True, **OWN_LIMIT}),
        ("trainPettingZoo", {"env": "worlds.mixed", "noise": "ornsteinUhlenbeck", **OWN_LIMIT}),
    ],
)
@pytest.mark.usefixtures("plainGraphs")
def test_every_script_resumes_exactly_after_its_ring_has_wrapped_and_is_evaluated_again(
    tmp_path, capsys, script, settings
):
    experiment, settings = loadExperiment(script), TINY | {"bufferSize": 70, "keepReplay": True} | settings
    summary = experiment.run(settings, tmp_path / "whole")
    experiment.run(settings | {"maxEpisode": 27}, tmp_path / "halves")
    experiment.run(settings, tmp_path / "halves")
    assert resultOf(tmp_path / "halves") == resultOf(tmp_path / "whole")
    assert not Checkpoint(tmp_path / "whole" / "checkpoint").load()["unnamed"]["values"]  # our pieces declare theirs
    assert {bool(cell) for name, cell in metricsOf(tmp_path / "whole")[-1].items() if "Loss" in name} == {True}
    trust = ["--env", settings["env"]] if "env" in settings else []
    assert cli.main(["evaluate", str(tmp_path / "halves"), "--episodes", "10", "--json", *trust]) == 0
    assert json.loads(capsys.readouterr().out)["evaluation"] == summary["evaluation"]


def test_a_run_folder_holds_its_files_and_the_frames_of_its_gif_differ(finished):
    names = {"condition.json", "metrics.csv", "policies.npz", "summary.json", "trajectories.npz", "learningCurve.png"}
    assert names < set(contentsOf(finished))
    with Image.open(finished / "demo.gif") as gif:
        first = np.array(gif.convert("RGB"))
        gif.seek(3)
        assert (np.array(gif.convert("RGB")) != first).any()
    assert [(row["episode"], row["steps"], bool(row["randomSheep.touches"])) for row in metricsOf(finished)[:2]] == [
        ("8", "40", False),
        ("16", "80", True),
    ]


def test_tensorboard_gets_the_metrics(finished):
    events = EventAccumulator(str(finished / "tensorboard")).Reload().Tensors("wolvesReturn")
    assert [event.step for event in events] == [8, 16, 24, 32, 40]


def test_evaluating_more_often_changes_nothing_and_another_seed_does(finished, tmp_path):
    chase.run(PAIR | {"evaluateEvery": 4, "checkpointSeconds": 0}, tmp_path / "often")
    chase.run(PAIR | {"seed": 1}, tmp_path / "other")
    assert resultOf(tmp_path / "often")[0] == resultOf(finished)[0] != resultOf(tmp_path / "other")[0]


def test_a_finished_run_says_so_and_is_left_alone(copy, capsys):
    before = contentsOf(copy)
    assert chase.run(PAIR, copy)["episodes"] == 40
    assert "has finished" in capsys.readouterr().err
    assert contentsOf(copy) == before


def test_by_default_an_extension_equals_one_longer_run(copy, tmp_path):
    extended, whole = (chase.run(PAIR | {"maxEpisode": 54}, folder) for folder in (copy, tmp_path / "whole"))
    assert resultOf(copy)[0] == resultOf(tmp_path / "whole")[0]
    assert (extended["exact"], extended["updates"]) == (True, whole["updates"]) == (True, (270 - 40) // 10)


def test_a_run_without_its_replay_refills_it_and_then_learns_for_all_the_episodes_that_it_reports(copy, capsys):
    assert dropReplay(copy) > 200 * 4 * 50
    assert (set(contentsOf(copy / "checkpoint")), dropReplay(copy)) == ({"state.npz"}, 0)
    summary = chase.run(PAIR | {"maxEpisode": 48}, copy)
    assert (summary["steps"], summary["updates"], summary["exact"]) == (240, (240 - 40) // 10, False)
    assert readArchive(copy / "checkpoint" / "state.npz", "checkpoint")["replay"]["rows"]["stop"] == 200 + 40
    assert "will not equal" in capsys.readouterr().err
    assert chase.run(PAIR | {"maxEpisode": 52, "keepReplay": False}, copy)["exact"] is False
    assert set(contentsOf(copy / "checkpoint")) == {"state.npz"}


def test_another_condition_is_refused_with_the_keys_that_differ(copy):
    before = contentsOf(copy)
    with pytest.raises(rl.BadInput, match=r"\(seed: 0 there, 3 here; numBlocks: 2 there, 1 here\)"):
        chase.run(PAIR | {"seed": 3, "numBlocks": 1, "maxEpisode": 99}, copy)
    with pytest.raises(rl.BadInput, match="a run of trainMADDPG, not of trainLeash"):
        loadExperiment("trainLeash").run(TINY, copy)
    assert contentsOf(copy) == before


def test_a_folder_of_other_things_and_one_that_cannot_be_made_are_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(rl.BadInput, match="holds no run"):
        chase.run(PAIR, tmp_path, fresh=True)
    with pytest.raises(rl.RunFailed, match="cannot write"):
        chase.run(PAIR, tmp_path / "thesis.tex" / "run")
    assert contentsOf(tmp_path) == {"thesis.tex": b"mine"}


def test_a_users_script_is_copied_never_run_unasked_and_its_changes_are_noticed(tmp_path, capsys):
    script, folder, idle = tmp_path / "mine.py", tmp_path / "run", PAIR | {"learningStart": 1000}
    script.write_text(original := (ROOT / "exec" / "trainMADDPG.py").read_text())
    loadExperiment(script).run(idle, folder)
    assert (folder / "inputs" / "script.py").read_text() == original
    assert cli.main(["evaluate", str(folder)]) == 2
    assert "--script" in capsys.readouterr().err

    script.write_text(original + "# changed\n")
    with pytest.raises(rl.BadInput, match="mine.py changed.*--continue.*--fresh"):
        loadExperiment(script).run(idle, folder)
    assert loadExperiment(script).main([json.dumps(idle), "maxEpisode=44", "--out", str(folder), "--continue"]) == 0
    assert contentsOf(folder / "inputs") == {"script.py": script.read_bytes(), "script.old1.py": original.encode()}

    earlier = contentsOf(folder)
    assert loadExperiment(script).run(idle, folder, fresh=True)["episodes"] == 40
    assert contentsOf(tmp_path / "run.old1") == earlier


def test_the_modules_that_a_script_imports_are_copied_and_their_changes_noticed(tmp_path):
    late = "def unused():\n    import pay, numpy\n    from kit.a import b\n"
    files = {"pay.py": "PAY = 1", "kit/__init__.py": "", "kit/a.py": "from . import c", "kit/c.py": "import pay; ("}
    strangers = {"other.py": "", "kit/d.py": "", "rlcompose/exec/settings.py": ""}
    script = (ROOT / "exec" / "trainMADDPG.py").read_text() + late
    for name, text in (files | strangers | {"mine.py": script}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    experiment, idle = loadExperiment(tmp_path / "mine.py"), PAIR | {"learningStart": 1000}
    experiment.run(idle, tmp_path / "run")
    copies = tmp_path / "run" / "inputs"
    assert {path.relative_to(copies).as_posix() for path in copies.rglob("*.py")} == {*files, "script.py"}
    (tmp_path / "other.py").write_text("# changed")
    experiment.run(idle, tmp_path / "run")
    (tmp_path / "kit" / "c.py").write_text("# changed")
    with pytest.raises(rl.BadInput, match="c.py changed"):
        experiment.run(idle, tmp_path / "run")


def test_snapshots_can_be_evaluated_and_drawn(finished, tmp_path, capsys):
    assert cli.main(["evaluate", str(finished), "--snapshot", "17"]) == 2
    assert "it has 16, 32, 40" in capsys.readouterr().err
    positions = []
    for snapshot in ("16", "40"):
        shown, played = tmp_path / f"{snapshot}.csv", tmp_path / f"{snapshot}.npz"
        assert cli.main(["showTrajectory", str(finished), "--snapshot", snapshot, "--out", str(shown)]) == 0
        assert (
            cli.main(["evaluate", str(finished), "--snapshot", snapshot, "--episodes", "10", "--out", str(played)]) == 0
        )
        positions.append(pd.read_csv(shown).x.to_numpy())
        np.testing.assert_allclose(positions[-1], rl.loadTrajectories(played).recording.states[..., 0].ravel())
    assert (positions[0] != positions[1]).any()


def test_exported_steps_follow_on_from_each_other_and_add_up_to_the_returns(finished, tmp_path, capsys):
    words = ["evaluate", str(finished), "--episodes", "6", "--matchup", "pursuingWolves", "--json"]
    assert cli.main([*words, "--out", str(tmp_path / "steps.csv"), "--wide"]) == 0
    table = pd.read_csv(tmp_path / "steps.csv")
    reported = json.loads(capsys.readouterr().out)["evaluation"]["pursuingWolves"]
    assert table["agent1.reward"].sum() / 6 == pytest.approx(reported["sheepReturn"])
    assert table["next.sheep0.x"][:4].tolist() == table["sheep0.x"][1:5].tolist()


def test_evaluation_samples_unless_told_otherwise(finished, tmp_path):
    for flags, isExact in (([], False), (["--deterministic"], True)):
        cli.main(["evaluate", str(finished), "--episodes", "2", "--out", str(tmp_path / "t.npz"), *flags])
        recording = rl.loadTrajectories(tmp_path / "t.npz").recording
        seen = chase.buildWorld(chase.Condition(**PAIR), rl.Generators(0)).observe(recording.states[:, 0])
        assert np.allclose(rl.loadPolicies(finished)[0](seen[0]), recording.actions[0][:, 0]) == isExact


@pytest.mark.parametrize(
    ("role", "value", "complaint"),
    [
        ("transit", np.nan, "the state is not finite at step 160"),
        ("reward", np.inf, "the reward is not finite at step 160"),
        ("reward", 1e30, r"the critic loss of agent 0 is not finite at step 1[67]\d"),
    ],
)
def test_a_value_that_is_not_finite_stops_the_run_and_spares_the_checkpoint(tmp_path, role, value, complaint):
    def train(condition, world, run):
        calls, piece = iter(range(1000)), getattr(world, role)
        spoiled = lambda *arguments: np.array(piece(*arguments)) + (value if next(calls) >= 40 else 0)
        chase.train(condition, replace(world, **{role: spoiled}), run)

    with pytest.raises(NonFinite, match=complaint):
        replace(chase, train=train).run(PAIR | {"checkpointSeconds": 0}, tmp_path)
    assert readArchive(tmp_path / "checkpoint" / "state.npz", "checkpoint")["loop"]["episode"] == 32
    assert not (tmp_path / "summary.json").exists()


@pytest.mark.parametrize("settings", [{"numWolves": 10}, {"numWolves": 1, "numWorlds": 1, "sharedMinibatch": False}])
@pytest.mark.usefixtures("plainGraphs")
def test_a_large_pack_and_the_old_schedule_train(tmp_path, settings):
    chase.run(TINY | settings | {"maxEpisode": 12}, tmp_path)
    assert float(metricsOf(tmp_path)[-1]["wolvesCriticLoss"]) > 0
    assert len(rl.loadPolicies(tmp_path)) == settings["numWolves"] + 1


def test_a_frozen_team_plays_its_saved_policies_while_the_other_learns(finished, tmp_path):
    frozen = PAIR | {"frozenTeam": "sheep", "frozenPolicies": str(finished), "layerWidth": [4], "saveAllmodels": True}
    chase.run(frozen, tmp_path / "run")
    early, late = rl.loadPolicies(tmp_path / "run", 16), rl.loadPolicies(tmp_path / "run")
    np.testing.assert_equal(late[1].parameters, rl.loadPolicies(finished)[1].parameters)
    assert (early[0].parameters[0] != late[0].parameters[0]).any()
    moved = shutil.copy(finished / "policies.npz", tmp_path)
    assert chase.run(frozen | {"frozenPolicies": moved}, tmp_path / "run")["episodes"] == 40
    with pytest.raises(rl.BadInput, match="policies-16.npz changed"):
        chase.run(frozen | {"frozenPolicies": str(finished / "snapshots" / "policies-16.npz")}, tmp_path / "run")
    with pytest.raises(rl.BadInput, match="do not fit"):
        chase.check(frozen | {"numBlocks": 1})


def test_the_iterated_sheep_logs_and_evaluates_both_packs(tmp_path):
    summary = loadExperiment("trainIterSheep").run(PAIR | {"sampleMethod": "2", "learningStart": 1000}, tmp_path)
    assert {"sharedTouches", "individualTouches", "individualPack.touches"} < set(metricsOf(tmp_path)[0])
    assert summary["evaluation"]["individualPack"] != summary["evaluation"]["learned"]
    assert len(rl.loadPolicies(tmp_path)) == 3


def test_both_packs_learn_equally_often_though_their_turns_fall_in_step_with_the_interval(tmp_path):
    loadExperiment("trainIterSheep").run(PAIR | {"sampleMethod": 1, "learningStart": 0, "numWorlds": 1}, tmp_path)
    saved = readArchive(tmp_path / "checkpoint" / "state.npz", "checkpoint")
    assert (saved["loop"]["episode"], *(log["numRounds"] for log in saved["losses"].values())) == (40, 10, 10)


def test_fresh_does_not_move_away_a_file_that_the_run_needs(copy):
    with pytest.raises(rl.BadInput, match="--fresh would move"):
        chase.run(PAIR | {"frozenTeam": "sheep", "frozenPolicies": str(copy)}, copy, fresh=True)


def test_a_condition_file_that_lacks_a_key_is_named(copy, capsys):
    (copy / "condition.json").write_text('{"format": "condition", "formatVersion": 1}')
    assert cli.main(["evaluate", str(copy)]) == 2
    assert "condition.json is damaged" in capsys.readouterr().err


@pytest.mark.parametrize(("rate", "learns"), [(0.003, True), (1e-9, False)])
@pytest.mark.usefixtures("plainGraphs")
@pytest.mark.long
def test_agents_learn_to_move_and_speak_but_not_when_their_actors_stand_still(tmp_path, capsys, rate, learns):
    settings = {"env": "worlds.moveAndSpeak", "layerWidth": [64], "minibatchSize": 128, "bufferSize": 5000}
    settings |= {"learnInterval": 4, "gamma": 0, "maxEpisode": 700, "learningRateActor": rate, "evaluateEvery": 0}
    settings |= {"evaluationEpisodes": 50, "pictures": learns, "logEvery": 100, "learningStart": 400}
    results = loadExperiment("trainPettingZoo").run(TINY | OWN_LIMIT | settings, tmp_path)["evaluation"]
    assert (results["learned"]["talkerReturn"] > 7) == learns  # of 10; random play earns 1.5
    assert ("no demo.gif" in capsys.readouterr().err) == learns
