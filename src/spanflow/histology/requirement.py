"""H&E slides need PyTorch, which the rest of the product does without."""

from importlib.util import find_spec

from spanflow.errors import InputError


def has_pytorch() -> bool:
    return all(find_spec(package) for package in ("torch", "timm"))


def no_pytorch() -> InputError:
    return InputError(
        "slides.csv",
        "H&E slides need PyTorch and timm, which are not installed.",
        "Run with `--sdm conda`, or install spanflow with its `histology` extra. To go without the slides, leave "
        "histology out of `analyses`.",
    )
