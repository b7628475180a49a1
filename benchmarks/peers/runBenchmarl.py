"""Time BenchMARL's MADDPG on VMAS simple_tag, with the networks and schedule of the default chase.

The last line of stdout is a JSON object: stepsPerSecond, firstRoundAt and updatesPerStep (rounds per world-step).

BenchMARL collects a batch of steps, then runs the rounds it owes, one team after the other. So the rate is taken over
whole batches, from the end of the first one's rounds, and firstRoundAt is when every agent has been updated once.

Where its work differs from ours:
- A critic sees only its own team's observations and actions: 54 inputs for a wolf and 16 for the sheep, against our 82.
- It has no target actors: the next actions come from the trained ones.
- An action is 2 tanh outputs with Gaussian noise, not 5 Gumbel-softmax ones.
- The world has walls, and a step is 10 physics substeps, not 1.
- Each team has its own buffer and minibatch, and its gradients are clipped together, not tensor by tensor.
- A wolf's actor loss reaches all three wolves' actors, and both losses are computed before either network moves.
- Learning starts with the first batch, not at step 25,600.
"""

import argparse
import json
import math
import tempfile
import time
from collections import Counter

import torch
from benchmarl.algorithms import MaddpgConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models import MlpConfig
from tensordict import TensorDictBase

stepsPerRound = 100


class TimeRounds(Callback):
    """Count each team's updates, and note the time at which each batch's rounds end."""

    def __init__(self) -> None:
        super().__init__()
        self.updates: Counter[str] = Counter()
        self.firstRoundAt: float | None = None
        self.batchEnds: list[float] = []

    def countRounds(self) -> int:
        return min(self.updates[team] for team in self.experiment.group_map)

    def on_train_step(self, batch: TensorDictBase, group: str) -> None:
        self.updates[group] += 1
        if self.firstRoundAt is None and self.countRounds():
            self.firstRoundAt = time.time()

    def on_train_end(self, losses: TensorDictBase, group: str) -> None:
        if self.updates[group] == self.countRounds():
            self.batchEnds.append(time.perf_counter())


def buildExperiment(worlds: int, batchSteps: int, batches: int, folder: str, timer: TimeRounds) -> Experiment:
    task = VmasTask.SIMPLE_TAG.get_from_yaml()
    task.config.update(max_steps=25, num_adversaries=3, num_good_agents=1, num_landmarks=2)

    algorithm = MaddpgConfig.get_from_yaml()
    algorithm.share_param_critic = False

    config = ExperimentConfig.get_from_yaml()
    config.share_policy_params = False
    config.lr, config.gamma, config.polyak_tau, config.clip_grad_val = 0.01, 0.95, 0.01, 0.5
    config.adam_extra_kwargs = {"fused": True}
    config.max_n_frames = batches * batchSteps
    config.off_policy_n_envs_per_worker = worlds
    config.off_policy_collected_frames_per_batch = batchSteps
    config.off_policy_n_optimizer_steps = batchSteps // stepsPerRound
    config.off_policy_train_batch_size = 1024
    config.off_policy_memory_size = 1_000_000
    config.evaluation = config.render = config.create_json = False
    config.loggers = []
    config.save_folder = folder

    model = MlpConfig(num_cells=[128, 128], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
    return Experiment(task, algorithm, model, seed=0, config=config, callbacks=[timer])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", type=int, default=1000, help="worlds stepped together (%(default)s)")
    parser.add_argument("--threads", type=int, default=2, help="PyTorch threads (%(default)s)")
    parser.add_argument("--steps", type=int, default=18000, help="rounded up to two or more batches (%(default)s)")
    args = parser.parse_args()
    if min(args.worlds, args.threads, args.steps) < 1:
        parser.error("--worlds, --threads and --steps must be positive")

    torch.set_num_threads(args.threads)
    batchSteps = math.lcm(args.worlds, stepsPerRound)
    batches = max(2, math.ceil(args.steps / batchSteps))
    timer = TimeRounds()
    with tempfile.TemporaryDirectory() as folder:
        experiment = buildExperiment(args.worlds, batchSteps, batches, folder, timer)
        experiment.run()

    result = {
        "stepsPerSecond": (experiment.total_frames - batchSteps) / (timer.batchEnds[-1] - timer.batchEnds[0]),
        "firstRoundAt": timer.firstRoundAt,
        "updatesPerStep": timer.countRounds() / experiment.total_frames,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
