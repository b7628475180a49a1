"""What a loss gives, and the parts that losses are written from.

A loss is a pure function. An actor's is `loss(model, parameters, batch, noise)`, and a critic's is
`loss(model, parameters, batch)`, where `parameters` are those of the network that is being trained.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.dense import asTensor
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic


def asColumn(values: Any) -> Tensor:
    """Make a (rows, 1) tensor of a number for each row."""
    values = asTensor(values)
    if not values.shape.rank:
        raise BadInput("a loss must give a cost for each row, not their mean, so that rows can be weighted")
    if values.shape[1:] not in ([], [1]):
        raise BadInput(
            f"a number for each row is due, and this has the shape {values.shape}. Values, rewards and targets "
            "are columns, (rows, 1); a flat vector beside a column pairs every row with every other"
        )
    return values if values.shape.rank == 2 else tf.reshape(values, [-1, 1])


class Costs:
    """A cost for each row, and named figures for each row, such as `entropy=`, whose means are logged.

    The figure `errors` is not logged, but sets the priorities of a prioritised replay. A loss without figures may
    give a plain tensor.
    """

    def __init__(self, rows: Tensor, **figures: Tensor) -> None:
        self.rows, self.figures = asColumn(rows), {name: asColumn(figure) for name, figure in figures.items()}

    @classmethod
    def of(cls, costs: "Costs | Tensor") -> "Costs":
        return costs if isinstance(costs, Costs) else cls(costs)

    def __add__(self, other: "Costs | Tensor") -> "Costs":
        other = Costs.of(other)
        return Costs(self.rows + other.rows, **other.figures | self.figures)


ActorLoss: TypeAlias = Callable[[ActorCritic, Tensors, MiniBatch, Tensor], Costs | Tensor]
CriticLoss: TypeAlias = Callable[[ActorCritic, Tensors, MiniBatch], Costs | Tensor]


class Sum:
    """A loss that is the sum of others."""

    def __init__(self, *terms: Callable[..., Costs | Tensor]) -> None:
        self.terms = terms

    def __call__(self, *arguments: Any) -> Costs:
        first, *others = (Costs.of(term(*arguments)) for term in self.terms)
        return sum(others, first)


def meanOver(costs: Tensor, present: Tensor | None = None, weights: Tensor | None = None) -> Tensor:
    """Average weight × cost over the rows in which the agent was present."""
    costs = asColumn(costs) if weights is None else asColumn(costs) * asColumn(weights)
    if present is None:
        return tf.reduce_mean(costs)
    present = asColumn(present)
    return tf.reduce_sum(tf.math.multiply_no_nan(costs, present / tf.maximum(tf.reduce_sum(present), 1)))


def squaredError(values: Tensor, targets: Tensor) -> Tensor:
    """Give (value − target)² for each row."""
    return tf.square(asColumn(values) - asColumn(targets))


def huberCosts(errors: Tensor, delta: float | None = 10) -> Tensor:
    """Give half the squared error, which grows only linearly beyond `delta`."""
    within = tf.clip_by_value(errors, -delta, delta) if delta else errors
    return within * (errors - within / 2)


def bellmanTarget(rewards: Any, gamma: float, nextValues: Any, discounts: Any = None) -> Tensor:
    """Give r + gamma·discount·Q′ as a column."""
    return asColumn(rewards) + (gamma if discounts is None else gamma * asColumn(discounts)) * asColumn(nextValues)


def checkGamma(batch: MiniBatch, gamma: float) -> None:
    """Refuse rows of several steps whose rewards were summed with another discount."""
    if batch.layout.gamma not in (None, gamma):
        raise BadInput(f"the NStepReplay has gamma={batch.layout.gamma} and the trainer {gamma}; give both the same")
