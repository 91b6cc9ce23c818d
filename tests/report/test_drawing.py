"""Our quick ways of drawing give what plain loops give."""

import io

import numpy as np
import pytest
from PIL import Image

from spanflow.formats.png import indexed_png
from spanflow.report.discs import discs


def test_an_indexed_png_opens_with_its_colours_and_see_through_gaps():
    image = Image.open(io.BytesIO(indexed_png(np.array([[0, 2, 1]]), ["#0072B2", "#d55e00"])))
    assert np.array(image.convert("RGBA")).tolist() == [[[0, 0, 0, 0], [213, 94, 0, 255], [0, 114, 178, 255]]]


@pytest.mark.parametrize(("count", "radius"), [(0, 1), (12, 2.5), (900, 1.5), (40, 0.5)])
def test_each_pixel_has_the_last_disc_that_covers_it(count, radius):
    rng = np.random.default_rng(count)
    centres = rng.integers([17, 11], size=(count, 2))
    values = rng.random(count)
    reach = int(radius)
    expected = np.full((11 + 2 * reach, 17 + 2 * reach), np.nan)
    rows, columns = np.indices(expected.shape) - reach
    for (x, y), value in zip(centres, values, strict=True):
        expected[np.hypot(columns - x, rows - y) <= radius] = value
    np.testing.assert_array_equal(discs(centres, values, (11, 17), radius, np.nan), expected)


@pytest.mark.parametrize("count", [1, 3, 15, 16, 255])
def test_an_indexed_png_keeps_every_code(count):
    rng = np.random.default_rng(count)
    codes = rng.integers(count + 1, size=(9, 301))[:, ::2]
    colours = [f"#{colour:06x}" for colour in rng.integers(2**24, size=count)]
    np.testing.assert_array_equal(Image.open(io.BytesIO(indexed_png(codes, colours))), codes)
