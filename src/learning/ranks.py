"""Catching a flat vector beside a column, which would broadcast to (rows, rows) and teach nonsense."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_callbacks  # what tf.debugging watches operations with

from rlcompose.contracts import Tensor
from rlcompose.errors import BadInput

_ELEMENTWISE = {"AddV2", "Sub", "Mul", "RealDiv", "SquaredDifference", "Maximum", "Minimum", "SelectV2"}
_TRUSTED = "rlcomposeArchitecture"


def trusted() -> Any:
    """Leave the operations of a block unchecked: a layer may have as many units as there are rows."""
    return tf.name_scope(_TRUSTED)


def _check(kind: str, inputs: Sequence[Tensor], *others: Any, **named: Any) -> None:
    if kind in _ELEMENTWISE and _TRUSTED not in tf.get_current_name_scope():
        shapes = [tuple(each.shape) for each in inputs if tf.is_tensor(each) and each.shape.rank]
        if any(len(shape) == 1 and shape != (1,) and (*shape, 1) in shapes for shape in shapes):
            raise BadInput(
                f"a piece of the learner combines tensors of the shapes {shapes}, which pairs every row with every "
                "other. Values, rewards and targets are columns: give the flat one [:, None]"
            )


@contextmanager
def checkingRanks(isDue: bool = True) -> Iterator[None]:
    """Check the operations of a block, whether they run or are traced."""
    if isDue:
        op_callbacks.add_op_callback(check := lambda *operation, **named: _check(*operation))
    try:
        yield
    finally:
        if isDue:
            op_callbacks.remove_op_callback(check)
