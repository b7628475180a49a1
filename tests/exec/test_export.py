"""Policies as ONNX files, played by onnxruntime beside the stored ones."""

import json
from functools import reduce
from operator import getitem

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from support import ROOT

import rlcompose as rl
from rlcompose.environment.external import buildGymnasiumWorld
from rlcompose.exec import cli
from rlcompose.loop.ensembles import EnsemblePolicy
from rlcompose.loop.memory import MemoryPolicy, startPlaying
from rlcompose.loop.policy import ActorPolicy
from rlcompose.loop.scaled import ScaledPolicy, Units
from rlcompose.storage.files import writeJson
from rlcompose.storage.policies import savePolicies

RNG = np.random.default_rng(0)
MASKED, WIDE = rl.Choices((2, 3), hard=True, masked=True), rl.Bounded((-1, -1), (1, 1))


def weights(*shape):
    return RNG.normal(size=shape).astype(np.float32) / 2


def actor(space, size=7, **more):
    return ActorPolicy(
        [weights(size, 4), weights(4), weights(4, len(space.low)), weights(len(space.low))], space, **more
    )


def remembering(space):
    return MemoryPolicy(weights(7 + 3, 12), weights(12), actor(space, 10))


POLICIES = {
    "soft": lambda: [actor(rl.Choices((5,))), actor(rl.Choices((5,)), isOneHot=True), actor(MASKED)],
    "scaled": lambda: [
        ScaledPolicy(remembering(WIDE), Units(RNG.normal(size=7), 9 * RNG.random(7), rl.Bounded((0, 2), (1, 5))))
    ],
    "clipped": lambda: [ScaledPolicy(actor(MASKED), Units(np.zeros(7), np.r_[0, 30, np.ones(5)], MASKED, clips=True))],
    "ensemble": lambda: [EnsemblePolicy([remembering(MASKED) for _ in range(3)])],
    "own": lambda: rl.loadPolicies(ROOT / "tests" / "fixtures" / "policies-exported-2.npz"),
    "pretrained": lambda: rl.loadPolicies(ROOT / "trainedModels" / "pretrained" / "chase"),
}


class Noise:
    """Hands the stored policy the noise that the model is given."""

    def __init__(self, values):
        self.gumbel = self.normal = lambda size: values


@pytest.mark.parametrize("kind", POLICIES)
def test_onnxruntime_plays_as_the_stored_policy_does_step_after_step(tmp_path, kind):
    savePolicies(POLICIES[kind](), tmp_path / "policies.npz")
    assert cli.main(["export", str(tmp_path / "policies.npz"), "--out", str(tmp_path / "out")]) == 0
    described = json.loads((tmp_path / "out" / "agents.json").read_text())["agents"]
    for about, policy in zip(described, rl.loadPolicies(tmp_path), strict=True):
        session = onnxruntime.InferenceSession(tmp_path / "out" / about["file"])
        given = {own["name"]: np.zeros((6, own["shape"][1]), np.float32) for own in about["inputs"]}
        given |= {"member": np.float32(np.arange(6)[:, None] % 3)} if "member" in given else {}
        plain, noisy = startPlaying(policy), startPlaying(policy)
        for _ in range(4):
            given |= {name: 2 * weights(*given[name].shape) for name in given.keys() & {"observation", "noise"}}
            got = dict(zip((own["name"] for own in about["outputs"]), session.run(None, given), strict=True))
            np.testing.assert_allclose(got["action"], plain(given["observation"]), atol=1e-5)
            if "noise" in given and kind != "ensemble":
                np.testing.assert_allclose(
                    got["sampledAction"], noisy(given["observation"], Noise(given["noise"])), atol=1e-5
                )
            given |= {"memory": got["nextMemory"]} if "memory" in given else {}


def test_a_kind_that_has_no_such_form_is_refused_and_nothing_is_written(tmp_path, capsys):
    assert cli.main(["export", str(ROOT / "trainedModels" / "pretrained" / "cover"), "--out", str(tmp_path)]) == 2
    assert "'graphQ' cannot be exported" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def exported(folder, source=None):
    """Give the first agent's description, and a function that plays it from that description."""
    assert cli.main(["export", str(source or folder), "--out", str(folder.with_name(f"{folder.name}Out"))]) == 0
    about = json.loads((folder.with_name(f"{folder.name}Out") / "agents.json").read_text())["agents"][0]
    session = onnxruntime.InferenceSession(folder.with_name(f"{folder.name}Out") / about["file"])

    def play(rows):
        given = {own["name"]: np.zeros((len(rows), own["shape"][1]), own["type"]) for own in about["inputs"]}
        given["observation"][:] = rows
        return session.run(["action"], given)[0]

    return about, play


@pytest.mark.parametrize(("low", "high"), [(0.1, 0.7), (3e6 + 0.1, 3e6 + 0.7)])
def test_large_numbers_agree_and_saturated_actions_stay_in_bounds(tmp_path, low, high):
    units = Units(np.full(7, 2e6 + 0.3), np.r_[0, np.full(6, 5.0)], rl.Bounded((low, 0.3), (high, 1.1)))
    savePolicies([policy := ScaledPolicy(actor(WIDE), units)], tmp_path / "policies.npz")
    rows = units.mean + RNG.normal(size=(200, 7)) * np.geomspace(0.1, 1e7, 200)[:, None]
    actions = np.float64(exported(tmp_path)[1](rows))
    np.testing.assert_allclose(actions, policy(rows), atol=1e-5, rtol=0)
    assert (actions >= units.space.low).all()
    assert (actions <= units.space.high).all()
    assert np.ptp(actions[:, 0]) == pytest.approx(0.6)


class Lift(gymnasium.Env):
    observation_space = spaces.Dict(
        load=spaces.Box(0, 9, (1, 2)), calls=spaces.Tuple([spaces.Discrete(2, start=-1), spaces.MultiDiscrete([1, 2])])
    )
    action_space = spaces.MultiDiscrete([[3], [2]], start=[[-1], [40]])

    def reset(self, *, seed=None, options=None):
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        self.action = action
        return self.observation_space.sample(), 0, True, False, {}


def test_the_export_alone_leads_from_the_environments_observation_to_its_action(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Lift-v0", gymnasium.envs.registration.EnvSpec("Lift-v0", Lift))
    world = buildGymnasiumWorld("Lift-v0", {}, np.random.default_rng(0))
    savePolicies([policy := actor(world.actionSpaces[0])], tmp_path / "policies.npz")
    writeJson(tmp_path / "spaces.json", "spaces", {"agents": world.meanings})
    about, play = exported(tmp_path)
    for _ in range(8):
        state, row, action = world.reset(), np.zeros(7), np.zeros(about["action"]["shape"], int)
        lift = world.restarts._crew._own._players[0].instance.unwrapped
        for part in about["observation"]["parts"]:
            value = reduce(getitem, part["path"], lift.seen)
            row[part["start"] : part["stop"]] = np.equal(part["values"], value) if "values" in part else value.ravel()
        for part in about["action"]["parts"]:
            action[*part["path"]] = part["values"][play([row])[0, part["start"] : part["stop"]].argmax()]
        world.transit(state, [policy(world.observe(state)[0])])
        assert action.tolist() == lift.action.tolist()


def test_a_run_of_the_last_release_is_described_from_its_environment(tmp_path):
    about, _ = exported(tmp_path, ROOT / "tests" / "fixtures" / "run-scaled-2")
    assert about["observation"]["parts"] == [{"path": [], "start": 0, "stop": 3, "encoding": "numbers", "shape": [3]}]
