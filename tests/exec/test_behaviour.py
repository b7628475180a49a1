"""Tables, maps, roles, grids, snapshots and inferred goals, by hand and on the pretrained chase."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from support import ROOT
from worlds import tasks

import rlcompose as rl
from rlcompose import behaviour
from rlcompose.behaviour.hunting import caught, largestGaps
from rlcompose.behaviour.tables import saveTable
from rlcompose.contracts import Recording
from rlcompose.environment.external import buildGymnasiumWorld
from rlcompose.exec import cli, evaluateGrid, loadRun, trainMADDPG
from rlcompose.exec.settings import ChaseCondition
from rlcompose.loop import evaluation
from rlcompose.storage.policies import savePolicies
from rlcompose.storage.snapshots import snapshotPath
from rlcompose.storage.trajectories import Trajectories, saveTrajectories
from rlcompose.visualize.scenes.discs import PaintDiscs
from rlcompose.visualize.scenes.look import Look

CHASE = ROOT / "trainedModels/pretrained/chase"


@pytest.fixture(scope="module")
def run():
    return loadRun(CHASE)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rng():
    return np.random.default_rng(0)


def chase(**keys):
    return trainMADDPG.buildWorld(ChaseCondition(**keys), rl.Generators(0))


@pytest.fixture
def dogs():
    """A world of one's own, and one episode in which two dogs stand while a cat runs right, into the second."""
    bodies = [{"role": role, "radius": 0.3} for role in ("dog", "dog", "=cat")]
    world = replace(
        tasks.twoStep(None, None),
        actionSpaces=[rl.Choices(2, hard=True)] * 2 + [rl.Bounded(-1, 1)],
        teams={"dogs": [0, 1], "cats": [2]},
        scene={"kind": "discs", "stepSeconds": 0.5, "bodies": bodies},
        actionNames={0: ("sit", "bark")},
    )
    states = np.array([[[[1, 1], [2.5, 0], [step, 0]] for step in (0, 1, 2)]], float)
    actions = [np.eye(2)[[[1, 0]]], np.eye(2)[[[1, 1]]], np.full((1, 2, 1), 0.5)]
    return world, Recording(states, actions, np.arange(6.0).reshape(1, 2, 3), np.array([2]))


def test_an_own_worlds_table_is_as_worked_by_hand(dogs, tmp_path):
    steps = behaviour.stepsOf(*dogs)
    assert steps.agent.tolist() == ["dog0", "dog1", "=cat0"] * 2
    assert steps[["step", "x", "reward", "touches", "nextX"]].to_numpy().T.tolist() == [
        [0, 0, 0, 1, 1, 1],
        [1, 2.5, 0, 1, 2.5, 1],
        [0, 1, 2, 3, 4, 5],
        [0, 0, 0, 0, 1, 1],
        [1, 2.5, 1, 1, 2.5, 2],
    ]
    np.testing.assert_array_equal(steps.vx, [np.nan] * 3 + [0, 0, 2])
    assert steps.action.tolist() == ["bark", 1, 0.5, "sit", 1, 0.5]
    for name, read in {"a.csv": pd.read_csv, "a.parquet": pd.read_parquet}.items():
        saveTable(steps, tmp_path / name)
        assert read(tmp_path / name).agent[2] == ("'=cat0" if "csv" in name else "=cat0")


