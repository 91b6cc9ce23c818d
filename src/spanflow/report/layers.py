"""A core's layers for the report's browser: see-through pictures of one size, to lay over each other."""

import numpy as np
import pandas as pd

from spanflow.arrays import Array
from spanflow.cells.domains import DOMAINS
from spanflow.imaging.pixels import Field
from spanflow.report.discs import discs
from spanflow.report.style import BLUE, GREY, ORANGE, SKY, VERMILION

DOMAIN_COLOURS = {
    "epithelial": VERMILION,
    "epithelial, at the boundary": ORANGE,
    "stromal, at the boundary": SKY,
    "stromal": BLUE,
    "not known": GREY,
}
FAILED_COLOURS = {"all markers measured": GREY, "some markers missing": VERMILION}
_CELL_RADIUS_UM = 3.5


def domain_codes(cells: pd.DataFrame) -> Array:
    """Each cell's place in DOMAIN_COLOURS."""
    epithelial, stromal, boundary = (cells[domain].to_numpy() for domain in DOMAINS)
    return np.asarray(
        np.select([epithelial & ~boundary, epithelial, stromal & boundary, stromal], range(4), 4)
    )


def cell_dots(xy: Array, values: Array, field: Field, radius_um: float = _CELL_RADIUS_UM) -> Array:
    """Rows x columns: the value of the last cell whose dot covers each pixel, and 0 for none."""
    radius = max(radius_um / field.pixel_um, 1)
    reach = int(radius)
    centres = field.to_pixels(xy).round().astype(int)
    columns, rows = centres.T
    seen = (columns >= 0) & (columns < field.columns) & (rows >= 0) & (rows < field.rows)
    if not seen.all():
        centres = centres[seen]
        values = values[seen]
    return discs(centres, values, field.shape, radius)[reach:-reach, reach:-reach]
