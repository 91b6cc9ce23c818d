"""The channels of a multiplexed panel."""

from dataclasses import dataclass
from pathlib import Path

ROLES = ("nuclear", "membrane", "cytoplasm", "epithelial", "background")


@dataclass(frozen=True)
class Channel:
    marker: str
    file: str = ""
    channel: int | str | None = None  # from 1, or a name
    round: int = 1
    dye: str = ""
    exposure_ms: float | None = None
    role: str = ""
    gene: str = ""

    @property
    def is_marker(self) -> bool:
        return self.role not in ("nuclear", "background")

    def path(self, core: str) -> Path:
        return Path(self.file.replace("{core}", core))


def nuclear_channels(panel: list[Channel]) -> dict[int, Channel]:
    """Each round's first nuclear stain."""
    return {channel.round: channel for channel in reversed(panel) if channel.role == "nuclear"}


def reference_round(panel: list[Channel], chosen: int | None) -> int:
    stained = [channel.round for channel in panel if channel.is_marker]
    return chosen if chosen is not None else min(stained or nuclear_channels(panel))


def background_for(stain: Channel, panel: list[Channel]) -> Channel | None:
    """The latest background image of the stain's dye that was taken before it."""
    earlier = [c for c in panel if c.role == "background" and c.dye == stain.dye and c.round < stain.round]
    return max(earlier, key=lambda channel: channel.round, default=None)
