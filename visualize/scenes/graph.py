"""Draw a graph as its nodes are flagged, and the answer for a user's graph."""

import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from rlcompose.contracts import Array
from rlcompose.environment.graphs.graph import Graph
from rlcompose.environment.graphs.packing import Packing
from rlcompose.environment.graphs.problems import PROBLEMS, Problem
from rlcompose.errors import BadInput
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.canvas import AMBER, BLUE, GREY, INK, PAPER, RED, Canvas, View, addCaptions, fade
from rlcompose.visualize.scenes.look import Colour, Look

MAX_DRAWN_NODES = 5000
MAX_LABELLED_NODES = 150
PALE = fade(GREY, 0.55)
LEGENDS = {
    "cover": [("in the cover", RED), ("uncovered edge", INK), ("covered edge", PALE)],
    "cut": [("flagged", RED), ("cut edge", BLUE), ("cut, negative", AMBER), ("uncut", PALE)],
}


@lru_cache(maxsize=16)
def placeNodes(graph: Graph) -> Array:
    """Give positions within ±1, the same for a graph every time. Isolated nodes sit on the rim."""
    import networkx as nx  # late, to keep --help quick

    linked = nx.Graph(graph.edges.tolist())
    if 0 < len(linked) <= MAX_LABELLED_NODES and nx.is_connected(linked):
        layout = nx.kamada_kawai_layout(linked)
    else:
        layout = nx.spring_layout(linked, k=2 / max(len(linked), 1) ** 0.5, seed=0)
    isolated = [node for node in range(graph.numNodes) if node not in linked]
    angles = np.linspace(0, 2 * np.pi, len(isolated), endpoint=False)
    places = np.zeros((graph.numNodes, 2))
    if layout:
        inner = np.array(list(layout.values()))
        inner -= (inner.max(axis=0) + inner.min(axis=0)) / 2
        places[list(layout)] = inner / (np.linalg.norm(inner, axis=1).max() / 0.85 if isolated else np.abs(inner).max())
    places[isolated] = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    return places


def _strokes(problem: Problem, graph: Graph, isFlagged: Array) -> list[tuple[Array, float, Colour]]:
    """Give each edge's ends, relative width and colour, the pale ones first."""
    ends, largest = isFlagged[graph.edges], np.abs(graph.weights).max(initial=0) or 1
    if problem.name == "cover":
        colours = [PALE if isCovered else INK for isCovered in ends[:, 0] | ends[:, 1]]
    else:
        colours = [PALE if a == b else AMBER if w < 0 else BLUE for (a, b), w in zip(ends, graph.weights, strict=True)]
    strokes = zip(graph.edges, 0.3 + 0.7 * np.abs(graph.weights) / largest, colours, strict=True)
    return sorted(strokes, key=lambda stroke: stroke[2] != PALE)


def _legend(problem: Problem, graph: Graph) -> list[tuple[str, Colour]]:
    return [(name, colour) for name, colour in LEGENDS[problem.name] if colour != AMBER or (graph.weights < 0).any()]


def _worth(problem: Problem, graph: Graph, nodes: Array) -> str:
    return f"cover of {len(nodes):,}" if problem.name == "cover" else f"cut of {problem.check(graph, nodes):,.6g}"


