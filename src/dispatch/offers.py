"""Cells that choose and the candidates that they choose from, as flat lists without padding."""

from typing import NamedTuple

import numpy as np

from rlcompose.contracts import Array


class Sizes(NamedTuple):
    """What an observation says of its own layout, after the step."""

    numPicks: int
    numCells: int
    cellFeatures: int
    candidateFeatures: int


class Cells(NamedTuple):
    """A row for each cell of each observation."""

    time: Array
    cell: Array
    features: Array


class Options(NamedTuple):
    """A row for each candidate. `row` is its cell's place among the `Cells`."""

    row: Array
    destination: Array
    features: Array


class Offers(NamedTuple):
    """What a batch of observations holds. Candidates are sorted by observation and slot."""

    cells: Cells
    options: Options
    choosers: Array
    """For each cell, how many pick."""
    slots: Array
    """For each candidate, the number that picks it in an action."""
    repeats: Array
    """For each candidate, whether it stays on offer once picked."""


def sizesOf(observations: Array) -> Sizes:
    """Read the layout of a batch of observations."""
    return Sizes(*observations[0, 1:5].astype(int).tolist())


def readOffers(observations: Array) -> Offers:
    """Unpack a batch, leaving out the candidates of cells in which nobody picks.

    An observation is [step, *Sizes], then [choosers, *features] for each cell, then for each slot
    [cell or −1 if the slot is empty, destination, repeats, *features].
    """
    count, (_, numCells, cellFeatures, candidateFeatures) = len(observations), sizesOf(observations)
    firstSlot = 5 + numCells * (1 + cellFeatures)
    blocks = observations[:, 5:firstSlot].reshape(count * numCells, -1)
    time, choosers = observations[:, 0].astype(np.int32).repeat(numCells), blocks[:, 0].astype(int)
    cells = Cells(time, np.tile(np.arange(numCells, dtype=np.int32), count), blocks[:, 1:])
    table = observations[:, firstSlot:].reshape(count, -1, 3 + candidateFeatures)
    rows = table[..., 0].astype(np.int32) + numCells * np.arange(count, dtype=np.int32)[:, None]
    where = np.nonzero((table[..., 0] >= 0) & (choosers[rows] > 0))
    offered = table[where]
    options = Options(rows[where], offered[:, 1].astype(np.int32), offered[:, 3:])
    return Offers(cells, options, choosers, where[1], offered[:, 2] > 0)


def ranksWithin(sortedKeys: Array) -> Array:
    """Number the entries of each run of equal keys from 0."""
    counts = np.bincount(sortedKeys)
    return np.arange(len(sortedKeys)) - (counts.cumsum() - counts)[sortedKeys]


def asActions(offers: Offers, picks: Array, sizes: Sizes) -> Array:
    """Turn picked candidates, sorted by row, into (observations, numPicks) slots, filled up with −1."""
    actions = np.full((len(offers.choosers) // sizes.numCells, sizes.numPicks), -1, np.int32)
    observation = offers.options.row[picks] // sizes.numCells
    actions[observation, ranksWithin(observation)] = offers.slots[picks]
    return actions


def asPicks(offers: Offers, actions: Array, sizes: Sizes) -> Array:
    """Undo `asActions`."""
    places = np.zeros((len(actions), offers.slots.max(initial=0) + 1), np.int32)
    places[offers.options.row // sizes.numCells, offers.slots] = np.arange(len(offers.slots))
    observation, turn = np.nonzero(actions >= 0)
    return places[observation, actions[observation, turn]]
