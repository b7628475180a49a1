"""Replay by priority and over several steps: values worked by hand, and a task that each solves."""

from dataclasses import replace

import numpy as np
import pytest
from worlds.line import experimentOf
from worlds.wirings import wireJoint, wireSeparate

import rlcompose as rl
from rlcompose import learning, maddpg
from rlcompose.buffers.priorities import SumTree
from rlcompose.contracts import Experience
from rlcompose.ddpg import joint
from rlcompose.exec import trainDDPG, trainMADDPG


def replayOf(rewards, size=8, minibatchSize=64, **options):
    """Each row is a terminal step from the observation 0, with a reward for each agent."""
    replay = rl.PrioritisedReplay(size, minibatchSize, rng=np.random.default_rng(0), **options)
    add(replay, rewards)
    return replay


def add(replay, rewards):
    rewards = np.array(rewards, float).T
    zeros = [np.zeros((rewards.shape[1], 1))] * len(rewards)
    replay.add(Experience(zeros, zeros, rewards, zeros, 0 * rewards, np.ones(rewards.shape)))


@pytest.mark.parametrize("size", [1, 2, 5, 64, 1000])
def test_the_tree_finds_what_a_running_sum_finds(size):
    rng, tree = np.random.default_rng(size), SumTree(size)
    for _ in range(3):
        tree.put(rng.integers(size, size=size), rng.random(size))
    shares, sums = rng.random(500), np.cumsum(tree.leaves)
    assert tree.find(shares).tolist() == np.searchsorted(sums, shares * sums[-1], "right").tolist()
    assert tree.leaves[tree.find(np.array([0.0, 1.0]))].all()


def test_errors_of_1_and_3_are_drawn_a_quarter_and_three_quarters_of_the_time_and_weigh_1_and_a_third():
    replay = replayOf([[10], [20]], minibatchSize=4000, alpha=1, beta=0.5, rampDraws=1)
    replay.hear(np.arange(2), np.array([-1, 3]))
    for weight in (3**-0.5, 1 / 3, 1 / 3):
        batch = replay.sample(replay)
        assert batch.weights[0] == pytest.approx(np.where(batch.rewards[0] == 10, 1, weight), abs=1e-5)
        assert (batch.rewards[0] == 20).mean() == pytest.approx(0.75, abs=0.02)


def test_a_new_row_takes_the_highest_priority_so_far_also_in_an_old_rows_place():
    replay = replayOf([[0], [0]], size=3, alpha=1)
    replay.hear(np.arange(2), np.array([5, 2]))
    replay.hear(np.arange(1), np.array([0.5]))
    add(replay, [[0]])
    assert replay.getState()["priorities"] == pytest.approx([0.5, 2, 5], abs=1e-5)
    add(replay, [[0]])
    assert replay.getState()["priorities"] == pytest.approx([5, 2, 5], abs=1e-5)


@pytest.mark.parametrize("compile", [False, True])
def test_a_round_gives_each_row_the_mean_error_of_the_critics(compile):
    build = maddpg.BuildMADDPGModels([rl.Bounded(-1, 1)] * 2, 2, [1, 1])  # at 0, a new network gives 0
    replay = replayOf([[1, -3], [0, 8], [0.5, 0.5]], alpha=1)
    critic = maddpg.TrainCritic(maddpg.TrainCriticBySASR(maddpg.actByPolicyTargetNoisyForNextState, 0.01, 0.9))
    pieces = maddpg.UpdateParameters(1), maddpg.TrainActor(maddpg.TrainActorFromSA(0.01)), critic, replay.sample
    models = [build([4], agent) for agent in range(2)]
    maddpg.TrainMADDPGModelsWithBuffer(*pieces, bool, models, sharedMinibatch=True, compile=compile)(replay, 1)
    assert replay.getState()["priorities"] == pytest.approx([2, 4, 0.5], abs=1e-5)


@pytest.mark.parametrize("wire", [wireJoint, wireSeparate])
def test_several_rounds_in_one_call_each_tell_their_own_rows(wire):
    train = wire(joint.BuildDDPGModels(1, 1)([4, 4])[1], rate=1e-9)
    replay, batches = replayOf([[reward] for reward in range(2, 10)], minibatchSize=2, alpha=1), []
    sample = lambda buffer: batches.append(replay.sample(buffer)) or batches[-1]
    rl.LearnFromBuffer(0, sample, train).inTurn(replay, range(4))
    isDrawn = np.isin(range(8), [batch.places for batch in batches])
    assert replay.getState()["priorities"] == pytest.approx(np.where(isDrawn, range(2, 10), 1), abs=1e-4)


