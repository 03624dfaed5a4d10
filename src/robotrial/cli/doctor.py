"""`robotrial doctor`: say what works on this machine."""

from collections.abc import Sequence
from dataclasses import dataclass

from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Try each part of robotrial on this machine. The exit status is 1 if an installed part fails."""

    policy: str | None = None
    """Also connect to the server at this address, such as ws://HOST:PORT."""


def main(arguments: Sequence[str]) -> int:
    """Print a line for each part as soon as it has been tried. Returns 1 if any failed."""
    parsed = parse("doctor", Arguments, arguments)

    from robotrial.workflows.doctor import FAILED, examine  # After the flags are read, so that --help is quick.

    exit_status = 0
    for finding in examine(parsed.policy):
        print(f"{finding.status:<8}{finding.part:<16}{finding.detail}", flush=True)
        if finding.status == FAILED:
            exit_status = 1
    return exit_status
