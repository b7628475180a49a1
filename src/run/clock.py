"""Wall time across the processes of one run."""

import time
from typing import Any


class Stopwatch:
    """Adds up the seconds spent training, and the steps and seconds of the batches after the first learning round."""

    def __init__(self) -> None:
        self.seconds = self._learningSeconds = 0.0
        self._steps = self._learningSteps = 0
        self._last = time.perf_counter()

    def lap(self, steps: int, isLearning: bool) -> float:
        """Count a batch, and give the seconds since the one before."""
        now = time.perf_counter()
        seconds, self._last = now - self._last, now
        self.seconds += seconds
        self._steps += steps
        self._learningSeconds += seconds * isLearning
        self._learningSteps += steps * isLearning
        return seconds

    @property
    def stepsPerSecond(self) -> float:
        """The rate while learning, or of the whole run if it was too short to have one."""
        return self._learningSteps / self._learningSeconds if self._learningSteps else self._steps / self.seconds

    def getState(self) -> dict[str, Any]:
        return {"whole": [self.seconds, self._steps], "learning": [self._learningSeconds, self._learningSteps]}

    def setState(self, state: dict[str, Any]) -> None:
        (self.seconds, self._steps), (self._learningSeconds, self._learningSteps) = state["whole"], state["learning"]
        self._last = time.perf_counter()
