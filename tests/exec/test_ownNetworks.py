"""Networks of the user's own: Keras models, and architectures in plain TensorFlow."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from support import ROOT, TINY, resultOf, runScript
from worlds import ownNetworks

import rlcompose as rl
from rlcompose import ddpg, dqn, maddpg
from rlcompose.exec import cli, trainDDPG, trainMADDPG
from rlcompose.learning import Softmax
from rlcompose.run import loadState
from rlcompose.storage.policies import savePolicies

SCRIPT = ROOT / "tests" / "worlds" / "ownNetworks.py"
SETTINGS = {key: value for key, value in TINY.items() if key != "layerWidth"} | {"numWolves": 1, "maxEpisode": 16}
SEEN = np.random.default_rng(0).normal(size=(6, 12)).astype(np.float32)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "run"
    ownNetworks.experiment.run(SETTINGS | {"compile": False}, folder)
    return folder


def modelOf(network, seed=0):
    build = maddpg.BuildMADDPGModels(5, 1, [12], rng=np.random.default_rng(seed), actorNetwork=network)
    return build([4], 0)


def test_the_stored_policy_is_the_users_model_with_the_trained_weights(trained):
    model, weights = ownNetworks.attending(12, 5), loadState(trained)["models"][0]["actor"]["network"]["weights"]
    parts = np.split(weights, np.cumsum([own.size for own in model.get_weights()])[:-1])
    model.set_weights([part.reshape(own.shape) for part, own in zip(parts, model.get_weights(), strict=True)])
    wolf, noise = rl.loadPolicies(trained)[0], np.random.default_rng(1).gumbel(size=(6, 5))
    np.testing.assert_allclose(wolf(SEEN), tf.nn.softmax(model(SEEN)), atol=1e-5)
    np.testing.assert_allclose(wolf(SEEN, np.random.default_rng(1)), tf.nn.softmax(model(SEEN) + noise), atol=1e-5)


@pytest.mark.long
def test_a_new_process_resumes_bit_for_bit(trained, tmp_path):
    ownNetworks.experiment.run(SETTINGS | {"maxEpisode": 12, "compile": False}, tmp_path)
    done = runScript(SCRIPT, json.dumps(SETTINGS), "compile=false", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert resultOf(tmp_path)[0] == resultOf(trained)[0]


def test_it_opens_without_the_users_code_or_tensorflow_and_with_telemetry_off(trained):
    program = "import os, sys, rlcompose; action = rlcompose.loadPolicies(sys.argv[1])[0]([0] * 12)\n"
    program += "print(action.shape, {'tensorflow', 'keras'} & set(sys.modules), os.environ['ORT_DISABLE_TELEMETRY'])"
    bare = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", program, trained], capture_output=True, text=True, env=bare)
    assert done.stdout == "(5,) set() 1\n", done.stderr


def test_it_is_evaluated_drawn_crossed_with_and_frozen_against_the_shipped_network(trained, tmp_path, capsys):
    frozen = {"frozenTeam": "wolves", "frozenPolicies": str(trained), "layerWidth": [8]}
    other = tmp_path / "other"
    assert trainMADDPG.experiment.run(SETTINGS | frozen, other)["updates"]
    np.testing.assert_array_equal(*(rl.loadPolicies(run)[0](SEEN) for run in (trained, other)))
    capsys.readouterr()
    assert cli.main(["evaluate", str(trained), "--script", str(SCRIPT), "--json"]) == 0
    assert (
        json.loads(capsys.readouterr().out)["evaluation"]
        == json.loads((trained / "summary.json").read_text())["evaluation"]
    )
    assert cli.main(["showTrajectory", str(trained), "--out", str(tmp_path / "a.png")]) == 0
    words = [str(trained), str(other), "--script", str(SCRIPT), "--episodes", "5", "--out", str(tmp_path / "cross")]
    assert cli.main(["crossPlay", *words]) == 0


def test_the_seed_fixes_a_keras_model_each_network_differs_and_the_global_generator_is_left_alone():
    np.random.seed(0)
    first, again, other = (modelOf(ownNetworks.normed, seed).actor.network.weights.numpy() for seed in (0, 0, 1))
    assert (np.array_equal(first, again), np.array_equal(first, other)) == (True, False)
    assert np.random.random() == np.random.RandomState(0).random()
    build = maddpg.BuildMADDPGModels(5, 1, [12], numCritics=2, criticNetwork=ownNetworks.normed)
    assert not np.array_equal(*(twin.weights for twin in build([4], 0).critic.networks))


def test_ddpg_trains_keras_models(tmp_path):
    def train(condition, world, run):
        own = {"actorNetwork": ownNetworks.normed, "criticNetwork": ownNetworks.normed}
        models = ddpg.buildModels(condition, world, run.generators("models"), **own)
        before = models[0].policy(np.ones(3))
        run.train(trainDDPG.buildLearner(condition, world, run, models), world)
        assert before != models[0].policy(np.ones(3)) == rl.loadPolicies(tmp_path)[0](np.ones(3))

    settings = {key: value for key, value in SETTINGS.items() if key != "numWolves"}
    assert replace(trainDDPG.experiment, train=train).run(settings, tmp_path)["updates"] == 4


def test_a_recurrent_layer_within_a_model_plays_as_it_is_trained_and_alike_each_time():
    def reading(inputSize, outputSize):
        return keras.Sequential([layers.Reshape([6, 2]), layers.GRU(3), layers.Dense(outputSize)])

    first, second = (modelOf(reading).actor for _ in range(2))
    np.testing.assert_array_equal(first.policy(SEEN), second.policy(SEEN))
    trained = tf.nn.softmax(first.outputs(first.network.parameters(), SEEN))
    np.testing.assert_allclose(first.policy(SEEN), trained, atol=1e-5)


class Plain:
    def __init__(self, forward):
        self.forward = forward

    def draw(self, rng):
        return [rng.normal(size=(12, 5))]

    def __call__(self, parameters, inputs):
        return self.forward(inputs @ parameters[0])


def withLayer(layer, **options):
    return lambda inputSize, outputSize: keras.Sequential([layer(), layers.Dense(outputSize, **options)])


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (withLayer(lambda: layers.Dropout(0.01)), "dropout"),
        (withLayer(layers.BatchNormalization), "batch normalisation"),
        (withLayer(layers.ReLU, kernel_regularizer="l2"), "regularisers"),
        (withLayer(layers.ReLU, kernel_constraint="non_neg"), "constraints"),
        (lambda *sizes: keras.Sequential([layers.Dense(3)]), r"to \(rows, 5\), and for 5 rows it gives \(5, 3\)"),
        (lambda *sizes: Plain(lambda values: tf.nn.dropout(values, 0.5)), "is random"),
        (lambda *sizes: Plain(lambda values: values - tf.reduce_mean(values, 0)), "batch statistics"),
        (lambda *sizes: Plain(lambda values, own=tf.Variable(2.0): own * values), "holds variables"),  # noqa: B008
        (lambda *sizes: Plain(tf.math.bessel_i0e), "cannot be stored as an ONNX graph.*BesselI0e"),
        (lambda *sizes: keras.Sequential([keras.Input([9]), layers.Dense(5)]), r"one input of the shape \(rows, 12\)"),
        (lambda *sizes, built=keras.Sequential([layers.Dense(5)]): built, "built before"),  # noqa: B008
        (lambda *sizes: None, "a Keras model or an Architecture"),
    ],
)
def test_a_network_that_could_not_be_trained_and_played_alike_is_refused(network, cause):
    with pytest.raises(rl.BadInput, match=cause):
        assert modelOf(network).policy


def test_a_model_with_its_own_seed_is_warned_of_and_refused_as_twins(capsys):
    seeded = lambda _, outputSize: keras.Sequential(
        [layers.Dense(outputSize, kernel_initializer=keras.initializers.HeNormal(1))]
    )
    with pytest.raises(rl.BadInput, match="twin critics that start alike"):
        maddpg.BuildMADDPGModels(5, 1, [12], numCritics=2, criticNetwork=seeded)([4], 0)
    assert capsys.readouterr().err.count("starts alike for all agents and seeds") == 1


def test_a_checkpoint_does_not_fit_a_model_with_other_frozen_weights():
    frozen = withLayer(lambda: layers.Dense(3, trainable=False))
    state = modelOf(frozen).getState()
    modelOf(frozen).setState(state)
    with pytest.raises(rl.BadInput, match="frozen weights have changed"):
        modelOf(frozen, seed=1).setState(state)


def test_tensors_that_a_network_holds_are_stored_with_it():
    actor = modelOf(withLayer(lambda: layers.Normalization(mean=np.arange(12), variance=np.full(12, 4)))).actor
    kernel, bias = actor.network.arrays()
    np.testing.assert_allclose(actor.policy(SEEN), tf.nn.softmax((SEEN - np.arange(12)) / 2 @ kernel + bias), atol=1e-5)


@pytest.mark.parametrize(
    ("noise", "mode", "cause"),
    [
        ("gaussian", tf.nn.softmax, 'must be "gumbel", "normal" or None'),
        (None, lambda outputs: tf.one_hot(tf.argmax(outputs, 1), 5), "no gradient"),
        (None, tf.identity, "leave their space"),
        (None, lambda outputs: tf.sigmoid(outputs[:, :2]), r"must give \(rows, 5\)"),
    ],
)
def test_a_head_that_would_go_wrong_is_refused(noise, mode, cause):
    with pytest.raises(rl.BadInput, match=cause):
        maddpg.BuildMADDPGModels(5, 1, [12], head=lambda _: SimpleNamespace(size=5, noise=noise, mode=mode))([4], 0)


def test_a_q_function_of_ones_own_is_stored_as_its_greedy_policy(tmp_path):
    model = dqn.QModel(lambda parameters, seen: (seen @ parameters[0], seen > 0), [np.diag([1.0, 2, -3])])
    savePolicies([model.policy(3)], tmp_path / "policies.npz")
    (policy,) = rl.loadPolicies(tmp_path)
    assert (policy([[3, 1, -9], [1, 1, 1], [0, 0, 0]]).tolist(), policy.space) == ([[0], [1], [-1]], rl.Picks())


def test_the_softmax_head_judges_and_masks_as_worked_by_hand():
    head, logits = Softmax(rl.Choices((3, 2))), tf.constant([[0.0, 0, 5, 0, np.log(3)]], tf.float32)
    masked = head.mask(logits, [[True, True, False, True, True]])
    assert head.mode(masked).numpy()[0] == pytest.approx([0.5, 0.5, 0, 0.25, 0.75])
    assert float(head.logProbability(masked, [[1, 0, 0, 0, 1]])[0]) == pytest.approx(np.log(0.5 * 0.75))
    assert float(head.entropy(masked)[0]) == pytest.approx(np.log(2) + 0.25 * np.log(4) + 0.75 * np.log(4 / 3))