@pytest.mark.parametrize("returns", [False, True])
def test_a_trainer_of_ones_own_returns_its_errors_or_is_refused(tmp_path, returns):
    def trainCritic(agent, models, batch):
        critic = models[agent].critic
        errorsOf = lambda own: critic.evaluate(own, batch.observations, batch.actions) - batch.rewards[agent]
        errors = errorsOf(critic.networks[0].parameters())
        critic.networks[0].descend(lambda own: learning.meanOver(errorsOf(own) ** 2, None, batch.weights[agent]), 0.01)
        return {"errors": errors} if returns else None

    def train(condition, world, run):
        trainers = (*trainMADDPG.buildTrainers(condition)[:2], trainCritic)
        run.train(trainMADDPG.buildLearner(condition, world, run, trainers=trainers), world)

    if returns:
        assert experimentOf(train).run({"prioritised": True}, tmp_path)["updates"] == 4
    else:
        with pytest.raises(rl.BadInput, match="priorities need each row's error"):
            experimentOf(train).run({"prioritised": True}, tmp_path)


def delayed(condition, generators):
    """A state is the time, a cue, and how near the first action came to it: unseen, and paid on the fourth step."""
    rng = generators("reset")

    def reset(numWorlds=None):
        cues = rng.choice([-0.5, 0.5], numWorlds)
        return np.stack([0 * cues, cues, 0 * cues], axis=-1)

    def transit(state, actions):
        time, cue, bet = np.moveaxis(state, -1, 0)
        return np.stack([time + 1 / 4, cue, np.where(time, bet, -abs(actions[0][..., 0] - cue))], axis=-1)

    return rl.World(
        reset=reset,
        transit=transit,
        reward=lambda state, actions, nextState: [nextState[..., 2] * (nextState[..., 0] >= 1)],
        observe=lambda state: [state[..., :2]],
        isTerminal=lambda state: state[..., 0] >= 1,
        maxTimeStep=4,
        actionSpaces=[rl.Bounded(-1, 1)],
        teams={"one": [0]},
    )


@pytest.mark.parametrize("nStep", [4, 1])
@pytest.mark.long
def test_a_delayed_reward_is_learned_from_n_steps_and_not_from_one(tmp_path, nStep):
    def train(condition, world, run):
        """Play at random, or later actions would betray the first."""
        act = lambda seen, runTime: [run.generators("play").uniform(-1, 1, (len(seen[0]), 1))]
        run.train(replace(trainDDPG.buildLearner(condition, world, run), act=act), world)

    settings = {"layerWidth": [32, 32], "learningRateCritic": 0.005, "nStep": nStep}
    settings |= {"maxEpisode": 1500, "numWorlds": 100, "learnInterval": 8, "learningStart": 1000, "saveEvery": 10**6}
    settings |= {"pictures": False, "evaluateEvery": 0, "evaluationEpisodes": 200}
    earned = replace(trainDDPG.experiment, buildWorld=delayed, train=train).run(settings, tmp_path)["evaluation"][
        "learned"
    ]
    assert (earned["oneReturn"] > -0.1) == (nStep > 1)


@pytest.mark.parametrize("isPrioritised", [True, False])
def test_one_reward_in_20000_rows_is_learned_by_priority_and_not_by_uniform_draws(isPrioritised):
    rng, seen, one = np.random.default_rng(0), np.eye(20_000, 1), np.ones((1, 20_000))
    replay = rl.PrioritisedReplay(20_000, 64, rng=rng)
    replay.add(Experience([seen], [0 * seen], seen.T, [seen], 0 * one, one))
    model = joint.BuildDDPGModels(1, 1, rng=rng)([16])[1]
    critic = joint.TrainCritic(joint.reshapeBatchToGetSASR, joint.TrainCriticBySASR(0.002, 0.9, None))
    train = joint.TrainDDPGModels(lambda model: None, lambda *step: None, critic, model)
    sample = replay.sample if isPrioritised else rl.SampleFromMemory(64, rng=rng)
    for step in range(1000):
        rl.LearnFromBuffer(0, sample, train)(replay, step)
    assert (abs(float(model.critic.value([seen[:1]], [seen[1:2]])[0, 0]) - 1) < 0.1) == isPrioritised
