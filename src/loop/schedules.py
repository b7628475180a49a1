"""Numbers that change as a run goes on: a probability of exploring, a learning rate."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LinearSchedule:
    """Go from `start` to `end` over some steps, and stay there. A length of 0 stays at `start`."""

    start: float
    end: float = 0
    numSteps: int = 0

    def __call__(self, step: int) -> float:
        if not self.numSteps:
            return self.start
        return self.end + (self.start - self.end) * max(1 - step / self.numSteps, 0)
