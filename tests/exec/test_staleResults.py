"""A run never passes off an old or inexact result as the one that was asked for. Its learner is plain NumPy."""

import itertools
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter, deque
from dataclasses import replace
from types import SimpleNamespace
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, contentsOf, metricsOf

import rlcompose as rl
from rlcompose.conditions import BOOKKEEPING, INPUT_FILE, RunCondition
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment, loadExperiment
from rlcompose.loop.policy import ActorPolicy
from rlcompose.run.fingerprint import Fingerprints
from rlcompose.run.stored import readCondition
from rlcompose.storage import files

SPACE = rl.Bounded(-1, 1)


class Keys(RunCondition):
    maxEpisode: int = 4
    numWorlds: int = 2
    evaluateEvery: int = 2
    evaluationEpisodes: int = 5
    pictures: bool = False
    piece: str = "plain"
    source: Annotated[str | None, INPUT_FILE] = None
    strictEnv: Annotated[bool, BOOKKEEPING] = True


def buildWorld(condition, generators):
    """One step, which pays a walker its start and its own action, and a rival the opposite of that action."""
    rng, begun = generators("reset"), [0]

    def reset(numWorlds=None):
        begun[0] += condition.piece == "curriculum"
        return rng.normal(begun[0], size=1 if numWorlds is None else (numWorlds, 1))

    return rl.World(
        reset=reset,
        transit=lambda state, actions: state,
        reward=lambda state, actions, nextState: [(state + actions[0])[..., 0], -actions[0][..., 0]],
        observe=lambda state: [state, state],
        maxTimeStep=1,
        actionSpaces=[SPACE] * 2,
        teams={"walker": [0], "rival": [1]},
        matchups={"idleRival": {1: lambda state, rng: 0 * state}},
    )


class Bias:
    def __init__(self):
        self.value = np.zeros(2, np.float32)

    def getState(self):
        return self.value

    def setState(self, state):
        self.value = state


class Cursor:
    def __call__(self):
        self.place = getattr(self, "place", 0) + 1
        return self.place


class Recent:
    __slots__ = ("seen", "tally")

    def __init__(self):
        self.seen, self.tally = deque(maxlen=3), Counter()

    def __call__(self):
        self.tally[len(self.seen)] += 1
        self.seen.append(sum(self.seen) + self.tally[3] + 1)
        return self.seen[-1]


def buildSampler(kind):
    count, own, python, hidden, numbers = 0, np.random.default_rng(1), random.Random(1), Bias(), itertools.count()
    endless = (number for number in itertools.count())
    np.random.seed(1)

    def closure():
        nonlocal count
        count += 1
        return count

    def stateful():
        hidden.value = hidden.value + 1
        return hidden.value[0]

    return {
        "attribute": Cursor(),
        "slots": Recent(),
        "closure": closure,
        "generator": lambda: own.normal(),
        "method": own.normal,
        "python": lambda: python.random(),
        "global": lambda: np.random.normal(),
        "stateful": stateful,
        "iterator": lambda: next(numbers),
        "endless": lambda: next(endless),
    }.get(kind, lambda: 1)


def train(condition, world, run, keepBest=None):
    bias, sample, log = Bias(), buildSampler(condition.piece), rl.LossLog([])

    def learn(replay, runTime):
        if runTime >= 2:
            bias.value = bias.value + np.float32(0.01 * (sample() + replay.take(np.array([runTime])).rewards[0].sum()))
            log.add(np.zeros((1, 0)))

    def policies():
        return [ActorPolicy([np.zeros((1, 1), np.float32), bias.value[[agent]]], SPACE) for agent in range(2)]

    parts = {"buffer": rl.getBuffer(100), "log": log, "getPolicies": policies, "state": {"bias": bias}}
    learner = rl.LearnerOf(act=lambda seen, runTime: [0 * own for own in seen], learn=learn, **parts)
    run.train(learner, world, keepBest=keepBest)


experiment = Experiment(__file__, Keys, buildWorld, train)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rlcompose.exec.experiment.ownModules", lambda *_: {})  # which would search all of tests/


@pytest.mark.parametrize(
    "piece", ["attribute", "slots", "closure", "generator", "method", "python", "global", "stateful", "curriculum"]
)
def test_state_that_nobody_named_resumes_as_in_one_run(piece):
    whole = experiment.run({"piece": piece, "maxEpisode": 10}, "whole")
    parts = [experiment.run({"piece": piece, "maxEpisode": length}, "parts") for length in (4, 8, 10)][-1]
    assert (parts["evaluation"], parts["exact"]) == (whole["evaluation"], True)


