"""RMSProp whose statistics all workers share."""

from dataclasses import dataclass

from rlcompose.contracts import Tensor
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network


@dataclass(frozen=True)
class SharedRMSProp:
    """g² is averaged into an accumulator that lives in the shared network, and w ← w − rate·g / √(accumulator + ε)."""

    decay: float = 0.99
    epsilon: float = 0.1
    initialSecondMoment: float = 1.0

    def __call__(self, network: Network, gradient: Tensor, learningRate: float | Tensor) -> None:
        tf.raw_ops.ResourceApplyRMSProp(
            var=network.weights.handle,
            ms=network.secondMoment.handle,
            mom=network.firstMoment.handle,
            lr=learningRate,
            rho=self.decay,
            momentum=0.0,
            epsilon=self.epsilon,
            grad=gradient,
            use_locking=True,
        )
