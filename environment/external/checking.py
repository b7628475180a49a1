"""The check, before training, that an episode depends on its seed and actions alone, and the ways to make it so."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, partial
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from rlcompose.contracts import Status
from rlcompose.environment.external.conventions import Unannounced
from rlcompose.environment.external.description import Description
from rlcompose.environment.external.infos import Tallies
from rlcompose.environment.external.player import Answer, Player, Plays, playRandomly
from rlcompose.environment.external.remote import Remote
from rlcompose.environment.external.sources import Source, blaming
from rlcompose.environment.external.teams import FEWEST_EPISODES, Pay
from rlcompose.environment.external.walking import FindWalk, makePlayer
from rlcompose.errors import BadInput

DEFAULT_MAX_TIME_STEP = 1000
LONGEST_TRIAL = 10_000
"""The steps of the first trial episode, which shows how the environment ends and what its infos hold."""
STEPS_IN_A_CYCLE = 100
"""The most that it waits for each of an environment's `max_cycles`, which may count days rather than steps."""
LONGEST_COMPARISON = 1000
ENOUGH_STEPS = 100
MAX_SEEDS = 5
"""Two episodes are compared, and up to this many until they make enough steps."""
SURVEY_EPISODES, SURVEY_STEPS = 100, 1000
"""A home-made environment then plays on, until either is reached, to show its rewards, lengths and rarer answers."""


class Fault(Enum):
    """Why an episode did not repeat."""

    CHANCE = auto()
    """Two new instances differ."""
    SHARING = auto()
    """Instances disturb each other."""
    LEFTOVER = auto()
    """A used instance mostly starts as a new one does, and yet differs from it: its reset overlooks something."""
    MEMORY = auto()
    """A used instance starts or pays otherwise. It may be meant to, so a new one would be another task."""
    HISTORY = auto()
    """Unless it is given a seed, an episode depends on what the agents did in the one before."""


@dataclass(frozen=True)
class Keeping:
    """How the instances of an environment are kept."""

    source: Source
    isRemote: bool = False
    renews: bool = False

    def __call__(self) -> Plays:
        make = partial(makePlayer, self.source, self.renews)
        return Remote(self.source.env, make) if self.isRemote else make()

    def against(self, fault: Fault) -> "Keeping":
        """Give the keeping that may cure a fault; this one, if nothing is left to try."""
        if fault is Fault.LEFTOVER or (fault is Fault.MEMORY and self.source.isPackaged):
            return replace(self, renews=True)
        return self if fault is Fault.MEMORY else replace(self, isRemote=True)


def _same(first: Sequence[Answer], second: Sequence[Answer], columns: slice = slice(None)) -> bool:
    ours, theirs = ([answer.state[columns] for answer in episode] for episode in (first, second))
    return np.array_equal(ours, theirs, equal_nan=True)


@cache
def describe(source: Source) -> Description:
    """Give what an environment declares. Like the check, this is paid once in a process."""
    with blaming(f"cannot read the spaces of {source.env}"), closing(Player(source)) as player:
        return player.description


