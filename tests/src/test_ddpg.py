import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from worlds.wirings import wireJoint, wireSeparate

import rlcompose as rl
from rlcompose.ddpg import joint, separate


def build(widths=(16,)):
    return joint.BuildDDPGModels(1, 1, None, 2, rng=np.random.default_rng(0))(widths)


ROWS = [([state], [action], -((action - state) ** 2), [0.0]) for state in (-1, 0, 1) for action in (-2, -0.5, 1)]


def test_the_action_joins_the_separate_critic_at_its_last_hidden_layer():
    critic = separate.BuildCriticModel(3, 2)([30, 20])[1]
    assert critic.networks[0].shapes[::2] == [(3, 30), (32, 20), (20, 1)]
    assert separate.evaluateCriticTarget(critic, np.ones((7, 3)), np.ones((7, 2))).shape == (7, 1)


def test_action_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    critic = separate.BuildCriticModel(3, 1, rng=rng)([8, 8])[1]
    states, actions = rng.normal(size=(5, 3)), rng.normal(size=(5, 1))
    above, below = (separate.evaluateCriticTarget(critic, states, actions + shift) for shift in (1e-3, -1e-3))
    np.testing.assert_allclose(separate.getActionGradients(critic, states, actions), (above - below) / 2e-3, atol=1e-3)


def test_the_critics_loss_is_the_squared_error_worked_by_hand():
    critic = separate.BuildCriticModel(1, 1)([])[1]
    critic.networks[0].weights.assign([1, 2, 0])  # Q = 3 and 4; y = 1 + 0.5·2 and 0 + 0.5·2
    loss, returned = separate.TrainCriticBySASRQ(0.1, 0.5, None)(critic, [[1], [2]], [[1], [1]], [1, 0], [[2], [2]])
    assert (float(loss), returned) == ((1 + 9) / 2, critic)


def test_the_chain_rule_by_hand_and_the_joint_loss_give_the_same_weights():
    (_, first), (_, second) = build(), build()
    byJoint, bySeparate = wireJoint(first, compile=False), wireSeparate(second, compile=False)
    for _ in range(4):
        byJoint(ROWS)
        bySeparate(ROWS)
    for one, other in zip(first.networks, second.networks, strict=True):
        np.testing.assert_allclose(one.target.numpy(), other.target.numpy(), atol=1e-5)


def test_a_centre_moves_the_bounds():
    actor = separate.BuildActorModel(1, 2, [0.5, 5], centre=[0.5, 2])([4])[1]
    assert actor.space == rl.Bounded((0, -3), (1, 7))
    assert separate.actByPolicyTrain(actor, [[0.0]]).tolist() == [[0.5, 2]]


@pytest.mark.parametrize("seed", [None, 1])
def test_initialisers_reach_their_tensors_repeat_by_seed_and_never_give_two_layers_the_same_numbers(seed):
    def built():
        normal, constant = tf.random_normal_initializer(0, 0.03, seed=seed), tf.constant_initializer
        initialisers = [normal, constant(0.1), normal, constant(0.2)]
        rng = np.random.default_rng(0 if seed is None else None)
        return joint.BuildDDPGModels(3, 1, initialisers, rng=rng)([40, 40, 40])[1]

    actor, critic = (network.arrays() for network in built().networks)
    assert (actor[1][0], critic[1][0], actor[2].std()) == pytest.approx((0.1, 0.2, 0.03), rel=0.1)
    assert len({kernel[0, 0] for kernel in (actor[2], actor[4], critic[2])}) == 3
    np.testing.assert_array_equal(built().actor.network.arrays()[2], actor[2])


@pytest.mark.parametrize("wire", [wireJoint, wireSeparate])
@pytest.mark.parametrize(("isTerminal", "low", "high"), [(False, 9.5, 10.5), (True, 3, 6)])
def test_a_time_limit_is_bootstrapped_so_q_nears_ten_and_a_terminal_is_not(wire, isTerminal, low, high):
    model = build()[1]
    learn = rl.LearnFromBuffer(0, rl.SampleFromMemory(64, rng=np.random.default_rng(0)), wire(model))
    sampleOneStep = rl.SampleOneStep(lambda state, action: state + 1, lambda *step: 1)
    step = rl.RunTimeStep(lambda seen, time: model.policy(seen), sampleOneStep, learn, np.ones_like)
    runEpisode = rl.RunEpisode(
        lambda count: np.zeros((count, 1)), step, 8, lambda state: isTerminal & (state[:, 0] == 8)
    )
    rl.RunAlgorithm(runEpisode, 160, numWorlds=16)(rl.getBuffer(256))
    assert low < model.critic.value([[[1.0]]], [model.policy([[1.0]])]) < high  # 1/(1 − 0.9), or 1/(1 − 0.9·7/8)


def test_a_writer_touches_no_disk_until_it_has_a_folder_and_then_gets_every_loss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer, model = build()
    train = wireJoint(model, writer)
    train(ROWS)
    assert not list(tmp_path.iterdir())
    writer.open("log")
    train.inTurn([ROWS] * 3)
    writer.close()
    events = EventAccumulator("log").Reload().Tensors("criticLoss")
    assert [event.step for event in events] == [1, 2, 3]
    assert tf.make_ndarray(events[-1].tensor_proto) == model.critic.networks[0].loss.numpy()
