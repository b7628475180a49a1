"""Actors and critics that remember: an LSTM over the past observations stands before any network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rlcompose.contracts import Array, Policy, Rng, Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.batches import Observed
from rlcompose.learning.dense import TENSORFLOW, asTensor, glorotParameters
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, Critic
from rlcompose.learning.network import Network
from rlcompose.loop.memory import FORGET_BIAS, MemoryPolicy


def withCell(body: Network, inputSize: int, width: int, rng: Rng) -> Network:
    """Put an LSTM's kernel and bias before the parameters of a network that takes its output first."""
    cell = glorotParameters([(inputSize + width, 4 * width)], rng)
    return Network([*cell, *body.arrays()], body.optimizer, body.architecture)


def runLstm(cell: Tensors, steps: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Read (steps, runs, size) with an LSTM's kernel and bias, and give its cell and its output after each step.

    `memory` is the cell and the output before the first step; by default both are zeros. One fused operation runs all
    steps. Its gates are in the order input, candidate, forget, output.
    """
    width = cell[1].shape[0] // 4
    memory, noPeephole = tf.zeros([2, tf.shape(steps)[1], width]) if memory is None else memory, tf.zeros(width)
    lstm = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(steps, tf.int64)[0],
        x=steps,
        cs_prev=memory[0],
        h_prev=memory[1],
        w=cell[0],
        b=cell[1],
        wci=noPeephole,
        wcf=noPeephole,
        wco=noPeephole,
        forget_bias=FORGET_BIAS,
        cell_clip=-1.0,
    )
    return lstm.cs, lstm.h


def recall(cell: Tensors, observations: Sequence[Observed]) -> Tensor:
    """Give, for each row, the LSTM's output after all the steps that came before these observations."""
    if not all(isinstance(own, Observed) and own.past is not None for own in observations):
        raise BadInput(
            "a recurrent network needs observations with their past, as a minibatch from a ReplayOfRuns has them; "
            "change observations in the environment or in the sampler"
        )
    outputs = runLstm(cell, tf.transpose(TENSORFLOW.join([own.past for own in observations]), [1, 0, 2]))[1]
    byRun = tf.transpose(tf.pad(outputs, [[1, 0], [0, 0], [0, 0]]), [1, 0, 2])
    return tf.ensure_shape(
        tf.gather_nd(byRun, observations[0].numPast), [observations[0].shape[0], cell[1].shape[0] // 4]
    )


class RememberingActor(Actor):
    """An LSTM of some width before the `body`, an actor that observes that many numbers more."""

    isForeseeable = False

    def __init__(self, body: Actor, width: int, rng: Rng) -> None:
        self.body, size = body, body.observationSize - width
        super().__init__(withCell(body.network, size, width, rng), body.space, rng, body.head, size)

    def outputs(self, parameters: Tensors, observations: Any) -> Tensor:
        return self.body.outputs(
            parameters[2:], tf.concat([recall(parameters[:2], [observations]), asTensor(observations)], 1)
        )

    @cached_property
    def policyWith(self) -> Callable[[Sequence[Array], bool], Policy]:
        inner = self.body.policyWith
        return lambda parameters, explores: MemoryPolicy(parameters[0], parameters[1], inner(parameters[2:], explores))


@dataclass(frozen=True)
class RememberingCritic(Critic):
    """Networks from `withCell`. Their LSTM reads all the observations that the critic sees."""

    def outputs(self, parameters: Tensors, observations: Tensors, actions: Tensors) -> Tensor:
        return super().outputs(parameters[2:], [recall(parameters[:2], observations), *observations], actions)
