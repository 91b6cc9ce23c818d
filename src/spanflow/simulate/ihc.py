"""A simulated study of serial IHC sections, with the stains of the Tissue Phenomics paper."""

from pathlib import Path

import numpy as np
import pandas as pd

from spanflow.formats.output import write_csv, write_json
from spanflow.randomness import stream
from spanflow.simulate.ihc_slides import MARKER_OF, Mounting, stain_section, write_pyramid
from spanflow.simulate.patients import simulate_clinical
from spanflow.simulate.prostate import Prostate
from spanflow.simulate.studies import write_config

# The brown marker, the red one, and the scan's pixel size.
STAINS = (("CK18", "p63", 1.0), ("CD3", "CD8", 1.0), ("CD163", "CD68", 1.0), ("CD34", "", 1.25))
PLANTED = "RATIO #CD8_border TO #CD34_border"
_LOG_RATIO_SD = 0.9
# Per SD of the log ratio. A threshold on it then classes about 80% of patients rightly, as the paper's did.
_LOG_HAZARD = -1.5


def write_stack(
    folder: Path, patient: str, log_ratio: float, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Writes the slides. Returns the sheet's rows, and the true cells and glands in µm on the CK18 slide."""
    rng = stream(seed, "ihc", patient)
    piece, reference = Prostate.grow(log_ratio, rng), Mounting.square()
    vessels, rows, cells = piece.vessels(rng), [], []
    for dab, red, pixel_um in STAINS:
        nuclei, file = piece.cut(vessels, rng), f"slides/{patient}_{dab}.tif"
        mounting = reference if dab == "CK18" else Mounting.at_random(rng)
        picture = stain_section(piece, vessels, nuclei, (dab, red), mounting, pixel_um, rng)
        write_pyramid(picture, pixel_um, folder / file)
        rows.append({"patient": patient, "file": file, "dab": dab, "red": red})
        marker = nuclei["kind"].map(MARKER_OF)
        shown = nuclei.assign(marker=marker.where(marker.isin([dab, red]), "negative"))
        cells.append(shown if dab == "CK18" else shown[shown["marker"] != "negative"])
    found = pd.concat([*cells, vessels.assign(marker="CD34")])[["x", "y", "marker"]]
    truths = [found, piece.glands.rename(columns={"radius": "radius_um", "lumen": "lumen_radius_um"})]
    for table in truths:
        table[["x", "y"]] = reference.place(table[["x", "y"]].to_numpy())
        table.insert(0, "core", patient)
    return pd.DataFrame(rows), truths[0].round(2), truths[1].round(2)


def write_ihc_study(folder: Path, seed: int = 1, patients: int = 60, event_share: float = 0.45) -> None:
    names, rng = [f"P{number + 1:03}" for number in range(patients)], stream(seed, "ihc patients")
    trait = rng.normal(size=patients)
    stacks = [
        write_stack(folder, name, _LOG_RATIO_SD * t, seed) for name, t in zip(names, trait, strict=True)
    ]
    files = ("sections.csv", "truth/cells.csv", "truth/glands.csv")
    for file, tables in zip(files, zip(*stacks, strict=True), strict=True):
        write_csv(pd.concat(tables), folder / file)
    write_csv(simulate_clinical(names, _LOG_HAZARD * trait, event_share, rng), folder / "clinical.csv")
    write_config(folder, imaging={"cores_per_job": 15})
    truth = {
        "phene": PLANTED,
        "log_hazard_per_sd": _LOG_HAZARD,
        "objects": "truth/cells.csv and truth/glands.csv, in µm on each patient's CK18 slide",
        "log_ratio": dict(zip(names, np.round(_LOG_RATIO_SD * trait, 3), strict=True)),
    }
    write_json(truth, folder / "truth.json")
