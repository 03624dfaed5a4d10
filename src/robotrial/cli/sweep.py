"""`robotrial sweep`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, cast

import tyro

import robotrial
from robotrial.cli.parsing import configured, parse
from robotrial.comparison.checkpoints import SweepConfig


@dataclass(frozen=True)
class Arguments:
    """Run several checkpoints under one protocol, and compare them. Repeat the command to go on, or to add more."""

    checkpoints: Annotated[list[str], tyro.conf.Positional]
    """Each takes the place of {checkpoint} in --serve. Without --serve, each is a value of --policy."""
    run: Annotated[SweepConfig, tyro.conf.arg(name="")]
    config: Path | None = None
    """A TOML file of the options of `robotrial run`. Flags override it."""
    retry_errors: bool = False
    """Also run the trials again that ended in an error."""


def main(arguments: Sequence[str]) -> int:
    base = cast(SweepConfig, configured(arguments, SweepConfig()))
    parsed = parse("sweep", Arguments, arguments, Arguments([], base))
    return robotrial.sweep(parsed.checkpoints, parsed.run, retry_errors=parsed.retry_errors, progress=True).exit_status
