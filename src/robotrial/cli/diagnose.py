"""`robotrial diagnose`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    folder, base = None, RunConfig()
    if arguments and not arguments[0].startswith("-"):
        from robotrial.workflows.diagnose.run import stored_options

        folder, arguments = Path(arguments[0]), arguments[1:]
        base = stored_options(folder)[1]
    parsed, config = parse_run("diagnose", Arguments, arguments, base)
    options: dict[str, Any] = config.changes_from(base) if folder else {}
    result = robotrial.diagnose(folder or config, retry_errors=parsed.retry_errors, progress=True, **options)
    return result.exit_status
