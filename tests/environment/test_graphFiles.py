"""Graph files as people save them."""

import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.io

import rlcompose as rl
from rlcompose.environment.graphs import readGraph
from rlcompose.environment.graphs.reading import readFolder

PATH = {(1, 2): 1, (2, 3): 1, (3, 4): 1}
WEIGHTED = {(1, 2): 0.5, (2, 3): -2, (3, 4): 1}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "graph").write_bytes(text.encode(encoding))
        return readGraph(tmp_path / "graph", **options)

    return read


def edgesOf(file):
    edges = zip(file.graph.edges.tolist(), file.graph.weights, strict=True)
    return {(file.ids[u], file.ids[v]): weight for (u, v), weight in edges}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c a path\nc\np edge 4 3\ne 1 2\ne 2 3\ne 3 4\n", PATH),
        ("p col 4 6\r\ne 1 2\r\ne 2 1\r\n\r\ne\t2\t3\r\ne 3 2\r\ne 3 4\r\ne 4 3", PATH),
        ("p edge 4 3\ne 1 2 0.5\ne 2 3 -2\ne 3 4 1", WEIGHTED),
        ("c PACE\np tw 4 3\n1 2\nc between\n2 3\n3 4\n", PATH),
        ("p edge 4 3\nd 2 L2\nv 0.1 0.7\nx seed 3\ne 1 2\ne 2 3\ne 3 4\n", PATH),
        ("p sp 4 3\na 1 2 0.5\na 2 3 -2\na 3 4 1\n", WEIGHTED),
        ("%MatrixMarket matrix coordinate real symmetric\n% c\n4 4 3\n2 1 .5\n3 2 -2\n4 3 1\n", WEIGHTED),
        ("% MatrixMarket matrix coordinate pattern general\n4 4 3\n2 1\n3 2\n3 4", PATH),
        ("%%MatrixMarket matrix coordinate integer general\n4 4 3\n2 1 0,5\n3 2 -2\n4 3 1\n", WEIGHTED),
        ("% asym posweighted\n% 3 4 4\n1 2 .5 1200\n2 3 -2 1300\n3 4 1 1400\n", WEIGHTED),
        ("% sym unweighted\n4 3\n2 1\n3 2\n1 2\n", PATH),
        ("% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n", {("L1", "R1"): 1, ("L1", "R2"): 1, ("L2", "R2"): 1}),
        ("4 3 \n1 2 0.5\n2 3 -2\n  3   4   1\n\n", WEIGHTED),
        ("4;3;\n1;2;0,5\n2;3;-2\n3;4;1\n;;\n", WEIGHTED),
        ("4,3,\n1,2,0.5\n2,3,-2\n3,4,1\n", WEIGHTED),
        ("# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t1\n2\t3\n3\t4\n", PATH),
        ("% sym\n1 2 # the first\n2  3\n3\t4\n", PATH),
        ("sep=,\n1E+00,2E+00\n2,3\n3,4\n", PATH),
        ("e\u0301 a\n\u00e9 b\n", {("a", "é"): 1, ("b", "é"): 1}),
        ("(1, 2)\n(2, 3)\n(3, 4)\n", PATH),
        ("[1, 2, 0.5],\n[2, 3, -2],\n[3, 4, 1]\n", WEIGHTED),
        ("(1, 2, {'weight': 0.5})\n(2, 3, {'weight': -2})\n(3, 4, {'weight': 1})\n", WEIGHTED),
        (",0,1\n0,1,2\n1,2,3\n2,3,4\n", PATH),
        ("1|2\n2|3\n3|4\n", PATH),
        ("1 2 0,5\n2 3 -2\n3 4 1\n", WEIGHTED),
        ("1.0,2.0,0.5\n2.0,3.0,-2\n3.0,4.0,1\n", WEIGHTED),
        ("first,second\n1,2\n2,3\n3,4\n", PATH),
        ("My graph\n\nSource;Target;Weight\n1;2;0,5\n2;3;-2\nSource;Target;Weight\n3;4;1\n", WEIGHTED),
        (",weight,to,from\n0,0.5,2,1\n1,-2,3,2\n2,1,4,3\n", WEIGHTED),
        ("Source,Target,Type,Id,Label,Weight\n1,2,U,0,,0.5\n2,3,U,1,,-2\n3,4,U,2,,1\n", WEIGHTED),
        ('from,to\n"Paris, TX",Köln\nKöln,New York\n', {("Köln", "Paris, TX"): 1, ("Köln", "New York"): 1}),
        ("weight,one,other\n0.5,1,2\n-2,2,3\n1,3,4\n", WEIGHTED),
        ('source,target\n"#go",c\n"# a, b",\n', {("#go", "c"): 1}),
        ("#source target\n1 2\n2 3\n3 4\n", PATH),
        ("u v\nv w\n", {("u", "v"): 1, ("v", "w"): 1}),
        ("c e\ne p\np c\n", {("c", "e"): 1, ("e", "p"): 1, ("c", "p"): 1}),
        ("007 7\n7 8\n", {("007", "7"): 1, ("7", "8"): 1}),
        ("0 90000000000\n0 -3\n", {(0, 90000000000): 1, (-3, 0): 1}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_formats_and_spellings(read, text, expected, encoding):
    file = read(text, encoding)
    assert (edgesOf(file), file.notes) == (expected, [])


def test_files_that_networkx_pandas_and_scipy_write(tmp_path):
    graph, path = nx.Graph([(*edge, {"weight": weight}) for edge, weight in WEIGHTED.items()]), tmp_path / "g.mtx"
    for write in (
        lambda: nx.write_edgelist(graph, path),
        lambda: nx.write_weighted_edgelist(graph, path, delimiter=","),
        lambda: nx.to_pandas_edgelist(graph).to_csv(path),
        lambda: np.savetxt(path, nx.to_pandas_edgelist(graph)),
        lambda: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
    ):
        write()
        assert edgesOf(readGraph(path)) == WEIGHTED
    nx.write_edgelist(nx.Graph(list(PATH)), path)
    assert edgesOf(readGraph(path)) == PATH


def test_a_packed_file_is_read_and_one_cut_short_is_refused(tmp_path):
    (path := tmp_path / "g.txt.gz").write_bytes(packed := gzip.compress(b"# SNAP\n1\t2\n2\t3\n3\t4\n"))
    assert edgesOf(readGraph(path)) == PATH
    for damaged in (packed[:-6], b"1 2\n"):
        path.write_bytes(damaged)
        with pytest.raises(rl.BadInput, match="not a whole gzip"):
            readGraph(path)


def test_isolated_nodes_and_self_loops_are_kept_and_doubts_are_noted(read):
    file = read("p edge 9 50\nn 1 7\ne 1 2\ne 3 3\n")
    assert (file.graph.numNodes, file.graph.loops.tolist(), edgesOf(file)) == (9, [2], {(1, 2): 1})
    assert ["node weights" in file.notes[0], "announces 50" in file.notes[1]] == [True, True]
    assert "'ANN' is spelt otherwise" in read("ann,bo\nbo,ANN\n").notes[0]
    assert "if it is a header" in read("person,friend\nann,bo\n").notes[0]
    assert edgesOf(read("person,friend\nann,bo\n", header=True)) == {("ann", "bo"): 1}


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("source,target\n#python,java\njava,go\ngo,#rust\n", "line 2 ('#python,java') is skipped as a comment"),
        ("a b\nb c\n%d a\n", "line 3 ('%d a') is skipped as a comment"),
        ("# target,weight,source\n1,5,2\n2,6,3\n", "if it is the header"),
        ("9 5\n1 2\n2 3\n3 9\n", "line 1 is read as an edge, but"),
    ],
)
def test_a_line_that_may_mean_something_else_is_noted(read, text, note, weighted):
    assert [note in given for given in read(text, weighted=weighted).notes] == [True]


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("id,user_a,user_b\n1,10,20\n2,20,30\n3,30,10\n", "name them source and target"),
        ("id,user_a,user_b,weight\n1,10,20,2\n2,20,30,3\n", "name them source and target"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "name them source and target"),
        ("0,1,1,0\n1,0,0,1\n1,0,0,1\n0,1,1,0\n", "4 columns.*matrix"),
        ("0 1 1\n1 0 1\n1 1 0\n", "3 columns.*matrix"),
        ("5 7\n1 2\n2 3\n3 4\n4 5\n1 5\n", "5 lines follow.*--format"),
        ("4 3\n1 2\n2 1\n2 3\n3 2\n1 3\n3 1\n", "6 lines follow.*--format"),
    ],
)
def test_columns_or_counts_that_are_unclear_are_refused(read, text, complaint, weighted):
    with pytest.raises(rl.BadInput, match=f"line 1 .*{complaint}"):
        read(text, weighted=weighted)


