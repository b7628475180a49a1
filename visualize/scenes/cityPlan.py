"""Where a city's cells lie in a picture, and what a stored scene says of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.city.maps import CityMap
from rlcompose.environment.city.state import Parts, splitState
from rlcompose.errors import BadInput
from rlcompose.storage.trajectories import Trajectories

MAX_CELLS = 2500


class Plan(NamedTuple):
    """Cells about one unit across, around the origin."""

    centres: Array
    outline: Array
    """The corners of a cell around its centre."""
    streets: Array
    """(streets, 2) cells; none on a grid, where cells that touch are neighbours."""
    names: list[str]


def _layOut(cityMap: CityMap) -> Array:
    """Place cells as far apart as they are in hops (Kamada and Kawai), then part those that overlap."""
    import networkx as nx  # late, to keep start-up short

    hops = np.minimum(cityMap.hops, cityMap.hops.T)
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    distances = {cell: dict(enumerate(row)) for cell, row in enumerate(hops.tolist())}
    places = nx.kamada_kawai_layout(nx.empty_graph(len(hops)), distances, scale=0.8 * hops.max() or 1)
    centres = np.array(list(places.values())) + np.random.default_rng(0).normal(0, 0.01, (len(hops), 2))
    for _ in range(40):
        offsets = centres[:, None] - centres
        lengths = np.linalg.norm(offsets, axis=-1, keepdims=True)
        centres += 0.4 * (offsets / np.maximum(lengths, 1e-9) * np.maximum(1.25 - lengths, 0)).sum(axis=1)
    return centres


def planCity(scene: Mapping[str, Any]) -> Plan:
    """Check a scene of kind "city", and place its cells."""
    neighbours, centres, names = scene.get("neighbours"), scene.get("centres"), scene.get("names")
    if not isinstance(neighbours, list) or not all(isinstance(others, list) for others in neighbours):
        raise BadInput("a city's scene needs neighbours, a list of cells for each cell")
    if len(neighbours) > MAX_CELLS or any(type(other) is not int for others in neighbours for other in others):
        raise BadInput(f"a city's scene may have up to {MAX_CELLS:,} cells, named by whole numbers")
    cityMap, isGrid = CityMap(neighbours), centres is not None
    try:
        points = np.array(centres, float) if isGrid else _layOut(cityMap)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.shape != (cityMap.numCells, 2) or not (np.abs(points) < 1e6).all():
        raise BadInput("a city's centres must be an [x, y] for each cell")
    if names is not None and not (isinstance(names, list) and len(names) == cityMap.numCells):
        raise BadInput("a city's names must be a list with one for each cell")
    angles = np.pi / 6 + np.linspace(0, 2 * np.pi, 6 if isGrid else 36, endpoint=False)
    outline = (0.555 if isGrid else 0.5) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    middle, labels = (points.min(axis=0) + points.max(axis=0)) / 2, names or range(cityMap.numCells)
    return Plan(points - middle, outline, cityMap.streets[: 0 if isGrid else None], [str(name)[:8] for name in labels])


def partsOf(trajectories: Trajectories, numCells: int) -> Parts:
    """Check that recorded states are a city's, and name their parts."""
    states, longestTrip = trajectories.recording.states, trajectories.scene.get("longestTrip")
    if type(longestTrip) is not int or longestTrip < 1:
        raise BadInput(f"a city's scene needs a positive whole longestTrip, not {longestTrip!r}")
    left = states.shape[-1] - 3 - (1 + longestTrip) * numCells
    if states.ndim != 3 or left < 8 or left % 8 > 1 or not (np.isfinite(states).all() and states.min() >= 0):
        raise BadInput(f"these are not the states of a city of {numCells} cells")
    parts = splitState(states, numCells, longestTrip)
    if parts.orders[..., :2].max() >= numCells:
        raise BadInput(f"an order lies outside the city's {numCells} cells")
    return parts
