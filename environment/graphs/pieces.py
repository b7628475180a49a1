"""The pieces of a graph environment. One agent flags one node a step."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, PerAgent, Rng, State
from rlcompose.environment.graphs.graph import Graph
from rlcompose.environment.graphs.packing import HELD_OUT, REPEATED, TRAINING, Packing
from rlcompose.environment.graphs.problems import Problem
from rlcompose.errors import BadInput


def _likeStates(values: Array, state: State) -> Array:
    """Drop the axis of environments again where there was one state."""
    return values if state.ndim > 1 else values[0]


@dataclass(frozen=True)
class ResetGraph:
    """Start on the next graph, which comes with its purpose."""

    problem: Problem
    packing: Packing
    nextGraph: Callable[[], tuple[Graph, int]]
    embed: Callable[[Graph], Array] | None = None

    def __call__(self, numWorlds: int | None = None) -> State:
        if numWorlds is not None:
            return np.array([self() for _ in range(numWorlds)])
        graph, purpose = self.nextGraph()
        return self.packing.pack(self.problem.prepare(graph), self.embed(graph) if self.embed else None, purpose)


def forTraining(draw: Callable[[Rng], Graph], rng: Rng) -> Callable[[], tuple[Graph, int]]:
    """Draw graphs whose optimum nobody needs."""
    return lambda: (draw(rng), TRAINING)


def forJudging(graphs: Iterator[Graph]) -> Callable[[], tuple[Graph, int]]:
    """Deal held-out graphs in turn, and then again as repeats."""
    first, again = itertools.tee(graphs)
    dealt = itertools.chain(((graph, HELD_OUT) for graph in first), ((g, REPEATED) for g in itertools.cycle(again)))
    return lambda: next(dealt)


@dataclass(frozen=True)
class FlagNode:
    """Flag the chosen node. The action −1 is for an environment in which no node is legal."""

    problem: Problem
    packing: Packing

    def __call__(self, state: State, actions: PerAgent) -> State:
        nodes, legal = np.ravel(actions[0]).astype(np.intp), self.problem.legal(self.packing.unpack(state))
        worlds = np.flatnonzero(legal.any(axis=1))
        isLegal = (legal[worlds] & (np.arange(legal.shape[1]) == nodes[worlds, None])).any(axis=1)
        if not isLegal.all():
            raise BadInput(f"the policy chose node {nodes[worlds][~isLegal][0]}, which is not legal")
        return self.packing.withFlags(state, worlds, nodes[worlds])


@dataclass(frozen=True)
class RewardProgress:
    """Pay −1 for a node of a cover, or the change in a cut's weight, over the largest number of nodes."""

    problem: Problem
    packing: Packing

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> PerAgent:
        before, after = (self.problem.worth(self.packing.unpack(moment)) for moment in (state, nextState))
        return [_likeStates((after - before) / self.packing.maxNodes, state)]


@dataclass(frozen=True)
class IsSolved:
    """End when no node is legal."""

    problem: Problem
    packing: Packing

    def __call__(self, state: State) -> Array:
        return _likeStates(self.problem.legal(self.packing.unpack(state)).sum(axis=1) == 0, state)


@dataclass(frozen=True)
class ObserveGraph:
    """Give [N, F, share flagged, share settled, N statuses, N × F inputs, sources, targets, weights].

    A status is 0 for a node that is not shown, 1 for one that is, and 2 for a legal one.
    """

    problem: Problem
    packing: Packing

    def __call__(self, state: State) -> PerAgent:
        boards = self.packing.unpack(state)
        sight, numWorlds = self.problem.see(boards), len(boards.flags)
        inputs = np.concatenate([np.stack(sight.inputs, axis=2), boards.embeddings], axis=2)
        parts = [
            np.tile(inputs.shape[1:], (numWorlds, 1)),
            (boards.flags.sum(axis=1) / boards.isNode.sum(axis=1))[:, None],
            (sight.isSettled.sum(axis=1) / np.maximum(boards.isEdge.sum(axis=1), 1))[:, None],
            np.where(self.problem.legal(boards), 2, sight.isShown),
            inputs.reshape(numWorlds, -1),
            boards.sources,
            boards.targets,
            sight.weights,
        ]
        return [_likeStates(np.concatenate(parts, axis=1, dtype=np.float32), state)]


@dataclass(frozen=True)
class FlagAtRandom:
    """A script that flags any legal node."""

    problem: Problem
    packing: Packing

    def __call__(self, state: State, rng: Rng) -> Array:
        legal = self.problem.legal(self.packing.unpack(state))
        nodes = np.where(legal, rng.random(legal.shape), -1).argmax(axis=1)
        return _likeStates(np.where(legal.any(axis=1), nodes, -1)[:, None], state)
