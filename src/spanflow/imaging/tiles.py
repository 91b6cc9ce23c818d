"""Working through a large image in overlapping tiles."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spanflow.formats.image_base import Box


class Tile(NamedTuple):
    """`own` is the part of the image that belongs to this tile alone, and `whole` adds the margin."""

    own: Box
    whole: Box

    @property
    def own_in_whole(self) -> Box:
        rows, columns = (slice(o.start - w.start, o.stop - w.start) for o, w in zip(*self, strict=True))
        return rows, columns


def tiles(shape: Sequence[int], side: int, margin: int = 0) -> Iterator[Tile]:
    def spans(length: int) -> list[tuple[slice, slice]]:
        # A last tile no wider than the margin would be computed twice over.
        starts = list(range(0, max(length - margin, 1), side))
        return [
            (slice(start, stop), slice(max(start - margin, 0), min(stop + margin, length)))
            for start, stop in zip(starts, [*starts[1:], length], strict=True)
        ]

    for own_rows, rows in spans(shape[0]):
        for own_columns, columns in spans(shape[1]):
            yield Tile((own_rows, own_columns), (rows, columns))
