"""The network's way to tell touching nuclei apart: at each pixel, an arrow towards its nucleus's centre.

Arrows are measured in the ellipse that fits the nucleus, so they are 0 at the centre and about 1 on the outline.
"""

import cv2
import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel

_STEP, _DOUBLINGS = 1.5, 5
_FEWEST_ARRIVALS, _SMALLEST = 4, 12  # pixels of the network
_MOST_ERROR = 0.25
_LEAST_ROW = 768
_MOST_ROWS = 32_000  # OpenCV refuses 32,767
_AREA, _X, _Y, _XX, _XY, _YY = range(6)


def pixels_where(chosen: Array) -> tuple[Array, Array, Array]:
    """Flat positions, rows and columns of what is true, several times as fast as `np.nonzero` gives the last two."""
    places = np.flatnonzero(chosen)
    rows = places // chosen.shape[1]
    return places, rows, places - rows * chosen.shape[1]


def grid(x: Array, y: Array) -> Array:
    """Rows x columns x 2 of single precision, from each column's x and each row's y."""
    pairs = x.astype(np.complex64) + (1j * y).astype(np.complex64)[:, None]
    return np.asarray(pairs.view(np.float32).reshape(len(y), len(x), 2))


@kernel
def _fill_arrows(owner: Array, rows: Array, columns: Array, work: Array, arrows: Array) -> None:
    """`work` is nuclei x 6 of zeros. It gathers each one's area, its centre, and its covariance's three entries."""
    for i in range(len(owner)):
        work[owner[i], _AREA] += 1
        work[owner[i], _X] += columns[i]
        work[owner[i], _Y] += rows[i]
    for nucleus in range(len(work)):
        work[nucleus, _X] /= work[nucleus, _AREA]
        work[nucleus, _Y] /= work[nucleus, _AREA]
    for i in range(len(owner)):
        x = work[owner[i], _X] - columns[i]
        y = work[owner[i], _Y] - rows[i]
        work[owner[i], _XX] += x * x + 0.25
        work[owner[i], _XY] += x * y
        work[owner[i], _YY] += y * y + 0.25
    for nucleus in range(len(work)):
        area = work[nucleus, _AREA]
        xx, xy, yy = work[nucleus, _XX] / area, work[nucleus, _XY] / area, work[nucleus, _YY] / area
        # The inverse square root of a 2 x 2 covariance has a closed form. Half of it takes the covariance's place.
        root = np.sqrt(max(xx * yy - xy * xy, 1e-9))
        scale = 0.5 / (root * np.sqrt(xx + yy + 2 * root))
        work[nucleus, _XX] = (yy + root) * scale
        work[nucleus, _XY] = -xy * scale
        work[nucleus, _YY] = (xx + root) * scale
    for i in range(len(owner)):
        x = work[owner[i], _X] - columns[i]
        y = work[owner[i], _Y] - rows[i]
        arrows[0, i] = work[owner[i], _XX] * x + work[owner[i], _XY] * y
        arrows[1, i] = work[owner[i], _XY] * x + work[owner[i], _YY] * y


def _arrows(owner: Array, rows: Array, columns: Array) -> Array:
    """2 x pixels: the arrows' x and y for a list of nuclei's pixels."""
    arrows = np.empty((2, len(owner)), np.float32)
    _fill_arrows(owner.astype(np.uintp), rows, columns, np.zeros((int(owner.max(initial=0)) + 1, 6)), arrows)
    return arrows


def flows_of(labels: Array) -> Array:
    """2 x rows x columns: the arrows' x and y for these labels."""
    _, rows, columns = pixels_where(labels != 0)
    flows = np.zeros((2, *labels.shape), np.float32)
    flows[:, rows, columns] = _arrows(labels[rows, columns], rows, columns)
    return flows


def sample(field: Array, xy: Array, how: int = cv2.INTER_LINEAR) -> Array:
    """The field at each of rows x columns positions."""
    return np.asarray(cv2.remap(field, xy, None, how, borderMode=cv2.BORDER_REPLICATE))


def in_rows(values: Array) -> Array:
    """A list padded into the rows of an image, which is the only way in which OpenCV takes positions."""
    width = max(_LEAST_ROW, len(values) // _MOST_ROWS + 1)
    return np.pad(values, (0, width - len(values) % width)).reshape(-1, width)


def _ends(places: Array, arrows: Array, shape: tuple[int, ...]) -> Array:
    """Pixels x 2: where the arrows lead from these flat places. Other pixels lead nowhere but to themselves."""
    field = grid(np.arange(shape[1]), np.arange(shape[0]))
    # As one complex number, a position is quicker to pick and to put.
    pairs = field.view(np.complex64).ravel()
    steps = _STEP * np.stack(list(arrows), axis=1).view(np.complex64).ravel()
    ends = in_rows(pairs.take(places) + steps)
    for _ in range(_DOUBLINGS):
        pairs[places] = ends.ravel()[: len(places)]
        ends = sample(field, ends[..., None].view(np.float32)).view(np.complex64)[..., 0]
    return ends.ravel().view(np.float32).reshape(-1, 2)[: len(places)]


def follow(flows: Array, inside: Array) -> Array:
    """Labels, not consecutive, for the pixels `inside` nuclei: those whose arrows lead to one place are one.

    `flows` is 2 x rows x columns. A shape that would not have given the arrows that were found is dropped.
    """
    height, width = inside.shape
    places, rows, columns = pixels_where(inside)
    arrows = flows.reshape(2, -1).take(places, axis=1)
    x, y = np.rint(_ends(places, arrows, inside.shape)).astype(np.intp).T
    arrived = np.clip(y, 0, height - 1) * width + np.clip(x, 0, width - 1)
    arrivals = np.bincount(arrived, minlength=inside.size).reshape(inside.shape)
    centres = cv2.dilate((arrivals >= _FEWEST_ARRIVALS).view(np.uint8), np.ones((2, 2), np.uint8))
    count, sinks = cv2.connectedComponents(centres, connectivity=4)
    owner = sinks.take(arrived).astype(np.intp)
    area = np.bincount(owner, minlength=count)
    across, down = _arrows(owner, rows, columns) - arrows
    kept = (area >= _SMALLEST) & (np.bincount(owner, across**2 + down**2, count) < _MOST_ERROR * area)
    labels = np.zeros(inside.size, np.int32)
    labels[places] = owner * kept.take(owner)
    return labels.reshape(inside.shape)
