"""The command `robotrial sweep`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.workflows.checkpoints import SweepConfig


@dataclass(frozen=True)
class Arguments:
    """Run several checkpoints under one protocol, and compare them. Repeat the command to go on, or to add more."""

    checkpoints: Annotated[list[str], tyro.conf.Positional] = field(default_factory=list)
    """Each takes the place of {checkpoint} in --serve. Without --serve, each is a value of --policy."""
    config: Path | None = None
    """A TOML file of the options of `robotrial run`. Flags override it."""
    retry_errors: bool = False
    """Also run the trials again that ended in an error."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    parsed, config = parse_run("sweep", Arguments, arguments, SweepConfig())
    return robotrial.sweep(parsed.checkpoints, config, retry_errors=parsed.retry_errors, progress=True).exit_status