@pytest.mark.parametrize(("piece", "name"), [("iterator", "numbers"), ("endless", "endless")])
def test_state_that_cannot_be_stored_is_refused_by_name_or_marked_inexact(piece, name):
    assert experiment.run({"piece": piece}, "run")["exact"]
    with pytest.raises(rl.BadInput, match=f"sample.{name} changed during training"):
        experiment.run({"piece": piece, "maxEpisode": 6}, "run")
    assert not experiment.run({"piece": piece, "maxEpisode": 6}, "run", acceptChanges=True)["exact"]


def test_another_number_of_evaluation_episodes_scores_the_same_policies_again(tmp_path):
    few = experiment.run({"keepReplay": False}, "run")
    before = contentsOf(tmp_path / "run" / "checkpoint"), metricsOf(tmp_path / "run")
    again, direct = (experiment.run({"evaluationEpisodes": 40}, name) for name in ("run", "direct"))
    assert again["intervals"] == direct["intervals"] != few["intervals"]
    assert again["exact"]
    assert (contentsOf(tmp_path / "run" / "checkpoint"), metricsOf(tmp_path / "run")) == before
    assert experiment.run({}, "run")["intervals"] == few["intervals"]


def test_a_run_stays_inexact_once_an_input_changed_or_an_env_was_let_off(tmp_path):
    (table := tmp_path / "table").write_text("1")
    assert experiment.run({"source": "table"}, "run")["exact"]
    table.write_text("2")
    assert not experiment.run({"source": "table"}, "run", acceptChanges=True)["exact"]
    assert not experiment.run({"source": "table", "maxEpisode": 6}, "run")["exact"]
    assert not experiment.run({"strictEnv": False}, "lax")["exact"]
    assert not experiment.run({"maxEpisode": 6}, "lax")["exact"]


CLONED = """
import sys
from test_staleResults import Keys, buildWorld, replace, rl, train
from rlcompose.environment.pendulum import PAY
from rlcompose.exec.experiment import Experiment

def paying(*arguments):
    return replace(buildWorld(*arguments), reward=lambda state, *_: [0 * state[..., 0] + PAY] * 2)

sys.exit(Experiment(__file__, Keys, paying, train).main())
"""


def test_an_edit_to_a_clone_is_refused_and_an_upgrade_is_not(tmp_path):
    for name in ("src", "environment", "exec", "visualize"):
        shutil.copytree(ROOT / name, tmp_path / "clone" / name)
    (package := tmp_path / "path" / "rlcompose").mkdir(parents=True)
    for place in [*tmp_path.glob("clone/src/*"), *tmp_path.glob("clone/[ev]*")]:
        (package / place.name).symlink_to(place)
    ours = (ROOT / "tests/exec/test_staleResults.py").read_text().partition("@pytest")[0]
    light = [line for line in ours.splitlines() if not any(word in line for word in ("pandas", "scipy", "support"))]
    (tmp_path / "test_staleResults.py").write_text("\n".join(light).replace("import pytest", ""))
    (tmp_path / "mine.py").write_text(CLONED)

    def append(name, text):
        with (tmp_path / "clone" / name).open("a") as file:
            file.write(text)

    def release(version):
        (tmp_path / "clone/pyproject.toml").write_text(f"[project]\nname = 'rlcompose'\nversion = '{version}'")

    def command(*words):
        line, env = [sys.executable, "mine.py", *words, "--json"], os.environ | {"PYTHONPATH": str(package.parent)}
        done = subprocess.run(line, capture_output=True, text=True, env=env, check=False)
        summary = json.loads(done.stdout or "null")
        return (summary["evaluation"]["learned"]["walkerReturn"], summary["exact"]) if summary else done.stderr

    release("7.0"), append("environment/pendulum/__init__.py", "PAY = 1\n")
    assert command() == (1, True)
    append("environment/radio/link.py", "# idle\n"), append("visualize/report.py", "# idle\n")
    assert command("maxEpisode=6") == (1, True)
    append("environment/pendulum/__init__.py", "PAY = 2\n"), append("src/buffers/replay.py", "# edited\n")
    assert re.search("replay.py and .*pendulum.__init__.py changed", command())
    release("7.1")
    assert "the environment's reward changed" in command()
    append("environment/pendulum/__init__.py", "PAY = 1\n")
    assert command("maxEpisode=8") == (1, False)
    append("environment/pendulum/__init__.py", "PAY = 3\n")
    assert command("--continue") == (3, False)


def test_a_run_of_an_earlier_release_notices_an_edited_reward(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "trainedModels/pretrained/chase", tmp_path / "run")
    settings = readCondition(folder)["settings"]
    assert trainMADDPG.experiment.run(settings, folder)["exact"]
    monkeypatch.setattr(trainMADDPG.particle.RewardWolfIndividual.__init__, "__defaults__", (11,))
    with pytest.raises(rl.BadInput, match="the environment's reward changed.*--continue"):
        trainMADDPG.experiment.run(settings, folder)