def test_a_cover_needs_no_weights_and_options_settle_what_is_unclear(read):
    assert edgesOf(read("1 2 friend\n2 1 foe\n2 3 foe\n3 4 foe\n", weighted=False)) == PATH
    assert edgesOf(read("4 3\n1 2\n2 3\n3 4\n", format="gset")) == PATH
    assert len(edgesOf(read("3 2\n1 2\n1 3\n", format="edges"))) == 3
    assert read("1 2\n2 hub\n2 3\n", header=False).ids == ["1", "2", "3", "hub"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no graph"),
        ("# nothing\n", "holds no graph"),
        ("source,target\n", "no rows"),
        ("c x\np edge 3 2\ne 1 2\ne 2 4\n", "line 4 .*from 1 to 3"),
        ("p edge 3 2\ne 0 1\n", "line 2 .*from 1 to 3"),
        ("p edge 3 2\ne 1 2\ne 2\n", "line 3 .*two nodes"),
        ("p edge 3 2\ne 1 2\nz 2 3\n", "line 3 .*DIMACS"),
        ("c x\ne 1 2\ne 2 3\n", "line 2 .*p edge"),
        ("p edge three 2\ne 1 2\n", "line 1 .*numbers of nodes"),
        ("p edge 99999999999 1\ne 1 2\n", "line 1 .*200,000"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 1\n", "Truncated"),
        ("%%MatrixMarket matrix coordinate real general\n% c\n3 3 2\n1 2 1\n1 4 1", "line 5 .*out of bounds"),
        ("%%MatrixMarket matrix array real general\n2 2\n0\n1\n1\n0", "line 2 .*coordinate form"),
        ("3 3\n1 2 1\n2 3 1\n", "line 1 .*announces 3 edges, and 2 follow"),
        ("from;to;weight\n1;2;500\n2;3;1.000\n", "line 3.*thousands"),
        ("3 2\n1 2 1\n2 3 heavy\n", "line 3.*heavy"),
        ("3 2\n1 2 1\n\n2 3 nan\n", "line 4.*weight"),
        ("4 3\n1 2 1\n2 3\n3 4 1\n", "line 3 .*weight"),
        ("4 3\n1 2\n2 3\n3 4\n", "line 1 .*--format"),
        ("1 2 1\n2 3 1\n2 1 5\n", "line 3.*line 1 gives this edge the weight 1"),
        ("# c\n5 7\n2\n3 4\n", "line 3 .*two nodes"),
        ("5,7\n2,3\n3,4,5\n4,5\n", "line 3.*3 cells"),
        ("5,7\n#REF!,3\n3,4\n", "line 2 .*#REF!"),
        ("My graph\n5,7\n3,4\n", "line 1 .*two nodes"),
        ("target,weight\nann,1\nbo,2\n", "two columns of nodes"),
        ("5 7\n2 x3\n3 4\n", "line 2 .*among ids that are numbers"),
        ("source,target,weight\n1,2,1\n2,3,\n", "line 3.*missing"),
        ('a,b\n"b,c\nc,d\n', "line 2 .*quote"),
        ("\x80\x04\x00pickle", "not a text file"),
    ],
)
def test_what_is_broken_is_named_with_its_line(read, text, complaint):
    with pytest.raises(rl.BadInput, match=f"graph.*{complaint}"):
        read(text)


