"""Environments that walk through a sequence of episodes, such as the days of a data set, as they are reset.

Seeding each of their episodes would play the first for ever. Theirs are named by a ticket instead, which holds a seed
and a place in the sequence. Any instance can reach that place, so runs still repeat, resume and are drawn.
"""

import math
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from rlcompose.contracts import Array, PerAgent, Rng
from rlcompose.environment.external.conventions import Unannounced, Walk
from rlcompose.environment.external.layout import SEED
from rlcompose.environment.external.player import Answer, Player, playRandomly
from rlcompose.environment.external.sources import Source
from rlcompose.errors import BadInput

NUM_PLACES, NUM_SEEDS = 2**32, 2**20
"""A ticket is seed · NUM_PLACES + place, which a state's doubles hold exactly."""
PROBED_PLACES = (2, 7, 12)
"""The places whose episodes are compared with the one at place 1."""
PROBED_SEEDS = 10
LONGEST_PERIOD, LONGEST_SEARCH = 4000, 100_000
"""The search for a period ends after so many episodes, or so many steps."""
EPISODES_TO_SPAN = 9 + (1 + math.sqrt(5)) / 2
"""An evaluation crosses the sequence once in so many episodes. The golden ratio puts each crossing in the gaps."""


def drawTickets(rng: Rng, count: int, walk: Walk, isSpread: bool) -> Array:
    """Give the tickets of the next episodes, in order or spread evenly over the period.

    The generator counts the episodes, by the children that it has spawned, so a checkpoint holds that number.
    """
    seeds: Any = rng.bit_generator.seed_seq
    seed, places = int(seeds.generate_state(1)[0]) % NUM_SEEDS, seeds.n_children_spawned + np.arange(count)
    seeds.spawn(count)
    if isSpread and walk.period:
        stride = max(round(walk.period / EPISODES_TO_SPAN), 1)
        while math.gcd(stride, walk.period) > 1:  # so that one period's episodes play each place once
            stride += 1
        places = seed % walk.period + places * stride
    return seed * NUM_PLACES + places % NUM_PLACES


def _playOut(player: Player, numSteps: int) -> None:
    if numSteps > player.numSteps:
        deque(playRandomly(player, player.description, player.answer, 0, numSteps - player.numSteps), maxlen=0)


class Walker:
    """A player whose episodes are named by tickets."""

    def __init__(self, player: Player, walk: Walk, renews: bool) -> None:
        self._player, self._walk, self._renews = player, walk, renews
        self.render, self.close = player.render, player.close
        self._lap: tuple[int, int] | None = None
        self._place = self._ticket = 0

    def start(self, ticket: int) -> Answer:
        """Go on to the ticket's place, from the start of the sequence if it has been passed."""
        seed, number = divmod(ticket, NUM_PLACES)
        lap, place = divmod(number, self._walk.period or NUM_PLACES)

        def seedAt(place: int) -> int:
            return zlib.crc32(f"{seed} {lap} {place}".encode()) >> 1

        if self._renews or self._lap != (seed, lap) or place <= self._place:
            self._player.start(seedAt(0), renews=not self._walk.seedRewinds)
            self._lap, self._place = (seed, lap), 0
        while self._place < place:
            _playOut(self._player, self._walk.stepsToPass)
            self._place += 1
            self._player.proceed(seedAt(self._place))
        self._ticket = ticket
        return self._stamped(self._player.answer)

    def step(self, actions: PerAgent) -> Answer:
        return self._stamped(self._player.step(actions))

    def _stamped(self, answer: Answer) -> Answer:
        answer.state[SEED] = self._ticket
        return answer


def makePlayer(source: Source, renews: bool = False, **moreArguments: Any) -> Player | Walker:
    """Make an instance, whose `start` takes a ticket if the environment walks, and else a seed."""
    player, walk = Player(source, renews, **moreArguments), source.conventions.walk
    return Walker(player, walk, renews) if walk else player


def _differences(one: Array, other: Array) -> Array:
    """Mark the entries of one episode that another has otherwise, or lacks."""
    marks = np.ones(one.shape, bool)
    if shared := min(len(one), len(other)):
        marks[:shared] = one[:shared] != other[:shared]
    return marks


