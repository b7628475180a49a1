"""Steering, what a player is shown, and the checks of a protocol."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from playSupport import PRETRAINED, replayed, runOf

import rlcompose as rl
from rlcompose.exec import cli, trainMADDPG, trainParticle
from rlcompose.exec.play import findAgent
from rlcompose.exec.settings import ChaseCondition
from rlcompose.play.protocol import Protocol
from rlcompose.play.steering import Control, Steer
from rlcompose.play.trial import Game, Trial
from rlcompose.visualize.play.screens import Stage
from rlcompose.visualize.play.server import Site
from rlcompose.visualize.scenes.discs import PaintDiscs
from rlcompose.visualize.scenes.look import Look


def gameOf(name, *agents, numSteps=3):
    run = runOf(name)
    return Game(name, run.buildWorld, run.policies, [findAgent(run, own) for own in agents], numSteps)


@pytest.mark.parametrize(
    ("steer", "push", "picked", "action"),
    [
        (Steer(rl.Choices(5)), [1, -1], [], [0, 0.5, 0, 0, 0.5]),
        (Steer(rl.Choices(5)), [-0.25, 0], [], [0.75, 0, 0.25, 0, 0]),
        (Steer(rl.Choices((5, 2), hard=True)), [0.3, 0.9], [1], [0, 0, 0, 1, 0, 0, 1]),
        (Steer(rl.Choices(5), moves=False), [1, 1], [2], [0, 0, 1, 0, 0]),
        (Steer(rl.Bounded((0, -4), (2, 4))), [9, -0.5], [], [2, -2]),
    ],
)
def test_a_push_is_an_action_that_a_policy_could_take(steer, push, picked, action):
    np.testing.assert_allclose(steer(push, picked, None), action)


def test_five_choices_are_steered_as_moves_only_if_they_move_the_body_so():
    def shuffled(generators):
        world = runOf("chase").buildWorld(generators)
        return replace(world, transit=lambda state, actions: world.transit(state, [own[:, ::-1] for own in actions]))

    assert (Steer.of(runOf("chase").buildWorld, 0).choices, Steer.of(shuffled, 0).choices) == ((), (5,))


@pytest.mark.parametrize(("name", "agent"), [("chase", "sheep"), ("walls", "wolf0"), ("leash", "sheep")])
def test_a_body_settles_under_a_pointer_that_is_held_still(name, agent):
    game = gameOf(name, agent, numSteps=60)
    still = lambda observations, rng=None: np.eye(5)[[0]]
    trial, (own,) = Trial(replace(game, policies=[still] * 9), 3), game.agents
    places = [trial({own: Control(target=(0.7, -0.7))})[-1, own] for _ in range(60)]
    assert np.abs(np.subtract(places[-20:], (0.7, -0.7))).max() < 0.08


@pytest.mark.parametrize(
    ("name", "agents"), [("chase", ["Wolf1", "sheep"]), ("walls", ["sheep"]), ("leash", ["master"])]
)
def test_the_recorded_actions_give_the_recorded_states_from_the_start_that_the_others_had(name, agents):
    trial = Trial(game := gameOf(name, *agents), 7)
    while not trial.isOver:
        trial(dict.fromkeys(game.agents, Control((1, 1))))
    recorded = trial.recorded(game.agents[:1], {})
    np.testing.assert_array_equal(replayed(name, recorded), recorded.recording.states)
    assert all(recorded.recording.actions[own][0].tolist() == [[0, 0.5, 0, 0.5, 0]] * 3 for own in game.agents)
    start = game.begin(7, {})[1](numWorlds=1).recording().states[:, 0]
    np.testing.assert_array_equal(start, recorded.recording.states[:, 0])
    marked, plain = (PaintDiscs(own, Look()).still(0) for own in (recorded, replace(recorded, person=None)))
    assert marked.tobytes() != plain.tobytes()


@pytest.mark.parametrize(
    ("scenario", "agent", "numBodies", "said"),
    [("communication", 0, 6, 1), ("communication", 1, 5, 1), ("covert", 0, 3, 2), ("deception", 0, 5, 0)],
)
def test_a_person_is_not_shown_what_only_other_agents_know_until_the_end(scenario, agent, numBodies, said):
    build = partial(trainParticle.buildWorld, trainParticle.Condition(scenario=scenario))
    stage = Stage(trial := Trial(Game("", build, [None] * 3, [agent], 1), 0), [agent], [])
    moment = stage.moment(trial.state)
    assert (len(moment["frames"][0]), len(moment["said"])) == (numBodies, said)
    assert bool(moment["points"]) == ((scenario, agent) == ("communication", 0))
    assert len(stage.revealed()["moment"]["frames"][0]) == len(trial.world.scene["bodies"])
    assert "Earn as many" not in stage.aim()
    with pytest.raises(rl.BadInput, match="cannot share a screen"):
        Stage(trial, [0, 1], [])


def test_agents_beyond_a_players_sight_are_not_sent():
    build = partial(trainMADDPG.buildWorld, ChaseCondition(sightRadius=1, numBlocks=1))
    trial = Trial(Game("", build, [None] * 4, [3], 1), 0)
    trial.state = np.array([[[0, 0.5], [0, 1.1], [2, 0], [0, 0], [5, 5]]])
    assert Stage(trial, [3], []).moment(trial.state)["frames"] == [[[5, 5], [0, 0.5], None, None, [0, 0]]]


def test_the_order_follows_the_seed_and_the_id_and_all_meet_the_same_starts():
    protocol = Protocol(runs=["a", "b"], trials=4, practice=1)
    first, second = protocol.turnsOf("1"), protocol.turnsOf("01")
    assert first == protocol.turnsOf("1") != second
    assert sorted(first) == sorted(second)
    assert [turn.isPractice for turn in first] == [True] + [False] * 8
    assert len({turn.seed for turn in first}) == 5
    assert [protocol.titleOf(number) for number in (0, 1, 8)] == ["Practice 1 of 1", "Trial 1 of 8", "Trial 8 of 8"]


def test_a_completion_address_quotes_what_it_is_filled_with():
    keys = {"codes": {"finished": 7}, "completionAddress": "https://a.example/?cc={code}&p={id}&s={S}"}
    completion = Protocol(runs=["a"], keepFromAddress=["S"], **keys).completion("finished", "a&b={S}", {})
    assert completion == {"code": "7", "address": "https://a.example/?cc=7&p=a%26b%3D%7BS%7D&s="}


def test_a_public_address_is_read_as_a_browser_reads_it():
    site = Site.behindProxy("https://Lab.example.org:443/chase", 8700)
    assert (site.address, site.origins) == ("https://lab.example.org/chase/", ("https://lab.example.org",))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["cover"], "scene is of discs"),
        (["chase", "--as", "fox"], "no agent 'fox'"),
        (["chase", "--as", "wolves,wolf0"], "name one agent twice"),
        (["chase", "hide=tails"], "cannot hide"),
        (["chase", 'questions=[{"name":"a b","text":"?"}]'], "a name begins with a letter"),
        (["chase", 'questions=[{"text":"?"}]'], "name is missing"),
        (["chase", "question=How?", "answers=1,2,1"], "none may be there twice"),
        (["chase", "question=How?", 'answers=["a"," "]'], "no answer may be blank"),
        (["chase", "sameScreen=true"], "sameScreen would do nothing with one player"),
        (["chase", "waitSeconds=5"], "waitSeconds would do nothing unless several"),
        (["chase", 'codes={"noPartner":"A"}'], "the code for noPartner would do nothing"),
        (["chase", "--as", "0,1", "fallback=end", 'codes={"finished":"A"}'], "codes needs one for noPartner"),
        (["chase", 'codes={"finished":"A"}', "completionAddress=javascript:go()"], "must begin with https://"),
        (["chase", 'conditions={"a":{"seed":1}}'], "the condition a has seed"),
        (["chase", 'conditions={"a":{"trials":0}}'], "in the condition a, trials=0"),
        (["chase", "--public", "http://lab.example.org/", "--port", "1"], "--public must be an address such as"),
        (["chase", "--public", "https://lab.example.org/"], "--public needs a --port"),
        (["chase", "--as", "0,1", "--capacity", "1"], "--capacity must be from 2"),
    ],
)
def test_what_cannot_be_played_is_refused(capsys, words, cause, tmp_path):
    assert cli.main(["play", str(PRETRAINED / words[0]), *words[1:], "--no-browser", "--out", str(tmp_path)]) == 2
    assert cause in capsys.readouterr().err