def test_maps_and_roles_are_as_worked_by_hand(dogs):
    steps = behaviour.stepsOf(*dogs)
    shares, edges, outside = behaviour.occupancy(steps, "dogs", None, 2, 2)
    assert (shares.tolist(), edges.tolist(), outside) == ([[0, 0], [0, 0.5]], [-2, 0, 2], 0.5)
    left, ahead = (behaviour.occupancy(steps, name, "=cat0", 2.25, 9) for name in ("dog0", "dog1"))
    assert (np.argwhere(left.shares).tolist(), np.argwhere(ahead.shares).tolist()) == ([[4, 2]], [[7, 4]])
    assert behaviour.correlationOf(left, ahead) == pytest.approx(-1 / 80)
    roles = behaviour.rolesIn(*dogs)
    expected = [[0, 0, (1 + 2**0.5) / 2, (270 + 225) / 2], [1, 1, 1, (270 + 225) / 2]]
    np.testing.assert_allclose(roles[["touches", "share", "distance", "largestGap"]], expected)
    assert (caught(*dogs).tolist(), caught(*dogs, [0]).tolist()) == ([True], [False])
    angles = np.radians([170, -70, 50])
    assert largestGaps(np.column_stack([np.cos(angles), np.sin(angles)])) == pytest.approx(120)


def test_the_chases_table_agrees_with_its_measures_and_its_physics():
    world = chase(selfishIndex=0, numBlocks=0, wolfSpeedMultiplier=2, wolfForceMultiplier=0.25, sheepRadius=0.2)
    recording = rl.playEpisodes(world, [], world.matchups["pursuersOnRandom"], 30, rng())
    steps, scores = behaviour.stepsOf(world, recording, "pursuersOnRandom"), rl.score(world, recording)
    totals = steps[steps.team == "wolves"].groupby("episode")[["touches", "kills", "reward"]].sum()
    np.testing.assert_allclose(totals.T, [scores["touches"], scores["kills"], 10 * scores["kills"]])
    assert (len(steps), set(steps.player)) == (4 * recording.lengths.sum(), {"script"})
    first = steps[steps.step == 0]
    assert np.median((first.nextX - first.x) / (0.01 * first.forceX)) == pytest.approx(1)
    assert (first.forceX.abs() + first.forceY.abs())[first.team == "wolves"].mean() == pytest.approx(2.5)


def test_a_world_without_bodies_has_its_observations_and_its_own_values_of_actions():
    with pytest.warns(UserWarning, match="is text"):
        world = buildGymnasiumWorld("worlds.grids:Orders-v0", {"isMixed": False}, rng(), 2)
    steps = behaviour.stepsOf(world, rl.playEpisodes(world, [], world.matchups["random"], 40, rng()))
    assert (set(steps.agent), set(steps.action0)) == ({"agent"}, {5, 6})
    paid = 1 * (steps.action0 == 5 + (steps.observation > 0)) + ((steps.action1 == 1) & (steps.action2 == 0))
    assert (steps.reward == paid).all()


def test_a_stored_critics_values_track_the_discounted_returns_that_follow(run):
    """It was trained against a pool of sheep, so its mean lies between the returns against the best and the worst."""
    means = []
    for matchup in ("learned", "randomSheep"):
        recording = run.withSettings(maxTimeStep=60).record(matchup, 200).recording
        values = run.critics[0](run.world.observe(recording.states[:, 10]), [own[:, 10] for own in recording.actions])
        returns = recording.rewards[:, 10:, 0] @ run.condition.gamma ** np.arange(50)
        assert np.corrcoef(values, returns)[0, 1] > 0.4 > 0.2 > np.corrcoef(values[::-1], returns)[0, 1]
        means.append(values.mean() - returns.mean())
    assert means[0] > 0 > means[1]


@pytest.mark.parametrize("name", ["walls", "leash"])
def test_the_other_pretrained_hunts_have_critics_that_track_their_returns(name):
    run = loadRun(ROOT / "trainedModels" / "pretrained" / name)
    recording = run.trajectories.recording
    seen, actions = run.world.observe(recording.states[:, :10]), [own[:, :10] for own in recording.actions]
    discounts = run.condition.gamma ** np.arange(15)
    returns = np.stack([recording.rewards[:, step : step + 15, 0] @ discounts for step in range(10)], axis=1)
    assert np.corrcoef(run.critics[0](seen, actions).ravel(), returns.ravel())[0, 1] > 0.3


