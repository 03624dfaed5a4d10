"""The outcome of the checks of a policy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Status = Literal["passed", "warning", "fault", "skipped", "cut"]


@dataclass(frozen=True)
class Finding:
    """What one check has found."""

    status: Status
    """`skipped` if the check does not apply, and `cut` if the time did not suffice for it."""
    text: str = ""
    """What was seen. For a fault or a warning, also the mend."""


@dataclass(frozen=True)
class PolicyCheck:
    """The outcome of all checks of a policy."""

    findings: dict[str, Finding]
    """By the name of the check."""
    notes: list[str]
    """What the run would say about the policy, such as where a checkpoint's inputs come from."""
    pictures: list[Path]
    """The PNG files of the pictures that the model was sent."""

    @property
    def faults(self) -> dict[str, str]:
        """The text of each fault, by the name of its check."""
        return self.with_status("fault")

    @property
    def warnings(self) -> dict[str, str]:
        """The text of each warning, by the name of its check."""
        return self.with_status("warning")

    @property
    def ok(self) -> bool:
        """Whether no check has found a fault."""
        return not self.faults

    def with_status(self, status: Status) -> dict[str, str]:
        """The text of each finding that has this status, by the name of its check."""
        return {name: finding.text for name, finding in self.findings.items() if finding.status == status}
