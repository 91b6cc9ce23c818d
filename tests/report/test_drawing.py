"""Our quick ways of drawing give what Matplotlib's own, and plain loops, give."""

import base64
import io
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from spanflow.formats.png import indexed_png
from spanflow.report.discs import discs
from spanflow.report.style import new_figure
from spanflow.report.svg import journal_svg


def large_numbers(figure):
    axis = figure.subplots()
    axis.plot([2000.1, 2000.4], [-3e7, 5e7])
    axis.set(xlabel="Across", ylabel="Up", title="Title")


def shared_log_axes(figure):
    for axis in figure.subplots(2, sharex=True):
        axis.plot([2, 40], [1, 0])
        axis.set(xscale="log", ylim=(1.5, -0.5), ylabel="Downwards")
    axis.xaxis.set_major_formatter("{x:g}")
    axis.xaxis.set_minor_formatter("{x:g}")


def names_and_a_colour_bar(figure):
    axis = figure.subplots()
    image = axis.imshow(np.arange(6).reshape(2, 3), aspect="auto", interpolation="none")
    axis.set_xticks(range(3), ["$a$", "a long name", "<c>"], rotation=30, ha="right", fontsize=7)
    axis.tick_params("x", length=0, pad=2)
    axis.set(xlabel="Names", yticks=[])
    figure.colorbar(image, label="Level", extend="both")


def texts_in(svg):
    """Each text, with the numbers that place it."""
    found = re.findall(r'<text [^>]*transform="([^"]*)"[^>]*>([^<]*)', svg)
    return sorted((words, [float(n) for n in re.findall(r"-?[\d.]+", place)]) for place, words in found)


def pixels_of(figure):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba(), int)


@pytest.mark.parametrize("draw", [large_numbers, shared_log_axes, names_and_a_colour_bar])
def test_axes_look_as_matplotlibs_do(draw):
    ours = new_figure(5, 4, layout="constrained")
    theirs = Figure((5, 4), layout="constrained")
    draw(ours)
    draw(theirs)
    found, expected = (texts_in(journal_svg(figure)[0]) for figure in (ours, theirs))
    assert [words for words, _ in found] == [words for words, _ in expected]
    for (_, place), (_, their_place) in zip(found, expected, strict=True):
        assert place == pytest.approx(their_place, abs=0.05)
    # The marks and the spines.
    for figure in (ours, theirs):
        for text in (text for axis in figure.axes for text in (axis.xaxis.label, axis.yaxis.label)):
            text.set_visible(False)
    assert (np.abs(pixels_of(ours) - pixels_of(theirs)).max(axis=2) > 128).sum() < 20


@pytest.mark.parametrize("interpolation", ["none", "nearest"])
def test_pixels_lie_where_matplotlib_puts_them(interpolation):
    figure = new_figure(3, 2)
    pixels = np.random.default_rng(0).integers(256, size=(4, 7, 3), dtype=np.uint8)
    figure.subplots().imshow(pixels, interpolation=interpolation)
    ours, layers = journal_svg(figure)
    file = io.StringIO()
    figure.savefig(file, format="svg", dpi=350)

    def layer(svg):
        """Its pixels, and its width and height in points."""
        tag = re.search(r"<image[^>]*>", svg)[0]
        image = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]*)', tag)[1])))
        sides = np.array([float(re.search(rf' {side}="([^"]*)', tag)[1]) for side in ("width", "height")])
        if matrix := re.search(r"matrix\(([^)]*)", tag):
            across, _, _, down, left, top = map(float, matrix[1].split())
            return np.array(image), [left, top, *sides * [across, down]]
        left, top = (float(re.search(rf' {name}="([^"]*)', tag)[1]) for name in "xy")
        return np.array(image), [left, sides[1] - top, *sides * [1, -1]]

    found, place = layer(ours)
    expected, their_place = layer(file.getvalue())
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(found, *layers.values())
    assert place == pytest.approx(their_place, abs=0.01)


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