def test_a_value_field_is_the_critic_at_each_place(run):
    state = run.trajectories.recording.states[0, 5]
    field = behaviour.valueField(run.world, run.policies, run.critics, state, "wolf0", "sheep0", numPlaces=3)
    (moved := state.copy())[3, :2] = 1, -1
    actions = [policy(seen) for policy, seen in zip(run.policies, run.world.observe(moved), strict=True)]
    assert field.values[0, 2] == pytest.approx(run.critics[0](run.world.observe(moved), actions), 1e-4)
    np.testing.assert_allclose(field.pushes[0, 2], 5 * (actions[3][1::2] - actions[3][2::2]), atol=1e-4)


def test_catch_rates_stand_beside_those_of_independent_hunters(run):
    rates = behaviour.catchRates(run.buildWorld, run.policies, 40, loneRate=0.5)
    assert rates.independent.tolist() == [0.5, 0.75, 0.875]
    assert rates.catchRate[2] == caught(run.world, run.record("learned", 40).recording).mean() > rates.catchRate[0]


def test_one_command_draws_people_beside_agents(run, capsys):
    for trial in range(2):
        recording = rl.playEpisodes(replace(run.world, maxTimeStep=30), run.policies, {}, 1, rng())
        times = dict.fromkeys(["seconds", "delay", "paused"], np.zeros(30)) | {"late": np.zeros(30, bool)}
        person = {"id": "007", "trial": trial + 1, "run": "chase", "agent": 3, "isPractice": not trial, **times}
        saveTrajectories(Trajectories(recording, run.world.scene, None, person), f"played/a/trial-{trial}.npz")
    assert cli.main(["behaviour", str(CHASE), "--people", "played", "--episodes", "5", "--out", "out"]) == 0
    assert capsys.readouterr().out.count(".png") == 5
    people = pd.read_csv("out/steps.csv", dtype=str).query("matchup == 'people' and player == 'person'")
    assert people[["person", "trial", "agent", "late"]].drop_duplicates().to_numpy().tolist() == [
        ["007", "2", "sheep0", "FALSE"]
    ]
    assert pd.read_csv("out/roles.csv").matchup.value_counts().to_dict() == {"learned": 15, "people": 3}


