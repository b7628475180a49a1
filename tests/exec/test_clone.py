"""`rlcompose clone`, which fits policies to recorded episodes."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import ROOT, TINY, contentsOf
from worlds import tasks

import rlcompose as rl
from rlcompose.exec import cli, clone, trainMADDPG
from rlcompose.exec.experiment.stored import loadRun
from rlcompose.learning import Design, DrawModel, distributionOf
from rlcompose.learning.cloning import Clone, asRows, logLikelihoodByChance
from rlcompose.loop.demonstrations import Demonstration, demonstrationsIn, part
from rlcompose.storage.trajectories import Trajectories, saveTrajectories

CHASE = ROOT / "trainedModels/pretrained/chase"
QUICK = ["layerWidth=8", "evaluationEpisodes=5", "pictures=false"]


def rng():
    return np.random.default_rng(0)


def actorFor(size, space, memoryWidth=0):
    draw = DrawModel(
        observationSizes=[size], actionSpaces=[space], rng=rng(), layerWidth=[16], design=Design(distributionOf)
    )
    return replace(draw, memoryWidth=memoryWidth).actorOf(0)


def test_a_clone_finds_the_likelihood_of_normal_actions_and_no_more():
    """The tanh of x + 0.3·ε has the log-density of the normal number, less the log of the tanh's slope."""
    seen, noise = rng().uniform(-1, 1, (3000, 1)), rng().normal(size=(3000, 1))
    actor, actions = actorFor(1, rl.Bounded(-1, 1)), np.tanh(seen + 0.3 * noise)
    fitted, watched = (
        asRows(actor, [Demonstration(0, seen[own], actions[own], ("", 0))]) for own in np.s_[:2500, 2500:]
    )
    (fit := Clone(actor, rng(), checkEvery=40, patience=2))(fitted, watched)
    exact = (-(noise**2) / 2 - np.log(0.3 * (2 * np.pi) ** 0.5) - np.log(1 - actions**2))[2500:].mean()
    assert fit.logLikelihood(watched) == pytest.approx(exact, abs=0.03)
    assert logLikelihoodByChance(actor, watched) == -np.log(2)


@pytest.mark.parametrize(("memoryWidth", "expected"), [(8, 0), (0, -np.log(2) * 3 / 4)])
def test_only_a_recurrent_clone_foresees_what_an_earlier_step_showed(memoryWidth, expected):
    world, script = tasks.cue(None, rl.Generators(0)), lambda state, rng: np.eye(2)[(state[:, 1] < 0) * 1]
    shown = demonstrationsIn(rl.playEpisodes(world, [], {0: script}, 300, rng()), world, [0])
    actor = actorFor(2, world.actionSpaces[0], memoryWidth)
    fitted, watched = (asRows(actor, own, memoryWidth and 4) for own in (shown[:200], shown[200:]))
    (fit := Clone(actor, rng(), 0.03, checkEvery=20, mostChecks=6))(fitted, watched)
    assert fit.logLikelihood(watched) == pytest.approx(expected, abs=0.03)


def test_the_steps_after_an_agent_has_left_are_no_demonstration():
    world = tasks.motley(None, rl.Generators(0))
    legal = lambda state, rng: np.tile([0.0, 0, 0, 1, 0], (len(state), 1)) + np.eye(5)[(state[:, 1] <= 0.5) * 1]
    played = rl.playEpisodes(world, [], {0: legal, 1: legal, **world.matchups["still"]}, 5, rng())
    lengths = [len(own.actions) for own in demonstrationsIn(played, world, [0, 2])]
    assert lengths == [own for length in played.lengths for own in (length, 3)]


@pytest.mark.parametrize("numPeople", [0, 1, 2, 10])
def test_no_episode_and_no_person_is_on_both_sides(numPeople):
    shown = [
        Demonstration(agent, None, None, ("", episode), str(episode % numPeople) if numPeople else None)
        for episode in range(20)
        for agent in (0, 1)
    ]
    *parts, isByPeople = part(shown, rng())
    episodes = [{own.episode for own in each} for each in parts]
    assert (isByPeople, sum(map(len, episodes)), all(episodes)) == (numPeople > 1, 20, True)
    assert not isByPeople or not {own.person for own in parts[2]} & {own.person for own in parts[0] + parts[1]}