@pytest.mark.parametrize(
    "make",
    [
        lambda pay: SimpleNamespace(inner=SimpleNamespace(pay=pay)),
        lambda pay: pd.DataFrame({"role": ["wolf"] * 99, "pay": [0] * 50 + [pay] + [0] * 48}),
        lambda pay: pd.Series([5], [f"wolf{pay}"]),
        lambda pay: pd.DataFrame({"day": pd.to_datetime([f"2020-01-0{pay}"], utc=True)}),
        lambda pay: deque([pay]),
        lambda pay: {"wolf": pay}.get,
        lambda pay: [np.sin, np.cos][pay - 1],
        stats.norm,
    ],
)
def test_the_contents_of_a_librarys_object_are_part_of_a_notebooks_piece(make):
    def digest(pay):
        np.random.normal()
        exec("piece = lambda: data", cells := {"__name__": "__main__", "data": make(pay)})
        return (fingerprint := Fingerprints())(cells["piece"]), fingerprint.unreadable

    assert digest(1) == digest(1) != digest(2)
    assert not digest(1)[1]


def test_a_run_says_when_it_cannot_tell_what_a_piece_reads(capsys):
    database = sqlite3.connect(":memory:")
    own = replace(experiment, buildWorld=lambda *arguments: database and buildWorld(*arguments))
    assert [own.run({"maxEpisode": length}, "run")["exact"] for length in (4, 6)] == [True, False]
    assert "reads a Connection, and the run cannot tell" in capsys.readouterr().err
    database.close()


def test_a_run_that_is_an_input_is_copied_without_its_replay(tmp_path):
    experiment.run({}, "first")
    assert list(tmp_path.glob("first/checkpoint/replay*"))
    experiment.run({"source": "first"}, "second")
    assert [file.name for file in tmp_path.glob("second/inputs/source/checkpoint/*")] == ["state.npz"]
    shutil.copytree("first", "second/inputs/source", dirs_exist_ok=True)  # as earlier releases kept it
    assert experiment.run({"source": "first", "maxEpisode": 6}, "second")["exact"]


@pytest.mark.parametrize(
    ("measure", "episode", "said"),
    [("walkerReturn", 8, "episode 8, which"), ("idleRival.rivalReturn", 2, "before the run's first update")],
)
def test_the_best_is_chosen_by_any_validation_measure_and_named(tmp_path, capsys, measure, episode, said):
    def keeping(name):
        return replace(experiment, train=lambda *arguments: train(*arguments, keepBest=lambda means: means[name]))

    assert keeping(measure).run({"maxEpisode": 8, "piece": "attribute"}, "run")["bestEpisode"] == episode
    assert said in capsys.readouterr().err
    assert {"learned.walkerReturn", "idleRival.walkerReturn"} <= metricsOf(tmp_path / "run")[0].keys()
    with pytest.raises(rl.BadInput, match="'gain'.*choose from.*idleRival.walkerReturn"):
        keeping("gain").run({}, "other")


@pytest.mark.parametrize("numRefusals", [3, 20])
def test_a_run_on_windows_outlasts_readers_of_its_files(tmp_path, monkeypatch, numRefusals):
    settings = {"maxEpisode": 8, "saveEvery": 2, "checkpointSeconds": 0}
    whole, refusals, move = experiment.run(settings, "whole"), Counter(), os.replace

    def moveUnlessRead(source, target):
        if os.path.exists(target) and refusals[target] < numRefusals:  # noqa: PTH110
            refusals[target] += 1
            raise PermissionError(13, "Access is denied")
        move(source, target)

    monkeypatch.setattr(os, "replace", moveUnlessRead)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda seconds: None))
    assert experiment.run(settings, "read")["evaluation"] == whole["evaluation"]
    assert {"policies.npz", "state.npz"} <= {os.path.basename(name) for name in refusals}  # noqa: PTH119
    assert (tmp_path / "read/policies.npz").read_bytes() == (tmp_path / "whole/policies.npz").read_bytes()
    assert metricsOf(tmp_path / "read") == metricsOf(tmp_path / "whole")


def test_an_edit_that_keeps_a_scripts_size_and_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    script, seen = tmp_path / "edited.py", []
    for digit in "12":
        script.write_text(f"from rlcompose.exec.trainMADDPG import experiment\nimport sys\nsys.edited = {digit}\n")
        os.utime(script, (1e9, 1e9))
        monkeypatch.setattr(sys, "edited", None, raising=False)
        loadExperiment(script)
        seen.append(sys.edited)
    assert seen == [1, 2]
