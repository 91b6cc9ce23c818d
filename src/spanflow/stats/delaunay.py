"""Delaunay's triangles, several times as fast as Qhull's and in a tenth of its memory.

Points are added along a Hilbert curve, so a short walk from the last finds the triangle that holds the next. That is
split in three, and sides are flipped until no triangle's circle holds a fourth point. Side s runs from `corner[s]` to
the next corner of its triangle, anticlockwise, and `twin[s]` is the same side in the neighbouring triangle.
"""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import inner, kernel
from spanflow.stats.nearest import curve_order

# The third corner of the triangle that lies beyond each side of the hull.
OUTSIDE = -1


def delaunay_triangles(xy: Array) -> Array:
    """Rows of three points, anticlockwise. With those that reach OUTSIDE, each side is run once in each direction.

    There must be two points or more. No two may coincide, and no three lie in a line.
    """
    order = curve_order(xy)
    corner = np.empty(6 * len(xy) - 6, np.int32)
    twin = np.empty_like(corner)
    corner[:6] = 0, 1, OUTSIDE, 1, 0, OUTSIDE
    twin[:6] = 3, 5, 4, 0, 2, 1
    _add_points(np.asarray(xy, float).take(order, axis=0), order, corner, twin)
    return corner.reshape(-1, 3)


@inner
def _after(side: int) -> int:
    return side - 2 if np.uint32(side) % np.uint32(3) == 2 else side + 1


@inner
def _turn(ax: float, ay: float, bx: float, by: float, cx: float, cy: float) -> float:
    """It is positive if the way from a through b to c turns left."""
    return (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)


@kernel
def _add_points(xy: Array, names: Array, corner: Array, twin: Array) -> None:
    """All after the first two. In the end, corners are given their `names`."""
    waiting = np.empty(len(xy) + 3, np.int32)
    side = 0
    for new in range(2, len(xy)):
        x, y = xy[new, 0], xy[new, 1]
        sides = 6 * new - 6
        passed = steps = 0
        while passed < 3:
            a, b = corner[side], corner[_after(side)]
            if min(a, b) != OUTSIDE and _turn(xy[a, 0], xy[a, 1], xy[b, 0], xy[b, 1], x, y) < 0:
                side = twin[side]
                passed = 0
                steps += 1
                if steps > sides:
                    raise ValueError("points coincide or lie in a line")
            side = _after(side)
            passed += 1

        # Each triangle at the new point has it as its last corner, so that its first side faces away.
        first = side - side % 3
        corners = corner[first], corner[first + 1], corner[first + 2]
        twins = twin[first], twin[first + 1], twin[first + 2]
        parts = first, sides, sides + 3
        for part in range(3):
            side = waiting[part] = parts[part]
            corner[side] = corners[part]
            corner[side + 1] = corners[(part + 1) % 3]
            corner[side + 2] = new
            twin[side] = twins[part]
            twin[twins[part]] = side
            twin[side + 1] = parts[(part + 1) % 3] + 2
            twin[side + 2] = parts[(part + 2) % 3] + 1

        count = 3
        while count:
            count -= 1
            side = waiting[count]
            to_far = _after(twin[side])
            from_far = _after(to_far)
            a, b, far = corner[side], corner[side + 1], corner[from_far]
            if far == OUTSIDE:
                continue
            ax, ay = xy[a, 0], xy[a, 1]
            bx, by = xy[b, 0], xy[b, 1]
            fx, fy = xy[far, 0], xy[far, 1]
            if a == OUTSIDE:
                excess = _turn(fx, fy, bx, by, x, y)
            elif b == OUTSIDE:
                excess = _turn(ax, ay, fx, fy, x, y)
            else:
                # Positive if the two angles that face the side add up to more than a half turn.
                excess = ((ax - x) * (bx - x) + (ay - y) * (by - y)) * _turn(ax, ay, bx, by, fx, fy)
                excess -= ((ax - fx) * (bx - fx) + (ay - fy) * (by - fy)) * _turn(ax, ay, bx, by, x, y)
            if excess <= 0:
                continue
            other = min(twin[side], to_far, from_far)
            corner[side + 1] = corner[other] = far
            corner[other + 1] = b
            corner[other + 2] = new
            outer = twin[to_far], twin[from_far], twin[side + 1]
            twin[side], twin[outer[0]] = outer[0], side
            twin[other], twin[outer[1]] = outer[1], other
            twin[other + 1], twin[outer[2]] = outer[2], other + 1
            twin[side + 1], twin[other + 2] = other + 2, side + 1
            waiting[count + 1] = other
            count += 2
    for side in range(len(corner)):
        if corner[side] != OUTSIDE:
            corner[side] = names[corner[side]]