def test_a_grid_pairs_its_episodes(run, capsys):
    words = ["evaluate", str(CHASE), "sheepSpeedMultiplier=1,1.5", "--matchup", "learned", "--episodes", "30"]
    assert cli.main([*words, "--json", "--rows", "rows.csv", "--out", "steps.parquet"]) == 0
    (gap,) = json.loads(capsys.readouterr().out)["differences"]
    slow, fast = (own.touches.to_numpy() for _, own in pd.read_csv("rows.csv").groupby("sheepSpeedMultiplier"))
    np.testing.assert_allclose(gap["intervals"]["touches"], ttest_rel(fast, slow).confidence_interval())
    starts = pd.read_parquet("steps.parquet").query("step == 0").groupby("sheepSpeedMultiplier").x
    np.testing.assert_array_equal(*(own for _, own in starts))
    assert evaluateGrid(run, numEpisodes=30, sheepSpeedMultiplier=[1, 1.5]).rows.touches.tolist() == [*slow, *fast]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sheepSpeedMultiplier=1,5"], "write 1.5 or [1,5]"),
        (["sheepSpeedMultiplier=1,1,2"], "no value twice"),
        (["gamma=0.5,0.6"], "gamma would do nothing"),
        (["maxTimeStep=2,3", "--out", "a.npz"], "must be a .csv or .parquet file"),
        (["maxTimeStep=2,3", "--measure", "luck"], "there is no measure 'luck'"),
        (["--figure", "a.png"], "need several runs"),
        (["--wide"], "--wide would do nothing"),
    ],
)
def test_a_grid_that_cannot_be_played_is_refused(words, cause, capsys, tmp_path):
    assert cli.main(["evaluate", str(CHASE), *words]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_snapshots_stand_for_runs(run, capsys):
    shutil.copytree(CHASE, "run")
    idle = [replace(own, parameters=[0 * part for part in own.parameters]) for own in run.policies]
    for number, policies in {0: idle, 1000: run.policies}.items():
        savePolicies(policies, snapshotPath("run", number))
    assert not loadRun("run@0").policies[0].parameters[0].any()
    assert cli.main(["crossPlay", "run@all", "--episodes", "10", "--json"]) == 0
    pairings = pd.DataFrame(json.loads(capsys.readouterr().out)["pairings"])
    assert pairings.iloc[pairings.touches.idxmax(), :2].tolist()[0] in ("run@1000", "pursuingWolves (scripted)")
    assert {"run@0", "run@1000"} < set(pairings.iloc[:, 0])
    assert cli.main(["evaluate", "run@all", "--matchup", "randomSheep", "--episodes", "10"]) == 0
    assert "run@1000 less run@0" in capsys.readouterr().out
    assert cli.main(["evaluate", "run@7"]) == 2
    assert "has no snapshot 7; it has 0, 1000" in capsys.readouterr().err


def test_a_belief_moves_as_worked_by_hand():
    infer, posterior = behaviour.Inference(forgetting=0.5, floor=0), np.log([0.8, 0.2])
    np.testing.assert_allclose(np.exp(infer.prior(posterior)), [2 / 3, 1 / 3])
    np.testing.assert_allclose(np.exp(infer(posterior, np.log([0.1, 0.4]))), [1 / 3, 2 / 3])
    np.testing.assert_allclose(
        np.exp(replace(infer, floor=1, softness=0)(posterior, np.log([0.1, 0.4]))), [5 / 9, 4 / 9]
    )


@pytest.mark.parametrize(("spread", "least"), [(None, 0.95), (0.5, 0.9)])
def test_the_observer_names_a_goal_that_is_shared_and_not_one_that_is_not(run, spread, least):
    larger = run.withSettings(numSheeps=4, maxTimeStep=3).world
    observer = behaviour.GoalObserver(run.world, run.policies, larger, behaviour.Inference(spread=spread))
    world = behaviour.withImaginedWe(observer)
    told, aimless = (
        rl.playEpisodes(world, [], world.matchups[own], 1000, rng()) for own in ("toldGoal", "noInference")
    )
    (goal, *others) = observer(told)[:, 2].T
    assert (goal > np.max(others, axis=0)).mean() >= least
    assert (observer(aimless)[:, 2].argmax(axis=1) == 0).mean() == pytest.approx(0.25, abs=0.05)


def test_the_imagined_we_agrees_and_its_beliefs_are_recorded_and_drawn(run, capsys, monkeypatch):
    monkeypatch.setattr(evaluation, "BATCH_STEPS", 7 * 40 * 25)  # so that the notes are cut and joined
    words = ["imaginedWe", str(CHASE), "numSheeps=4", "maxTimeStep=40", "--episodes", "60", "--json"]
    assert cli.main([*words, "--out", "we.npz"]) == 0
    means = json.loads(capsys.readouterr().out)["evaluation"]
    assert means["imaginedWe"]["agreement"] > 0.8 > 0.1 > means["noInference"]["agreement"]
    assert means["imaginedWe"]["touches"] > 0.9 * means["toldGoal"]["touches"] > means["noInference"]["touches"]
    stored = rl.loadTrajectories("we.npz")
    observer = behaviour.GoalObserver(run.world, run.policies, run.withSettings(numSheeps=4).world)
    np.testing.assert_allclose(
        stored.recording.notes[0]["belief"][:, 1:], observer(stored.recording)[:, :-1], atol=1e-3
    )
    assert behaviour.stepsOf(behaviour.withImaginedWe(observer), stored)["belief.sheep3"][0] == 0.25
    drawn, hidden = (next(PaintDiscs(stored, Look(hide=["text", *own])).frames(0)) for own in ([], ["beliefs"]))
    assert drawn.tobytes() != hidden.tobytes()
