"""The shipped heads, which turn an actor's outputs into actions."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlcompose.contracts import ActionSpace, Bounded, Choices, Head, Masking, Tensor
from rlcompose.errors import BadInput
from rlcompose.learning.dense import TENSORFLOW, asTensor
from rlcompose.learning.loading import tf
from rlcompose.loop.masks import ILLEGAL, isMasked
from rlcompose.loop.policy import centreAndHalfRange, hardened, squash

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class Tanh:
    """centre + half range × tanh z. It is deterministic, so exploration adds noise."""

    space: Bounded
    noise = None

    @property
    def size(self) -> int:
        return len(self.space.low)

    def mode(self, outputs: Tensor) -> Tensor:
        return squash(self.space, outputs, TENSORFLOW)

    def sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.mode(outputs)


@dataclass(frozen=True)
class Softmax:
    """softmax(z + Gumbel noise) for each part (Jang et al., 2017). It judges one-hot actions."""

    space: Choices

    @property
    def noise(self) -> Literal["gumbel"]:
        return "gumbel"

    @property
    def size(self) -> int:
        return len(self.space.low)

    def mode(self, outputs: Tensor) -> Tensor:
        return squash(self.space, outputs, TENSORFLOW)

    def sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.mode(outputs + noise)

    def _logShares(self, outputs: Tensor) -> Tensor:
        return TENSORFLOW.join([tf.nn.log_softmax(part) for part in tf.split(outputs, self.space.sizes, -1)])

    def logProbability(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return tf.reduce_sum(self._logShares(outputs) * actions, -1)

    def entropy(self, outputs: Tensor) -> Tensor:
        logShares = self._logShares(outputs)
        return -tf.reduce_sum(tf.exp(logShares) * logShares, -1)

    def surprise(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.entropy(outputs)

    @staticmethod
    def mask(outputs: Tensor, legal: Tensor) -> Tensor:
        return tf.where(legal, outputs, ILLEGAL)


class Mixture(Softmax):
    """softmax(z) for each part, with no noise: the weights are the action."""

    noise = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Greedy:
    """The outputs are values, and of each part it takes the legal choice whose value is highest."""

    space: Choices
    noise = None
    mask = staticmethod(Softmax.mask)

    @property
    def size(self) -> int:
        return len(self.space.low)

    def mode(self, outputs: Tensor) -> Tensor:
        return TENSORFLOW.join(
            [tf.one_hot(tf.argmax(part, -1), part.shape[-1]) for part in tf.split(outputs, self.space.sizes, -1)]
        )

    def sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.mode(outputs)


LOG_SPREAD = (-20.0, 2.0)


@dataclass(frozen=True)
class Gaussian:
    """centre + half range × tanh(μ + σε). The outputs are μ and then ln σ. Densities are of the tanh alone."""

    space: Bounded

    @property
    def noise(self) -> Literal["normal"]:
        return "normal"

    @property
    def size(self) -> int:
        return 2 * len(self.space.low)

    def _parts(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        means, logSpreads = tf.split(outputs, 2, axis=-1)
        return means, tf.clip_by_value(logSpreads, *LOG_SPREAD)

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        """Give μ + σε, the action before its tanh."""
        means, logSpreads = self._parts(outputs)
        return means + tf.exp(logSpreads) * noise[:, : len(self.space.low)]

    def _logDensity(self, outputs: Tensor, drawn: Tensor, noise: Tensor) -> Tensor:
        logSlopes = 2 * (math.log(2) - drawn - tf.nn.softplus(-2 * drawn))
        return tf.reduce_sum(-tf.square(noise) / 2 - self._parts(outputs)[1] - _HALF_LOG_TWO_PI - logSlopes, -1)

    def mode(self, outputs: Tensor) -> Tensor:
        return squash(self.space, self._parts(outputs)[0], TENSORFLOW)

    def sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return squash(self.space, self.draw(outputs, noise), TENSORFLOW)

    def surprise(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return -self._logDensity(outputs, self.draw(outputs, noise), noise[:, : len(self.space.low)])

    def logProbabilityOfDraws(self, outputs: Tensor, draws: Tensor) -> Tensor:
        """Judge what `draw` gave. This stays exact at the bounds, where an action no longer tells its draw."""
        means, logSpreads = self._parts(outputs)
        return self._logDensity(outputs, draws, (draws - means) / tf.exp(logSpreads))

    def drawsOf(self, actions: Tensor) -> Tensor:
        """Undo the tanh, as nearly as float32 can."""
        centre, halfRange = centreAndHalfRange(self.space)
        return tf.atanh(tf.clip_by_value(tf.math.divide_no_nan(actions - centre, halfRange), -1 + 1e-6, 1 - 1e-6))

    def logProbability(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return self.logProbabilityOfDraws(outputs, self.drawsOf(actions))

    def entropy(self, outputs: Tensor) -> Tensor:
        """The tanh's has no closed form: this is the mean over ε = ±1, which is exact for the normal part."""
        return (self.surprise(outputs, tf.ones_like(outputs)) + self.surprise(outputs, -tf.ones_like(outputs))) / 2


def distributionOf(space: ActionSpace) -> Head:
    """Give the shipped head for learners that judge their own actions: a Gaussian, or one choice of each part."""
    return Gaussian(space) if isinstance(space, Bounded) else Softmax(hardened(space))


def headOf(space: ActionSpace) -> Head:
    """Give the shipped head of an action space."""
    return Tanh(space) if isinstance(space, Bounded) else Softmax(space)  # type: ignore[arg-type]


def isShipped(head: Head, space: ActionSpace) -> bool:
    """Tell whether a head is one of ours, for this very space."""
    return head in (headOf(space), distributionOf(space)) or (type(head) in (Greedy, Mixture) and head.space == space)  # type: ignore[attr-defined]


def checkHead(head: Head, space: ActionSpace) -> None:
    """Refuse a head whose noise is unknown, that leaves its space, or through which no critic could teach."""
    name, outputs = type(head).__name__, asTensor(3 * np.random.default_rng(0).normal(size=(32, head.size)))
    if head.noise not in ("gumbel", "normal", None):
        raise BadInput(f'the noise of {name} is {head.noise!r}; it must be "gumbel", "normal" or None')
    if isMasked(space) and not (head.noise and isinstance(head, Masking)):
        raise BadInput(f"these choices are masked, so {name} needs `mask`, and noise of its own to explore by")
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        actions = head.sample(outputs, tf.stop_gradient(outputs[::-1]) / 3) if head.noise else head.mode(outputs)
    if tape.gradient(actions, outputs) is None:
        raise BadInput(f"the actions of {name} have no gradient; for hard ones give soft + stop_gradient(hard - soft)")
    if actions.shape != (32, len(space.low)):
        raise BadInput(f"{name} must give (rows, {len(space.low)}), and for 32 rows it gives {actions.shape}")
    if not np.allclose(actions, np.clip(actions, space.low, space.high), atol=1e-5):
        raise BadInput(f"the actions of {name} leave their space, {space}")
