"""The command `robotrial diagnose`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig


@dataclass(frozen=True)
class Arguments:
    """Replace each level of a policy by its oracle, and blame each failure. Repeat the command to go on.

    It takes the options of `robotrial run`, or first the folder of a run: robotrial diagnose RUN
    """

    config: Path | None = None
    """A TOML file of the options of `robotrial run`. Flags override it."""
    retry_errors: bool = False
    """Also run the trials again that ended in an error."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    names_a_run = bool(arguments) and not arguments[0].startswith("-")
    if not names_a_run:
        parsed, config = parse_run("diagnose", Arguments, arguments, RunConfig())
        return robotrial.diagnose(config, retry_errors=parsed.retry_errors, progress=True).exit_status

    from robotrial.workflows.diagnose.run import stored_options

    folder = Path(arguments[0])
    _, stored = stored_options(folder)
    parsed, config = parse_run("diagnose", Arguments, arguments[1:], stored)
    changes = config.changes_from(stored)
    return robotrial.diagnose(folder, retry_errors=parsed.retry_errors, progress=True, **changes).exit_status
