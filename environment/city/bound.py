"""The hindsight bound: the most that a fleet could earn on a day whose orders it knew beforehand."""

from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Recording
from rlcompose.environment.city.state import DURATION, FARE, City


@dataclass(frozen=True)
class BoundInHindsight:
    """Solve each day's linear program: a flow of drivers over (step, cell) that serves each order at most once.

    What it gives is the value of a feasible dual solution, so rounding in the solver can only loosen the bound.
    """

    city: City

    def __call__(self, recording: Recording) -> dict[str, Array]:
        days = zip(recording.states, recording.lengths, strict=True)
        return {"gmv": np.array([self.ofDay(states[:length]) for states, length in days])}

    @property
    def bytesNeeded(self) -> int:
        """An estimate for one day."""
        city = self.city
        return 16 * city.numSteps * city.numCells**2 * (city.demand.longestTrip + 2) + 2000 * city.numSteps * city.room

    def ofDay(self, states: Array) -> float:
        """Give the bound for a day from the state before each of its steps."""
        from rlcompose.environment.city.flows import priceNodes  # late, to keep start-up short

        parts, numCells = self.city.split(states), self.city.numCells
        numNodes, isThere = len(states) * numCells, parts.orders[:, 0, :, DURATION] > 0
        if not isThere.any():
            return 0.0
        orders = parts.orders[:, 0][isThere].astype(float)
        origin, destination, duration = orders[:, :FARE].T.astype(int)
        starts = numCells * (np.nonzero(isThere)[0] + np.array([[0], [1]]))
        trips = np.stack([starts + origin, starts + numCells * duration + destination]).clip(max=numNodes)
        fares = orders[:, FARE] * (starts < numNodes)

        pairs = np.arange(numCells).repeat(2).reshape(-1, 2)
        pairs = np.concatenate([pairs, self.city.cityMap.streets]) if self.city.fleetManagement else pairs
        steps = np.arange(0, numNodes, numCells)[:, None]
        free = np.stack([steps + pairs[:, 0], steps + numCells + pairs[:, 1]]).clip(max=numNodes)
        supply = np.pad(parts.idle[0].astype(float), (0, numNodes - numCells))

        prices = np.append(priceNodes(trips, fares, free.reshape(2, -1), supply), 0)
        for tails, heads in free.swapaxes(0, 1)[::-1]:
            np.maximum.at(prices, tails, prices[heads])
        surpluses = (fares + prices[trips[1]] - prices[trips[0]]).max(axis=0).clip(min=0)
        return float(supply @ prices[:-1] + surpluses.sum())
