"""`robotrial doctor`."""

from collections.abc import Sequence
from dataclasses import dataclass

from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Try each part of robotrial on this machine. The exit status is 1 if an installed part fails."""

    policy: str | None = None
    """Also greet the server at ws://HOST:PORT or gr00t://HOST:PORT."""


def main(arguments: Sequence[str]) -> int:
    parsed = parse("doctor", Arguments, arguments)

    from robotrial.workflows.doctor import FAILED, examine

    failed = False
    for finding in examine(parsed.policy):
        print(f"{finding.status:<8}{finding.part:<16}{finding.detail}", flush=True)
        failed |= finding.status == FAILED
    return int(failed)
