"""Fitting every model on the whole cohort, and freezing it."""

import logging
import shutil
from typing import Any

import pandas as pd

from spanflow.features.registry import FAMILIES
from spanflow.features.stored import frozen_state
from spanflow.formats.output import read_json, write_csv, write_json
from spanflow.layout import Layout
from spanflow.learners.base import CLINICAL, Inputs, Term, Training
from spanflow.learners.registry import MODELS
from spanflow.settings import Settings
from spanflow.validation.cohort import Cohort
from spanflow.validation.drift import describe_inputs, segmentation_of
from spanflow.validation.fitted import FittedModel
from spanflow.validation.frozen import FORMAT_VERSION, FrozenModel, patient_digest

log = logging.getLogger(__name__)

# How cells are kept and prepared. With each family's own, these settings travel with the model.
_CELL_SETTINGS = ("filters", "normalization", "epithelium")
# Those image settings that define the measurement. The others describe a study's own instrument and files.
_IMAGE_SETTINGS = {
    "min_quality",
    "cell_expansion_um",
    "guided_expansion_um",
    "exposure_ms",
    "hot_pixel_counts",
}


def _freeze(
    model: FittedModel, cohort: Cohort, inputs: Inputs, settings: Settings, layout: Layout
) -> FrozenModel:
    terms = model.learner.terms() if model.learner else []
    read = {term.family for term in terms} | {MODELS[model.name].family}
    families = [family for family in cohort.families if family in read] or cohort.families[:1]
    if MODELS[model.name].family is None:
        families = []
    ours = [FAMILIES[family] for family in families if family in FAMILIES]
    sections = {name.partition(".")[0] for family in ours for name in family.settings} - {"pixel_size_um"}
    from_cells = any(family.from_cells for family in ours)
    preparation = read_json(layout.preparation) if from_cells else None
    from_images, from_sections = (
        preparation and preparation["cells"][f"from_{s}"] for s in ("images", "sections")
    )
    travelling: dict[str, Any] = dict.fromkeys([*sections, *(_CELL_SETTINGS if from_cells else ())], True)
    travelling |= {"imaging": _IMAGE_SETTINGS} if from_images else {"sections": True} if from_sections else {}
    training: dict[str, Any] = {
        "patients": sorted(map(patient_digest, cohort.patients)),
        "events": int(cohort.outcome.event.sum()),
        "covariates": list(dict.fromkeys(term.feature for term in terms if term.family == CLINICAL)),
        "inputs": describe_inputs(inputs, terms),
        "segmentation": segmentation_of(settings) if from_images else None,
    }
    return FrozenModel(
        model,
        {"binary": cohort.outcome.binary, "unit": cohort.unit, "horizon": cohort.outcome.horizon},
        settings.model_dump(mode="json", include=travelling),
        preparation,
        {family: frozen_state(family, layout) for family in families},
        training,
    )


def freeze_models(settings: Settings, layout: Layout) -> None:
    cohort = Cohort.load(layout)
    training = Training(cohort.inputs(settings.covariates, layout), cohort.outcome, settings)
    shutil.rmtree(layout.model().parent, ignore_errors=True)  # no model of an earlier run may outlive it
    terms, risks, headline = [], {}, None
    for name in cohort.models:
        model = FittedModel.fit(name, training)
        log.info("%s: %s", name, model.status)
        frozen = _freeze(model, cohort, training.inputs, settings, layout)
        frozen.save(layout.model(name))
        headline = frozen if cohort.families and name == cohort.models[0] else headline
        terms += [(name, *term) for term in (model.learner.terms() if model.learner else [])]
        risks[name] = model.predict(training.inputs)
    write_csv(pd.DataFrame(terms, columns=["model", *Term._fields]), layout.model_table("features"))
    fitted = (
        pd.concat(risks, names=["model"]).reset_index("model") if risks else pd.DataFrame(columns=["model"])
    )
    write_csv(fitted, layout.model_table("training_risks"))
    if headline:
        headline.save(layout.model())
    else:
        write_json(
            {"format_version": FORMAT_VERSION, "skipped": "no feature family could be made"}, layout.model()
        )