class Findings:
    """What trial episodes under random actions show. `limit` is the steps of an episode, where anyone has set them.

    Without one, a `max_cycles` in the description is only a hint: an episode is as long as the environment makes it.
    """

    def __init__(self, source: Source, limit: int | None) -> None:
        self.env, self.description, self.keeping = source.env, describe(source), Keeping(source)
        self._trials: list[list[Answer]] = []
        self._unrepeatableKeys: set[str] = set()
        self._warned: set[str] = set()
        isHomeMade = not (source.isPackaged or source.conventions.formerRules)
        with blaming(f"{self.env} cannot play a trial episode with these arguments"):
            self._first, self.limit = self._playFirst(limit)
            hint = 2 * max(self.description.limit or 0, len(self._first) - 1) if self.description.limit else 0
            numSteps = self.limit or hint or DEFAULT_MAX_TIME_STEP
            self._numCompared = min(numSteps, LONGEST_COMPARISON)
            fault = self._settle()
            if isHomeMade and fault in (None, Fault.MEMORY) and not (fault and self._normalisers()):
                fault = self._followWalk(fault, numSteps)
            if fault:
                self.keeping = Keeping(source)
            episodes = self._survey(numSteps) if isHomeMade else self._trials
        self.isRepeatable, self.complaints = not fault, [self._explain(fault)] if fault else []
        if self.keeping.renews and not source.isPackaged:
            self.warn(f"{self.env} carries something over its reset(), so each episode gets a new instance")
        for entry in self.description.texts:
            self.warn(f"observation{entry} of {self.env} is text, and is left out of what the agents see")
        self.pay = list(map(self._payOf, episodes))
        lengths = {
            len(own) - 1 for own in (self._first, *episodes) if not self.description.layout.goesOn(own[-1].state)
        }
        self.ownLength = self._findOwnLength(lengths)
        """The step at which the environment was seen to end all episodes that reach its `max_cycles`."""
        self.maxTimeStep = self.limit or self.ownLength or numSteps
        if not (self.limit or hint) and (length := len(self._first) - 1) > DEFAULT_MAX_TIME_STEP:
            self.complaints.append(self.explainCut(f"{length:,} steps" + " or more" * (length == LONGEST_TRIAL)))

    def tally(self, teams: Mapping[str, Sequence[int]]) -> Tallies:
        """Give the columns and measures for the keys that the trials' infos have shown."""
        readings = [[answer.readings for answer in episode] for episode in (self._first, *self._trials)]
        return Tallies(readings, self._unrepeatableKeys, teams, self.description.layout.size)

    def _playFirst(self, limit: int | None) -> tuple[list[Answer], int | None]:
        """Play an episode to its end. An environment that has none beyond its `max_cycles` leaves the cut to us."""
        first, hint = list[Answer](), self.description.limit
        longest = limit or (max(STEPS_IN_A_CYCLE * hint, DEFAULT_MAX_TIME_STEP) if hint else LONGEST_TRIAL)
        with closing(self.keeping()) as player:
            try:
                for answer in self._play(player, 0, min(longest, LONGEST_TRIAL)):
                    first.append(answer)
            except Exception as error:
                if limit or not hint or len(first) <= hint or isinstance(error, Unannounced):
                    raise
        if not limit and hint and len(first) > hint and self.description.layout.goesOn(first[-1].state):
            self.warn(
                f"{self.env} did not end an episode in {len(first) - 1:,} steps, so its episodes are cut at its "
                f"{self.description.limitName} of {hint:,}; maxTimeStep sets another limit"
            )
            return first[: hint + 1], hint
        return first, limit

    def _findOwnLength(self, lengths: set[int]) -> int | None:
        reaching = [length for length in lengths if length >= (self.description.limit or np.inf)]
        return reaching[0] if len(reaching) == 1 else None

    def _settle(self) -> Fault | None:
        """Try the ways of keeping instances in turn, and give the fault that none cures."""
        while (fault := self._findFault()) and (keeping := self.keeping.against(fault)) != self.keeping:
            self.keeping = keeping
        return fault

    def _followWalk(self, fault: Fault | None, numSteps: int) -> Fault | None:
        """Play the episodes in the environment's own order, if it has one.

        A sequence that neither repeats nor obeys a seed may be a curriculum, of which an evaluation would see only the
        start.
        """
        source, renews = self.keeping.source, self.keeping.renews
        find, seedsRepeat = FindWalk(source, numSteps), not (fault or renews)
        if walk := find(seedsRepeat, hasLeftovers=renews):
            if not (walk.period or walk.seedRewinds):
                return Fault.MEMORY
        elif not (seedsRepeat and find.seedFixesStart()):
            return fault
        source = replace(source, conventions=replace(source.conventions, walk=walk, seedFixesStart=not walk))
        self.keeping = Keeping(source, self.keeping.isRemote)
        fault = self._settle()
        return Fault.HISTORY if walk and walk.stepsToPass and (fault or self.keeping.renews) else fault

    def _survey(self, numSteps: int) -> list[list[Answer]]:
        episodes, fewest = list[list[Answer]](), FEWEST_EPISODES * (len(self.description.agents) > 1)
        with closing(self.keeping()) as player:
            while len(episodes) < fewest or (
                len(episodes) < SURVEY_EPISODES and sum(map(len, episodes)) < SURVEY_STEPS
            ):
                episodes.append(list(self._play(player, len(episodes), min(numSteps, LONGEST_TRIAL))))
        return episodes

    def _payOf(self, episode: Sequence[Answer]) -> Pay:
        states, layout = np.array([answer.state for answer in episode]), self.description.layout
        return Pay(states[1:, layout.rewards], states[:-1, layout.statuses] == Status.PLAYING)

    def complain(self, message: str, strict: bool) -> None:
        """Refuse the environment, unless the user has chosen to take it as it is."""
        if strict:
            raise BadInput(f"{message}; or take it as it is, with strictEnv=false")
        self.warn(message)

    def warn(self, message: str) -> None:
        """Say something once, however often the world is built."""
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=1)

    def explainCut(self, length: str) -> str:
        """Say that an episode outlasts the limit that we chose."""
        about = self.description
        declared = f"has {about.limitName}={about.limit}" if about.limit else "declares no time limit"
        return (
            f"{self.env} {declared}, and an episode of {length} would be cut at {self.maxTimeStep:,}. "
            "Set maxTimeStep to the most steps that one may take"
        )

    def checkAgain(self, player: Plays, strict: bool) -> None:
        """Replay a trial on an instance that has long been in use, since some memories, such as a curriculum, grow."""
        if self.isRepeatable and not _same(list(self._play(player, 0, self._numCompared)), self._trials[0]):
            self.complain(self._explain(Fault.MEMORY), strict)

    def _play(self, player: Plays, seed: int, numSteps: int) -> Iterator[Answer]:
        yield from playRandomly(player, self.description, player.start(seed), seed, numSteps)

    def _playOnNew(self, seed: int) -> list[Answer]:
        with closing(self.keeping()) as player:
            return list(self._play(player, seed, self._numCompared))

    def _findFault(self) -> Fault | None:
        try:
            with closing(self.keeping()) as used:
                return self._compareWithNew(used) or self._compareSideBySide(used)
        except Exception as error:
            if self.keeping.isRemote or isinstance(error, Unannounced):
                raise
            return Fault.SHARING  # one instance alone has played; a fault of another kind recurs in the processes

    def _compareWithNew(self, used: Plays) -> Fault | None:
        self._trials = []
        list(self._play(used, MAX_SEEDS, min(7, self._numCompared)))
        for seed in range(MAX_SEEDS):
            again, new = list(self._play(used, seed, self._numCompared)), self._playOnNew(seed)
            self._trials.append(new)
            if not _same(again, new):
                if not _same(self._playOnNew(seed), new):
                    return Fault.CHANCE
                onlyPaysOtherwise = _same(again, new, slice(self.description.layout.rewards.stop, None))
                isMeant = self.keeping.renews or onlyPaysOtherwise or not _same(again[:1], new[:1])
                return Fault.MEMORY if isMeant else Fault.LEFTOVER
            for ours, theirs in zip(again, new, strict=True):  # such as the time that an episode took
                self._unrepeatableKeys |= {key for (_, key), _ in ours.readings.items() ^ theirs.readings.items()}
            if seed and sum(map(len, self._trials)) > ENOUGH_STEPS:
                break
        used.start(0)
        # A reset that avoids the places where the last episode ended seldom shows it, except after that very start.
        return None if _same([used.start(0)], self._trials[0][:1]) else Fault.LEFTOVER

    def _compareSideBySide(self, used: Plays) -> Fault | None:
        """Play two episodes out of step. Meanwhile a third instance comes and goes, as those of an evaluation do."""
        with closing(self.keeping()) as other:
            first, second = self._play(used, 0, self._numCompared), self._play(other, 1, self._numCompared)
            opening = list(islice(first, 2))
            with closing(self.keeping()) as third:
                third.start(MAX_SEEDS)
            rest = [[answer for answer in own if answer] for own in zip(*zip_longest(first, second), strict=True)]
        return None if _same(opening + rest[0], self._trials[0]) and _same(rest[1], self._trials[1]) else Fault.SHARING

    def _normalisers(self) -> str:
        return " and ".join(name for name in self.description.wrappers if name.startswith("Normalize"))

    def _explain(self, fault: Fault) -> str:
        if fault is Fault.CHANCE:
            return (
                f"{self.env} plays differently from the same seed, so its runs would not repeat, resume or be drawn. "
                "Draw all its randomness from a generator that reset(seed=...) seeds"
            )
        if fault is Fault.SHARING:
            return (
                f"the instances of {self.env} share their state, even from separate processes, so episodes would mix. "
                "Give each its own simulator, port or file"
            )
        if fault is Fault.HISTORY:
            return (
                f"{self.env} starts an episode from what the agents did in the last, unless it is given a seed, so no "
                "episode could be played again. Let reset() start afresh, or make it all one long episode"
            )
        lack = "which an evaluation or a resumed run would lack"
        if running := self._normalisers():
            return f"{self.env} keeps the running statistics of {running}, {lack}. Unwrap it: training normalises"
        return (
            f"{self.env} remembers earlier episodes, {lack}. "
            "Let reset(seed=...) set all of its counters, running means and generators; a reset without a seed may "
            "then move on through its data"
        )


@cache
def examine(source: Source, limit: int | None) -> Findings:
    """Play the trials, once in a process, and again whenever they come upon a convention that was not announced."""
    try:
        return Findings(source, limit)
    except Unannounced as error:
        if getattr(source.conventions, error.convention):
            raise
        changes: dict[str, Any] = {error.convention: True}
        return examine(replace(source, conventions=replace(source.conventions, **changes)), limit)
