"""What a study has shown, in sentences. Every claim is a verdict of the report's table of pairs."""

import math
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from rlcompose.study.claims import FEWEST_TO_DECIDE, Comparison
from rlcompose.study.statistics import Estimate
from rlcompose.study.validation import VALIDATION
from rlcompose.visualize.pages.board import Board
from rlcompose.visualize.plots.comparison import MAX_SHOWN, Group, differInLength
from rlcompose.visualize.plots.numbers import decimalsOf, spell


class Finding(NamedTuple):
    metric: str
    headline: str
    sentences: list[str]

    def __str__(self) -> str:
        lines = (textwrap.fill(own, 118, initial_indent="    ", subsequent_indent="      ") for own in self.sentences)
        return "\n".join([self.metric, f"  {self.headline}", *lines])


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{'; '.join(others) if ', ' in ''.join(others) else ', '.join(others)} and {last}" if others else last


def _interval(estimate: Estimate, decimals: int, sign: int = 1) -> str:
    ends = sorted(sign * end for end in estimate.interval or ())
    return f" (95% interval {spell(ends[0], decimals)} to {spell(ends[1], decimals)})" if ends else ""


def _score(group: Group, measure: str, decimals: int) -> str:
    mean = group.means[measure]
    seeds = f"on average over {mean.numSeeds} seeds" if mean.numSeeds > 1 else "with one seed"
    return f"{group.label} scores {spell(mean.value, decimals)}{_interval(mean, decimals)} {seeds}."


def _doubt(pair: Comparison) -> str:
    """Say why a pair is undecided."""
    if pair.lead.numMissing:
        return f"Nothing is claimed, with {pair.lead.missing}."
    if pair.lead.numSeeds < FEWEST_TO_DECIDE:
        return f"It takes {FEWEST_TO_DECIDE} seeds of each to test that."
    if math.isnan(pair.pValue):
        return "These scores allow no test."
    opening = "Their seeds do not overlap, but with so few that" if pair.allSeeds else "That"
    return f"{opening} could be luck ({pair.spelledP})."


def _against(board: Board, measure: str, other: Group, pair: Comparison) -> str:
    sign, decimals = board.signOf(measure), board.decimals(measure)
    score, gap = spell(other.means[measure].value, decimals), sign * pair.lead.value
    if not gap or math.isnan(gap):
        return f"{other.label} also scores {score}."
    words = ("worse", "better") if board.labels.meaning(measure).better else ("lower", "higher")
    by = spell(abs(gap), decimals) + _interval(pair.lead, decimals, sign if gap > 0 else -sign)
    certainty = _doubt(pair) if pair.verdict == "undecided" else f"That is statistically significant ({pair.spelledP})."
    return f"{other.label} scores {score}, which is {words[gap < 0]} by {by}. {certainty}"


def _headline(leader: Group, pairs: dict[Group, Comparison], better: str | None, isOfAll: bool) -> str:
    beaten = [other.label for other, pair in pairs.items() if pair.verdict == (better or "higher")]
    best, beats = ("best", "beats") if better else ("highest", "scores higher than")
    if len(beaten) == len(pairs):
        return f"{leader.label} is {best}{'' if isOfAll else ' so far'}: it {beats} {_listed(beaten)}."
    if beaten:
        rest = _listed(other.label for other in pairs if other.label not in beaten)
        return f"{leader.label} leads. It {beats} {_listed(beaten)}, but is not yet shown to differ from {rest}."
    if not any(pair.lead.value for pair in pairs.values()):
        return "All conditions have the same mean."
    return f"No condition is shown to be {best} yet. {leader.label} leads, but that may be luck."


def findingOf(board: Board, measure: str) -> Finding | None:
    """Name the leader, and set each other condition against it."""
    if not (shown := board.shown(measure)):
        return None
    sign, better, decimals = board.signOf(measure), board.labels.meaning(measure).better, board.decimals(measure)
    leader, *others = sorted(shown, key=lambda group: -sign * group.means[measure].value)
    metric, score = board.labels.column(measure), _score(leader, measure, decimals)
    comparisons, numScored = board.comparisons(measure), sum(bool(own.means[measure].numSeeds) for own in board.groups)
    pairs = {other: comparisons[leader, other] for other in others}
    sentences = [score] * bool(others) + [_against(board, measure, *own) for own in pairs.items()]
    if board.numPairs > 1 and any(not math.isnan(pair.pValue) for pair in pairs.values()):
        sentences.append(f"The p-values have Holm's correction for {board.numPairs} pairs, and the intervals have not.")
    if numScored > MAX_SHOWN:
        basis = "validation" if VALIDATION + measure in leader.means else "the test"
        sentences.append(f"This compares {len(shown)} of the {numScored} conditions, picked by their rank in {basis}.")
    if numUnscored := len(board.groups) - numScored:
        sentences.append(f"{numUnscored} of the {len(board.groups)} conditions have no score.")
    if differInLength(shown):
        sentences.append(f"These conditions trained for unequal numbers of {board.unit}, which may be the cause.")
    if others and not better:
        sentences.append("Higher is not known to be better here: both sides learn, or the metric has no stated aim.")
    if baselines := board.baselines(measure):
        levels = (
            f"“{name}” scores {spell(own, max(decimals, decimalsOf([own]) - 1))}" for name, own in baselines.items()
        )
        sentences.append(f"For comparison, the scripted baseline {_listed(levels)}.")
    headline = _headline(leader, pairs, better, not numUnscored) if others else score[:1].upper() + score[1:]
    return Finding(f"{board.task}: {metric}" if board.task else metric, headline, sentences)


def findingsOf(board: Board) -> list[Finding]:
    """Report on each measure that has a better direction, or else on the first."""
    measures = [measure for measure in board.measures if board.labels.meaning(measure).better] or board.measures[:1]
    return [finding for measure in measures if (finding := findingOf(board, measure))]
