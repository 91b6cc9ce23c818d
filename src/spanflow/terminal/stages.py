"""A run's jobs, gathered into the stages that a user knows, with an estimate of the time left."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import mean, median

_RULES = {
    "Simulation": "simulate_images",
    "Images": "find_cores register_rounds segment_cells measure_cells summarize_rounds core_file "
    "process_sections summarize_sections",
    "Slides": "prepare_encoder fine_tune_encoder embed_slides embed_labelled_tiles train_tissue_classifier",
    "Cells": "collect_cells prepare_cells",
    "Features": "list_cells measure_biomarkers compare_cores",
    "Validation": "cohort validate_fold evaluate permute permutation_test",
    "Models": "freeze_models predict",
    "Analyses": "",
    "Report": "draw_cores exclusions write_report phenotypes provenance export_anndata export_outlines",
}
_STAGE_OF = {rule: stage for stage, rules in _RULES.items() for rule in rules.split()}
# Snakemake counts the sum, and the rule that only names the targets, among the jobs.
_NO_WORK = ("total", "all")


def stage_of(rule: str) -> str:
    return _STAGE_OF.get(rule, "Features" if rule.endswith("_features") else "Analyses")


class Stages:
    """`jobs` counts those that are due, by rule. Times are in seconds."""

    def __init__(self, jobs: Mapping[str, int], now: float) -> None:
        self._began = now
        self._due = {rule: count for rule, count in jobs.items() if rule not in _NO_WORK}
        self._left = Counter(self._due)
        self._running: dict[int, tuple[str, float]] = {}
        self._took: dict[str, list[float]] = defaultdict(list)
        self.totals = {stage: count for stage in _RULES if (count := self.jobs_left(stage))}

    def _rules(self, stage: str | None) -> Iterable[str]:
        return (rule for rule in self._left if stage in (None, stage_of(rule)))

    def jobs_left(self, stage: str | None = None) -> int:
        return sum(self._left[rule] for rule in self._rules(stage))

    def is_running(self, stage: str) -> bool:
        return any(stage_of(rule) == stage for rule, _ in self._running.values())

    def start(self, job: int, rule: str, now: float) -> None:
        if rule in self._left:
            self._running[job] = (rule, now)

    def fail(self, job: int) -> None:
        self._running.pop(job, None)

    def finish(self, job: int, now: float) -> str | None:
        """Returns the stage that this job completes, if it does."""
        if job not in self._running:
            return None
        rule, started = self._running.pop(job)
        self._took[rule].append(now - started)
        self._left[rule] -= 1
        return None if self.jobs_left(stage_of(rule)) else stage_of(rule)

    def _seconds_a_job(self) -> dict[str, float]:
        """As long as its rule's others took, or else as a middling rule's job, or as its share of a middling rule."""
        usual = {rule: mean(times) for rule, times in self._took.items()}
        middling_job = median(usual.values())
        middling_rule = median(seconds * self._due[rule] for rule, seconds in usual.items())
        return {rule: min(middling_job, middling_rule / jobs) for rule, jobs in self._due.items()} | usual

    def seconds_left(self, now: float, stage: str | None = None) -> float | None:
        """None until a job has ended."""
        if not self._took:
            return None
        a_job = self._seconds_a_job()
        expected = {rule: a_job[rule] for rule in self._rules(stage)}
        spent = [(rule, now - started) for rule, started in self._running.values()]
        work = sum(self._left[rule] * seconds for rule, seconds in expected.items())
        work -= sum(min(seconds, expected.get(rule, 0)) for rule, seconds in spent)
        busy = sum(map(sum, self._took.values())) + sum(seconds for _, seconds in spent)
        side_by_side = min(busy / max(now - self._began, 1e-3), self.jobs_left(stage))
        return work / max(side_by_side, 1)
