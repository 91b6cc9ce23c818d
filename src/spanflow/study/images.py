"""Checks of a study's multiplexed images that need only the panel and the files' headers."""

from spanflow.errors import InputError
from spanflow.study.folder import Study


def check_images(study: Study, files_exist: bool = True) -> list[InputError]:
    """`files_exist` is false for the default demo, whose images a rule has yet to simulate."""
    panel, problems = study.file("panel"), []
    if study.settings.pixel_size_um is None:
        problems.append(InputError("config.yaml", "images need a pixel size.", "Set `pixel_size_um`."))
    for number in sorted({channel.round for channel in study.panel}):
        if not any(channel.role == "nuclear" and channel.round == number for channel in study.panel):
            remedy = "Give its nuclear stain the role `nuclear`."
            problems.append(InputError(panel, f"round {number} has no nuclear channel.", remedy))
    for pattern in dict.fromkeys(channel.file for channel in study.panel) if files_exist else ():
        if not any((study.folder / pattern.replace("{core}", core)).exists() for core in study.cores.index):
            remedy = "Correct the pattern; {core} stands for the names in cores.csv."
            problems.append(InputError(panel, f"no core has a file '{pattern}'.", remedy))
    return problems
