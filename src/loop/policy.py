"""Actors in NumPy: the forward pass that training shares, and the policy that it makes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Bounded, Choices, Picks, Rng
from rlcompose.errors import BadInput
from rlcompose.loop import likelihood
from rlcompose.loop.masks import maskLogits


class Operations(NamedTuple):
    """The few operations in which arrays and tensors differ."""

    dense: Callable[[Any, Any, Any], Any]
    relu: Callable[[Any], Any]
    tanh: Callable[[Any], Any]
    softmax: Callable[[Any], Any]
    harden: Callable[[Any], Any]
    join: Callable[[list[Any]], Any]
    rowMeans: Callable[[Any], Any]


def _dense(inputs: Array, kernel: Array, bias: Array) -> Array:
    outputs = inputs @ kernel if inputs.ndim > 2 else inputs.dot(kernel)  # dot is quicker to call
    outputs += bias
    return outputs


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - np.maximum.reduce(logits, axis=-1, keepdims=True))
    return weights / np.add.reduce(weights, axis=-1, keepdims=True)


NUMPY = Operations(
    dense=_dense,
    relu=lambda values: np.maximum(values, 0, out=values),
    tanh=np.tanh,
    softmax=_softmax,
    harden=lambda logits: (logits.argmax(axis=-1)[..., None] == np.arange(logits.shape[-1])).astype(logits.dtype),
    join=lambda parts: np.concatenate(parts, axis=-1),
    rowMeans=lambda values: values.mean(axis=-1, keepdims=True),
)


def withLayerNorm(operations: Operations) -> Operations:
    """Standardise each row before a ReLU (Ba et al., 2016), without a learned gain or shift."""

    def relu(values: Any) -> Any:
        centred = values - operations.rowMeans(values)
        return operations.relu(centred * (operations.rowMeans(centred * centred) + 1e-5) ** -0.5)

    return operations._replace(relu=relu)


def forward(parameters: Sequence[Any], inputs: Any, operations: Operations) -> Any:
    """Run ReLU layers and a linear last layer. `parameters` alternates kernels and biases."""
    for index in range(0, len(parameters) - 2, 2):
        inputs = operations.relu(operations.dense(inputs, parameters[index], parameters[index + 1]))
    return operations.dense(inputs, parameters[-2], parameters[-1])


@cache
def centreAndHalfRange(space: ActionSpace) -> tuple[Array, Array]:
    """Give the middle of a space's bounds and the distance from there to either."""
    low, high = np.array(space.low, np.float32), np.array(space.high, np.float32)
    return (high + low) / 2, (high - low) / 2


@cache
def hardened(space: Choices) -> Choices:
    """Give the one-hot actions among some choices."""
    return replace(space, hard=True)


def squash(space: ActionSpace, outputs: Any, operations: Operations) -> Any:
    """Turn an actor's outputs into actions: a tanh stretched over the bounds, or a softmax for each part."""
    if isinstance(space, Bounded):
        centre, halfRange = centreAndHalfRange(space)
        return operations.tanh(outputs) * halfRange + centre
    if not isinstance(space, Choices):
        raise BadInput(
            "this environment's actions are Picks among what the state offers, which a dense actor cannot make"
        )
    if len(space.sizes) == 1:
        return operations.harden(outputs) if space.hard else operations.softmax(outputs)
    edges = itertools.pairwise(itertools.accumulate(space.sizes, initial=0))
    parts = [
        squash(Choices((stop - start,), space.hard), outputs[..., start:stop], operations) for start, stop in edges
    ]
    return operations.join(parts)


def actOnLogits(space: ActionSpace, logits: Array, observations: Array) -> Array:
    """Turn an actor's outputs into legal actions."""
    return squash(space, maskLogits(space, logits, observations), NUMPY)


def asObservations(observations: Any, size: int, dtype: Any = np.float32) -> Array:
    """Make an array of one observation or a batch, or refuse another size."""
    if (observations := np.asarray(observations, dtype)).shape[-1:] != (size,):
        raise BadInput(f"this policy observes {size} numbers, and was given {observations.shape}")
    return observations


@dataclass(frozen=True, eq=False)
class ActorPolicy:
    """A copy of an actor. Given a generator it samples choices with Gumbel noise; bounded actions never vary."""

    parameters: Sequence[Array]
    space: ActionSpace
    isOneHot: bool = False
    """Whether it takes one choice, although its space would let it mix them."""
    isDeterministic: bool = False
    """Whether it draws nothing even when it is given a generator, as where its outputs are values."""

    @property
    def observationSize(self) -> int:
        return len(self.parameters[0])

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        observations = asObservations(observations, self.observationSize)
        outputs = forward(self.parameters, observations, NUMPY)
        if not isinstance(self.space, Choices):
            return squash(self.space, outputs, NUMPY)
        if rng is not None and not self.isDeterministic:
            outputs += rng.gumbel(size=outputs.shape)
        return actOnLogits(hardened(self.space) if self.isOneHot else self.space, outputs, observations)

    def logProbability(self, observations: Array, actions: Array, noise: float = likelihood.NOISE) -> Array:
        """Judge an action, or a batch. For weights that are drawn, a choice's probability is that it gets the most."""
        space, observations = self.space, asObservations(observations, self.observationSize)
        if not isinstance(space, Choices):
            return likelihood.ofNumbers(space, self(observations), actions, noise)
        if self.isDeterministic and (self.isOneHot or space.hard):
            shares = likelihood.lapsing(space, self(observations), observations, noise)
        else:
            shares = likelihood.logShares(space, forward(self.parameters, observations, NUMPY), observations)
        return likelihood.ofChoices(space, shares, actions, noise)

    def asTree(self) -> dict[str, Any]:
        return {"kind": "actor", **vars(self), "parameters": list(self.parameters), "space": asdict(self.space)}


def readSpace(fields: Mapping[str, Any]) -> ActionSpace:
    """Undo `asdict`."""
    return (Choices if "sizes" in fields else Bounded if "low" in fields else Picks)(**fields)


def readPolicy(tree: Mapping[str, Any]) -> ActorPolicy:
    """Undo `ActorPolicy.asTree`."""
    flags = (tree.get(name, False) for name in ("isOneHot", "isDeterministic"))
    return ActorPolicy(tree["parameters"], readSpace(tree["space"]), *flags)
