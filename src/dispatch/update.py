"""PPO's update: several passes down a loss over the same minibatches, for any world and any network."""

from collections.abc import Callable, Sequence
from typing import Any

from rlcompose.contracts import Tensor
from rlcompose.learning.network import Network, clipAllByNorm
from rlcompose.learning.tracing import Traced, asTensors


class TrainInPasses:
    """Step one network down `loss(parameters, minibatch)` for each minibatch, `numPasses` times over."""

    def __init__(
        self,
        network: Network,
        loss: Callable[[Sequence[Tensor], Any], Tensor],
        learningRate: float = 1e-3,
        numPasses: int = 4,
        clipNorm: float | None = 0.5,
        *,
        compile: bool = True,
    ) -> None:
        def step(batch: Any, rate: Tensor) -> Tensor:
            return network.descend(lambda parameters: loss(parameters, batch), rate, clipNorm, clip=clipAllByNorm)

        self.network, self.learningRate, self.numPasses = network, learningRate, numPasses
        self.step = Traced(step, compile)

    def __call__(self, minibatches: Sequence[Any], rateFactor: float = 1.0) -> list[float]:
        """Give the loss before each step."""
        batches, rate = asTensors((list(minibatches), float(self.learningRate * rateFactor)))
        losses = [float(self.step(batch, rate)) for _ in range(self.numPasses) for batch in batches]
        self.network.changed()
        return losses
