"""Policies as ONNX files, played by onnxruntime beside the stored ones."""

import json

import numpy as np
import onnxruntime
import pytest
from support import ROOT

import rlcompose as rl
from rlcompose.exec import cli
from rlcompose.loop.ensembles import EnsemblePolicy
from rlcompose.loop.memory import MemoryPolicy, startPlaying
from rlcompose.loop.policy import ActorPolicy
from rlcompose.loop.scaled import ScaledPolicy, Units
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
