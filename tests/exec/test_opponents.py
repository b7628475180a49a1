"""Ensembles, inferred policies, pools of opponents and exploitability."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import TINY

import rlcompose as rl
from rlcompose import learning, maddpg
from rlcompose.conditions import MADDPGCondition
from rlcompose.contracts import Experience
from rlcompose.exec import cli, trainMADDPG
from rlcompose.exec.experiment import Experiment
from rlcompose.learning.batches import asTensors
from rlcompose.learning.ensembles import DrawLots
from rlcompose.learning.inferring import WithLatest
from rlcompose.loop.ensembles import EnsemblePolicy
from rlcompose.loop.policy import ActorPolicy
from rlcompose.storage.policies import savePolicies

SPACE, ONES = rl.Choices(3, hard=True), np.ones((2, 60))
QUICK = {"layerWidth": [8], "minibatchSize": 50, "learnInterval": 10, "learningStart": 100, "maxEpisode": 1500}
QUICK |= {"pictures": False, "evaluateEvery": 0, "evaluationEpisodes": 300, "saveEvery": 10**6}


def always(choice):
    return ActorPolicy([np.zeros((1, 3)), 99 * np.eye(3)[choice]], SPACE)


def rockPaperScissors(condition, generators):
    def reward(state, actions, nextState):
        won = (np.roll(actions[1], 1, -1) * actions[0] - np.roll(actions[0], 1, -1) * actions[1]).sum(axis=-1)
        return [won, -won]

    return rl.World(
        reset=lambda numWorlds=None: np.ones((1,) if numWorlds is None else (numWorlds, 1)),
        transit=lambda state, actions: state + 0,
        reward=reward,
        observe=lambda state: [state, state],
        isTerminal=lambda state: state[..., 0] > 0,
        maxTimeStep=1,
        actionSpaces=[SPACE] * 2,
        teams={"us": [0], "them": [1]},
        matchups={"rock": {1: lambda state, rng: state * np.eye(3)[0]}},
    )


experiment = Experiment(__file__, MADDPGCondition, rockPaperScissors, trainMADDPG.train)


def modelsOf(**keys):
    condition = MADDPGCondition(layerWidth=[4], **keys)
    return maddpg.buildModels(condition, rockPaperScissors(None, None), np.random.default_rng(0))


def step(action=0):
    seen, done = [np.ones((60, 1))] * 2, [np.eye(3)[[action] * 60]] * 2
    return Experience(seen, done, ONES, seen, ONES, ONES > 0)


def test_only_the_sub_policy_that_played_a_row_learns_from_it():
    models = modelsOf(ensemble=["us"])
    drawLots = DrawLots([models[0].actor.lot, None], np.random.default_rng(0))
    buffer = drawLots.noting(rl.getBuffer(99))
    drawLots(60)
    buffer.add(step())
    before, drawn = models[0].actor.network.weights.numpy(), models[0].actor.lot.drawn
    maddpg.TrainActor(maddpg.TrainActorFromSA(0.1))(0, models[0], buffer.take(np.flatnonzero(drawn == 1)))
    assert (models[0].actor.network.weights.numpy() != before).reshape(3, -1).any(axis=1).tolist() == [
        False,
        True,
        False,
    ]
    assert set(drawn) == {0, 1, 2}


def test_two_stored_ensembles_meet_in_every_pairing_equally_often(tmp_path):
    savePolicies([EnsemblePolicy(list(map(always, range(3))), stride) for stride in (1, 3)], tmp_path / "policies.npz")
    played = rl.playEpisodes(rockPaperScissors(None, None), rl.loadPolicies(tmp_path), {}, 18, None).actions
    assert (played[0][:, 0].T @ played[1][:, 0] == 2).all()


def test_an_inferred_policy_follows_the_latest_actions_and_is_what_the_critic_is_given():
    models, buffer, given = modelsOf(), rl.getBuffer(150), []
    for action in (0, 0, 2):
        buffer.add(step(action))
    infer = learning.InferPolicies(
        lambda agent, models, batch: given.append(batch.nextActions[1].numpy()),
        maddpg.UpdateParameters(1),
        models,
        [0],
        layerWidth=[4],
        learningRate=0.2,
        rng=np.random.default_rng(0),
    )
    for _ in range(15):
        batch = asTensors(WithLatest(rl.SampleFromMemory(20))(buffer))
        infer(0, models, batch.replace(nextActions=batch.actions))
    assert given[0][0, 2] < 0.9 < given[-1][0, 2]


@pytest.mark.parametrize(("pool", "best"), [(["rock"], 1), (["runs"], 0), (["rock", "rock", "rock", "runs"], 1)])
@pytest.mark.long
def test_the_best_answer_to_a_pools_scripts_and_runs_is_learned(tmp_path, pool, best):
    savePolicies([always(2)] * 2, (tmp_path / "saved" / "a" / "policies.npz"))
    (tmp_path / "saved" / "a" / "replay").write_text("large")
    runs = {"poolRuns": str(tmp_path / "saved")} if "runs" in pool else {}
    experiment.run(QUICK | {"poolTeam": "them", "pool": pool, **runs}, tmp_path / "run")
    assert rl.loadPolicies(tmp_path / "run")[0]([1]).argmax() == best
    assert [file.name for file in (tmp_path / "run").glob("inputs/poolRuns/*/*")] == ["policies.npz"] * bool(runs)


def test_a_team_learns_only_from_its_own_episodes_and_snapshots_span_the_run():
    pool = rl.OpponentPool([1], ["live", "snapshots"], 60, np.random.default_rng(0))
    own = rl.LearnerOf(
        act=lambda seen, runTime: step(0).actions,
        buffer=rl.getBuffer(99),
        log=None,
        getPolicies=lambda: [always(1)] * 2,
    )
    learner = pool(own)
    for _ in range(100):
        learner.beforeEpisode(60)
    us, them = learner.act(step().observations, 0, worldState=None)
    learner.buffer.add(step())
    assert own.buffer.take(np.arange(60)).present[1][:, 0].tolist() == them[:, 0].tolist() != us[:, 0].tolist()
    assert (len(pool.getState()["snapshots"]), pool.getState()["snapshotEvery"]) == (24, 240)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pool": ["rock"]}, "go together"),
        ({"poolTeam": "us", "pool": ["rock"]}, "nothing named 'rock' plays us; choose from live, snapshots, runs"),
        ({"poolTeam": "them", "pool": ["snapshots"]}, "live in the pool too"),
        ({"inferPolicies": ["us"], "localCritic": ["us"]}, "see no other agent"),
        ({"ensemble": ["nobody"]}, "there is no team"),
    ],
)
def test_what_cannot_work_is_refused(settings, cause):
    with pytest.raises(rl.BadInput, match=cause):
        experiment.check(settings)


@pytest.mark.usefixtures("plainGraphs")
def test_a_pure_strategy_is_exploited_by_all_that_there_is_to_gain(tmp_path, capsys):
    experiment.run(QUICK | {"maxEpisode": 100}, run := tmp_path / "run")
    savePolicies([always(0), always(1)], run / "policies.npz")
    assert cli.main(["exploit", str(run), "maxEpisode=1500", "--json", "--script", __file__]) == 0
    results = json.loads(capsys.readouterr().out)
    assert [(row["frozen"], row["episodes"]) for row in results["teams"]] == [("us", 1500), ("them", 1500)]
    assert [row["gain"] for row in results["teams"]] == pytest.approx([0, 2], abs=0.15)
    assert results["nashConv"] == pytest.approx(2, abs=0.2)
    assert (tmp_path / "run_exploit" / "exploit.csv").read_text().startswith("frozen,usualReturn,freshReturn,gain")


def test_exploit_refuses_another_world_and_an_unknown_team(tmp_path, capsys):
    trainMADDPG.experiment.run(TINY | {"maxEpisode": 4}, tmp_path / "run")
    for words, cause in (
        (["sheepSpeedMultiplier=2"], "would change the environment"),
        (["--team", "x"], "no team 'x'"),
    ):
        assert cli.main(["exploit", str(tmp_path / "run"), *words]) == 2
        assert cause in capsys.readouterr().err


def test_a_frozen_ensemble_plays_all_its_members_in_batches_of_one_and_bounded_actions_get_no_noise():
    world = replace(rockPaperScissors(None, None), actionSpaces=[SPACE, rl.Bounded(-1, 1), SPACE])
    world = replace(world, observe=lambda state: [state] * 3)
    steady = ActorPolicy([np.zeros((1, 1)), np.zeros(1)], world.actionSpaces[1])
    frozen, rng = {1: steady, 2: EnsemblePolicy(list(map(always, range(3))))}, np.random.default_rng(0)
    act, _ = maddpg.buildExploration(None, maddpg.buildModels(MADDPGCondition(), world, rng, frozen=frozen), rng)
    played = [act.beforeEpisode(1) or act([np.ones(1)] * 3, 0) for _ in range(30)]
    assert {(own[1].item(), own[2].argmax()) for own in played} == {(0, 0), (0, 1), (0, 2)}


def test_a_stand_ins_observations_are_normalised_although_its_team_never_plays():
    normalise, seen = rl.Normalise(rockPaperScissors(None, None), 0.9), [np.arange(1.0, 61)[:, None]] * 2
    buffer = normalise(rl.LearnerOf(buffer=rl.getBuffer(99), log=None, getPolicies=list)).buffer
    buffer.add(
        step()._replace(observations=seen, nextObservations=[own + 1 for own in seen], present=ONES > [[0], [1]])
    )
    assert buffer.take(np.arange(60)).observations[1].std() == pytest.approx(1)
