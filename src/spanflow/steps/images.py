"""The per-core image steps. A core that cannot be used gets empty outputs and a record of why.

The last step's record, `Layout.core_record`, holds `error` (null or the reason) and `markers`.
"""

from pathlib import Path
from typing import Any

import numpy as np

from spanflow.arrays import Array
from spanflow.errors import BadCore
from spanflow.formats.images import read_channel
from spanflow.formats.masks import write_mask
from spanflow.formats.output import read_json, write_json, write_parquet
from spanflow.imaging.channels import Channel, background_for, nuclear_channels, reference_round
from spanflow.imaging.registration import Transform, register_round
from spanflow.layout import Layout
from spanflow.settings import Settings


def _read(channel: Channel, core: str) -> Array:
    return read_channel(channel.path(core), channel.channel)


def transforms_file(layout: Layout, core: str) -> Path:
    return layout.core_work / "transforms" / f"{core}.json"


def register_core(core: str, panel: list[Channel], settings: Settings, layout: Layout) -> None:
    assert settings.pixel_size_um
    nuclear = nuclear_channels(panel)
    record: dict[str, Any] = {"error": None, "rounds": {}}
    try:
        fixed = _read(nuclear.pop(reference_round(panel, settings.imaging.reference_round)), core)
        for number, channel in nuclear.items():
            record["rounds"][number] = register_round(
                fixed, _read(channel, core), settings.pixel_size_um
            ).matrix
    except BadCore as bad:
        record["error"] = str(bad)
    write_json(record, transforms_file(layout, core))


def measure_core(core: str, panel: list[Channel], settings: Settings, layout: Layout) -> None:
    import pandas as pd

    assert settings.pixel_size_um
    error = None
    try:
        labels, columns = _measure(core, panel, settings, read_json(transforms_file(layout, core)))
    except BadCore as bad:
        error, labels, columns = str(bad), np.zeros((1, 1)), {"x": np.zeros(0), "y": np.zeros(0)}
    write_mask(labels, settings.pixel_size_um, layout.mask(core))
    write_parquet(pd.DataFrame(columns), layout.core_cells(core))
    write_json(
        {"error": error, "markers": [c.marker for c in panel if c.is_marker]}, layout.core_record(core)
    )


def _measure(
    core: str, panel: list[Channel], settings: Settings, record: Any
) -> tuple[Array, dict[str, Array]]:
    from skimage.segmentation import expand_labels

    from spanflow.imaging.measure import mean_and_sd, quality_index, remove_autofluorescence
    from spanflow.imaging.nuclei import segment_nuclei

    if record["error"]:
        raise BadCore(record["error"])
    imaging, size = settings.imaging, settings.pixel_size_um
    assert size
    transforms = {int(number): Transform(np.array(matrix)) for number, matrix in record["rounds"].items()}
    nuclear = nuclear_channels(panel)
    reference = _read(nuclear[reference_round(panel, imaging.reference_round)], core)

    def aligned(channel: Channel) -> Array:
        image = _read(channel, core).astype(np.float32)
        return (
            transforms[channel.round].warp(image, reference.shape) if channel.round in transforms else image
        )

    labels = expand_labels(segment_nuclei(reference, size), imaging.cell_expansion_um / size)
    if not labels.any():
        raise BadCore("no cells were found")
    y, x = np.indices(labels.shape)
    columns = {
        "label": np.arange(1, labels.max() + 1),
        "x": mean_and_sd(labels, x)[0] * size,
        "y": mean_and_sd(labels, y)[0] * size,
        "area_um2": np.bincount(labels.ravel())[1:] * size**2,
    }
    quality = {number: quality_index(labels, reference, aligned(nuclear[number])) for number in transforms}
    for channel in (channel for channel in panel if channel.is_marker):
        image, exposure = aligned(channel), channel.exposure_ms or imaging.exposure_ms
        if background := background_for(channel, panel):
            ratio = exposure / (background.exposure_ms or exposure)
            image = remove_autofluorescence(image, aligned(background), ratio, imaging.dark_level)
        else:
            image -= imaging.dark_level
        mean, sd = mean_and_sd(labels, image * imaging.exposure_ms / exposure)
        failed = quality.get(channel.round, np.ones(len(mean))) < imaging.min_quality
        columns[channel.marker] = np.where(failed, np.nan, np.maximum(mean, 0))
        columns[f"{channel.marker}:sd"] = np.where(failed, np.nan, sd)
    return labels, columns | {f"quality:{number}": index for number, index in quality.items()}
