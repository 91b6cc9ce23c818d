"""The models: each is a learner with its options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from spanflow.errors import InputError, choices
from spanflow.settings import Settings

if TYPE_CHECKING:
    from spanflow.learners.base import Learner


@dataclass(frozen=True)
class Model:
    """`family` is the one that it needs, or "any". `learner` is a class's path, imported only when it is used."""

    description: str
    learner: str
    family: str | None
    options: Mapping[str, Any] = field(default_factory=dict)
    needs_times: bool = False

    def load(self) -> "type[Learner]":
        module, _, name = self.learner.rpartition(".")
        learner: type[Learner] = getattr(import_module(module), name)
        return learner


_COMBINED, _SPAN = "spanflow.learners.combined.CombinedModel", "spanflow.learners.span.SpanModel"
_PHENES = "spanflow.learners.phenes.PhenesModel"
_CLASSIFIERS = {
    "clustering": "hierarchical clustering",
    "bayes": "naive Bayes",
    "cart": "a decision tree",
    "knn": "nearest neighbours",
    "linear": "a linear model",
    "svm_linear": "a linear support vector machine",
    "svm_rbf": "an RBF support vector machine",
}
_CLINICAL = {"clinical": True}

MODELS = {
    "combined": Model("All feature families", _COMBINED, "any"),
    "combined+clinical": Model("All feature families and the covariates", _COMBINED, "any", _CLINICAL),
    "clinical": Model("The covariates alone", "spanflow.learners.linear.LinearModel", None, _CLINICAL),
    "span": Model("SpAn: means and correlations in three domains", _SPAN, "span"),
    "span+clinical": Model("SpAn and the covariates", _SPAN, "span", _CLINICAL),
    "span_no_domains": Model(
        "SpAn on whole cores", _SPAN, "span_whole", {"family": "span_whole", "domains": ["whole"]}
    ),
    "intensity": Model("SpAn's mean intensities alone", _SPAN, "span", {"kind": "mean"}),
    "intensity+clinical": Model(
        "Mean intensities and the covariates", _SPAN, "span", {"kind": "mean"} | _CLINICAL
    ),
    "span_epithelial": Model("SpAn's epithelial domain", _SPAN, "span", {"domains": ["epithelial"]}),
    "span_stromal": Model("SpAn's stromal domain", _SPAN, "span", {"domains": ["stromal"]}),
    "span_epithelial_stromal": Model(
        "SpAn's epithelial-stromal domain", _SPAN, "span", {"domains": ["epithelial_stromal"]}
    ),
    "heterogeneity": Model(
        "Cut-offs on marker heterogeneity",
        "spanflow.learners.heterogeneity.HeterogeneityModel",
        "heterogeneity",
        needs_times=True,
    ),
    "phenes": Model("Tissue Phenomics: the best phene's threshold", _PHENES, "phenes"),
    **{
        f"phenes_{kind}": Model(f"Selected phenes, by {text}", _PHENES, "phenes", {"classifier": kind})
        for kind, text in _CLASSIFIERS.items()
    },
    "crcnet": Model("CRCNet, on H&E tiles", "spanflow.learners.crcnet.CrcNetModel", "histology"),
}


def check_model_names(settings: Settings) -> None:
    named = {
        "headline": [settings.headline or "combined"],
        "validation.models": settings.validation.models or [],
    }
    for key, names in named.items():
        for name in set(names) - set(MODELS):
            raise InputError(
                "config.yaml", f"there is no model '{name}'.", choices(name, MODELS), f"setting `{key}`"
            )


def headline_for(families: Collection[str], settings: Settings) -> str:
    """It follows from the kinds of input, never from a score. Of H&E slides, `combined` sees only tissue shares."""
    return settings.headline or ("crcnet" if list(families) == ["histology"] else "combined")


def models_for(families: Collection[str], settings: Settings, binary: bool) -> list[str]:
    """The wanted models whose inputs exist, with the headline first."""
    wanted = [
        headline_for(families, settings),
        *(MODELS if settings.validation.models is None else settings.validation.models),
    ]
    available = {None, *families, *(["any"] if families else [])}
    return [
        name
        for name in dict.fromkeys(wanted)
        if MODELS[name].family in available
        and (settings.covariates or not MODELS[name].options.get("clinical"))
        and not (binary and MODELS[name].needs_times)
    ]
