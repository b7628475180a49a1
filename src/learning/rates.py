"""Learning rates that change as a run goes on."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network


class ScaleRates:
    """Stand for a learner's `act`, and meanwhile multiply the rate of some networks' steps by `schedule(runTime)`.

    The factor moves every `interval` steps. It follows from the clock alone, so a checkpoint need not hold it.
    """

    def __init__(
        self,
        act: Callable[[Any, int], Any],
        networks: Iterable[Network],
        schedule: Callable[[int], float],
        interval: int = 100,
    ) -> None:
        self._act, self._networks, self._schedule, self._interval = act, set(networks), schedule, interval
        self._setAt: int | None = None
        factor = tf.Variable(1.0)
        for network in self._networks:
            network.rateFactor = factor if network.rateFactor is None else network.rateFactor
        self._factors: list[Any] = list({id(own.rateFactor): own.rateFactor for own in self._networks}.values())

    def __call__(self, observations: Any, runTime: int) -> Any:
        if (step := runTime - runTime % self._interval) != self._setAt:
            self._setAt = step
            for factor in self._factors:  # a third of the time of `assign`
                tf.raw_ops.AssignVariableOp(resource=factor.handle, value=np.array(self._schedule(step), np.float32))
        return self._act(observations, runTime)
