"""For each role, a replacement has its effect in training, acting and the stored run, and a lambda changes no bit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from support import TINY, metricsOf, resultOf
from worlds.line import experimentOf, line

import rlcompose as rl
from rlcompose import learning, maddpg
from rlcompose.algorithms import ddpg
from rlcompose.contracts import Experience, Status
from rlcompose.ddpg import joint, separate
from rlcompose.exec import cli, trainDDPG, trainMADDPG
from rlcompose.exec.experiment import loadExperiment
from rlcompose.run import loadState

TD3 = {"twinCritics": True, "targetNoise": 0.2, "actorDelay": 2}
LEAVING = {
    "isTerminal": lambda state: state[..., 0, 0] > 0.8,
    "agentStatus": lambda state: [0 * state[..., 0, 0], Status.TERMINATED * (state[..., 1, 0] > 0)],
}
TARGET = maddpg.actByPolicyTargetNoisyForNextState


def wired(wrap=lambda piece: piece, edit=lambda learner: learner, **own):
    """Wire MADDPG by hand. `own` replaces pieces by name, and `wrap` is put around every one."""

    def train(condition, world, run):
        def piece(name, shipped):
            return wrap(own.get(name, shipped))

        models = maddpg.buildModels(condition, world, run.generators("models"), **own.get("building", {}))
        models = [replace(model, view=wrap(model.view)) for model in map(own.get("model", lambda model: model), models)]
        target = piece("target", maddpg.SmoothTargetAction(wrap(TARGET), condition.targetNoise))
        loss = piece("loss", learning.squaredError)
        bySASR = piece("bySASR", maddpg.TrainCriticBySASR(target, 0.01, 0.95, loss=loss))
        trainActor = wrap(maddpg.TrainActor(piece("fromSA", maddpg.TrainActorFromSA(0.01))))
        learn = maddpg.TrainMADDPGModelsWithBuffer(
            piece("updateTargets", maddpg.UpdateParameters(condition.actorDelay, 0.01)),
            wrap(maddpg.DelayActor(trainActor, condition.actorDelay)),
            piece("trainCritic", maddpg.TrainCritic(bySASR)),
            piece("sample", rl.SampleFromMemory(8, rng=run.generators("replay"))),
            piece("gate", rl.StartLearn(8, 8)),
            models,
            sharedMinibatch=condition.sharedMinibatch,
            compile=condition.compile,
            actByTarget=target,
        )
        noise = piece("noise", rl.GetOrnsteinUhlenbeckNoise(wrap(gauss(run.generators("noise")))))
        actors = [wrap(rl.ActDDPGOneStep(-1, 1, wrap(joint.actByPolicyTrain), model, noise)) for model in models]
        learner = rl.LearnerOf(
            act=piece("act", rl.ActEach(actors)),
            learn=wrap(learn),
            buffer=own.get("buffer", rl.getBuffer)(100),
            log=learn.log,
            getPolicies=lambda: [model.policy for model in models],
            state={"models": models},
        )
        run.train(edit(learner), world)

    return train


def gauss(rng):
    return rl.GetExponentialDecayGaussNoise(0.1, 1, 0, rng=rng)


def inLambda(piece):
    return lambda *arguments, **keywords: piece(*arguments, **keywords)


def played(folder):
    return rl.loadTrajectories(folder).recording


def replayed(folder):
    """Columns: two observations, two actions, two rewards, two next observations, two discounts, two presences."""
    files = sorted((folder / "checkpoint").glob("replay*"))
    return np.concatenate([np.load(file)["rows.npy"] for file in files])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    experimentOf(wired()).run({}, folder := tmp_path_factory.mktemp("plain"))
    return folder


@pytest.mark.parametrize(
    ("role", "piece", "inReplay", "inStoredRun"),
    [
        (
            "reset",
            lambda numWorlds=None: np.full((numWorlds, 2, 1) if numWorlds else (2, 1), 3.0),
            lambda rows: rows[0, 0] == 3,
            lambda episodes: episodes.states[:, 0] == 3,
        ),
        (
            "transit",
            lambda state, actions: state + 1,
            lambda rows: abs(rows[:, 6] - rows[:, 0] - 1) < 1e-6,
            lambda episodes: abs(np.diff(episodes.states, axis=1) - 1) < 1e-6,
        ),
        ("reward", lambda *step: [7, -7], lambda rows: rows[:, 4:6] == [7, -7], lambda own: own.rewards == [7, -7]),
        (
            "observe",
            lambda state: [0 * state[..., 0, :] + 2] * 2,
            lambda rows: rows[:, :2] == 2,
            lambda episodes: np.ptp(episodes.actions[0]) == 0,
        ),
        ("isTerminal", lambda state: True, lambda rows: rows[:, 8:10] == 0, lambda episodes: episodes.lengths == 1),
    ],
)
def test_a_worlds_piece_is_the_one_that_is_learned_from_and_stored(tmp_path, plain, role, piece, inReplay, inStoredRun):
    experimentOf(wired(), **{role: piece}).run({}, tmp_path)
    assert np.all(inReplay(replayed(tmp_path))) > np.all(inReplay(replayed(plain)))
    assert np.all(inStoredRun(played(tmp_path))) > np.all(inStoredRun(played(plain)))


class Sine:
    """An Architecture: sin(x·w)."""

    def __init__(self, inputSize, outputSize):
        self.shape = inputSize, outputSize

    def draw(self, rng):
        return [rng.normal(size=self.shape)]

    def __call__(self, parameters, inputs):
        return tf.sin(inputs @ parameters[0])


class Upward:
    """A Head that only ever goes right."""

    size, noise = 1, "normal"

    def mode(self, outputs):
        return tf.sigmoid(outputs)

    def sample(self, outputs, noise):
        return tf.sigmoid(outputs + noise)


class Latest:
    """A Buffer that replays only the last step of each batch."""

    def __init__(self, size):
        self.ring, self.last = rl.getBuffer(size), None
        self.take, self.getState, self.setState = self.ring.take, self.ring.getState, self.ring.setState

    def add(self, experience):
        self.last = experience

    def finishEpisodes(self):
        self.ring.add(self.last)

    def __len__(self):
        return len(self.ring)


class NegatedActor(learning.Actor):
    def outputs(self, parameters, observations):
        return -super().outputs(parameters, observations)


class NegatedCritic(learning.Critic):
    def evaluate(self, parameters, observations, actions):
        return -super().evaluate(parameters, observations, actions)


def editing(edit):
    sample = rl.SampleFromMemory(8, rng=np.random.default_rng(0))
    return lambda buffer: edit(sample(buffer))


def firstLoss(folder, kind):
    return float(metricsOf(folder)[0][f"left{kind}Loss"])


def kernelOf(folder):
    return loadState(folder)["models"][0]["actor"]["network"]["weights"]


LEARNERS_PIECES = {
    "architecture": (
        {"building": {"actorNetwork": Sine}},
        lambda folder: np.allclose(rl.loadPolicies(folder)[0]([2.0]), np.tanh(np.sin(2 * kernelOf(folder)[0]))),
    ),
    "criticsArchitecture": (
        {"building": {"criticNetwork": Sine}},
        lambda folder: loadState(folder)["models"][0]["critic"][0]["shapes"] == [[4, 1]],
    ),
    "head": ({"building": {"head": lambda space: Upward()}}, lambda folder: played(folder).actions[0].min() > 0),
    "loss": ({"loss": lambda values, targets: 0 * values + 42}, lambda folder: firstLoss(folder, "Critic") == 42),
    "rewardsEdited": (
        {"sample": editing(lambda batch: batch.replace(rewards=[100 + 0 * own for own in batch.rewards]))},
        lambda folder: firstLoss(folder, "Critic") == pytest.approx(100**2, rel=0.03),
    ),
    "weights": (
        {"sample": editing(lambda batch: batch.replace(weights=[np.zeros(8)] * 2))},
        lambda folder: firstLoss(folder, "Critic") == 0,
    ),
    "buffer": ({"buffer": Latest}, lambda folder: len(replayed(folder)) == 8),
    "nStep": (
        {"buffer": lambda size: rl.NStepReplay(rl.getBuffer(size), 2, 0.95)},
        lambda folder: np.isclose(replayed(folder)[:, 8], 0.95).sum() == 32,
    ),
    "noise": ({"noise": lambda runTime: 9.0}, lambda folder: (replayed(folder)[:, 2:4] == 1).all()),
    "act": ({"act": lambda seen, runTime: [0 * own for own in seen]}, lambda folder: not replayed(folder)[:, 2].any()),
    "gate": (
        {"gate": lambda runTime: runTime == 9},
        lambda folder: loadState(folder)["models"][0]["critic"][0]["numSteps"] == 1,
    ),
    "targets": (
        {"updateTargets": maddpg.UpdateParameters(1)},
        lambda folder: (loadState(folder)["models"][0]["actor"]["network"]["target"] == kernelOf(folder)).all(),
    ),
    "actorsTrainer": ({"fromSA": lambda *step: None}, lambda folder: metricsOf(folder)[0]["leftActorLoss"] == ""),
}


@pytest.mark.parametrize("role", LEARNERS_PIECES)
def test_a_learners_piece_has_its_effect_and_moves_the_stored_policies(tmp_path, plain, role):
    own, hasEffect = LEARNERS_PIECES[role]
    experimentOf(wired(**own)).run({}, tmp_path)
    assert hasEffect(tmp_path)
    assert not hasEffect(plain)
    assert resultOf(tmp_path)[0] != resultOf(plain)[0]


@dataclass
class Constant:
    """A policy of a kind of its own."""

    action: np.ndarray

    def __call__(self, observations, rng=None):
        return 0 * observations + self.action

    def asTree(self):
        return {"kind": "constant", "action": self.action}


class Counter:
    """A Learner whose action is a hundredth of the steps that it has heard of."""

    def __init__(self):
        self.buffer, self.log, self.counts = rl.getBuffer(100), rl.LossLog([]), {3: 0, "pair": (np.float32(1), 2)}

    def act(self, observations, runTime):
        return [policy(seen) for policy, seen in zip(self.getPolicies(), observations, strict=True)]

    def learn(self, buffer, runTime):
        self.counts[3] += 1

    def getPolicies(self):
        assert [type(part) for part in (self.counts["pair"], self.counts["pair"][0])] == [tuple, np.float32]
        return [Constant(np.float32([self.counts[3] / 100]))] * 2

    def beforeEpisode(self, numWorlds): ...

    def afterEpisode(self, buffer, runTime): ...

    def getState(self):
        return self.counts

    def setState(self, state):
        self.counts = state


def test_a_learner_and_a_policy_of_ones_own_train_resume_and_open_or_are_refused_at_once(tmp_path):
    train, kinds = (
        lambda condition, world, run: run.train(Counter(), world),
        {"constant": lambda tree: Constant(tree["action"])},
    )
    with pytest.raises(rl.BadInput, match="policyKinds={'constant': read}"):
        experimentOf(train).run({}, tmp_path)
    for maxEpisode in (4, 8):
        experimentOf(train, kinds).run({"maxEpisode": maxEpisode}, tmp_path)
    assert rl.loadPolicies(tmp_path, kinds=kinds)[1](np.zeros(1)) == pytest.approx(0.4)
    assert replayed(tmp_path)[::4, 2] == pytest.approx(0.04 * np.arange(10))
    with pytest.raises(rl.BadInput, match="own kind, which cannot be frozen or pooled"):
        loadExperiment("trainMADDPG").check({"frozenTeam": "sheep", "frozenPolicies": str(tmp_path)})


def test_a_policy_of_ones_own_opens_within_its_units(tmp_path):
    def train(condition, world, run):
        run.train(rl.Normalise(world, 0.9)(Counter()), world)

    experimentOf(train, kinds := {"constant": lambda tree: Constant(tree["action"])}).run({}, tmp_path)
    assert rl.loadPolicies(tmp_path, kinds=kinds)[1](np.zeros(1)) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"buffer": lambda size: rl.NStepReplay(size, 2, 0.5)}, "gamma=0.5 and the trainer 0.95"),
        ({"sample": editing(lambda batch: batch.replace(weight=batch.present))}, "did you mean weights"),
        ({"sample": editing(lambda batch: batch.replace(weights=[-np.ones(8)] * 2))}, "cannot be negative"),
        ({"edit": lambda own: replace(own, getPolicies=lambda: own.getPolicies()[:1])}, "they are 1, and it has 2"),
    ],
)
def test_a_slip_in_a_learners_piece_is_refused_by_name(tmp_path, own, cause):
    with pytest.raises(rl.BadInput, match=cause):
        experimentOf(wired(**own)).run({}, tmp_path)


def test_an_actors_own_forward_pass_is_trained_played_and_saved_and_the_actor_climbs_a_critics_own():
    build = lambda: maddpg.BuildMADDPGModels([rl.Bounded(-1, 1)], 1, [1], rng=np.random.default_rng(0))([8], 0)
    shipped, own, ones = build(), build(), [tf.ones((4, 1))]
    actor = NegatedActor(own.actor.network, own.actor.space, np.random.default_rng(0))
    assert actor.policy([1.0]) == pytest.approx(-shipped.policy([1.0]), abs=1e-6)
    own, train = replace(own, critic=NegatedCritic(own.critic.networks)), maddpg.TrainActorFromSA(0.01, outputPenalty=0)
    for model in (own, shipped):
        train(0, model, ones, ones)
    assert float(own.actor.network.loss) == pytest.approx(-float(shipped.actor.network.loss))
    assert own.actor.network.firstMoment.numpy() == pytest.approx(-shipped.actor.network.firstMoment.numpy(), abs=1e-7)


@pytest.mark.parametrize("settings", [TD3 | {"compile": True}, TD3 | {"sharedMinibatch": False}])
@pytest.mark.usefixtures("plainGraphs")
def test_wrapping_every_piece_of_maddpg_in_a_lambda_changes_no_bit(tmp_path, settings):
    world = line(rl.Generators(0), **LEAVING)
    wrapped = {role: inLambda(getattr(world, role)) for role in ("transit", "reward", "observe", *LEAVING)}
    weighted = lambda: {"sample": editing(lambda batch: batch.replace(weights=[np.arange(8)] * 2))}
    experimentOf(wired(**weighted()), **LEAVING).run(settings, tmp_path / "bare")
    experimentOf(wired(inLambda, **weighted()), **wrapped).run(settings, tmp_path / "wrapped")
    assert (replayed(tmp_path / "bare")[:, [8, 11]] == 0).any(axis=0).all()
    assert resultOf(tmp_path / "wrapped") == resultOf(tmp_path / "bare")


@pytest.mark.parametrize("wiring", ["joint", "separate"])
def test_wrapping_every_piece_of_ddpg_in_a_lambda_changes_no_bit(wiring):
    def weightsAfter(w):
        generators = rl.Generators(0)
        world = line(generators, isTerminal=LEAVING["isTerminal"], observe=lambda state: [state[..., 0, :]])
        world = replace(world, reward=lambda state, *later: [state[..., 0, 0]])
        model, update = joint.BuildDDPGModels(1, 1, rng=generators("models"))([8])[1], w(joint.UpdateParameters(1, 0.1))
        if wiring == "joint":
            critic = joint.TrainCritic(w(joint.reshapeBatchToGetSASR), w(joint.TrainCriticBySASR(0.01, 0.9, None)))
            actor = joint.TrainActor(w(joint.reshapeBatchToGetSASR), w(joint.TrainActorFromState(0.01, None)))
            train = joint.TrainDDPGModels(update, w(actor), w(critic), model)
        else:
            critic = (
                separate.actByPolicyTarget,
                separate.evaluateCriticTarget,
                separate.TrainCriticBySASRQ(0.01, 0.9, None),
            )
            actor = separate.actByPolicyTrain, separate.TrainActorFromGradients(0.01, None), separate.getActionGradients
            trainers = (
                separate.TrainActor(w(separate.TrainActorOneStep(*map(w, actor)))),
                separate.TrainCritic(*map(w, critic)),
            )
            train = separate.TrainDDPGModels(update, *map(w, trainers), model.actor, model.critic)
        learn = rl.LearnFromBuffer(0, w(rl.SampleFromMemory(8, rng=generators("replay"))), w(train))
        act = rl.ActEach([w(rl.ActDDPGOneStep(-1, 1, w(joint.actByPolicyTrain), model, w(gauss(generators("noise")))))])
        rl.buildLoop(replace(world, maxTimeStep=1), w(act), w(learn), 48, 16)(buffer := rl.getBuffer(100))
        assert {row.discounts[0] for row in buffer} == {0, 1}
        return [network.weights.numpy().tolist() for network in model.networks]

    assert weightsAfter(inLambda) == weightsAfter(lambda piece: piece)


def ownCritic(targetOf):
    def train(agentID, allModels, batch):
        model, targets = allModels[agentID], targetOf(batch, agentID)
        errorsOf = lambda parameters: model.critic.evaluate(parameters, batch.observations, batch.actions) - targets
        model.critic.networks[0].descend(lambda parameters: tf.reduce_mean(errorsOf(parameters) ** 2), 0.01)

    return train


@pytest.mark.parametrize("compile", [False, True])
def test_a_trainer_that_takes_its_own_steps_meets_only_rows_in_which_its_agent_played(compile):
    models = [maddpg.BuildMADDPGModels([rl.Bounded(-1, 1)] * 3, 3, [1] * 3)([4], agent) for agent in range(3)]
    zeros, present = [np.zeros((4, 1))] * 3, np.array([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0]])
    (buffer := rl.getBuffer(4)).add(Experience(zeros, zeros, np.tile([1.0, 2, 3, 4], (3, 1)), zeros, present, present))
    pieces = None, lambda *step: None, ownCritic(lambda batch, agent: batch.rewards[agent])
    learn = maddpg.TrainMADDPGModelsWithBuffer(
        *pieces, lambda own: own.take(np.arange(4)), bool, models, compile=compile
    )
    learn(buffer, 1)
    losses = learn.log.take()  # at 0, a new network gives 0
    assert [losses[agent, "critic"] for agent in range(3)] == pytest.approx([7.5, (4 + 16) / 2, np.nan], nan_ok=True)


def test_a_tensorflow_1_trainer_without_discounts_is_refused_once_a_step_is_terminal(tmp_path):
    train = wired(bySASR=lambda agentID, allModels, observations, actions, nextObservations, rewards: None)
    assert experimentOf(train).run({}, tmp_path / "endless")["updates"]
    with pytest.raises(rl.BadInput, match="must take `discounts`"):
        experimentOf(train, isTerminal=lambda state: state[..., 0, 0] > 0).run({}, tmp_path / "ending")


def test_a_minibatch_cannot_be_edited():
    buffer = rl.getBuffer(1)
    buffer.append(([0.0], [0.0], 1, [0.0]))
    batch = rl.SampleFromMemory(2)(buffer)
    for edit in ("batch.rewards = []", "batch.weights = []", "batch.rewards[0] = 0", "batch.rewards[0][:] = 0"):
        with pytest.raises(ValueError, match="cannot be edited|read-only"):
            exec(edit, {"batch": batch})


@pytest.mark.parametrize("isShared", [True, False])
def test_any_trainer_gets_one_draw_of_target_actions_for_each_minibatch(tmp_path, isShared):
    drawn = []

    def trainCritic(agentID, allModels, batch):
        drawn.append(batch.nextActions[0].numpy().tolist())

    experimentOf(wired(trainCritic=trainCritic)).run({"targetNoise": 0.2, "sharedMinibatch": isShared}, tmp_path)
    assert [first == second for first, second in zip(drawn[::2], drawn[1::2], strict=True)] == [isShared] * 4


@pytest.mark.parametrize(
    "getNoise", [lambda rng: lambda runTime: rng.normal(), lambda rng: lambda runTime: rng.normal(size=3)]
)
def test_a_noise_without_a_size_gives_each_world_and_dimension_a_draw(getNoise):
    act = rl.ActDDPGOneStep(-9, 9, lambda model, seen: seen, None, getNoise(np.random.default_rng(0)))
    assert act(np.zeros((4, 3)), 0).ravel().tolist() == np.random.default_rng(0).normal(size=12).tolist()


def test_bounded_actions_explore_in_the_shipped_wiring_and_in_the_old_one(tmp_path):
    still = {"reset": lambda numWorlds=None: np.ones((numWorlds, 2, 1) if numWorlds else (2, 1))}
    experimentOf(transit=lambda state, actions: state, **still).run({"learningStart": 99}, tmp_path)
    assert len(np.unique(replayed(tmp_path)[:, 2])) == 40
    model = maddpg.BuildMADDPGModels([rl.Bounded(0, 20)], 1, [1], rng=np.random.default_rng(0))([8], 0)
    assert maddpg.actByPolicyTrainNoisy(model, [np.zeros((4000, 1))]).std() == pytest.approx(1, abs=0.05)


def test_a_resume_is_exact_though_the_state_names_one_model_of_two_or_none(tmp_path):
    def partly(condition, world, run):
        learner = trainMADDPG.buildLearner(condition, world, run)
        loop = rl.buildLoop(world, learner.act, inLambda(learner.learn), condition.maxEpisode, condition.numWorlds)
        state = {"models": learner.state["models"][:1]}
        run.train(loop, rl.getBuffer(100), getPolicies=learner.getPolicies, losses=learner.log, state=state)

    for name, maxEpisode in (("whole", 8), ("parts", 4), ("parts", 8)):
        experimentOf(partly).run({"maxEpisode": maxEpisode}, tmp_path / name)
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]


def test_a_key_that_the_wiring_never_reads_is_refused_when_it_is_set(tmp_path):
    def train(condition, world, run):
        run.train(trainMADDPG.buildLearner(condition, world, run, startLearn=rl.StartLearn(8, 8)), world)

    with pytest.raises(rl.BadInput, match="^learnInterval would do nothing"):
        experimentOf(train).run({"learnInterval": 3, "tau": 0.5}, tmp_path)
    assert not (tmp_path / "summary.json").exists()
    assert experimentOf(train).run({"tau": 0.5}, tmp_path)["updates"] == 4


@pytest.mark.parametrize(("refusedAt", "isKept"), [(3, False), (30, True)])
def test_a_refusal_frees_the_folder_only_of_a_run_that_has_not_learned(tmp_path, refusedAt, isKept):
    def startLearn(runTime):
        if runTime >= refusedAt:
            raise rl.BadInput("no")
        return runTime == 5

    def train(condition, world, run):
        run.train(trainMADDPG.buildLearner(condition, world, run, startLearn=startLearn), world)

    with pytest.raises(rl.BadInput, match=r"^no$"):
        experimentOf(train).run({"maxEpisode": 40}, tmp_path)
    assert (tmp_path / "checkpoint").exists() == isKept


def test_a_key_that_a_piece_reads_only_while_it_runs_counts_as_read(tmp_path):
    def train(condition, world, run):
        gate = lambda runTime: runTime % condition.learnInterval == 9
        run.train(trainMADDPG.buildLearner(condition, world, run, startLearn=gate), world)

    assert experimentOf(train).run({"learnInterval": 20}, tmp_path / "a")["updates"] == 2
    with pytest.raises(rl.BadInput, match="^learningStart would do nothing"):
        experimentOf(train).run({"learnInterval": 20, "learningStart": 0}, tmp_path / "b")


@pytest.mark.parametrize(("key", "value"), [("outputPenalty", 0.1), ("actorDelay", 2), ("learningRateActor", 0.5)])
def test_the_key_of_a_piece_that_a_script_sets_aside_is_refused_also_in_a_dry_run(tmp_path, capsys, key, value):
    def train(condition, world, run, isKept=False):
        updateTargets, shipped, trainCritic = trainMADDPG.buildTrainers(condition)
        trainActor = inLambda(shipped) if isKept else learning.TrainActor(ddpg.ActorCosts(), 0.01)
        run.train(
            trainMADDPG.buildLearner(condition, world, run, trainers=(updateTargets, trainActor, trainCritic)), world
        )

    words = [f"{key}={value}", "tau=0.5", "--out", str(tmp_path / "run")]
    for flags in (["--dry-run"], []):
        assert experimentOf(train).main([*words, *flags]) == 2
        assert f": {key} would do nothing" in capsys.readouterr().err
    assert experimentOf(partial(train, isKept=True)).main([*words, "--dry-run"]) == 0
    assert not (tmp_path / "run" / "checkpoint").exists()


def test_a_studys_dry_run_refuses_a_key_that_its_scripts_own_loss_leaves_idle(tmp_path, capsys):
    lines = ["from dataclasses import replace", "from rlcompose.exec.trainMADDPG import buildLearner, experiment"]
    lines += ["def train(c, w, run): run.train(buildLearner(c, w, run, actorLoss=print), w)"]
    (tmp_path / "mine.py").write_text("\n".join([*lines, "experiment = replace(experiment, train=train)"]))
    for key, status in (("tau", 0), ("outputPenalty", 2)):
        (tmp_path / "study.toml").write_text(f'script = "mine.py"\nbase = "fast"\n[grid]\n{key} = [0.1, 0.2]')
        assert cli.main(["sweep", str(tmp_path / "study.toml"), "--dry-run", "--out", str(tmp_path / "out")]) == status
    assert "outputPenalty would do nothing" in capsys.readouterr().err


def test_shared_weights_log_the_teams_mean_loss(tmp_path):
    ofAgent = lambda agentID, allModels, batch: (
        allModels[0]
        .critic.networks[0]
        .descend(lambda parameters: 0 * tf.reduce_sum(parameters[0]) + 10.0 * agentID, 0.01)
    )
    experimentOf(wired(trainCritic=ofAgent), teams={"left": [0, 1]}).run({"shareWeights": ["left"]}, tmp_path)
    assert firstLoss(tmp_path, "Critic") == 5


@pytest.mark.parametrize(("rate", "learns"), [(0.01, True), (1e-12, False)])
def test_the_default_chases_wiring_learns_to_hunt_but_not_with_a_still_actor(tmp_path, rate, learns):
    settings = {"numWolves": 1, "numBlocks": 0, "sheepSpeedMultiplier": 0, "maxEpisode": 1200, "layerWidth": [32, 32]}
    settings |= {"minibatchSize": 128, "learningStart": 2500, "learnInterval": 25, "tau": 0.05, "gamma": 0.9}
    settings |= {"learningRateActor": rate, "evaluateEvery": 0, "evaluationEpisodes": 200, "pictures": False}
    touches = {key: own["touches"] for key, own in trainMADDPG.experiment.run(settings, tmp_path)["evaluation"].items()}
    assert (touches["learned"] > 3) == learns


def test_a_run_that_ends_before_its_first_update_says_so_in_its_summary_too(tmp_path, capsys):
    summary = trainDDPG.experiment.run(TINY | {"maxEpisode": 4}, tmp_path)
    assert summary["updates"] == 0
    assert "before its first update" in capsys.readouterr().err
