"""What happens once, as the Snakefile is read, and as the first job is about to start."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.settings.enums import PersistenceBackend

from spanflow.check.study import check_study
from spanflow.engine.forks import fork_jobs
from spanflow.engine.recovery import claim_study
from spanflow.engine.reruns import Reruns
from spanflow.engine.scheduling import calm_the_scheduler
from spanflow.errors import InputError
from spanflow.layout import Layout
from spanflow.locations import SNAKEFILE
from spanflow.steps.plan import Plan
from spanflow.validation.verdict import verdict_text


@dataclass(frozen=True)
class Run:
    workflow: Any
    plan: Plan
    layout: Layout

    @property
    def outputs(self) -> set[Path]:
        """All that the targets rest on. After a run that went well, these are up to date."""
        return {Path(file) for job in self.workflow.dag.jobs for file in job.output}


# The run of this process, once its Snakefile is read. The terminal tells its results.
STARTED: list[Run] = []


def only_target_is(rule: str, workflow: Any) -> bool:
    """Snakemake tells a workflow its targets only after the Snakefile is read, so they are taken from the command."""
    cli = sys.modules.get("snakemake.cli")
    if not (cli and rule in sys.argv and Path(workflow.main_snakefile).resolve() == SNAKEFILE):
        return False
    return bool(cli.get_argument_parser().parse_known_args(sys.argv[1:])[0].targets == [rule])


def start_run(workflow: Any, plan: Plan, layout: Layout) -> Reruns:
    """A cluster's nodes read the Snakefile too, and do none of this again."""
    in_conda = bool(workflow.deployment_settings and workflow.deployment_settings.deployment_method)
    reruns = Reruns(plan.study.settings, layout, in_conda)
    if workflow.is_main_process:
        if workflow.workflow_settings.persistence_backend != PersistenceBackend.FILE:
            cause = "spanflow cannot recover from a killed run with Snakemake's records in a database."
            raise InputError("--persistence-backend", cause, "Leave this option out.")
        check_study(plan.study, images_exist=not plan.demo)
        if not workflow.output_settings.dryrun:
            claim_study(Path(), layout.results)
        reruns.install()
        STARTED.append(Run(workflow, plan, layout))
        fork_jobs(workflow)
        calm_the_scheduler()
    return reruns


def before_jobs(workflow: Any, reruns: Reruns) -> set[Path]:
    """Returns the outputs that are about to be made."""
    jobs = list(workflow.dag.needrun_jobs())
    if workflow.touch:
        reruns.vouch_for(jobs)
        return set()
    due = {Path(file) for job in jobs for file in job.output}
    # Should this run fail, an earlier one's conclusions must not pass for its own.
    for endpoint in (None, *reruns.settings.endpoints):
        for file in due & reruns.layout.for_endpoint(endpoint).conclusions:
            file.unlink(missing_ok=True)
    return due


def tell_verdicts(made: set[Path], reruns: Reruns) -> None:
    """Only those that this run made or reported, since another may be out of date."""
    for endpoint in (None, *reruns.settings.endpoints):
        layout = reruns.layout.for_endpoint(endpoint)
        if made & {layout.verdict, layout.report}:
            print(verdict_text(layout))
