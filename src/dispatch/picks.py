"""Masked sequential picks: in each row, choosers take turns to draw a candidate from a softmax over those left.

Candidates are a flat list with the row of each, so that a row may have any number. One that `repeats` is never masked.
"""

from typing import NamedTuple

import numpy as np

from rlcompose.contracts import Array, Rng, Tensor
from rlcompose.dispatch.offers import ranksWithin
from rlcompose.learning.loading import tf


def pickInTurn(logits: Array, rows: Array, repeats: Array, choosers: Array, rng: Rng | None = None) -> Array:
    """Give the picked candidates, by row and then by turn. Without a generator each turn takes the likeliest.

    All turns are drawn at once, as a race: a candidate rings after an exponential wait of rate exp(logit), one that
    repeats rings again and again, and a row's first rings are its picks.
    """
    rings = np.where(repeats, choosers[rows], 1)
    entrants = np.arange(len(rows)).repeat(rings)
    times = -logits[entrants].astype(float)
    if rng is not None:
        waits = rng.standard_exponential(len(entrants))
        elapsed = waits.cumsum()
        first = (rings.cumsum() - rings)[entrants]
        times += np.log(elapsed - elapsed[first] + waits[first])
    entrants = entrants[np.lexsort((times, rows[entrants]))]
    return entrants[ranksWithin(rows[entrants]) < choosers[rows[entrants]]]


class Turns(NamedTuple):
    """Picks and the masks that held for them. A row's stage is how many of its candidates have been masked."""

    picks: Array
    stages: Array
    """For each pick, its row's stage before it."""
    lastStages: Array
    """For each candidate, the last stage at which it was on offer; −1 if it never was masked."""


def traceTurns(picks: Array, rows: Array, repeats: Array, numRows: int) -> tuple[Turns, Array]:
    """Work out the masks of what `pickInTurn` gave. Give the picks that had a choice, and their places in `picks`.

    There is none where one candidate is left, or where a row's candidates are all used up whatever the order.
    """
    masks, pickRows = ~repeats[picks], rows[picks]
    stages = masks.cumsum() - masks
    stages -= stages[np.arange(len(picks)) - ranksWithin(pickRows)]
    lastStages = np.full(len(rows), -1)
    lastStages[picks[masks]] = stages[masks]
    offered, masked = np.bincount(rows, minlength=numRows), np.bincount(pickRows[masks], minlength=numRows)
    hadChoice = (offered[pickRows] - stages > 1) & (masked < offered)[pickRows]
    return Turns(picks[hadChoice], stages[hadChoice], lastStages), np.flatnonzero(hadChoice)


def judgeTurns(logits: Tensor, rows: Tensor, turns: Turns, numRows: Tensor) -> tuple[Tensor, Tensor]:
    """Give each pick's log-probability, and the entropy of its softmax, under the mask that held for it."""
    highest = tf.stop_gradient(tf.math.unsorted_segment_max(logits, rows, numRows))
    shifted = tf.cast(tf.maximum(logits - tf.gather(highest, rows), -300), tf.float64)
    weights, numStages = tf.exp(shifted), tf.reduce_max(tf.concat([turns.lastStages, [-1]], 0)) + 2
    places = rows * numStages + turns.lastStages % numStages
    sums = tf.math.unsorted_segment_sum(tf.stack([weights, weights * shifted], 1), places, numRows * numStages)
    onOffer = tf.reshape(tf.cumsum(tf.reshape(sums, [numRows, numStages, 2]), axis=1, reverse=True), [-1, 2])
    total, weighted = tf.unstack(tf.gather(onOffer, tf.gather(rows, turns.picks) * numStages + turns.stages), axis=1)
    logTotal = tf.math.log(total)
    logProbabilities, entropies = tf.gather(shifted, turns.picks) - logTotal, logTotal - weighted / total
    return tf.cast(logProbabilities, tf.float32), tf.cast(entropies, tf.float32)
