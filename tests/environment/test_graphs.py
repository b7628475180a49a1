"""The graph worlds, heuristics and exact solvers, against networkx and brute force."""

import _thread
import itertools
import signal
import threading
from functools import partial

import networkx as nx
import numpy as np
import pytest

import rlcompose as rl
from rlcompose.environment.graphs import (
    EmbedNodes,
    Family,
    Graph,
    MaxCut,
    Stock,
    VertexCover,
    buildGraphWorld,
    embeddings,
    exact,
    findOptimum,
    heuristics,
    judging,
    solveWith,
)
from rlcompose.environment.graphs.packing import Packing
from rlcompose.loop.evaluation import Evaluate, playEpisodes, score

COVER, CUT = VertexCover(), MaxCut()


def randomGraph(seed):
    """Up to 9 nodes, with signed weights and now and then a self-loop, an isolated node or no edge at all."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 10))
    pairs = rng.integers(size, size=(rng.integers(3 * size), 2))
    return Graph.of(size, pairs, rng.normal(size=len(pairs)).astype(np.float32))


def asNetworkx(graph):
    result = nx.empty_graph(graph.numNodes)
    result.add_weighted_edges_from((*edge, w) for edge, w in zip(graph.edges.tolist(), graph.weights, strict=True))
    return result


def subsets(graph):
    return (set(nodes) for n in range(graph.numNodes + 1) for nodes in itertools.combinations(range(graph.numNodes), n))


def isCover(graph, nodes):
    return set(graph.loops) <= set(nodes) and all(u in nodes or v in nodes for u, v in graph.edges.tolist())


def worldOf(problem, *graphs):
    stock = Stock([*graphs, Graph.of(1, []), Graph.of(2, []), Graph.of(2, [(0, 1)])])
    stock.splits["training"] = list(graphs)
    return buildGraphWorld(problem, stock, rl.Generators(0))


def play(world, *nodes):
    turns = iter(nodes)
    return playEpisodes(world, [], {0: lambda state, rng: np.array([[next(turns)]])}, 1, None)


@pytest.mark.parametrize("seed", range(25))
def test_both_exact_solvers_agree_with_brute_force(seed):
    graph = randomGraph(seed)
    smallest, reference = min(len(nodes) for nodes in subsets(graph) if isCover(graph, nodes)), asNetworkx(graph)
    for nodes, isProven in (exact.coverByEnumeration(graph), exact.coverByMilp(graph, 60)):
        assert (len(nodes), isProven, isCover(graph, nodes)) == (smallest, True, True)
    largest = max(nx.cut_size(reference, nodes, weight="weight") for nodes in subsets(graph))
    for nodes, isProven in (exact.cutByEnumeration(graph), exact.cutByMilp(graph, 60)):
        assert isProven
        assert nx.cut_size(reference, nodes.tolist(), weight="weight") == pytest.approx(largest)
        assert CUT.check(graph, nodes) == pytest.approx(largest)


def test_known_optima_beyond_enumeration_and_best_found_when_time_runs_out():
    assert findOptimum(COVER, Graph.of(23, nx.mycielski_graph(5).edges), 60)[1:] == (12, True)
    assert findOptimum(CUT, Graph.of(25, nx.cycle_graph(25).edges), 60)[1:] == (24, True)
    heard, hard = [], Family(minNodes=80, maxNodes=80).draw(np.random.default_rng(0))
    optimum = findOptimum(CUT, hard, 1e-6, lambda message: heard.append(message))
    assert not optimum.isProven
    assert optimum.value >= CUT.check(hard, heuristics.cutByLocalSearch(hard))
    assert "only a ratioLowerBound" in heard[0]


@pytest.mark.parametrize("heavy", [1e4, 3e7, 5e9, 1e14])
def test_proven_is_true_however_far_apart_the_weights_lie(heavy):
    tree = Graph.of(26, nx.star_graph(25).edges, [heavy, *[1] * 24])  # a tree's best cut has every edge
    assert findOptimum(CUT, tree, 60)[1:] == (heavy + 24, heavy < 1e10)
    rng = np.random.default_rng(0)
    for weights in (rng.choice([heavy, 1, -1], 24), heavy + rng.integers(3, size=24)):
        graph = Graph.of(10, nx.gnm_random_graph(10, 24, 0).edges, weights)
        nodes, isProven = exact.cutByMilp(graph, 60)
        isBest = CUT.check(graph, nodes) == CUT.check(graph, exact.cutByEnumeration(graph).nodes)
        assert isProven <= isBest
        assert isProven >= (heavy < 1e8)


def test_ctrl_c_is_heard_while_the_exact_solver_is_still_at_work(monkeypatch, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    isReleased, hasEnded = threading.Event(), threading.Event()

    def milp(*given, **options):
        assert threading.current_thread() is not threading.main_thread()  # where native code would block the signal
        _thread.interrupt_main()
        isReleased.wait(60)
        hasEnded.set()

    monkeypatch.setattr("scipy.optimize.milp", milp)
    with pytest.raises(KeyboardInterrupt):
        exact.coverByMilp(Graph.of(2, [(0, 1)]), 60)
    assert not hasEnded.is_set()
    isReleased.set()


def test_slow_solving_tells_its_progress(monkeypatch):
    monkeypatch.setattr(judging, "PROGRESS_SECONDS", 0)
    heard = []
    build = partial(buildGraphWorld, COVER, Family(), warn=lambda line: heard.append(line))
    Evaluate(build, 3).scores([], "random")
    assert [line.split(",")[0] for line in heard] == [f"exact solver: {done} of 3 graphs" for done in (1, 2, 3)]


@pytest.mark.parametrize("seed", range(10))
def test_no_single_node_improves_a_polished_answer(seed):
    graph, rng = randomGraph(seed), np.random.default_rng(seed)
    cover = set(COVER.polish(graph, np.arange(graph.numNodes)))
    assert isCover(graph, cover)
    assert not any(isCover(graph, cover - {node}) for node in cover)
    start, weigh = (
        np.flatnonzero(rng.random(graph.numNodes) < 0.5),
        partial(nx.cut_size, asNetworkx(graph), weight="weight"),
    )
    side = set(CUT.polish(graph, start))
    assert all(
        weigh(other) <= weigh(side) + 1e-6 for other in [set(start), *(side ^ {n} for n in range(graph.numNodes))]
    )


@pytest.mark.parametrize("seed", range(25))
def test_heuristics_keep_their_promises(seed):
    graph = randomGraph(seed)
    covers = {name: set(solve(graph)) for name, solve in COVER.heuristics.items()}
    assert all(isCover(graph, nodes) for nodes in covers.values())
    assert max(len(covers["anyEdge"]), len(covers["busiestEdge"])) <= 2 * findOptimum(COVER, graph, 1).value
    assert not any(isCover(graph, covers["largestDegree"] - {node}) for node in covers["largestDegree"])
    side, weigh = set(heuristics.cutByLocalSearch(graph)), partial(nx.cut_size, asNetworkx(graph), weight="weight")
    assert all(weigh(side ^ {node}) <= weigh(side) + 1e-6 for node in range(graph.numNodes))


def test_heuristics_by_hand():
    path, spider = Graph.of(4, nx.path_graph(4).edges), Graph.of(7, [(0, 1), (0, 2), (0, 3), (1, 4), (2, 5), (3, 6)])
    assert heuristics.coverAnyEdge(path).tolist() == [0, 1, 2, 3]
    assert heuristics.coverBusiestEdge(path).tolist() == [1, 2]
    assert heuristics.coverLargestDegree(spider).tolist() == [1, 2, 3]  # the hub is taken first, and dropped


def test_the_check_refuses_what_is_no_cover():
    for nodes in ([0], [2]):
        with pytest.raises(rl.RunFailed, match="no cover"):
            COVER.check(Graph.of(3, [(0, 1), (2, 2)]), np.array(nodes))


def test_a_cover_pays_for_each_node_starts_with_its_self_loops_and_refuses_useless_nodes():
    world = worldOf(COVER, Graph.of(5, [(0, 1), (1, 2), (2, 3), (4, 4), (3, 4)]))
    recording = play(world, 1, 3)
    assert recording.rewards.ravel().tolist() == [-0.2, -0.2]
    assert score(world, recording)["value"] == [3]
    for nodes in [(1, 1), (1, 0), (4,), (-1,), (9,)]:
        with pytest.raises(rl.BadInput, match="not legal"):
            play(world, *nodes)


def test_an_edgeless_graph_is_solved_at_reset():
    world = worldOf(COVER, Graph.of(3, []))
    assert world.isTerminal(world.reset())
    scores = score(world, play(world, -1))
    assert (scores["value"], scores["solverReturn"]) == (0, 0)


def test_a_cut_pays_its_change_ends_one_node_short_and_answers_with_the_best_on_the_way():
    world = worldOf(CUT, Graph.of(4, [(0, 1), (1, 2), (2, 3), (3, 3)], [2, 4, -1, 100]))
    recording = play(world, 1, 2, 0)  # cuts of 6, 1 and −1
    assert (recording.rewards.ravel() * 4 * 4).tolist() == [6, -5, -2]
    assert score(world, recording)["value"] == [6]


@pytest.mark.parametrize("seed", range(10))
def test_the_best_cut_on_the_way_is_the_best_prefix(seed):
    graph = randomGraph(seed)
    order, weigh = np.random.default_rng(seed).permutation(graph.numNodes)[1:], partial(CUT.check, graph)
    assert weigh(CUT.answer(graph, order)) == pytest.approx(max(weigh(order[:n]) for n in range(graph.numNodes)))


def test_ratios_are_one_at_best_and_always_finite():
    assert [COVER.ratio(6, 4), COVER.ratio(0, 0), CUT.ratio(4, 6), CUT.ratio(0, 0), CUT.ratio(0, 3)] == [
        1.5,
        1,
        1.5,
        1,
        10,
    ]


@pytest.mark.parametrize("name", ["barabasiAlbert", "erdosRenyi", "powerlawCluster"])
def test_families_fill_their_range_and_survive_packing(name):
    family, rng = Family(name, 15, 20, "signs"), np.random.default_rng(0)
    graphs, packing = [family.draw(rng) for _ in range(60)], Packing(family.maxNodes, family.maxEdges)
    assert {graph.numNodes for graph in graphs} == set(range(15, 21))
    assert set(np.concatenate([graph.weights for graph in graphs])) == {-1, 1}
    expected = [0.15 * n * (n - 1) / 2 if name == "erdosRenyi" else 4 * (n - 4) for n in (g.numNodes for g in graphs)]
    assert sum(len(graph.edges) for graph in graphs) == pytest.approx(sum(expected), rel=0.06)
    assert all(packing.graphOf(packing.pack(graph)) == graph for graph in graphs)


@pytest.mark.parametrize("problem", [COVER, CUT])
def test_pieces_batch_and_only_held_out_graphs_are_solved_exactly(problem):
    build = partial(buildGraphWorld, problem, Family("erdosRenyi", 3, 9, "uniform"), embed=EmbedNodes(2))
    findOptimum.cache_clear()
    rl.checkBatching(build)
    world = build(rl.Generators(0))
    trained = score(world, playEpisodes(world, [], world.matchups["random"], 9, np.random.default_rng(0)))
    assert np.isnan(trained["ratio"]).all()
    assert findOptimum.cache_info().misses == 0
    policy = lambda seen, rng: np.where((seen[:, 4:13] == 2).any(1), (seen[:, 4:13] == 2).argmax(1), -1)[:, None]
    scores = {name: Evaluate(build, 12).scores([policy], name) for name in ["learned", *world.yardsticks]}
    assert findOptimum.cache_info().misses <= 12
    for own in scores.values():  # on the same graphs as the exact solver
        expected = map(problem.ratio, own["value"], scores["exact"]["value"])
        assert own["ratio"].tolist() == list(expected)
        assert (own["ratio"] > 1 - 1e-9).all()
    assert scores["random"]["ratio"].mean() > 1.02


def test_a_ratio_to_an_unproven_optimum_is_named_as_a_bound(monkeypatch):
    build = partial(buildGraphWorld, COVER, Family("erdosRenyi", 24, 26))
    proven = Evaluate(build, 3).scores([], "random")
    assert proven["ratio"].tolist() == proven["ratioLowerBound"].tolist()
    monkeypatch.setattr("rlcompose.environment.graphs.exact._minimise", lambda *problem: (None, -np.inf))  # out of time
    hurried = Evaluate(partial(build, exactSeconds=0.123), 3).scores([], "random")
    assert np.isnan([hurried["ratio"], hurried["gapPercent"]]).all()
    assert ((hurried["ratioLowerBound"] > 1) & (hurried["ratioLowerBound"] <= proven["ratio"])).all()


def test_a_stock_holds_graphs_out_and_counts_each_once():
    graphs = [Graph.of(size, nx.cycle_graph(size).edges) for size in range(3, 13)]
    stock = Stock([*graphs, Graph.of(3, nx.cycle_graph(3).edges)])
    sizes = {split: [graph.numNodes for graph in own] for split, own in stock.splits.items()}
    assert sorted(itertools.chain(*sizes.values())) == list(range(3, 13))
    assert {stock.draw(np.random.default_rng(seed)).numNodes for seed in range(50)} == set(sizes["training"])
    policy = lambda seen, rng: np.where((seen[:, 4:16] == 2).any(1), (seen[:, 4:16] == 2).argmax(1), -1)[:, None]
    results = Evaluate(partial(buildGraphWorld, COVER, stock), 17)([policy], ["exact"])
    assert results["stretches"] == len(sizes["test"])
    assert results["evaluation"]["exact"]["value"] == pytest.approx(np.mean([(n + 1) // 2 for n in sizes["test"]]))
    with pytest.raises(rl.BadInput, match="3 different graphs"):
        Stock(graphs[:2] * 2)


def test_a_graphs_part_depends_on_the_graph_alone_and_a_few_graphs_fill_every_part():
    graphs, rng = [Graph.of(size, nx.path_graph(size).edges) for size in range(2, 202)], np.random.default_rng(0)
    whole = Stock(graphs).splits
    assert [len(own) / 200 for own in whole.values()] == pytest.approx([0.2, 0.2, 0.6], abs=0.08)
    for _ in range(20):
        some = [graphs[index] for index in rng.permutation(200)[:50]]
        assert all(set(own) <= set(whole[split]) for split, own in Stock(some).splits.items())
        assert all(Stock(some[: rng.integers(3, 7)]).splits.values())
    assert Graph.of(3, [(2, 1), (0, 1)]).lot == 0.7932808268479654  # on every machine and in every release


@pytest.mark.parametrize("window", [1, 5])
def test_embeddings_factorise_the_closed_form_on_the_dense_and_the_sparse_route(window, monkeypatch):
    graph = Graph.of(40, nx.barabasi_albert_graph(39, 2, 0).edges)  # no two factors tie, and node 39 is isolated
    links = graph.adjacency.toarray()
    inverse = np.diag(1 / np.maximum(links.sum(axis=1), 1))
    walks = sum(np.linalg.matrix_power(inverse @ links, power + 1) for power in range(window))
    expected, embed = np.log(np.maximum(links.sum() / window * walks @ inverse, 1)), EmbedNodes(window)
    values, vectors = np.linalg.eigh(expected)
    leading = (vectors * np.abs(values) ** 0.5)[:39, np.argsort(-np.abs(values))[:8]]
    leading *= np.sign(leading.sum(axis=0)) / np.linalg.norm(leading, axis=1, keepdims=True)
    factors = np.vstack([leading, np.zeros(8)])
    monkeypatch.setattr(embeddings, "_BLOCK", 16)
    np.testing.assert_allclose(embed.matrix(graph), expected, atol=1e-5)
    np.testing.assert_allclose(embed(graph), factors, atol=1e-3)
    monkeypatch.setattr(embeddings, "DENSE_NODES", 10)
    np.testing.assert_allclose(embed.matrix(graph) @ np.eye(40), expected, atol=1e-5)
    np.testing.assert_allclose(embed(graph), factors, atol=0.05)


@pytest.mark.parametrize("problem", [COVER, CUT])
def test_several_nodes_a_pass_need_few_passes_even_where_all_values_tie(problem):
    graph, passes = Graph.of(3000, nx.path_graph(3000).edges), []

    def tied(seen):
        passes.append(len(seen))
        return np.zeros(3000), seen[4:3004] == 2

    nodes = solveWith(tied, problem, graph, nodesPerPass=100)
    assert len(passes) < 45
    assert max(passes) < 15 * 3000
    assert 1400 < problem.check(graph, nodes) < 2400


@pytest.mark.parametrize(
    ("pairs", "weights", "cause"),
    [
        ([(1, 2), (2, 3)], None, "node 3.*0 to 2"),
        ([(-1, 2)], None, "node -1"),
        ([(0, 1, 2), (1, 2, 1)], None, "pair of nodes"),
        ([(0, 1), (1, 2)], [1, 2, 3], "2 finite"),
        ([(0, 1), (1, 2)], [1, np.nan], "2 finite"),
    ],
)
def test_edges_that_make_no_graph_are_refused(pairs, weights, cause):
    with pytest.raises(rl.BadInput, match=cause):
        Graph.of(3, pairs, weights)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "erdos"}, "erdosRenyi"),
        ({"weights": "sign"}, "signs"),
        ({"minNodes": 30}, "30 to 20"),
        ({"minNodes": 4}, "edgesPerNode"),
    ],
)
def test_a_family_that_cannot_be_drawn_as_asked_is_refused(options, cause):
    with pytest.raises(rl.BadInput, match=cause):
        Family(**options)
