"""Snakemake puts its own packages on a job's path, so a gap in an environment would go unnoticed until it bites."""

import ast
import re
import sys
from functools import cache

import pytest
import yaml
from packaging.requirements import Requirement

from spanflow.catalogue import papers
from spanflow.features.registry import FAMILIES
from spanflow.learners.registry import MODELS
from spanflow.locations import PACKAGE, WORKFLOW

ENVIRONMENTS = sorted((WORKFLOW / "envs").glob("*.yaml"))
RULES = "\n".join(path.read_text() for path in sorted((WORKFLOW / "rules").glob("*.smk")))
# PyPI's name, where it is not conda-forge's or the module's.
PACKAGES = {
    "matplotlib-base": "matplotlib",
    "pytorch": "torch",
    "cv2": "opencv-python-headless",
    "cycler": "matplotlib",
    "google": "protobuf",
    "huggingface_hub": "timm",  # which requires it
    "safetensors": "timm",
    "openslide": "openslide-python",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "pydantic_core": "pydantic",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "sksurv": "scikit-survival",
    "yaml": "pyyaml",
}
NOT_IN_REQUIREMENTS = {"python", "torch", "torchvision", "timm"}
LOADED_BY_NAME = {
    "spanflow.features.registry": [family.module for family in FAMILIES.values()],
    "spanflow.learners.registry": [model.learner.partition(":")[0] for model in MODELS.values()],
    "spanflow.report.questions": [
        name.partition(":")[0] for paper in papers().values() for name in paper.sections
    ],
    "spanflow.check.study": [paper.check.partition(":")[0] for paper in papers().values() if paper.check],
}
# What `job_of` imports only for a script that asks.
ON_DEMAND = {"job.study": "spanflow.study.folder", "job.frozen": "spanflow.validation.frozen"}


def package_of(name):
    return PACKAGES.get(name, name.replace("_", "-"))


def pins(path):
    *conda, last = yaml.safe_load(path.read_text())["dependencies"]
    pairs = (re.split("==?", entry) for entry in [*conda, *last["pip"]] if entry != "pip")
    return {package_of(name): version for name, version in pairs}


def imported(node):
    """Every module that the code may import as it runs, lazily or not."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


@cache
def imports_of(module):
    stem = PACKAGE.parent.joinpath(*module.split("."))
    files = [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
    found = {name for file in files for name in imported(ast.parse(file.read_text()))}
    if module == "spanflow.engine.job":
        found = {name for name in found if not name.startswith(tuple(ON_DEMAND.values()))}
    return found | set(LOADED_BY_NAME.get(module, []))


def packages_reached(script):
    text = script.read_text()
    waiting = [*imported(ast.parse(text)), *(module for use, module in ON_DEMAND.items() if use in text)]
    seen = set()
    while waiting:
        if (module := waiting.pop()) not in seen:
            seen.add(module)
            waiting += imports_of(module) if module.startswith("spanflow") else []
    tops = {module.partition(".")[0] for module in seen}
    return set(map(package_of, tops - {"spanflow", *sys.stdlib_module_names}))


@pytest.mark.parametrize("path", ENVIRONMENTS, ids=lambda path: path.stem)
def test_pins_are_in_step_with_the_requirements(path):
    versions = pins(path)
    lines = re.findall(r"^\w.*", (WORKFLOW / "requirements.txt").read_text(), re.MULTILINE)
    python = {"python_full_version": f"{versions['python']}.0", "python_version": versions["python"]}
    wanted = [r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(python)]
    required = {requirement.name: str(requirement.specifier).removeprefix("==") for requirement in wanted}
    nearest = set(re.findall(r"- ([\w-]+)=\S+ +# nearest", path.read_text()))
    differing = {name for name in set(versions) - NOT_IN_REQUIREMENTS if versions[name] != required[name]}
    assert differing == nearest
    assert yaml.safe_load(path.read_text())["channels"] == ["conda-forge"]


@pytest.mark.parametrize("path", ENVIRONMENTS, ids=lambda path: path.stem)
def test_an_environment_has_all_that_its_rules_import(path):
    encoder = path.name if path.stem.startswith("histology") else "histology.yaml"
    rules = re.sub(r"(conda:\s+)ENCODER_ENV", rf'\1"../envs/{encoder}"', RULES)
    pairs = re.findall(
        r'conda:\s+"\.\./envs/([\w-]+\.yaml)".*?"\.\./(workflow/scripts/\w+\.py)"', rules, re.DOTALL
    )
    assert len(pairs) == RULES.count("script:"), "a rule has a script and no environment"
    scripts = [WORKFLOW / script for environment, script in pairs if environment == path.name]
    assert scripts
    lacking = {script.name: packages_reached(script) - set(pins(path)) for script in scripts}
    assert {name: packages for name, packages in lacking.items() if packages} == {}


def test_the_gpu_environment_is_the_other_with_pytorch_from_pypi():
    """From conda-forge, a machine without a driver would get the CPU's build."""
    cpu, gpu = (WORKFLOW / "envs" / name for name in ("histology.yaml", "histology-gpu.yaml"))
    assert pins(cpu).items() <= pins(gpu).items()
    *conda, last = yaml.safe_load(gpu.read_text())["dependencies"]
    assert not [entry for entry in conda if re.search("torch|timm", entry)]
    assert f"torch=={pins(cpu)['torch']}" in last["pip"]
