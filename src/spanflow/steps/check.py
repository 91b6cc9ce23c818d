"""The input check that comes before any job."""

from pathlib import Path

from spanflow.errors import InputError, Problems
from spanflow.features.registry import FAMILIES
from spanflow.learners.registry import check_model_names
from spanflow.study.cohort import check_enough, check_include, select_patients
from spanflow.study.folder import Study
from spanflow.study.images import check_images
from spanflow.study.own_features import read_own_features
from spanflow.study.sections import check_sections
from spanflow.study.slides import check_slides, slide_patients


def check_study(study: Study, images_exist: bool = True) -> None:
    """Raise an InputError that tells what is wrong with the study, if anything is."""
    settings, problems = study.settings, []
    patients = set(study.cores["patient"]) - {""} if study.source else set()
    if study.source == "images":
        problems += check_images(study, images_exist)
    if study.source == "sections":
        problems += check_sections(study.file("sections"), study.folder, settings)
    if "histology" in study.analyses:
        problems += check_slides(study.file("slides"), study.folder, settings)
        patients.update(slide_patients(study.file("slides")))
    for name, path in study.own_features.items():
        if name in FAMILIES:
            problems.append(InputError(path, f"'{name}' is one of spanflow's families.", "Rename the file."))
        patients.update(read_own_features(path).index)
    if not patients:
        remedy = "Add a cell table, images with a panel.csv, or features/NAME.csv."
        raise InputError(study.folder.resolve(), "holds nothing to analyse.", remedy)
    if problems:
        raise Problems(problems)
    check_model_names(settings)
    if study.clinical and not settings.frozen_model:
        check_include(study.clinical, settings, study.file("clinical"))
        if study.has_outcome:
            selected, _ = select_patients(study.clinical, settings, patients)
            check_enough(study.clinical, selected, study.file("clinical"))


def print_check(folder: Path) -> None:
    check_study(Study.open(folder))
    print("No problems were found.")
