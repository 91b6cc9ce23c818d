"""Comparing the IDs of two files."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from spanflow.errors import some


def id_parts(name: str) -> tuple[str, ...]:
    """What is left of an ID when case, punctuation, leading zeros and a spreadsheet's .0 are set aside."""
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d+)[.,]0+$", r"\1", name).casefold())
    return tuple(part.lstrip("0") or "0" if part.isdigit() else part for part in parts)


@dataclass(frozen=True)
class Unmatched:
    left: list[str]
    right: list[str]
    near: list[tuple[str, str]]

    def near_misses(self) -> str:
        pairs = "; ".join(f"'{a}' and '{b}'" for a, b in self.near[:8])
        more = f" and {len(self.near) - 8} more" if len(self.near) > 8 else ""
        return f"{pairs}{more} differ only in leading zeros, letter case or punctuation"

    def lists(self, left: str, right: str) -> list[str]:
        """A sentence for each side that has any, given the sides' names."""
        sides = ((self.left, left, right), (self.right, right, left))
        return [
            f"{len(ids)} in {here} but not in {there}: {some(ids, 20)}." for ids, here, there in sides if ids
        ]


def unmatched(left: Collection[str], right: Collection[str]) -> Unmatched:
    """A near miss is an ID on the left that is nearly one on the right, whether or not that one is matched."""
    only_left, only_right = sorted(set(left) - set(right)), sorted(set(right) - set(left))
    by_parts = {id_parts(name): name for name in (*sorted(right), *only_right)}
    near = [(name, by_parts[id_parts(name)]) for name in only_left if id_parts(name) in by_parts]
    return Unmatched(only_left, only_right, [pair for pair in near if id_parts(pair[0])])
