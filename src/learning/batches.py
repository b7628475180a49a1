"""Minibatches of tensors, and the functions from one to another that every algorithm may use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcompose.buffers.miniBatch import Layout, MiniBatch, asMiniBatch
from rlcompose.contracts import Experience, Tensor
from rlcompose.learning.loading import tf


@dataclass(frozen=True, eq=False)
class Observed:
    """An agent's observations, with what a recurrent network or an ensemble must know besides.

    Networks take it in place of a tensor, and so do TensorFlow's functions.
    """

    now: Tensor
    """(rows, size)"""
    past: Tensor | None = None
    """(runs, steps, size): the runs of steps that the rows come from."""
    numPast: Tensor | None = None
    """(rows, 2): each row's run, and how many of that run's steps came before `now`."""
    member: Tensor | None = None
    """(rows, 1): which policy of an ensemble played the row."""

    @property
    def shape(self) -> Any:
        return self.now.shape

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self.now


def asTensors(rows: Any) -> MiniBatch:
    """Give a minibatch whose fields are tensors. They are cut from its table in one operation."""
    batch = asMiniBatch(rows)
    if not isinstance(batch.table, np.ndarray) and "observations" in vars(batch):
        return batch
    columns, table = batch.layout.columns, tf.cast(batch.table, tf.float32)
    parts = iter(tf.split(table, [own.stop - own.start for where in columns.values() for own in where], axis=1))
    fields = {name: [next(parts) for _ in where] for name, where in columns.items()}
    return _withContext(MiniBatch(table, batch.layout, batch.places, **fields))


def _withContext(batch: MiniBatch) -> MiniBatch:
    seen, seenNext = list(batch.observations), list(batch.nextObservations)
    for agent, own in enumerate(batch.observations):
        member = batch.members[agent] if "members" in batch.layout.columns and agent < len(batch.actions) else None
        if batch.layout.runLength or member is not None:
            seen[agent] = withPast(batch, own, member)
            seenNext[agent] = replace(seen[agent], now=seenNext[agent])
        if batch.layout.runLength:
            later = seen[agent].numPast + tf.cast(batch.spans[0], tf.int32) * [0, 1]
            seenNext[agent] = replace(seenNext[agent], numPast=later)
    return batch.replace(observations=seen, nextObservations=seenNext)


def withPast(batch: MiniBatch, observations: Tensor, member: Tensor | None = None) -> Observed:
    """Let a field of observations carry its own past, where a minibatch holds runs of steps."""
    if not (length := batch.layout.runLength):
        return Observed(observations, member=member)
    rows, past = tf.range(tf.shape(observations)[0]), tf.reshape(observations, [-1, length, observations.shape[1]])
    return Observed(observations, past, tf.stack([rows // length, rows % length], axis=1), member)


def _mapFields(batch: MiniBatch, change: Callable[[Sequence[Any]], Sequence[Any]]) -> MiniBatch:
    return batch.replace(**{name: change(field) for name, field in batch.fields.items()})


def gatherRows(batch: MiniBatch, rows: Tensor) -> MiniBatch:
    """Give some rows of every field."""

    def gather(entry: Any) -> Any:
        if not isinstance(entry, Observed):
            return None if entry is None else tf.gather(entry, rows)
        return Observed(gather(entry.now), entry.past, gather(entry.numPast), gather(entry.member))

    return _mapFields(batch, lambda field: list(map(gather, field)))


def _concat(entries: Sequence[Any]) -> Any:
    if not isinstance(entries[0], Observed):
        return None if entries[0] is None else tf.concat(entries, 0)
    numPast = [
        None if own.past is None else own.numPast + tf.shape(own.past)[0] * np.array([index, 0], np.int32)
        for index, own in enumerate(entries)
    ]
    now, past, member = (_concat([getattr(own, part) for own in entries]) for part in ("now", "past", "member"))
    return Observed(now, past, _concat(numPast), member)


def stackMembers(batch: MiniBatch, members: Sequence[int]) -> MiniBatch:
    """Repeat the rows for each of some agents that share networks, each time with that agent in the first's place."""
    first = members[0]

    def stack(field: Sequence[Any]) -> list[Any]:
        swaps = [{first: member, member: first} for member in members]
        return [_concat([field[swap.get(agent, agent)] for swap in swaps]) for agent in range(len(field))]

    return _mapFields(batch, stack) if len(members) > 1 else batch


def byTeams(batch: MiniBatch, teams: Sequence[range]) -> MiniBatch:
    """Give a minibatch with an entry for each team, of (rows × members, size)."""

    def ofTeam(columns: Sequence[slice], team: range) -> Tensor:
        first, last = columns[team[0]], columns[team[-1]]
        columnsOfTeam = tf.slice(batch.table, [0, first.start], [-1, last.stop - first.start])  # quicker than [:, a:b]
        return tf.reshape(columnsOfTeam, [-1, first.stop - first.start])

    fields: dict[str, Any] = {
        name: [ofTeam(batch.layout.columns[name], team) for team in teams] for name in Experience._fields
    }
    sizes = (tuple(own.shape[1] for own in fields[name]) for name in ("observations", "actions"))
    return MiniBatch(batch.table, Layout(next(sizes), next(sizes), gamma=batch.layout.gamma), **fields)
