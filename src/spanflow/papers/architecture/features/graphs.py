"""Which cells are neighbours. A graph is its `edges`: rows of two cells, with each pair just once."""

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import BadCore
from spanflow.jit import kernel
from spanflow.stats.delaunay import OUTSIDE, delaunay_triangles
from spanflow.stats.unordered_pairs import squared_length, unordered_pairs

_MOST_NEIGHBOURS = 1000


def contact_graph(xy: Array, radius_um: float) -> Array:
    xy = np.ascontiguousarray(xy, float)
    x, y = xy[:: 1 + len(xy) // 50].T.copy()
    crowding = _count_within(xy, x, y, float(radius_um)) / len(x)
    if crowding > _MOST_NEIGHBOURS:
        raise BadCore(f"its cells have {crowding:.0f} others within {radius_um:g} µm; are positions in µm?")
    return np.concatenate([pairs.copy() for pairs, _ in unordered_pairs(xy, radius_um)])


@kernel
def _count_within(xy: Array, x: Array, y: Array, radius: float) -> int:
    count = 0
    for cell in range(len(xy)):
        for place in range(len(x)):
            count += squared_length(x[place] - xy[cell, 0], y[place] - xy[cell, 1]) <= radius * radius
    return count


def triangles_of(xy: Array) -> Array:
    """As `delaunay_triangles` gives them."""
    if len(xy) < 3:
        return np.zeros((0, 3), np.int32)
    # A nanometre of jitter parts cells that coincide or lie in a line.
    jitter = np.random.default_rng(0).uniform(-1e-3, 1e-3, xy.shape)
    return delaunay_triangles(xy - [axis.mean() for axis in xy.T] + jitter)


def short_edges(xy: Array, triangles: Array, longest_um: float) -> Array:
    """The sides of the triangles that are no longer than that."""
    edges = np.empty((3 * len(xy) + 1, 2), np.int32)
    return edges[: _short_sides(np.ascontiguousarray(xy, float), triangles, float(longest_um), edges)]


@kernel
def _short_sides(xy: Array, triangles: Array, longest: float, edges: Array) -> int:
    found = 0
    for triangle in range(len(triangles)):
        for corner in range(3):
            a = edges[found, 0] = triangles[triangle, corner]
            b = edges[found, 1] = triangles[triangle, (corner + 1) % 3]
            length = np.sqrt(squared_length(xy[a, 0] - xy[b, 0], xy[a, 1] - xy[b, 1]))
            found += (a != OUTSIDE) & (a < b) & (length <= longest)
    return found


@kernel
def add_neighbours(edges: Array, values: Array, sums: Array) -> None:
    """To each cell's row of `sums`, its neighbours' rows of `values`."""
    for edge in range(len(edges)):
        first, second = np.uint64(edges[edge, 0]), np.uint64(edges[edge, 1])
        for column in range(values.shape[1]):
            sums[first, column] += values[second, column]
        for column in range(values.shape[1]):
            sums[second, column] += values[first, column]


def components_of(edges: Array, cells: int) -> tuple[Array, Array]:
    """The first cell of each cell's connected component, and the size of that component."""
    first = np.arange(cells)
    _join(edges, first)
    return first, np.bincount(first)[first]


@kernel
def _join(edges: Array, earlier: Array) -> None:
    """Rem's union of sets: each cell points to an earlier one of its component, and in the end to the first."""
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        while earlier[a] != earlier[b]:
            if earlier[a] < earlier[b]:
                a, b = b, a
            onward = earlier[a]
            earlier[a] = earlier[b]
            a = onward
    for cell in range(len(earlier)):
        earlier[cell] = earlier[earlier[cell]]
