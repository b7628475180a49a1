"""The keys of SAC that `rlcompose train` relies on: layer normalisation, a delayed actor, the first temperature."""

import numpy as np
import pytest
from worlds.line import experimentOf

import rlcompose as rl
from rlcompose.algorithms.sac import MASAC, Stretch, TeamSettings, temperatureOf
from rlcompose.exec.experiment.learners import buildLearner, buildModels
from rlcompose.learning import tf
from rlcompose.learning.dense import LayerNormed

SAC = {"learner": "masac", "layerNorm": True}


def trained(folder, **settings):
    found = []

    def train(condition, world, run):
        found.extend(buildModels(condition, world, run.generators("models")))
        run.train(buildLearner(condition, world, run, found), world)

    return experimentOf(train).run(SAC | settings, folder), found


def test_layer_normalisation_agrees_with_keras():
    rng, layers = np.random.default_rng(0), tf.keras.layers
    parameters = [np.float32(part + rng.normal(size=part.shape)) for part in LayerNormed((6, 5, 7, 2)).draw(rng)]
    expected = inputs = np.float32(rng.normal(size=(3, 6)))
    for kernel, bias in zip(parameters[:4:2], parameters[1:4:2], strict=True):
        expected = np.maximum(layers.LayerNormalization(epsilon=1e-5)(expected @ kernel + bias), 0)
    given = LayerNormed()(parameters, tf.constant(inputs))
    np.testing.assert_allclose(given, expected @ parameters[4] + parameters[5], atol=1e-5)


@pytest.mark.parametrize("valueUnit", [None, 0.05])
def test_the_stored_critic_and_the_actors_gradient_are_those_of_the_normalised_network(tmp_path, valueUnit):
    _, (model, _) = trained(tmp_path / "run", valueUnit=valueUnit)
    critic, rng = model.critic, np.random.default_rng(0)
    seen, actions = (list(np.float32(rng.uniform(-1, 1, (2, 5, 1)))) for _ in range(2))
    twins = [critic.evaluate(network.parameters(), seen, actions) for network in critic.networks]
    np.testing.assert_allclose(
        rl.loadCritics(tmp_path / "run")[0](seen, actions), np.min(twins, axis=0)[:, 0], atol=1e-5
    )
    own = critic.valueOfChange(critic.networks[0].parameters(), model.view, seen, actions, 0, tf.constant(actions[0]))
    np.testing.assert_allclose(own, twins[0], atol=1e-6)
    with pytest.raises(rl.BadInput, match="trained with layerNorm=true"):
        trained(tmp_path / "plain", layerNorm=False, valueUnit=valueUnit, startFrom=str(tmp_path / "run"))


def test_a_delayed_actor_and_its_temperature_step_in_every_second_round(tmp_path):
    summary, (model, _) = trained(tmp_path, actorDelay=2, firstTemperature=0.03, learningRateActor=1e-6)
    networks = model.critic.networks[0], model.actor.network, model.kept["temperature"]
    assert (summary["updates"], [int(network.numSteps) for network in networks]) == (4, [4, 2, 2])
    assert float(temperatureOf(model)) == pytest.approx(0.03, rel=1e-4)


def test_layer_normalisation_is_refused_where_the_critic_is_another(tmp_path):
    with pytest.raises(rl.BadInput, match="layerNorm would do nothing"):
        trained(tmp_path, pooledCritic=True)


def test_with_a_value_unit_outputs_and_errors_are_on_the_scale_of_asinh():
    np.testing.assert_allclose(Stretch(2)(tf.constant([[0.0], [np.log(2)]], tf.float32)), [[0], [1.5]], rtol=1e-6)
    loss = MASAC.losses(TeamSettings(valueUnit=2)).critic.loss  # asinh(3 / 4) is ln 2, and asinh(4 / 3) is ln 3
    costs = loss(tf.constant([[1.5], [1.5]]), tf.constant([[0.0], [8 / 3]]))
    np.testing.assert_allclose(costs, np.log([[2], [1.5]]) ** 2, rtol=1e-5)
