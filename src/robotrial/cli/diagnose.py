"""The command `robotrial diagnose`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig


@dataclass(frozen=True)
class Arguments:
    """Find the moment at which each failure was lost, and for a two-level policy, the level to blame.

    It takes the options of `robotrial run`, or first the folder of a run: robotrial diagnose RUN
    Repeat the command to go on.
    """

    budget: int | None = None
    """The most branches to play in all. A failure takes about 50. Unset: as before, at first 20,000."""
    branch_noise: float | None = None
    """Noise on a branch's actions, as a share of their standard deviation. Unset: only if the seed has no effect."""
    config: Path | None = None
    """A TOML file of the options of `robotrial run`. Flags override it."""
    retry_errors: bool = False
    """Also run the trials and branches again that ended in an error."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    names_a_run = bool(arguments) and not arguments[0].startswith("-")
    if not names_a_run:
        parsed, config = parse_run("diagnose", Arguments, arguments, RunConfig(videos="none"))
        return _diagnose(config, parsed, {"videos": config.videos})

    from robotrial.workflows.diagnose.run import stored_options

    folder = Path(arguments[0])
    _, stored = stored_options(folder)
    parsed, config = parse_run("diagnose", Arguments, arguments[1:], stored)
    return _diagnose(folder, parsed, config.changes_from(stored))


def _diagnose(source: RunConfig | Path, parsed: Arguments, options: dict[str, Any]) -> int:
    diagnosis = robotrial.diagnose(
        source,
        budget=parsed.budget,
        branch_noise=parsed.branch_noise,
        retry_errors=parsed.retry_errors,
        progress=True,
        **options,
    )
    return diagnosis.exit_status
