"""Steps as rows of one float32 table, which nobody can edit."""

import difflib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NoReturn, Self

import numpy as np

from rlcompose.contracts import Array, Experience
from rlcompose.errors import BadInput, NonFinite


def perAgent(value: Any, isBatch: bool = False) -> list[Array]:
    """List observations or actions as a (environments, size) array for each agent; a lone agent's may come bare."""
    if not isinstance(value, list | tuple):
        value = np.asarray(value)
    isListed = getattr(value, "ndim", 1) and np.asarray(value[0]).ndim > isBatch
    return [np.asarray(entry).reshape(len(entry) if isBatch else 1, -1) for entry in (value if isListed else [value])]


@dataclass(frozen=True)
class Layout:
    """How many numbers each agent has in each field of a row: those of `Experience`, then any `extras`."""

    observationSizes: tuple[int, ...]
    actionSizes: tuple[int, ...]
    extras: tuple[tuple[str, tuple[int, ...]], ...] = ()
    gamma: float | None = None
    """What the rewards of rows that span several steps were summed with."""
    runLength: int = 0
    """The rows in each run of steps, where the table holds such runs one after the other."""

    @cached_property
    def columns(self) -> dict[str, list[slice]]:
        """Each agent's columns in each field."""
        single = (1,) * len(self.actionSizes)
        sizes = (self.observationSizes, self.actionSizes, single, self.observationSizes, single, single)
        fields = dict([*zip(Experience._fields, sizes, strict=True), *self.extras])
        edges = itertools.pairwise(itertools.accumulate(itertools.chain(*fields.values()), initial=0))
        return {name: [slice(*next(edges)) for _ in sizes] for name, sizes in fields.items()}

    @property
    def width(self) -> int:
        return [*self.columns.values()][-1][-1].stop


_layoutOf = cache(Layout)


@cache
def _nearest(name: str, *known: str) -> list[str]:
    return difflib.get_close_matches(name, known, n=1, cutoff=0.85)


def _refuseEdit(*arguments: Any) -> NoReturn:
    raise BadInput("a minibatch cannot be edited; make another, as with batch.replace(rewards=[...], weights=[...])")


class Field(list[Any]):
    """An entry for each agent."""

    __setitem__ = __delitem__ = __iadd__ = append = extend = insert = pop = reverse = clear = _refuseEdit


