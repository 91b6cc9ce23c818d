"""The network's way to tell touching nuclei apart: at each pixel, an arrow towards its nucleus's centre.

Arrows are measured in the ellipse that fits the nucleus, so they are 0 at the centre and about 1 on the outline.
"""

import cv2
import numpy as np

from spanflow.arrays import Array

_STEP, _DOUBLINGS = 1.5, 5
_FEWEST_ARRIVALS, _SMALLEST = 4, 12  # pixels of the network
_MOST_ERROR = 0.25


def flows_of(labels: Array) -> Array:
    """2 x rows x columns: the arrows' x and y for these labels."""
    rows, columns = np.nonzero(labels)
    owner = labels[rows, columns]
    area = np.maximum(np.bincount(owner), 1)
    x, y = ((np.bincount(owner, along) / area)[owner] - along for along in (columns, rows))
    xx, xy, yy = (np.bincount(owner, product) / area for product in (x * x + 0.25, x * y, y * y + 0.25))
    # The inverse square root of a 2 x 2 covariance has a closed form.
    root = np.sqrt(np.maximum(xx * yy - xy * xy, 1e-9))
    scale = 0.5 / (root * np.sqrt(xx + yy + 2 * root))
    a, b, c = ((entry * scale)[owner] for entry in (yy + root, -xy, xx + root))
    flows = np.zeros((2, *labels.shape), np.float32)
    flows[:, rows, columns] = a * x + b * y, b * x + c * y
    return flows


def sample(field: Array, xy: Array, how: int = cv2.INTER_LINEAR) -> Array:
    """The field at each of rows x columns positions."""
    return np.asarray(cv2.remap(field, xy, None, how, borderMode=cv2.BORDER_REPLICATE))


def follow(flows: Array, inside: Array) -> Array:
    """Labels, not consecutive, for the pixels `inside` nuclei: those whose arrows lead to one place are one.

    `flows` is rows x columns x 2. A shape that would not have given the arrows that were found is dropped.
    """
    height, width = inside.shape
    ends = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
    ends += _STEP * flows * inside[..., None]
    for _ in range(_DOUBLINGS):
        ends = sample(ends, ends)
    columns, rows = np.clip(np.rint(ends[inside]), 0, [width - 1, height - 1]).astype(np.intp).T
    arrivals = np.bincount(rows * width + columns, minlength=inside.size).reshape(inside.shape)
    centres = cv2.dilate((arrivals >= _FEWEST_ARRIVALS).astype(np.uint8), np.ones((2, 2), np.uint8))
    count, sinks = cv2.connectedComponents(centres, connectivity=4)
    labels = np.zeros(inside.shape, np.int32)
    labels[inside] = owner = sinks[rows, columns]
    area = np.bincount(owner, minlength=count)
    wrong = ((flows_of(labels)[:, inside].T - flows[inside]) ** 2).sum(axis=1)
    kept = (area >= _SMALLEST) & (np.bincount(owner, wrong, count) < _MOST_ERROR * area)
    return np.asarray(labels * kept[labels])
