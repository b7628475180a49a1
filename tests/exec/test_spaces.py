"""Tuples of agents, the global state, images, text and actions of several kinds."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from support import resultOf

import rlcompose as rl
from rlcompose.buffers.packing import Packing
from rlcompose.environment.external import buildGymnasiumWorld, buildPettingZooWorld
from rlcompose.environment.external.layout import Layout
from rlcompose.environment.external.spaces import isImage, translateActions
from rlcompose.environment.external.trust import requireTrusted
from rlcompose.exec import cli, trainDDPG, trainPettingZoo
from rlcompose.exec.experiment.picks import pickFor
from rlcompose.exec.experiment.stored import loadRun
from rlcompose.learning import tf
from rlcompose.learning.architectures import denseLayers, drawNetwork
from rlcompose.learning.encoders import withEncoders
from rlcompose.storage.files import readArchive

QUIET = {"pictures": False, "evaluateEvery": 0, "evaluationEpisodes": 5, "layerWidth": [8], "numWorlds": 4}
PAIR, SPOT, ORDERS = (f"worlds.grids:{name}-v0" for name in ("Pair", "Spot", "Orders"))


def rng():
    return np.random.default_rng(0)


def randomPlay(world, numEpisodes=4):
    return rl.playEpisodes(world, [], world.matchups["random"], numEpisodes, rng())


def test_a_tuple_of_agents_is_told_from_one_agents_tuple_by_its_rewards():
    world = buildPettingZooWorld(PAIR, {"state": "joined"}, rng())
    scores = {name: own.tolist() for name, own in rl.score(world, randomPlay(world, 1)).items()}
    assert list(scores.items()) == [("teamReturn", [9]), ("agentReturn", [4.5])]
    assert buildGymnasiumWorld(PAIR, {"isAlone": True}, rng()).actionSpaces == [rl.Choices((2, 3), hard=True)]
    assert [pickFor({"env": PAIR, "envArguments": {"isAlone": own}}).script for own in (True, False)] == [
        "trainDDPG",
        "trainPettingZoo",
    ]
    with pytest.raises(rl.BadInput, match="a Tuple of 2 agents; train it with trainPettingZoo"):
        buildGymnasiumWorld(PAIR, {}, rng())
    with pytest.raises(rl.BadInput, match="of one agent; train it with trainDDPG"):
        buildPettingZooWorld("CartPole-v1", {}, rng())


@pytest.mark.filterwarnings("ignore:.*is text")
@pytest.mark.parametrize(
    ("env", "numAgents", "maxTimeStep"),
    [("lbforaging:Foraging-8x8-2p-2f-coop-v3", 2, 50), ("rware-tiny-2ag-v2", 2, 9), ("MiniGrid-Empty-5x5-v0", 1, 100)],
)
def test_the_well_known_grids_need_no_adapter_and_no_vouching(env, numAgents, maxTimeStep):
    build = buildPettingZooWorld if numAgents > 1 else buildGymnasiumWorld
    world = build(env, {}, rng(), maxTimeStep if "rware" in env else None)
    assert (len(world.actionSpaces), world.maxTimeStep, world.images) == (numAgents, maxTimeStep, {})
    requireTrusted(env, None)
    with pytest.raises(rl.BadInput, match="never imports code"):
        requireTrusted(f"other:{env.rpartition(':')[2]}", None)


def test_a_state_is_recorded_only_where_it_adds_to_the_observations():
    world = buildPettingZooWorld(PAIR, {}, rng())
    played = randomPlay(world, 8)
    coins, times = np.moveaxis(world.globalState(played.states), -1, 0)
    assert (times == np.arange(4)).all()
    np.testing.assert_array_equal(played.rewards[..., 0], 1 + coins[:, 1:] / 100)
    assert buildPettingZooWorld(PAIR, {"state": "joined"}, rng()).globalState is None
    assert buildPettingZooWorld("mpe2.simple_spread_v4", {}, rng()).globalState is None
    assert buildPettingZooWorld(PAIR, {}, rng(), globalState=False).globalState is None
    with pytest.warns(UserWarning, match="critics do without the state.* 5,000 numbers"):
        assert buildPettingZooWorld(PAIR, {"state": "huge"}, rng()).globalState is None


@pytest.mark.long
@pytest.mark.parametrize("globalState", [True, False])
def test_a_central_critic_knows_what_only_the_state_shows(tmp_path, globalState):
    settings = QUIET | {"env": PAIR, "learner": "mappo", "globalState": globalState, "maxEpisode": 400, "gamma": 1}
    settings |= {"numWorlds": 20, "learnInterval": 60, "minibatchSize": 60, "numPasses": 16, "gaeLambda": 1}
    trainPettingZoo.experiment.run(settings | {"learningRateCritic": 0.02}, tmp_path)
    critic, seen = rl.loadCritics(tmp_path)[0], [np.zeros((2, 1)), np.ones((2, 1))]
    values = critic(seen, state=np.array([[0, 0], [100, 0]]))
    np.testing.assert_allclose(values, [3, 6] if globalState else [4.5, 4.5], atol=0.2 if globalState else 0.8)
    if globalState:
        with pytest.raises(rl.BadInput, match="sees the global state"):
            critic(seen)


@pytest.mark.parametrize(
    ("shape", "dtype", "high", "expected"),
    [
        ((2, 3), "uint8", 255, False),
        ((7, 7, 3), "uint8", 255, False),
        ((30, 20), "float32", 9, False),
        ((20, 20), "float32", 1, True),
        ((16, 16, 3), "float32", 9, True),
        ((4, 32, 32, 3), "uint8", 255, True),
    ],
)
def test_an_image_is_told_by_its_shape(shape, dtype, high, expected):
    assert isImage(spaces.Box(0, high, shape, dtype)) == expected


@given(st.integers(0, 2**30), st.integers(0, 3), st.integers(1, 5), st.integers(0, 3))
def test_pixels_come_back_whole_from_a_state_and_from_a_replays_row(seed, before, side, after):
    own, image = np.random.default_rng(seed), rl.Image(before, (side, 3), isBytes=True)
    rows = own.normal(size=(2, before + 3 * side + after)).astype(np.float32)
    rows[:, image.columns] = own.choice([0, 1, 127, 128, 255], (2, 3 * side))
    packing, layout = Packing(rows.shape[1], [image.columns]), Layout([rows.shape[1]], {0: [image]})
    assert packing.pack(rows).nbytes == 2 * (3 * side + 4 * (before + after))
    np.testing.assert_array_equal(packing.unpack(packing.pack(rows)), rows)
    states = np.zeros((2, layout.size))
    for state, row in zip(states, rows, strict=True):
        layout.record(state, 0, row)
    np.testing.assert_array_equal(layout.observe(states)[0], rows)


def test_a_number_that_is_no_byte_is_refused_and_not_rounded():
    with pytest.raises(rl.BadInput, match="declared as bytes"):
        Packing(2, [slice(0, 2)]).pack(np.float32([[1, 0.5]]))


def test_the_encoder_reads_a_picture_alike_wherever_its_channels_are_and_passes_the_rest_on():
    picture, (head, tail), outputs = rng().normal(size=(3, 13, 20, 2)), rng().normal(size=(2, 3, 1)), []
    for own in (picture, picture.transpose(0, 3, 1, 2)):
        inputs = np.hstack([head, own.reshape(3, -1), tail])
        network = drawNetwork(withEncoders(denseLayers([4]), [rl.Image(1, own.shape[1:])]), inputs.shape[1], 2, rng())
        outputs.append(network.apply(network.parameters(), inputs))
    np.testing.assert_allclose(*outputs, atol=1e-6)
    assert network.shapes[::2] == [(4, 4, 2, 16), (4, 4, 16, 32), (4 * 5 * 32 + 2, 4), (4, 2)]
    assert not np.allclose(outputs[1], network.apply(network.parameters(), tf.constant(inputs + np.eye(522)[-1])))


@pytest.mark.usefixtures("plainGraphs")
@pytest.mark.parametrize("more", [{"learner": "sac"}, {"learner": "dqn", "memory": True, "prioritised": True}])
def test_bytes_learn_as_floats_do_in_a_quarter_of_the_replay_and_resume_exactly(tmp_path, more):
    settings = QUIET | more | {"env": SPOT, "minibatchSize": 5, "learningStart": 20, "learnInterval": 20}
    for name, dtype, stops in [("floats", "float32", [12]), ("bytes", "uint8", [8, 12])]:
        for stop in stops:
            own = settings | {"envArguments": {"dtype": dtype}, "maxEpisode": stop, "compile": False}
            trainDDPG.experiment.run(own | {"restartAtOnce": False}, tmp_path / name)
    assert resultOf(tmp_path / "floats")[0] == resultOf(tmp_path / "bytes")[0]
    segments = [(tmp_path / name).glob("checkpoint/replay*") for name in ("floats", "bytes")]
    floats, small = (sum(readArchive(file, "rows")["rows"].nbytes for file in own) for own in segments)
    assert 3.6 < floats / small < 4


def test_actions_of_several_kinds_are_decoded_as_worked_by_hand():
    ours, decode = translateActions(spaces.MultiBinary((2, 1)), "")
    assert (ours, decode(np.array([0, 1, 1, 0])).tolist()) == (rl.Choices((2, 2), hard=True), [[1], [0]])
    ours, decode = translateActions(spaces.Tuple([spaces.Box(2, 4, (1,)), spaces.Discrete(3, start=-1)]), "")
    assert ours == rl.Bounded((2, 0, 0, 0), (4, 1, 1, 1))
    assert [own.tolist() for own in decode(np.array([3.5, 0.2, 0.1, 0.3]))] == [[3.5], 1]


@pytest.mark.parametrize("isMixed", [True, False])
def test_a_dict_of_actions_plays_and_text_is_left_out_with_a_word(isMixed):
    with pytest.warns(UserWarning, match=r"observation\['note'\] of .* is text, and is left out"):
        world = buildGymnasiumWorld(ORDERS, {"isMixed": isMixed}, rng())
    assert (world.observationSizes, type(world.actionSpaces[0])) == ([1], rl.Bounded if isMixed else rl.Choices)
    assert randomPlay(world, 100).rewards.mean() == pytest.approx(0.5 + 0.25 + isMixed / 3, abs=0.2)
    parts = json.loads(json.dumps(world.meanings[0]["action"]["parts"]))
    assert parts[0] == {"path": ["gear"], "start": 0, "stop": 2, "values": [5, 6]} | {
        "encoding": "scores" if isMixed else "oneHot"
    }


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:.*is text")
@pytest.mark.parametrize(
    ("env", "keys", "least", "most"),
    [
        (ORDERS, ["maxSteps=12000"], 2.7, 3),
        ("worlds.grids:Catch-v0", ["maxSteps=60000"], 0.9, 1),
        ("worlds.grids:Catch-v0", ["maxSteps=60000", 'envArguments={"blind":true}'], 0, 0.2),
        ("MiniGrid-Empty-Random-6x6-v0", ["maxSteps=40000"], 0.9, 1),
    ],
)
def test_train_solves_them_with_its_defaults_and_not_blind(tmp_path, env, keys, least, most):
    assert cli.main(["train", f"env={env}", *keys, "pictures=false", "--out", str(tmp_path)]) == 0
    assert least <= loadRun(tmp_path, env=env).summary["evaluation"]["learned"]["agentReturn"] <= most