class FindWalk:
    """Play episodes after resets without a seed.

    All generators that we can reach are seeded alike before each, and so are the actions. What still differs from one
    episode to the next, whatever the first seed was, is a place in a sequence.
    """

    def __init__(self, source: Source, numSteps: int) -> None:
        self._source, self._numSteps, self._stepsToPass = source, numSteps, 0

    def __call__(self, seedsRepeat: bool, hasLeftovers: bool) -> Walk | None:
        """`seedsRepeat` if a used instance plays a seed as a new one does; `hasLeftovers` if a new one was the cure."""
        if not len(first := self._episodeAt(1)):
            return None
        if not hasLeftovers:
            self._stepsToPass = self._numSteps
            if np.array_equal(played := self._episodeAt(1), first):
                self._stepsToPass = 0
            first = played
        if not self._movesOn(first):
            return None
        with closing(Player(self._source)) as player:
            period = self._findPeriod(player)
            seedRewinds = seedsRepeat and np.array_equal(self._record(player, player.start(1)), self._episodeAt(0))
        return Walk(period, seedRewinds, self._stepsToPass)

    def _states(self, player: Player, first: Answer) -> Iterator[Array]:
        return (own.state[SEED + 1 :] for own in playRandomly(player, player.description, first, 0, self._numSteps))

    def _record(self, player: Player, first: Answer) -> Array:
        return np.array(list(self._states(player, first)))

    def _next(self, player: Player) -> Answer:
        _playOut(player, self._stepsToPass)
        return player.proceed(0)

    def _episodeAt(self, place: int, seed: int = 1) -> Array:
        """Play it on a new instance. It is empty where the environment fails on the way, as when its data run out."""
        with closing(Player(self._source)) as player:
            try:
                answer = player.start(seed)
                for _ in range(place):
                    answer = self._next(player)
                return self._record(player, answer)
            except Unannounced:
                raise
            except Exception:
                return np.zeros((0, 0))

    def _movesOn(self, first: Array) -> bool:
        for place in PROBED_PLACES:
            if (marks := _differences(first, later := self._episodeAt(place))).any():
                break
        for seed in range(2, PROBED_SEEDS + 1):  # what a seed changes comes from a generator that is out of our reach
            if not marks.any():
                return False
            marks &= ~_differences(first, self._episodeAt(1, seed))
            marks[: len(later)] &= (
                ~_differences(later, self._episodeAt(place, seed))[: len(marks)] if len(later) else True
            )
        return bool(marks.any())

    def seedFixesStart(self) -> bool:
        """Tell whether all seeds start alike, while resets without a seed draw different starts."""
        with closing(Player(self._source)) as player:

            def varies(begin: Callable[[int], Answer]) -> bool:
                first = list(islice(self._states(player, begin(1)), 2))
                others = (list(islice(self._states(player, begin(seed)), 2)) for seed in range(2, PROBED_SEEDS))
                return not all(np.array_equal(first, other) for other in others)

            return not varies(player.start) and bool(len(self._episodeAt(1))) and varies(player.proceed)

    def _findPeriod(self, player: Player) -> int | None:
        """Find where the opening episodes come again. Each episode is played only as long as it may be one of them."""
        opening = [self._episodeAt(place) for place in range(1, PROBED_PLACES[-1] + 1)]
        matched, numSteps = list[int](), 0
        player.start(1)
        for place in range(1, LONGEST_PERIOD + len(opening) + 1):
            matched += [0] * (place > 1)
            try:
                answer = self._next(player)
                for step, state in enumerate(self._states(player, answer)):
                    matched = [n for n in matched if step < len(opening[n]) and np.array_equal(state, opening[n][step])]
                    if not matched:
                        break
            except BadInput:
                raise
            except Exception:
                return place
            if len(opening) in (matched := [n + 1 for n in matched]):
                return place - len(opening)
            if (numSteps := numSteps + max(player.numSteps, self._stepsToPass and len(opening[0]))) > LONGEST_SEARCH:
                break
        return None