@pytest.fixture
def played(tmp_path):
    """Three people steer the sheep always to the right, and to the left in practice."""
    world = loadRun(CHASE).world
    for person, trial in np.ndindex(3, 3):
        script = partial(lambda choice, state, rng: np.eye(5)[[choice]], 2 if trial == 0 else 1)
        recording = rl.playEpisodes(world, rl.loadPolicies(CHASE), {3: script}, 1, rng())
        about = {"id": f"p{person}", "agent": 3, "isPractice": trial == 0}
        saveTrajectories(
            Trajectories(recording, world.scene, None, about), tmp_path / f"played/{person}/trial-{trial}.npz"
        )
    return tmp_path / "played"


def test_a_clone_of_people_is_an_ordinary_run(played, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(clone, "Clone", partial(Clone, learningRate=0.05, checkEvery=20, mostChecks=3))
    words = ["clone", str(CHASE), str(played), *QUICK, "--out", str(out := tmp_path / "clone")]
    assert cli.main([*words, "--json"]) == 0
    (name, figures), *others = json.loads(capsys.readouterr().out)["clones"].items()
    assert (name, others, figures["heldOutBy"], figures["steps"]) == ("sheep0", [], "people", 3 * 25)
    assert figures["logLikelihood"] > -0.1 > figures["logLikelihoodByChance"] == pytest.approx(-np.log(5))
    run, original = loadRun(out), loadRun(CHASE)
    seen = run.world.observe(run.trajectories.recording.states[:, 0])
    assert (run.policies[3](seen[3]) == [0, 1, 0, 0, 0]).all()
    np.testing.assert_array_equal(run.policies[0](seen[0]), original.policies[0](seen[0]))
    assert cli.main(["evaluate", str(out), "--matchup", "learned"]) == 0
    assert cli.main(["crossPlay", str(out), str(CHASE), "--episodes", "2"]) == 0
    start = {"startFrom": str(out), "startTeams": ["sheep"], "learningStart": 999, "maxEpisode": 4}
    trainMADDPG.experiment.run(TINY | start, tmp_path / "next")
    np.testing.assert_array_equal(rl.loadPolicies(tmp_path / "next")[3].parameters[0], run.policies[3].parameters[0])
    before = contentsOf(out)
    assert cli.main(words) == 2
    assert "holds a run; choose another --out" in capsys.readouterr().err
    assert contentsOf(out) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["gamma=0.5"], "gamma would do nothing in cloning"),
        (["--matchup", "nobody"], "there is no matchup 'nobody'"),
        (["--team", "cats"], "there is no team 'cats'"),
        (["--episodes", "2"], "at least 3 episodes"),
        (["--episodes", "99999999"], "--episodes must be from 1 to 80,000"),
        ([str(ROOT / "trainedModels/pretrained/cover")], "recorded in another environment"),
        ([str(ROOT / "docs")], "holds no recorded episodes"),
        ([str(CHASE), "--matchup", "learned"], "would do nothing beside given ones"),
    ],
)
def test_what_cannot_be_cloned_is_refused_and_nothing_is_written(tmp_path, capsys, words, cause):
    assert cli.main(["clone", str(CHASE), *words, "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.long
def test_a_clone_of_the_pursuers_makes_nine_tenths_of_their_touches_and_one_of_random_wolves_does_not(tmp_path):
    shares = []
    for matchup in ("pursuingWolves", "randomWolves"):
        assert (
            cli.main(["clone", str(CHASE), "--matchup", matchup, "pictures=false", "--out", str(tmp_path / matchup)])
            == 0
        )
        scores = loadRun(tmp_path / matchup).summary["evaluation"]
        shares.append(scores["randomSheep"]["touches"] / scores["pursuersOnRandom"]["touches"])
    assert shares[0] > 0.9 > 0.2 > shares[1]
