"""trainDispatch as a whole: runs, resume, evaluation, pictures and refusals."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image
from support import metricsOf, resultOf

import rlcompose as rl
from rlcompose.buffers.rollouts import Rollout
from rlcompose.conditions import parseCondition
from rlcompose.dispatch.groups import dealPicks
from rlcompose.dispatch.offers import asPicks, readOffers, sizesOf
from rlcompose.dispatch.policy import scorer
from rlcompose.errors import DamagedFile
from rlcompose.exec import cli
from rlcompose.exec.experiment import SCRIPTS
from rlcompose.exec.trainDispatch import buildLearner, buildWorld, experiment
from rlcompose.learning.tracing import Traced
from rlcompose.loop.evaluation import Evaluate
from rlcompose.storage.policies import policyOf
from rlcompose.visualize.animation import Look, saveAnimation

SMALL = {"side": 2, "maxTimeStep": 6, "driversPerCell": 4, "tabularRounds": 1, "layerWidth": [4], "numMinibatches": 1}
SMALL |= {"numWorlds": 2, "maxEpisode": 12, "logEvery": 4, "evaluateEvery": 4, "evaluationEpisodes": 3}
SMALL |= {"pictures": False, "numPasses": 1, "compile": False}
TINY = SMALL | {"layerWidth": [4, 3]}
TINY |= {"grouping": "learned", "numGroups": 2, "groupInterval": 4, "episodesPerUpdate": 4, "decayEpisodes": 9}
ONE = SMALL | {"grouping": "one", "maxEpisode": 4}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    experiment.run(TINY, folder := tmp_path_factory.mktemp("dispatch"))
    return folder


@pytest.fixture
def _eager(monkeypatch):
    """Spare the tracing of graphs that would run only a few times."""
    eagerly = lambda function, **options: Traced(function, compile=False)
    monkeypatch.setattr("rlcompose.dispatch.groups.Traced", eagerly)
    monkeypatch.setattr("rlcompose.dispatch.policy.scorer", eagerly(scorer._function))


def trained(settings):
    condition, generators = experiment.Condition.fromSettings(settings), rl.Generators(settings.get("seed", 0))
    learner = buildLearner(condition, world := buildWorld(condition, generators), generators)
    hooks = {"beforeEpisode": learner.beforeEpisode, "afterEpisode": learner.afterEpisode}
    byStates = replace(world, observe=lambda state: state)
    rl.buildLoop(byStates, learner.act, None, condition.maxEpisode, condition.numWorlds, **hooks)(Rollout())
    return learner, world


def test_a_run_that_stops_between_two_updates_resumes_exactly(finished, tmp_path):
    experiment.run(TINY | {"maxEpisode": 7, "bound": False}, tmp_path)
    experiment.run(TINY | {"bound": False}, tmp_path)
    assert resultOf(tmp_path) == resultOf(finished)
    assert all(cell for cell in metricsOf(finished)[-1].values())
    assert {"cellsActorLoss", "cellsCriticLoss", "pickEntropy", "groupEntropy", "kl"} < set(metricsOf(finished)[0])


def test_the_best_weights_are_saved_and_evaluate_gives_the_summary_again(finished, capsys):
    summary = json.loads((finished / "summary.json").read_text())
    assert list(summary["evaluation"]) == ["learned", "untrained", "tabular", "farePerStep", "fare", "random", "bound"]
    assert max(summary["evaluation"], key=lambda name: summary["evaluation"][name]["gmv"]) == "bound"
    best = max(reversed(metricsOf(finished)), key=lambda row: float(row["learned.gmv"]))
    assert summary["bestEpisode"] == int(best["episode"])
    learned, untrained = rl.loadPolicies(finished)
    assert not np.array_equal(learned.weights, untrained.weights)
    assert cli.main(["evaluate", str(finished), "--episodes", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["evaluation"] == summary["evaluation"]


@pytest.mark.parametrize(
    ("change", "status", "says"),
    [("demandScale=9 driversPerCell=60", 0, ""), ("side=3", 2, "knows (4, 21, 9)"), ("maxTimeStep=7", 2, "6 steps")],
)
def test_a_policy_plays_with_more_drivers_and_orders_but_not_on_another_map(finished, capsys, change, status, says):
    assert cli.main(["evaluate", str(finished), *change.split(), "--episodes", "2", "--matchup", "learned"]) == status
    assert says in capsys.readouterr().err


def test_each_cell_is_scored_by_its_own_groups_actor_and_all_policies_share_one_graph(finished):
    policy = rl.loadPolicies(finished)[0]
    policy = replace(policy, weights=np.random.default_rng(0).normal(size=policy.weights.shape))
    world = buildWorld(experiment.Condition.fromSettings(TINY), rl.Generators(1))
    (seen,), groups, numTraces = world.observe(world.reset(3)), np.arange(12) % 3 // 2, scorer.numTraces
    (cells, options, *_), score = readOffers(seen), partial(scorer, policy.architecture)
    alone = [score([own, own], 0 * groups, cells, options) for own in policy.weights]
    expected = np.choose(groups[options.row], alone)
    assert score(list(policy.weights), groups, cells, options).numpy() == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(policy(seen[1]), policyOf(policy.asTree())(seen)[1])
    assert scorer.numTraces == numTraces
    with pytest.raises(DamagedFile, match="do not fit"):
        policyOf(policy.asTree() | {"weights": policy.weights[:, 1:]})


def test_minibatches_hold_every_pick_that_had_a_choice_once_and_no_empty_rows(finished):
    world, rng = buildWorld(experiment.Condition.fromSettings(TINY), rl.Generators(1)), np.random.default_rng(0)
    (seen,) = world.observe(rl.loadTrajectories(finished).recording.states[:, :-1].reshape(18, -1))
    offers, actions = readOffers(seen), rl.loadPolicies(finished)[0](seen, rng)
    picks, labels = asPicks(offers, actions, sizesOf(seen)), rng.integers(3, size=72)
    assert np.array_equal(offers.slots[picks], actions[actions >= 0])
    dealt = dealPicks(offers, picks, labels, 3)
    for label, ((cells, options, turns), places) in enumerate(dealt):
        assert set(labels[offers.options.row[picks[places]]]) == {label}
        assert np.array_equal(options.features[turns.picks], offers.options.features[picks[places]])
        assert np.array_equal(
            cells.features[options.row[turns.picks]], offers.cells.features[offers.options.row[picks[places]]]
        )
        assert set(options.row[turns.picks]) == set(range(len(cells.cell)))
    assert np.array_equal(
        *(np.sort(np.hstack([own for _, own in each])) for each in (dealt, dealPicks(offers, picks, 0 * labels, 1)))
    )


CELLS = {"credit": "cells"}
OPTIONS = [
    ({"maxEpisode": 2}, [CELLS, {"fleetManagement": True}, {"forcedAcceptance": True}]),
    ({"maxEpisode": 2}, [{"orderValue": True}, {"neighbourRings": 1}]),
    (CELLS | {"maxEpisode": 2}, [{"rewardSharing": name} for name in ("city", "neighbours", "potential")]),
    (CELLS | {"maxEpisode": 2, "balanceWeight": 1}, [{"rewardSharing": "balance"}, {"rewardSharing": "rings"}]),
]
SWITCHES = [
    ({}, [{"normaliseAdvantages": False}, {"normaliseValues": False}, {"huberDelta": 0.1}, {"marginalWeight": 0}]),
    ({}, [{"gaeLambda": 1}, {"decayEpisodes": 2}, {"l1Penalty": 1}, {"l2Penalty": 1}, {"episodesPerUpdate": 4}]),
    ({"numPasses": 2, "maxEpisode": 2}, [{"clipValue": 0.001}, {"clipRatio": 1e-5}, {"entropyWeight": 1}]),
]
OPTIONS += [pytest.param(*each, marks=pytest.mark.long) for each in SWITCHES]


@pytest.mark.usefixtures("_eager")
@pytest.mark.parametrize(("base", "changes"), OPTIONS)
def test_every_option_changes_what_is_learned(base, changes):
    def weightsAfter(change):
        (group,) = trained(ONE | {"maxTimeStep": 2} | base | change)[0].update.groups
        return group.actor.weights.numpy().tobytes() + group.critic.weights.numpy().tobytes()

    assert len({weightsAfter(change) for change in [{}, *changes]}) == 1 + len(changes)


@pytest.mark.usefixtures("_eager")
def test_groups_may_be_empty_and_a_city_may_have_no_choice_at_all():
    learner, _ = trained(SMALL | {"side": 1, "grouping": "learned", "numGroups": 3, "numWorlds": 1, "maxEpisode": 1})
    assert sorted(int(group.critic.numSteps) for group in learner.update.groups) == [0, 0, 1]
    learner, _ = trained(ONE | {"demandScale": 1e-9, "forcedAcceptance": True, "maxEpisode": 2})
    assert int(learner.update.groups[0].actor.numSteps) == 0


@pytest.mark.usefixtures("_eager")
def test_fixed_groups_follow_demand_or_the_seed_and_the_city_follows_neither():
    def groupsOf(grouping, seed):
        condition = experiment.Condition.fromSettings(SMALL | {"side": 3, "numGroups": 3, "grouping": grouping})
        world = buildWorld(condition, generators := rl.Generators(seed))
        return buildLearner(condition, world, generators).policy.groupShares.argmax(1), world.reset.city.demand.rates

    (groups, rates), (_, others) = groupsOf("demand", 0), groupsOf("demand", 1)
    assert np.array_equal(rates, others)
    assert groups[np.argsort(rates.sum(axis=0), kind="stable")].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert not np.array_equal(groupsOf("random", 0)[0], groupsOf("random", 1)[0])


def test_cells_learn_to_beat_the_fare_rule_but_not_with_a_rate_near_zero():
    settings = ONE | {
        "side": 3,
        "maxTimeStep": 12,
        "numWorlds": 3,
        "layerWidth": [16],
        "numMinibatches": 2,
        "numPasses": 2,
    }
    settings |= {"maxEpisode": 30, "learningRateActor": 0.03, "learningRateCritic": 0.03, "compile": True}
    evaluate = Evaluate(partial(buildWorld, experiment.Condition.fromSettings(settings)), 8, sample=True)
    gmv = lambda learner, matchup="learned": evaluate.scores([learner.policy], matchup)["gmv"].mean()
    learner, _ = trained(settings)
    assert learner.update.groups[0].trainActor.numTraces == learner.update.groups[0].judge.numTraces == 1
    assert gmv(learner) > gmv(learner, "fare") > gmv(trained(settings | {"learningRateActor": 1e-9})[0])


def test_a_reward_that_cannot_tell_what_each_cell_earned_is_refused():
    condition, generators = experiment.Condition.fromSettings(ONE), rl.Generators(0)
    world = replace(buildWorld(condition, generators), reward=lambda state, actions, nextState: [0])
    with pytest.raises(rl.BadInput, match="ofCells"):
        buildLearner(condition, world, generators)


def test_a_city_from_trips_is_evaluated_and_drawn_from_the_runs_own_copy(tmp_path, capsys, monkeypatch):
    rows = [f"2019-03-01 00:{n:02}:00,2019-03-01 00:{n + 9}:30,{1 + n % 3},{1 + n % 4},{5 + n}" for n in range(1, 40)]
    header = "lpep_pickup_datetime,lpep_dropoff_datetime,PULocationID,DOLocationID,fare_amount"
    (trips := tmp_path / "trips.csv").write_text("\n".join([header, *rows, rows[0].replace(",6", ",-6")]))
    settings = {key: ONE[key] for key in ONE if key != "side"} | {
        "trips": str(trips),
        "maxEpisode": 2,
        "evaluateEvery": 0,
    }
    monkeypatch.setattr(
        "rlcompose.visualize.plotLearning.plotLearning", lambda *paths, summary: None
    )  # slow, and not the city's
    summary = experiment.run(settings | {"pictures": True}, tmp_path / "run")
    assert capsys.readouterr().err.count("dropped 1 with a fare of 0 or less") == 1
    assert {"groups.png", "demo.gif"} < {path.name for path in (tmp_path / "run").iterdir()}
    trips.unlink()
    assert cli.main(["evaluate", str(tmp_path / "run"), "--episodes", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["evaluation"] == summary["evaluation"]

    trips.write_text("\n".join([header, *(row.replace(",4,", ",9,") for row in rows)]))
    assert cli.main(["evaluate", str(tmp_path / "run"), f"trips={trips}", "--out", str(tmp_path / "other.npz")]) == 0
    assert rl.loadTrajectories(tmp_path / "other.npz").scene["names"] == ["1", "2", "3", "4"]
    assert "dropped 10 with an end outside the 4 chosen zones" in capsys.readouterr().err


def test_a_day_is_drawn_with_frames_that_differ(finished, tmp_path):
    trajectories = rl.loadTrajectories(finished)
    for name in ("day.gif", "day.png", "day.csv"):
        saveAnimation(trajectories, tmp_path / name, 1, look=Look(size=120, hide=["text"]))
    with Image.open(tmp_path / "day.gif") as gif:
        assert gif.n_frames == 7  # equal frames would be merged
    assert (tmp_path / "day.csv").read_text().count("idleDrivers") == 7


@pytest.mark.parametrize(
    "damage",
    [
        *({"neighbours": value} for value in (None, [], [[9]], [["1"], [0]], [[1], [0]])),
        *({"centres": value} for value in ("x", [[0, 0]], [[0, float("nan")]] * 4, {})),
        *({"longestTrip": value} for value in (None, 0, 4, 10**9)),
        {"names": 3},
    ],
)
def test_a_malformed_scene_is_refused(finished, tmp_path, damage):
    trajectories = rl.loadTrajectories(finished)
    with pytest.raises(rl.BadInput, match="city|a map|cells are"):
        saveAnimation(replace(trajectories, scene=trajectories.scene | damage), tmp_path / "day.png")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rewardSharing=city", "add credit=cells"),
        ("credit=cells marginalWeight=0", "marginalWeight would do nothing"),
        ("credit=cells rewardSharing=balance", "pays nothing"),
        ("credit=cells rewardRings=1", "rewardRings would do nothing"),
        ("rewardScale=1", "rewardScale would do nothing"),
        ("keepReplay=true", "keepReplay would do nothing"),
        ("numGroups=2", "numGroups would do nothing"),
        ("grouping=demand groupInterval=5", "groupInterval would do nothing"),
        ("grouping=random side=1", "the map has 1"),
        ("episodesPerUpdate=7", "multiple of numWorlds"),
        ("numZones=5", "without trips"),
        ("trips=missing.csv", "cannot read missing.csv"),
        ("adjacency=[[1],[2]]", "cells are 0 to 1"),
        ("adjacency=[[1],[0]] side=2", "with adjacency"),
        ("side=20 numWorlds=10000", "GB of memory"),
        ("gru=true", "unknown key"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(words, cause, capsys, tmp_path):
    assert cli.main(["trainDispatch", *words.split(), "--out", str(tmp_path / "run")]) == 2
    assert cause in capsys.readouterr().err


def test_trips_columns_are_named_by_keys_and_a_run_stored_without_the_key_lenient_reads_as_it_did(tmp_path, capsys):
    rows = [f"0{day}/03/2019 08:00,0{day}/03/2019 08:20,4,7,{10 * day}\n" for day in (1, 2)]
    (path := tmp_path / "t.csv").write_text("pickup_datetime,dropoff_datetime,PULocationID,To,Paid\n" + "".join(rows))
    settings = {"trips": str(path), "destinationColumn": "To", "fareColumn": "paid", "tabularRounds": 1}
    with pytest.raises(rl.BadInput, match="timeFormat=dayFirst"):
        experiment.check(settings)
    with pytest.raises(rl.BadInput, match="too few trips.*heldOutShare=0"):
        experiment.check(dated := settings | {"timeFormat": "dayFirst"})
    for settled in (dated | {"heldOutShare": 0}, experiment.Condition.completeStored(settings)):
        experiment.check(settled)
        assert "2 orders at a mean fare of 15.00" in capsys.readouterr().err


def test_the_presets_and_what_is_shipped_pass_their_checks(tmp_path):
    cities = [buildWorld(experiment.check({"side": side}), rl.Generators(0)).reset.city for side in (6, 10)]
    assert [(city.numDrivers, city.demand.longestTrip, city.numSteps) for city in cities] == [
        (360, 3, 144),
        (1000, 5, 144),
    ]
    paper = experiment.check(parseCondition(["dispatchPaper"], SCRIPTS / "conditions"))
    assert (paper.credit, paper.grouping, experiment.check({}).grouping) == ("cells", "learned", "one")
    assert cli.main(["sweep", "dispatchGroups", "--dry-run", "--out", str(tmp_path / "study")]) == 0


@pytest.mark.long
def test_the_default_run_beats_the_fare_rules_and_matches_the_tabular_one(tmp_path):
    evaluation = experiment.run({"bound": False, "pictures": False}, tmp_path)["evaluation"]
    gmv = {name: measures["gmv"] for name, measures in evaluation.items()}
    assert gmv["learned"] > max(gmv["random"], gmv["fare"], gmv["farePerStep"], gmv["untrained"], 0.97 * gmv["tabular"])
