"""The five Q-networks on graphs (after Dai et al., 2017). A batch is one sparse graph of many components.

An observation is [N, F, two shares, N statuses, N × F inputs, sources, targets, weights]. A status is 0 for a node
that is left out, 1 for one that is shown and 2 for a legal one. An edge is listed once, and is left out at weight 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from rlcompose.contracts import Tensor
from rlcompose.dqn.design import NUM_SHARES, GraphDesign
from rlcompose.learning.loading import tf

SMALLEST_DIVISOR = 4.0
"""Sums over neighbours are divided by a graph's edges per node, or by this if it is more, so that none blows up."""
HUB_DEGREE = 5.0
"""In divisors. A node of a higher degree sums as one of this degree would, since no small graph has taught more."""
GRAPH_DIVISOR = 16.0

Propagate: TypeAlias = Callable[[Tensor], Tensor]


class Union(NamedTuple):
    """The shown nodes and edges of a batch, numbered through."""

    statuses: Tensor
    """(graphs, N)"""
    shares: Tensor
    places: Tensor
    """(nodes, 2): each node's graph, and its number there."""
    inputs: Tensor
    arcs: Tensor
    """(2 × edges, 2): each edge in both directions."""
    weights: Tensor


def unite(observations: Tensor, numInputs: int) -> Union:
    """Unpack observations, and drop their padding."""
    size = tf.cast(observations[0, 0], tf.int32)
    sizes = [2, NUM_SHARES, size, size * numInputs, -1]
    _, shares, statuses, inputs, edges = tf.split(observations, tf.stack(sizes), axis=1, num=len(sizes))
    isShown = tf.reshape(statuses > 0, [-1])
    isShown |= ~tf.reduce_any(isShown)  # TensorFlow's CSR product crashes on no nodes; none is legal here anyway
    shown, numbers = tf.where(isShown)[:, 0], tf.cumsum(tf.cast(isShown, tf.int64), exclusive=True)
    offsets = tf.range(tf.shape(observations)[0])[:, None] * size
    sources, targets, weights = tf.split(edges, 3, axis=1)
    weights = tf.reshape(weights, [-1])
    kept = tf.where(weights != 0)[:, 0]
    sources, targets = (
        tf.gather(numbers, tf.gather(tf.reshape(tf.cast(ends, tf.int32) + offsets, [-1]), kept))
        for ends in (sources, targets)
    )
    arcs = tf.stack([tf.concat([sources, targets], 0), tf.concat([targets, sources], 0)], axis=1)
    places = tf.stack([shown // tf.cast(size, tf.int64), shown % tf.cast(size, tf.int64)], axis=1)
    inputs = tf.gather(tf.reshape(inputs, [-1, numInputs]), shown)
    return Union(statuses, shares, places, inputs, arcs, tf.tile(tf.gather(weights, kept), [2]))


def _timesSymmetric(union: Union, weights: Tensor) -> Propagate:
    """Multiply by the matrix of these weights on the arcs. As CSR that is several times quicker than as tf.sparse."""
    order, size = tf.argsort(union.arcs[:, 0], stable=True), tf.shape(union.places, tf.int64)[0]
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=tf.gather(union.arcs, order), values=tf.gather(weights, order), dense_shape=tf.stack([size, size])
    )

    def times(values: Tensor) -> Tensor:
        return tf.ensure_shape(tf.raw_ops.SparseMatrixMatMul(a=matrix, b=values), values.shape)

    return tf.custom_gradient(lambda values: (times(values), times))


def sumOverNeighbours(union: Union) -> Propagate:
    """Multiply by A over each graph's divisor, and scale the rows of hubs down."""
    owners, ones = union.places[:, 0], tf.ones_like(union.weights)
    degrees = tf.math.unsorted_segment_sum(ones, union.arcs[:, 0], tf.size(owners))
    edgesPerNode = tf.math.unsorted_segment_mean(degrees, owners, tf.shape(union.statuses)[0]) / 2
    divisors = tf.gather(tf.maximum(edgesPerNode, SMALLEST_DIVISOR), owners)
    times = _timesSymmetric(union, union.weights / tf.gather(divisors, union.arcs[:, 0]))
    damping = (HUB_DEGREE * divisors / tf.maximum(degrees, HUB_DEGREE * divisors))[:, None]
    return lambda values: damping * times(values)


def meanOverNeighbours(union: Union) -> tuple[Propagate, Tensor]:
    """Multiply by D⁻¹(A + I), and give D. It sums absolute weights, and so is at least 1, also for an isolated node."""
    times, numNodes = _timesSymmetric(union, union.weights), tf.shape(union.places)[0]
    degrees = 1 + tf.math.unsorted_segment_sum(tf.abs(union.weights), union.arcs[:, 0], numNodes)[:, None]
    return lambda values: (times(values) + values) / degrees, degrees


@dataclass(frozen=True)
class GraphQ:
    """u = input·W1, h = relu(u), then h = relu(u + A·h·W2) in each round; Q(v) is a head on h_v and its context.

    Q(v) = relu(h_v·W3 + b3)·w5 + relu([context, share of nodes flagged, share of edges settled]·W4 + b4)·w6. The
    context is the graph's sum of h over 16, or in S2V_QN_2 A·h.

    A is the weighted adjacency over a divisor: the graph's edges per node, and at least 4, so that sums do not blow up
    on dense graphs. For a hub it is at least a fifth of the degree, since small graphs teach nothing about larger sums.
    GCN_QN_1 has D⁻¹(A + I), and log D as a further input.
    """

    design: GraphDesign

    def __call__(self, parameters: Sequence[Tensor], observations: Tensor) -> tuple[Tensor, Tensor]:
        toHidden, toMessage, ownKernel, ownBias, contextKernel, contextBias, ownOutput, contextOutput = parameters
        union = unite(observations, self.design.numInputs)
        inputs, owners = union.inputs, union.places[:, 0]
        if self.design.model == "GCN_QN_1":
            propagate, degrees = meanOverNeighbours(union)
            inputs = tf.concat([inputs, tf.math.log(degrees)], 1)  # the mean of a constant tells no node apart
        else:
            propagate = sumOverNeighbours(union)

        start = inputs @ toHidden
        hidden = tf.nn.relu(start)
        for _ in range(self.design.numRounds):
            hidden = tf.nn.relu(start + propagate(hidden) @ toMessage)

        def valueOf(context: Tensor, shares: Tensor) -> Tensor:
            layer = tf.nn.bias_add(tf.concat([context, shares], 1) @ contextKernel, contextBias)
            return tf.nn.relu(layer) @ contextOutput

        if self.design.model == "S2V_QN_2":
            around = valueOf(propagate(hidden), tf.gather(union.shares, owners))
        else:
            sums = tf.math.unsorted_segment_sum(hidden, owners, tf.shape(observations)[0])
            around = tf.gather(valueOf(sums / GRAPH_DIVISOR, union.shares), owners)
        values = tf.nn.relu(tf.nn.bias_add(hidden @ ownKernel, ownBias)) @ ownOutput + around
        return tf.scatter_nd(union.places, values[:, 0], tf.shape(union.statuses, tf.int64)), union.statuses > 1
