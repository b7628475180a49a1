"""`rlcompose train`, which picks a learner and settings for an environment."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from studySupport import inProcess  # noqa: F401
from support import resultOf

import rlcompose as rl
from rlcompose.contracts import Recording
from rlcompose.exec import cli, trainDDPG
from rlcompose.exec.experiment import loadExperiment, picks
from rlcompose.exec.experiment.picks import pickFor
from rlcompose.exec.experiment.stored import loadRun
from rlcompose.study.results import loadResults

BRIEF = ["maxTimeStep=10", "evaluationEpisodes=5", "pictures=false"]


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("given", "script", "expected"),
    [
        ({"env": "CartPole-v1"}, "trainDDPG", {"learner": "ppo", "gamma": 0.995, "sampleChoices": False}),
        ({"env": "Pendulum-v1"}, "trainDDPG", {"learner": "sac", "targetEntropy": -1, "keepBest": True}),
        ({"env": "Pendulum-v1", "maxTimeStep": 50}, "trainDDPG", {"gamma": 0.95}),
        ({"env": "Pendulum-v1", "learner": "ppo"}, "trainDDPG", {"learnInterval": 1024, "nStep": 1}),
        ({"env": "Pendulum-v1", "learner": "ddpg"}, "trainDDPG", {"nStep": 2, "layerNorm": False}),
        ({"env": "Pendulum-v1", "maxEpisode": 7}, "trainDDPG", {"maxEpisode": 7, "maxSteps": None, "logSteps": None}),
        ({"env": "Pendulum-v1", "evaluateEvery": 0}, "trainDDPG", {"evaluateSteps": None, "keepBest": False}),
        ({"env": "Pendulum-v1", "memory": True, "tau": 0.5}, "trainDDPG", {"tau": 0.5}),
        ({"env": "mpe2/simple_spread-v4"}, "trainPettingZoo", {"shareWeights": ["agent"], "localCritic": []}),
        ({"env": "mpe2/simple_spread-v4", "envArguments": {"N": 7}}, "trainPettingZoo", {"localCritic": ["agent"]}),
        ({"env": "mpe2/simple_spread-v4", "pooledCritic": True}, "trainPettingZoo", {"shareWeights": []}),
        ({"env": "mpe2.simple_speaker_listener_v4"}, "trainPettingZoo", {"shareWeights": [], "keepBest": True}),
        ({"env": "mpe2.simple_reference_v3"}, "trainPettingZoo", {"learner": "mappo"}),
        ({"env": "mpe2/simple_tag-v4"}, "trainPettingZoo", {"keepBest": False, "sampleChoices": True}),
    ],
)
def test_the_picks_follow_the_spaces_and_teams_give_way_to_the_user_and_pass_the_checks(given, script, expected):
    picked = pickFor(given)
    settings = loadExperiment(picked.script).check(picked.settings).settings()
    assert (picked.script, {key: settings[key] for key in expected}) == (script, expected)


def test_agents_that_always_see_the_same_do_not_share_weights():
    played = Recording(np.arange(12.0).reshape(1, 4, 3), [], np.zeros((1, 3, 4)), np.array([3]))
    world = rl.World(
        reset=lambda: np.zeros(3),
        transit=None,
        reward=None,
        observe=lambda state: [state[..., [column]] for column in (0, 0, 1, 2)],
        maxTimeStep=3,
        actionSpaces=[rl.Choices((2,))] * 4,
        teams={"twins": [0, 1], "others": [2, 3]},
    )
    assert picks._teamsThatCanShare(world, played) == ["others"]


@pytest.mark.usefixtures("plainGraphs")
def test_what_it_prints_is_the_same_run_as_ordinary_keys_and_is_kept_when_the_picks_change(capsys, monkeypatch):
    words = ["env=Pendulum-v1", *BRIEF, "layerWidth=8", "learningStart=32", "minibatchSize=8"]
    assert cli.main(["train", *words, "maxSteps=64"]) == 0
    (folder,) = Path("trainedModels").iterdir()
    assert folder.name == "train_env=Pendulum-v1_maxTimeStep=10_layerWidth=8_learningStart=32_minibatchSize=8"
    printed = shlex.split(capsys.readouterr().err.split("override:")[1].split("training in")[0])
    trainDDPG.experiment.run([*words, *printed, "maxSteps=128"], "byHand")
    monkeypatch.setitem(picks.OFF_POLICY, "tau", 0.5)
    assert cli.main(["train", *words, "maxSteps=128"]) == 0
    assert resultOf(folder) == resultOf(Path("byHand"))

    critic, rng = rl.loadCritics(folder)[0], np.random.default_rng(0)
    assert np.isfinite(critic([rng.normal(size=(4, 3))], [rng.normal(size=(4, 1))])).all()
    assert (loadRun(folder).summary["bestSteps"], cli.main(["evaluate", str(folder)])) == (128, 0)


@pytest.mark.usefixtures("inProcess")
def test_a_study_takes_it_as_its_script_over_both_libraries(monkeypatch):
    base = {"maxSteps": 1, "maxTimeStep": 3, "evaluationEpisodes": 1, "numWorlds": 1, "layerWidth": [4]}
    study = {"script": "train", "base": base, "grid": {"env": ["Pendulum-v1", "mpe2.simple_v3"]}}
    Path("study.json").write_text(json.dumps(study))
    assert cli.main(["sweep", "study.json"]) == 0
    monkeypatch.setitem(picks.OFF_POLICY, "tau", 0.5)
    assert cli.main(["sweep", "study.json"]) == 0
    runs = [loadRun(Path("trainedModels/study", name)) for name in loadResults("trainedModels/study").run]
    assert [(run.condition.learner, run.condition.tau) for run in runs] == [("sac", 0.02), ("masac", 0.02)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name an environment"),
        (["env=cartpole"], "Did you mean: `CartPole`"),
        (["env=Hopper"], "needs its version, as in Hopper-v5"),
        (["env=sisl/multiwalker"], "did you mean sisl/multiwalker-v10"),
        (["env=nowhere:Thing-v0"], "No module named 'nowhere'"),
        (["env=CartPole-v1", "learner=qmix"], "choose from ddpg, sac, ppo"),
        (["env=CartPole-v1", "tau=0.1"], "tau would do nothing with learner=ppo"),
        (["env=CartPole-v1", "maxStep=5"], "nearest: maxSteps"),
        (["env=Pendulum-v1", "sampleChoices=false"], "no action is discrete"),
    ],
)
def test_bad_input_is_refused_with_its_cause(words, cause, capsys):
    assert cli.main(["train", *words]) == 2
    assert (cause in capsys.readouterr().err, Path("trainedModels").exists()) == (True, False)


@pytest.mark.long
@pytest.mark.parametrize(("env", "maxSteps", "least"), [("CartPole-v1", 50_000, 450), ("Pendulum-v1", 16_000, -200)])
def test_it_learns_with_no_other_key_and_not_without_updates(env, maxSteps, least):
    def returnOf(name, *words):
        assert cli.main(["train", f"env={env}", f"maxSteps={maxSteps}", "pictures=false", f"--out={name}", *words]) == 0
        return loadRun(name).summary["evaluation"]["learned"]["agentReturn"]

    assert returnOf("control", "learnInterval=1000000") < least - 200 < least < returnOf("learned")
