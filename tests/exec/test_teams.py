"""A learner for each team, and settings that differ between teams."""

import numpy as np
import pytest
from support import TINY, metricsOf, resultOf
from worlds import tasks
from worlds.line import experimentOf

import rlcompose as rl
from rlcompose.conditions import MADDPGCondition
from rlcompose.exec import cli, loadRun, trainMADDPG
from rlcompose.exec.experiment import Experiment, loadExperiment
from rlcompose.run import loadState
from rlcompose.teams import buildModels

MIXED = {"learner": {"wolves": "mappo", "sheep": "maddpg"}}


def test_each_team_has_its_algorithms_defaults_but_for_what_is_set():
    condition = trainMADDPG.experiment.check(
        MIXED | {"learningRateActor": 0.01, "teamSettings": '{"sheep":{"gamma":0.5}}'}
    )
    for own in (condition, type(condition).fromSettings(condition.settings())):
        found = [(each.learner, each.gamma, each.minibatchSize, each.learningRateActor) for each in own.variants()[1:]]
        assert found == [("mappo", 0.9, 500, 0.01), ("maddpg", 0.5, 1024, 0.01)]
    assert "teamSettings" not in trainMADDPG.experiment._defaultPath(MIXED).name


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (MIXED | {"targetEntropy": 0.5}, "targetEntropy would do nothing with learner=maddpg or mappo"),
        (MIXED | {"inferPolicies": ["wolves"]}, "inferPolicies would do nothing with learner=mappo"),
        (MIXED | {"teamSettings": {"wolves": {"tau": 0.5}}}, "tau is no key that mappo has"),
        ({"teamSettings": {"wolves": {"numWolves": 2}}}, "numWolves is no key"),
        ({"teamSettings": {"sheep": {"gamma": 2}}}, "for sheep, gamma=2"),
        ({"teamSettings": {"sheep": {"memoryWidth": 2}}}, "memoryWidth would do nothing"),
        ({"teamSettings": {"sheep": {"tau": 0.1}, "wolves": {"tau": 0.2}}, "tau": 0.3}, "tau would do nothing"),
        ({"learner": {"lions": "mappo"}}, "there is no team 'lions'"),
        ({"learner": {"sheep": "coma"}}, "choose from maddpg, masac, mappo"),
        (MIXED | {"poolTeam": "sheep", "pool": ["randomSheep"]}, "nothing for sheep, who do not learn"),
    ],
)
def test_what_no_teams_learner_can_use_is_refused(settings, cause):
    with pytest.raises(rl.BadInput, match=cause):
        trainMADDPG.experiment.check(settings)


@pytest.mark.parametrize(
    ("learner", "still"), [("mappo", "left"), pytest.param("masac", "right", marks=pytest.mark.long)]
)
def test_each_team_learns_by_its_own_algorithm_and_rate(tmp_path, learner, still):
    """A walker earns its position, so it gains at most 1.5 by going right."""
    settings = {"learner": {"left": "maddpg", "right": learner}, "maxEpisode": 300, "numWorlds": 20, "compile": True}
    settings |= {"minibatchSize": 50, "teamSettings": {still: {"learningRateActor": 1e-9}}, "learningRateActor": 0.02}
    zero = lambda numWorlds=None: np.zeros((numWorlds, 2, 1) if numWorlds else (2, 1))
    returns = experimentOf(reset=zero).run(settings, tmp_path)["evaluation"]["learned"]
    assert {name: own > 0.8 for name, own in returns.items()} == {
        f"{team}Return": team != still for team in ("left", "right")
    }
    assert ("rightEntropy" in (columns := metricsOf(tmp_path)[-1]), "leftEntropy" in columns) == (True, False)


def test_a_mixed_run_resumes_bit_for_bit_and_opens(tmp_path):
    for out, stop in (("whole", 24), ("parts", 12), ("parts", 24)):
        trainMADDPG.experiment.run(TINY | MIXED | {"numWolves": 1, "maxEpisode": stop}, tmp_path / out)
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    assert loadRun(tmp_path / "parts").condition.ofTeam("wolves").learner == "mappo"
    assert cli.main(["exploit", str(tmp_path / "parts"), "maxEpisode=12", "compile=false", "--team", "wolves"]) == 0


@pytest.mark.long
def test_mixed_learners_combine_with_normalisation_leavers_memory_ensembles_and_a_pool(tmp_path):
    def train(condition, world, run):
        normalise = rl.Normalise(world, condition.gamma, [[0, 1]])
        learner = normalise(trainMADDPG.buildLearner(condition, normalise.world, run))
        run.train(trainMADDPG.withPool(condition, world, run, learner), world)

    settings = {key: TINY[key] for key in TINY if key != "maxTimeStep"} | {"compile": False, "numPasses": 1}
    settings |= {"learner": {"players": "masac", "slider": "mappo"}, "ensemble": ["slider"], "prioritised": True}
    settings |= {"teamSettings": {"players": {"memory": True}}, "poolTeam": "slider", "pool": ["live", "still"]}
    for out, stop in (("whole", 16), ("parts", 12), ("parts", 16)):
        Experiment(__file__, MADDPGCondition, tasks.motley, train).run(settings | {"maxEpisode": stop}, tmp_path / out)
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    assert [type(policy.inner).__name__ for policy in rl.loadPolicies(tmp_path / "whole")[1:]] == [
        "MemoryPolicy",
        "EnsemblePolicy",
    ]


def test_a_critic_does_not_see_the_actions_of_another_learners_recurrent_team():
    condition = trainMADDPG.experiment.check({"numWolves": 1, "teamSettings": {"sheep": {"memory": True}}})
    wolf, sheep = buildModels(condition, trainMADDPG.buildWorld(condition, rl.Generators(0)), np.random.default_rng(0))
    assert (wolf.view([0, 0], [1, 2])[1], sheep.view([0, 0], [1, 2])[1]) == ([1, 0], [1, 2])


def test_the_iterated_sheep_and_its_packs_can_have_different_learners(tmp_path):
    settings = TINY | MIXED | {"numWolves": 1, "sampleMethod": 2, "compile": False, "numPasses": 1}
    for out, stop in (("whole", 20), ("parts", 12), ("parts", 20)):
        loadExperiment("trainIterSheep").run(settings | {"maxEpisode": stop}, tmp_path / out)
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    assert ["valueScale" in model for model in loadState(tmp_path / "whole")["models"][:3]] == [True, False, True]


def test_a_normalised_learner_is_given_the_worlds_state():
    given = []
    act = lambda seen, runTime, *, worldState: given.append(worldState) or [np.zeros(4)]
    learner = rl.LearnerOf(act=act, buffer=None, log=None, getPolicies=list)
    rl.Normalise(tasks.doors(True)(None, rl.Generators(0)), 0.9)(learner).act([np.ones(4)], 0, worldState="here")
    assert given == ["here"]


def test_a_key_that_only_one_team_uses_passes_and_a_recurrent_team_keeps_batches_whole():
    for memory in (False, True):
        ofSheep = {"learner": {"sheep": "maddpg"}, "teamSettings": {"sheep": {"memory": not memory}}}
        condition = trainMADDPG.experiment.check({"memory": memory, "memoryWidth": 8, **ofSheep})
        assert condition.ofTeam("wolves" if memory else "sheep").memoryWidth == 8
        assert condition.needsWholeBatches(trainMADDPG.buildWorld(condition, rl.Generators(0)))