def test_a_folder_is_read_in_order_without_hidden_files_and_again_once_it_has_changed(tmp_path):
    (tmp_path / "more").mkdir()
    for name, text in {
        "b.txt": "0 1\n1 2",
        "a.txt": "5 6",
        "more/c": "p edge 7 0",
        ".x": "?",
        "README.md": "?",
    }.items():
        (tmp_path / name).write_text(text)
    assert [graph.numNodes for graph in readFolder(tmp_path, False, print)] == [2, 3, 7]
    (tmp_path / "a.txt").write_text("broken")
    with pytest.raises(rl.BadInput, match="a.txt, line 1"):
        readFolder(tmp_path, False, print)


def test_an_unknown_format_is_not_taken_for_gset(tmp_path):
    (tmp_path / "path.txt").write_text("3 1\n1 2")
    with pytest.raises(rl.BadInput, match="dimacs, gset, edges"):
        readGraph(tmp_path / "path.txt", format="edgelist")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1: 2\n2: 3\n3: 1\n", "'1:' is a piece of a list"),
        ("(0, 0) (0, 1)\n(0, 1) (1, 1)\n", "a piece of a list"),
        ('"from" "to"\n"1" 5 6\n"2" 6 7\n', "name the first column"),
    ],
)
def test_what_other_programs_print_is_refused_with_its_remedy(read, text, cause):
    with pytest.raises(rl.BadInput, match=cause):
        read(text, weighted=False)


def test_a_first_line_that_may_be_pandas_header_is_noted(read):
    assert "if it is a header" in read("0,1\n7,8\n8,9\n").notes[0]
    assert not read("0,1\n1,8\n8,9\n").notes