class MiniBatch:
    """Rows of a replay, as arrays or as tensors. Each field has (rows, size) for each agent.

    The fields are those of `Experience`, then any that `replace` added. Trainers know `weights`, by which a row's
    error counts, and `nextActions`, which the learner draws from the target actors; both are None where not given.
    Where critics see a global state, it is one more entry of `observations` and of `nextObservations`.
    A row's target is always reward + gamma·discount·(the value of its next observations).
    """

    table: Any
    layout: Layout
    places: Array | None
    """Where in the replay the rows were drawn."""

    def __init__(self, table: Any, layout: Layout, places: Array | None = None, **fields: Iterable[Any]) -> None:
        if isinstance(table, np.ndarray):
            table.setflags(write=False)
        vars(self).update(table=table, layout=layout, places=places)
        for name, own in fields.items():
            vars(self)[name] = own if type(own) is Field else Field(own)

    __setattr__ = _refuseEdit

    def __getattr__(self, name: str) -> Any:
        if "layout" in vars(self) and name in self.layout.columns:
            return vars(self).setdefault(name, Field(self.table[:, columns] for columns in self.layout.columns[name]))
        if name in ("weights", "nextActions"):
            return None
        raise AttributeError(f"a minibatch has no field {name}")

    @property
    def fields(self) -> dict[str, Field]:
        """All fields by name."""
        added = [name for name, field in vars(self).items() if type(field) is Field]
        return {
            name: getattr(self, name) for name in (*(self.layout.columns if self.layout.actionSizes else ()), *added)
        }

    def replace(self, **fields: Sequence[Any]) -> Self:
        """Give a minibatch in which some fields are changed or added. A flat entry counts as a column."""
        if not isinstance(self.table, np.ndarray):
            return type(self)(self.table, self.layout, self.places, **self.fields | fields)
        parts: dict[str, Sequence[Any]] = dict(self.fields)
        for name, entries in fields.items():
            if name not in (known := [*Experience._fields, "weights"]) and (near := _nearest(name, *known)):
                raise BadInput(f"no trainer knows the field {name}; did you mean {near[0]}?")
            counts = len(self.layout.actionSizes), len(self.layout.observationSizes)  # the latter with a global state
            if len(entries) not in counts or any(np.shape(entry)[:1] != (len(self),) for entry in entries):
                raise BadInput(f"{name} needs an entry of {len(self)} rows for each of {len(self.actions)} agents")
            parts[name] = [np.reshape(entry, (len(self), np.size(entry) // max(len(self), 1))) for entry in entries]
        if any(entry.min(initial=0) < 0 for entry in parts.get("weights", ())):
            raise BadInput("a row's weight cannot be negative: its error would be made larger")
        sizes = [(name, tuple(entry.shape[1] for entry in entries)) for name, entries in parts.items()]
        extras = tuple(sizes[len(Experience._fields) :])
        layout = Layout(sizes[0][1], sizes[1][1], extras, self.layout.gamma, self.layout.runLength)
        table = np.concatenate([*itertools.chain(*parts.values())], axis=1, dtype=np.float32)
        if table.shape[1] != layout.width:
            raise BadInput("rewards and discounts have one number a row, and next observations as many as observations")
        return type(self)(table, layout, self.places)

    def without(self, *names: str) -> Self:
        """Give a minibatch of arrays that lacks some added fields."""
        layout = replace(self.layout, extras=tuple(own for own in self.layout.extras if own[0] not in names))
        kept = (entry for name in layout.columns for entry in getattr(self, name))
        return type(self)(np.concatenate(list(kept), axis=1), layout, self.places)

    def summedWith(self, gamma: float) -> Self:
        """Mark the rows as spanning several steps."""
        return type(self)(self.table, replace(self.layout, gamma=gamma), self.places)

    def __len__(self) -> int:
        return self.table.shape[0]

    def __getitem__(self, index: int) -> "Row":
        return Row.of(np.asarray(self.table[index]), self.layout)

    def __iter__(self) -> Iterator["Row"]:
        return (Row.of(values, self.layout) for values in np.asarray(self.table))

    @classmethod
    def ofExperience(cls, experience: Experience) -> Self:
        """Pack the environments that were still playing."""
        observations, actions, rewards, nextObservations, discounts, present = experience
        layout = _layoutOf(tuple([seen.shape[1] for seen in observations]), tuple([done.shape[1] for done in actions]))
        if len(rewards) != len(actions):
            raise BadInput(f"the reward has {len(rewards)} entries, but {len(actions)} agents act")
        parts = [*observations, *actions, rewards.T, *nextObservations, discounts.T, present.T]
        table = np.concatenate(parts, axis=1, dtype=np.float32)
        if np.count_nonzero(np.isfinite(table)) < table.size:
            names = [
                name for name, where in layout.columns.items() if not np.isfinite(table[:, : where[-1].stop]).all()
            ]
            raise NonFinite(f"the {names[0]} are not finite")
        return cls(table if np.count_nonzero(present) == present.size else table[present.any(axis=0)], layout)


class Row(tuple[Any, ...]):
    """One stored step. It unpacks as (observation, action, reward, nextObservation); a lone agent's come bare."""

    values: Array
    layout: Layout

    @classmethod
    def of(cls, values: Array, layout: Layout) -> Self:
        fields: list[Any] = [[values[own] for own in layout.columns[name]] for name in Experience._fields[:4]]
        fields[2] = np.concatenate(fields[2])
        row = cls(fields if len(fields[2]) > 1 else [entries[0] for entries in fields])
        row.values, row.layout = values, layout
        return row

    @property
    def discounts(self) -> Array:
        """Each agent's."""
        return np.concatenate([self.values[own] for own in self.layout.columns["discounts"]])


def _asRow(row: Sequence[Any]) -> Row:
    if isinstance(row, Row):
        return row
    observation, action, reward, nextObservation = row
    rewards = np.reshape(reward, (-1, 1))
    ones = np.ones(rewards.shape)
    experience = Experience(perAgent(observation), perAgent(action), rewards, perAgent(nextObservation), ones, ones)
    return MiniBatch.ofExperience(experience)[0]


def asMiniBatch(rows: MiniBatch | Iterable[Sequence[Any]]) -> MiniBatch:
    """Pack rows, such as a plain deque holds. A plain tuple of four counts as a step that is not terminal."""
    if isinstance(rows, MiniBatch):
        return rows
    packed = [_asRow(row) for row in rows]
    return MiniBatch(np.array([row.values for row in packed]), packed[0].layout)
