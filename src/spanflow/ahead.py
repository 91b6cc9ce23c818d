"""Letting a second thread make the next core ready while this one is used."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterable[Item], threads: int) -> Iterator[Item]:
    """The same items, and the same error, in the same order. What makes them must share nothing with what uses them."""
    if threads < 2:
        yield from items
        return
    rest = iter(items)
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(list, islice(rest, 1))
        while made := coming.result():
            coming = maker.submit(list, islice(rest, 1))
            yield made.pop()
