"""What one core is made from, and the part of it that each step uses."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from spanflow.formats.image_base import split_name
from spanflow.imaging.channels import Channel, nuclear_channels

GUIDES = ("membrane", "cytoplasm")


@dataclass(frozen=True)
class CoreInputs:
    """`channels` name this core's own files and exposures. `slide` is set if it is cut from a whole TMA slide.

    `frame` is the channel that sets the mask's frame: the reference round's nuclear stain, if there is one.
    """

    name: str
    frame: Channel
    channels: list[Channel] = field(default_factory=list)
    slide: str = ""
    cell_mask: str = ""
    nucleus_mask: str = ""

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        channels = [Channel(**channel) for channel in state["channels"]]
        return replace(cls(**state), frame=Channel(**state["frame"]), channels=channels)

    @property
    def files(self) -> list[Path]:
        names = [self.cell_mask, self.nucleus_mask, *(c.file for c in (self.frame, *self.channels))]
        return sorted({split_name(Path(name))[0] for name in names if name})

    def for_registration(self) -> Self:
        channels = [_bare(channel) for channel in nuclear_channels(self.channels).values()]
        return replace(self, frame=_bare(self.frame), channels=channels, cell_mask="", nucleus_mask="")

    def for_segmentation(self) -> Self:
        guides = [_bare(c) for c in self.channels if c.role in GUIDES and not self.cell_mask]
        return replace(self, frame=_bare(self.frame), channels=guides)

    def for_measurement(self) -> Self:
        channels = [replace(c, gene="", role="" if c.is_marker else c.role) for c in self.channels]
        return replace(self, frame=_bare(self.frame), channels=channels, cell_mask="", nucleus_mask="")


def _bare(channel: Channel) -> Channel:
    return replace(channel, dye="", exposure_ms=None, gene="")
