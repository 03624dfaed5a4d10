"""`robotrial report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from robotrial.cli.parsing import parse
from robotrial.errors import RobotrialError


@dataclass(frozen=True)
class Arguments:
    """Write a run's report.html from its store. The run may be unfinished, or still going."""

    folder: Annotated[Path, tyro.conf.Positional]
    """The run's folder."""
    wandb: bool = False
    """Also log the run to Weights & Biases."""
    wandb_project: str | None = None
    """The W&B project, which implies --wandb. Unset: the run's own."""


def main(arguments: Sequence[str]) -> int:
    parsed = parse("report", Arguments, arguments)

    from robotrial.report import write_report

    print(f"Report: {write_report(parsed.folder)}", flush=True)
    if parsed.wandb or parsed.wandb_project:
        from robotrial.results.wandb_log import log_run

        if problem := log_run(parsed.folder, parsed.wandb_project):
            raise RobotrialError(problem)
    return 0