class PaintGraph:
    """The painter of scenes of kind "graph"."""

    framesPerStep = 1
    inks: Sequence[Colour] = (INK, GREY, RED, BLUE, AMBER)

    def __init__(self, trajectories: Trajectories, look: Look) -> None:
        self.recording, self.look, scene = trajectories.recording, look, trajectories.scene
        sizes = [scene.get(key) for key in ("maxNodes", "maxEdges", "embeddingSize")]
        if str(scene.get("problem")) not in PROBLEMS or not all(type(size) is int and size >= 0 for size in sizes):
            raise BadInput("a graph scene needs a problem (cover or cut), and whole maxNodes, maxEdges, embeddingSize")
        self.problem, self.packing = PROBLEMS[scene["problem"]], Packing(*sizes)  # type: ignore[arg-type]
        if not 1 <= self.packing.maxNodes <= MAX_DRAWN_NODES:
            raise BadInput(f"a picture holds 1 to {MAX_DRAWN_NODES:,} nodes, not {self.packing.maxNodes:,}")
        states = self.recording.states
        if states.shape[2:] != (self.packing.width,) or not np.isfinite(states).all():
            raise BadInput(f"the states of this graph scene must be {self.packing.width} finite numbers each")
        boards = self.packing.unpack(states)
        ends, numNodes = np.hstack([boards.sources, boards.targets]), boards.isNode.sum(axis=1, keepdims=True)
        isPadded = np.arange(self.packing.maxNodes) < numNodes
        if (ends < 0).any() or (ends >= numNodes).any() or (boards.isNode != isPadded).any() or not numNodes.all():
            raise BadInput("the states of this graph scene have edges or flags outside their nodes")

    def _episode(self, episode: int) -> tuple[Graph, Array]:
        """Give the graph, and its flags in each state."""
        states = self.recording.states[episode, : self.recording.lengths[episode] + 1]
        graph = self.packing.graphOf(states[0])
        return graph, self.packing.unpack(states).flags[:, : graph.numNodes]

    def frames(self, episode: int) -> Iterator[Image]:
        """Draw each state, with a ring around the node that was flagged last."""
        graph, flags = self._episode(episode)
        for step, isFlagged in enumerate(flags):
            isNew = isFlagged & ~flags[max(step - 1, 0)]
            yield self._draw(graph, isFlagged, isNew, f"episode {episode}     step {step}", oversample=2)

    def still(self, episode: int) -> Image:
        """Draw the answer: the whole cover, or the best cut on the way."""
        graph, flags = self._episode(episode)
        step = len(flags) - 1
        if self.problem.name == "cut":
            step = int(np.argmax([self.problem.check(graph, np.flatnonzero(isFlagged)) for isFlagged in flags]))
        nothingNew = np.zeros(graph.numNodes, bool)
        return self._draw(graph, flags[step], nothingNew, f"episode {episode}     step {step}", oversample=3)

    def paths(self, episode: int) -> dict[str, Array]:
        """Give each node's place, which never changes."""
        graph, flags = self._episode(episode)
        return {f"node{node}": np.tile(place, (len(flags), 1)) for node, place in enumerate(placeNodes(graph))}

    def _draw(self, graph: Graph, isFlagged: Array, isNew: Array, when: str, oversample: int) -> Image:
        canvas, places = Canvas(View(self.look.view or 1.12), self.look.size, oversample), placeNodes(graph)
        radius, isColoured = min(0.055, 0.26 / graph.numNodes**0.5), self.look.shows("colours")
        for ends, width, colour in _strokes(self.problem, graph, isFlagged):
            canvas.line(places[ends], width * radius / 5, colour if isColoured or colour == PALE else INK)
        for place, flag, new in zip(places, isFlagged, isNew, strict=True):
            if new and self.look.shows("touches"):
                canvas.disc(place, 1.7 * radius, fade(RED if isColoured else INK, 0.3))
            canvas.disc(place, radius, RED if flag and isColoured else INK)
            if not flag:
                canvas.disc(place, 0.78 * radius, PAPER)
        if not self.look.shows("text"):
            return canvas.finish()
        worth = _worth(self.problem, graph, np.flatnonzero(isFlagged))
        return addCaptions(canvas.finish(), when, worth, _legend(self.problem, graph) if isColoured else [])


def _hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def checkPicture(graph: Graph, path: Path) -> None:
    """Refuse, before any work, a picture that cannot be drawn."""
    from rlcompose.visualize.plots.figures import formatOf  # late, to keep --help quick

    formatOf(path)
    if graph.numNodes > MAX_DRAWN_NODES:
        raise BadInput(f"a picture holds up to {MAX_DRAWN_NODES:,} nodes, not {graph.numNodes:,}; leave out --picture")


def saveAnswer(problem: Problem, graph: Graph, nodes: Array, ids: Sequence[int | str], path: Path) -> None:
    """Draw an answer. A small graph's nodes carry their ids."""
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    from rlcompose.visualize.plots.figures import saveFigure

    checkPicture(graph, path)
    places, isFlagged = placeNodes(graph), np.isin(np.arange(graph.numNodes), nodes)
    ink, diameter = _hex(INK), min(24, 170 / graph.numNodes**0.5)
    figure = Figure(figsize=(8, 7.5), layout="constrained")
    axes = figure.add_subplot(xmargin=0.08, ymargin=0.06)
    if strokes := _strokes(problem, graph, isFlagged):
        ends, widths, colours = map(np.array, zip(*strokes, strict=True))
        axes.add_collection(LineCollection(list(places[ends]), linewidths=widths * diameter / 14, colors=colours / 255))
    faces = [_hex(RED) if flag else "white" for flag in isFlagged]
    axes.scatter(places[:, 0], places[:, 1], diameter**2, faces, edgecolors=ink, linewidths=diameter / 24, zorder=2)
    for place, name, flag in zip(places, ids, isFlagged, strict=True) if len(ids) <= MAX_LABELLED_NODES else ():
        label = "".join(filter(str.isprintable, str(name)))[:16]
        isInside, size = len(label) <= 3, max(diameter / 2.4, 6)
        style: dict[str, Any] = {"color": "white" if flag and isInside else ink, "size": size, "ha": "center"}
        style |= {} if isInside else {"bbox": {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}}
        below = (0, 0 if isInside else -0.9 * diameter)
        axes.annotate(label, place, below, textcoords="offset points", va="center", parse_math=False, **style)
    legend = [(name, colour) for name, colour in _legend(problem, graph) if colour != INK]
    handles = [
        Line2D([], [], color=_hex(colour), label=name, marker="o" * (colour == RED), linewidth=2 * (colour != RED))
        for name, colour in legend
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    figure.suptitle(f"A {_worth(problem, graph, nodes)} among {graph.numNodes:,} nodes and {len(graph.edges):,} edges")
    axes.set_axis_off()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # an id in a script that the font lacks shows as boxes
        saveFigure(figure, path)
