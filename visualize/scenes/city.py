"""Draw a city's day: each cell's idle drivers and waiting orders as two discs, on a tint that shows its fares."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL.Image import Image

from rlcompose.contracts import Array
from rlcompose.environment.city.demand import STEP_MINUTES
from rlcompose.environment.city.state import DURATION, FARE
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.canvas import AMBER, BLUE, GREY, INK, RED, Canvas, View, addCaptions, fade
from rlcompose.visualize.scenes.cityPlan import partsOf, planCity
from rlcompose.visualize.scenes.look import Colour, Look

USUAL_RADIUS, LARGEST_RADIUS = 0.22, 0.42


class PaintCity:
    """The painter of scenes of kind "city". A disc's area is in proportion to its count, until it fills its cell."""

    framesPerStep = 1
    inks: Sequence[Colour] = (INK, GREY, RED, BLUE, AMBER)

    def __init__(self, trajectories: Trajectories, look: Look) -> None:
        self.plan, self.look, self.lengths = planCity(trajectories.scene), look, trajectories.recording.lengths
        parts = partsOf(trajectories, len(self.plan.centres))
        self.counts, self.income = np.stack([parts.idle, parts.waiting], axis=-2), parts.income
        new, numPlaces = parts.orders[..., 0, :, :], self.income.size  # the scales do not depend on the policy
        self.fullCount = (
            max(1.3 * parts.drivers.sum(), 3 * np.count_nonzero(new[..., DURATION]), 4 * numPlaces) / numPlaces
        )
        self.fullIncome = 3 * new[..., FARE].sum() / numPlaces or 1
        self.colours = (BLUE, RED) if look.shows("colours") else (INK, GREY)

    def frames(self, episode: int) -> Iterator[Image]:
        """Draw each state, with the fares of the step that led to it."""
        for step in range(self.lengths[episode] + 1):
            hours, minutes = divmod(step * STEP_MINUTES, 60)
            when, earned = f"day {episode}     {hours:02}:{minutes:02}", self.income[episode, : step + 1].sum()
            yield self._draw(self.counts[episode, step], self.income[episode, step], when, earned)

    def still(self, episode: int) -> Image:
        """Draw the means over the day."""
        counts, income = (values[episode, : self.lengths[episode] + 1] for values in (self.counts, self.income))
        return self._draw(counts.mean(axis=0), income.mean(axis=0), f"day {episode}     means", income.sum())

    def paths(self, episode: int) -> dict[str, Array]:
        """Give the mean position of the idle drivers and of the waiting orders; the map's middle if there are none."""
        counts = self.counts[episode, : self.lengths[episode] + 1]
        means = counts @ self.plan.centres / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
        return {"idleDrivers": means[:, 0], "waitingOrders": means[:, 1]}

    def _draw(self, counts: Array, income: Array, when: str, earned: float) -> Image:
        centres, outline, streets, _ = self.plan
        canvas = Canvas(View(self.look.view or np.abs(centres).max() + 0.65), self.look.size)
        if self.look.shows("walls"):
            for street in streets:
                canvas.line(centres[street], 0.04, fade(GREY, 0.6))
            for centre, tint in zip(centres, np.minimum(income / self.fullIncome, 1), strict=True):
                canvas.polygon(centre + outline, fade(GREY, 0.5))
                canvas.polygon(centre + 0.96 * outline, fade(AMBER, round(8 * tint) / 14 * self.look.shows("colours")))
        radii = np.minimum(USUAL_RADIUS * np.sqrt(counts / self.fullCount), LARGEST_RADIUS)
        for centre, pair in zip(centres, radii.T, strict=True):
            for kind in np.argsort(-pair)[: np.count_nonzero(pair)]:
                shift = (2 * kind - 1) * min(USUAL_RADIUS, 0.46 - pair[kind])
                canvas.disc(centre + np.array([shift, 0]), pair[kind], self.colours[kind])
        if not self.look.shows("text"):
            return canvas.finish()
        legend = [("idle drivers", self.colours[0]), ("waiting orders", self.colours[1])]
        legend += [("fares earned", fade(AMBER, 0.6))] * (self.look.shows("colours") and self.look.shows("walls"))
        idle, waiting = counts.sum(axis=1)
        return addCaptions(
            canvas.finish(), when, f"{idle:,.0f} idle,  {waiting:,.0f} waiting,  GMV {earned:,.0f}", legend
        )
