"""The graph networks, against a dense NumPy reference."""

import networkx as nx
import numpy as np
import pytest
import tensorflow as tf

import rlcompose as rl
from rlcompose.dqn.design import GraphDesign
from rlcompose.dqn.graphNetworks import GraphQ, meanOverNeighbours, unite
from rlcompose.dqn.policy import GraphPolicy
from rlcompose.dqn.qFunctions import scorer
from rlcompose.environment.graphs import Family, Graph, MaxCut, VertexCover
from rlcompose.environment.graphs.packing import Packing
from rlcompose.environment.graphs.pieces import ObserveGraph
from rlcompose.errors import DamagedFile
from rlcompose.storage.policies import policyOf


def policyFor(model, problem):
    design, rng = GraphDesign(model, problem.numInputs, width=6, numRounds=2), np.random.default_rng(0)
    return GraphPolicy(design, [rng.normal(size=shape).astype(np.float32) for shape in design.shapes])


def observe(problem, graph, flagged=(), packing=None):
    packing = packing or Packing(graph.numNodes, len(graph.edges))
    return ObserveGraph(problem, packing)(packing.withFlags(packing.pack(graph), 0, np.array(flagged, int)))[0]


def denseCutQ(policy, graph, flags):
    toHidden, toMessage, ownKernel, ownBias, contextKernel, contextBias, ownOutput, contextOutput = policy.parameters
    relu, weights = lambda values: np.maximum(values, 0), graph.adjacency.toarray() / np.abs(graph.weights).max()
    links, isCut, divisor = weights != 0, flags[:, None] != flags, max(len(graph.edges) / graph.numNodes, 4)
    divisor = np.maximum(divisor, links.sum(axis=1) / 5)
    sums = [part.sum(axis=1) / divisor for part in (links * flags, weights, links & isCut, links, weights * isCut)]
    inputs, adjacency = np.column_stack([1 - flags, 1 + 0 * flags, *sums]), weights / divisor[:, None]
    if policy.design.model == "GCN_QN_1":
        degrees = 1 + np.abs(weights).sum(axis=1, keepdims=True)
        inputs, adjacency = np.hstack([inputs, np.log(degrees)]), (weights + np.eye(len(flags))) / degrees
    hidden = relu(inputs @ toHidden)
    for _ in range(policy.design.numRounds):
        hidden = relu(inputs @ toHidden + adjacency @ hidden @ toMessage)
    context = adjacency @ hidden if policy.design.model == "S2V_QN_2" else 0 * hidden + hidden.sum(axis=0) / 16
    context = np.hstack([context, np.tile([flags.mean(), (links & isCut).sum() / links.sum()], (len(flags), 1))])
    return relu(hidden @ ownKernel + ownBias) @ ownOutput + relu(context @ contextKernel + contextBias) @ contextOutput


@pytest.mark.parametrize("model", ["S2V_QN_1", "S2V_QN_2", "GCN_QN_1"])
def test_a_padded_batch_of_mixed_sizes_gives_what_dense_algebra_gives_for_each_graph(model):
    rng, policy, packing = np.random.default_rng(1), policyFor(model, MaxCut()), Packing(31, 91)
    families = [Family("erdosRenyi", 8, 14, "signs", edgeProbability=0.9), Family("barabasiAlbert", 5, 9, "uniform", 2)]
    graphs = [family.draw(rng) for family in families * 3] + [Graph.of(31, nx.wheel_graph(31).edges)]
    flags = [1.0 * (rng.permutation(graph.numNodes) < 3) for graph in graphs]
    seen = [observe(MaxCut(), graph, np.flatnonzero(own), packing) for graph, own in zip(graphs, flags, strict=True)]
    for graph, own, values, legal in zip(graphs, flags, *policy.score(np.array(seen)), strict=True):
        np.testing.assert_allclose(values[: len(own)], denseCutQ(policy, graph, own)[:, 0], rtol=1e-4, atol=1e-3)
        assert np.flatnonzero(legal).tolist() == np.flatnonzero(own == 0).tolist()


@pytest.mark.parametrize("model", ["S2V_QN_1", "GCN_QN_1"])
def test_an_unflagged_graph_tells_hub_from_leaf_and_a_covered_one_has_no_action(model):
    policy, star = policyFor(model, VertexCover()), Graph.of(5, nx.star_graph(4).edges)
    values = policy.score(observe(VertexCover(), star))[0]
    assert abs(values[0] - values[1]) > 1e-3
    assert np.ptp(values[1:]) < 1e-5
    assert policy(observe(VertexCover(), star, [0])).tolist() == [-1]


@pytest.mark.parametrize("model", ["S2V_QN_2", "GCN_QN_1"])
def test_the_gradient_through_the_sparse_rounds_equals_the_references_finite_difference(model):
    policy, graph = (
        policyFor(model, MaxCut()),
        Family("barabasiAlbert", 7, 7, "uniform", 2).draw(np.random.default_rng(0)),
    )
    parameters = list(map(tf.Variable, policy.parameters))
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(GraphQ(policy.design)(parameters, tf.constant(observe(MaxCut(), graph)[None]))[0] ** 2)
    direction = np.random.default_rng(1).normal(size=parameters[0].shape)

    def moved(step):
        first, *others = policy.parameters
        return (
            denseCutQ(GraphPolicy(policy.design, [first + step * direction, *others]), graph, np.zeros(7)) ** 2
        ).sum()

    slope = (tape.gradient(total, parameters[0]).numpy() * direction).sum()
    assert slope == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-3)


def test_a_network_that_ties_everywhere_never_picks_a_flagged_node():
    design, path = policyFor("S2V_QN_1", MaxCut()).design, Graph.of(4, nx.path_graph(4).edges)
    tied = GraphPolicy(design, [np.zeros(shape, np.float32) for shape in design.shapes])
    assert tied(observe(MaxCut(), path, [0, 1])).tolist() == [2]


def test_an_isolated_node_has_gcn_weight_one_also_where_signed_weights_cancel():
    seen = observe(MaxCut(), Graph.of(3, [(0, 1)], [-1]))
    matrix = meanOverNeighbours(unite(tf.constant(seen[None]), 7))[0](tf.eye(3))
    assert matrix.numpy().tolist() == [[0.5, -0.5, 0], [-0.5, 0.5, 0], [0, 0, 1]]


def test_a_stored_policy_serves_any_size_without_a_new_trace_and_dense_graphs_do_not_blow_up():
    policy, clique = policyFor("S2V_QN_1", VertexCover()), lambda size: Graph.of(size, nx.complete_graph(size).edges)
    small = policy.score(observe(VertexCover(), clique(16)))[0][0]
    traces = scorer.numTraces
    large = policyOf(policy.asTree()).score(observe(VertexCover(), clique(160)))[0][0]
    assert scorer.numTraces == traces
    assert abs(large) < 20 * abs(small)  # the graph's sum grows tenfold; unscaled rounds would add a hundredfold


def test_a_policy_refuses_another_problem_and_a_damaged_tree():
    policy = policyFor("S2V_QN_1", VertexCover())
    with pytest.raises(rl.BadInput, match="another problem"):
        policy(observe(MaxCut(), Graph.of(2, [(0, 1)])))
    tree = policy.asTree()
    for damage in (
        {"parameters": tree["parameters"][:-1]},
        {"design": {}},
        {"design": tree["design"] | {"model": "X"}},
    ):
        with pytest.raises(DamagedFile):
            policyOf(tree | damage)
