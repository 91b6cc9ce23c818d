"""What the workflow needs to know of a job on serial sections. It is quick to import."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spanflow.fingerprint import file_stamps
from spanflow.histology.ihc_stains import SerialSection


@dataclass(frozen=True)
class SectionJob:
    """`cores` are a batch, or one wildcard."""

    all_stacks: Mapping[str, Sequence[SerialSection]]
    cores: Sequence[str]

    def _own(self, wildcards: Any) -> dict[str, Sequence[SerialSection]]:
        return {name: self.all_stacks[name] for name in (wildcards.get("core", core) for core in self.cores)}

    def stacks(self, wildcards: Any) -> dict[str, list[dict[str, Any]]]:
        """The job's own rows of the sheet, so that a change to one stack reruns no other job."""
        return {core: [asdict(section) for section in stack] for core, stack in self._own(wildcards).items()}

    def inputs(self, wildcards: Any) -> list[str]:
        """A missing slide is no input: its stack is recorded as bad, and reruns once the file is there."""
        files = (
            file for stack in self._own(wildcards).values() for section in stack for file in section.files
        )
        return [file for file in files if Path(file).exists()]

    def stamps(self, wildcards: Any) -> list[str]:
        return file_stamps(*self.inputs(wildcards))
