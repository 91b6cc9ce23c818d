"""Segmentation, drawn on the images."""

import numpy as np
import tifffile
from skimage.segmentation import find_boundaries

from spanflow.formats.images import read_channel
from spanflow.imaging.channels import nuclear_channels, reference_round
from spanflow.report.blocks import Plot, Section
from spanflow.report.results import Results
from spanflow.report.style import panels
from spanflow.report.tissue import example_cores


def build(results: Results) -> Section | None:
    study = results.study
    if study.source != "images":
        return None
    nuclear = nuclear_channels(study.panel)[
        reference_round(study.panel, study.settings.imaging.reference_round)
    ]
    cores = example_cores(results.qc("cores"), 3)
    figure, axes = panels(1, len(cores), width=3.2, height=3.4)
    for axis, core in zip(axes, cores, strict=True):
        stain = read_channel(nuclear.path(core), nuclear.channel)
        middle = tuple(slice(max(0, side // 2 - 120), side // 2 + 120) for side in stain.shape)
        picture = np.dstack(
            [np.clip(stain[middle] / max(np.percentile(stain[middle], 99.5), 1e-9), 0, 1)] * 3
        )
        picture[find_boundaries(tifffile.imread(results.layout.mask(core))[middle], mode="inner")] = (
            0.9,
            0.62,
            0,
        )
        axis.imshow(picture)
        axis.set_title(core)
        axis.set_axis_off()
    return Section("Images", [Plot("outlines", "Cell outlines on the nuclear stain.", figure, picture=True)])
