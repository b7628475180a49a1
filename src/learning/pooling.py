"""A critic for teams of like agents, which ignores their order and their number (Zaheer et al., 2017).

It works on a minibatch whose entries are teams: each has the rows of all its members, step by step.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from rlcompose.contracts import Array, Rng, Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.dense import TENSORFLOW, glorotParameters, inBlocks
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Critic
from rlcompose.learning.views import View
from rlcompose.loop.policy import forward


def drawPooled(inputSizes: Sequence[int], widths: Sequence[int], rng: Rng) -> list[Array]:
    """Draw each team's encoder, of all hidden layers but the last; then that layer, and the output."""
    *encoding, width = widths if len(widths) > 1 else [*widths] * 2
    shapes = [shape for size in inputSizes for shape in itertools.pairwise([size, *encoding])]
    return glorotParameters([*shapes, (encoding[-1] * (1 + len(inputSizes)), width), (width, 1)], rng)


@dataclass(frozen=True)
class PooledCritic(Critic):
    """Q of a member of `team` = ρ(φ(its observation and action), each team's mean φ). Networks are `drawPooled`."""

    teamSizes: Sequence[int]
    team: int

    def outputs(self, parameters: Tensors, observations: Tensors, actions: Tensors) -> Tensor:
        return self._judge(parameters, observations, actions, None)

    def valueOfChange(
        self, parameters: Tensors, view: View, observations: Tensors, actions: Tensors, agentID: int, own: Tensor
    ) -> Tensor:
        """Judge each member as if it alone had changed its action."""
        return self._judge(parameters, *view(observations, actions), own)

    def _judge(self, parameters: Tensors, observations: Tensors, played: Tensors, changed: Tensor | None) -> Tensor:
        if len(observations) != len(self.teamSizes):
            raise BadInput("a pooled critic needs a minibatch with an entry for each team")
        depth, (kernel, bias, *last) = (len(parameters) - 4) // len(self.teamSizes), parameters[-4:]

        def encode(team: int, observation: Tensor, action: Tensor) -> Tensor:
            layers = parameters[team * depth : (team + 1) * depth]
            return tf.nn.relu(forward(layers, tf.concat([observation, action], 1), TENSORFLOW))

        def byStep(rows: Tensor, team: int) -> Tensor:
            return tf.reshape(rows, [-1, self.teamSizes[team], rows.shape[1]])

        def judge(action: Tensor, *pairs: Tensor) -> Tensor:
            encoded = list(map(encode, itertools.count(), pairs[::2], pairs[1::2]))
            means = [tf.reduce_mean(byStep(rows, team), axis=1) for team, rows in enumerate(encoded)]
            shared = tf.nn.bias_add(tf.concat(means, 1) @ ofTeams, bias)
            if changed is not None:
                own = encode(self.team, pairs[2 * self.team], action) @ ofChanged - encoded[self.team] @ inPool
            else:
                own = encoded[self.team] @ ofOwn
            hidden = tf.nn.relu(byStep(own, self.team) + shared[:, None])
            return forward(last, tf.reshape(hidden, own.shape), TENSORFLOW)

        width = kernel.shape[0] // (1 + len(self.teamSizes))
        ofOwn, ofTeams = tf.split(kernel, [width, -1])
        inPool = ofTeams[self.team * width : (self.team + 1) * width] / self.teamSizes[self.team]
        ofChanged, pairs = ofOwn + inPool, itertools.chain(*zip(observations, played, strict=True))
        numSteps = observations[self.team].shape[0] // self.teamSizes[self.team]
        return inBlocks(judge, [played[self.team] if changed is None else changed, *pairs], numSteps)
