"""The command `robotrial report`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from robotrial.cli.parsing import parse
from robotrial.helpers.errors import RobotrialError
from robotrial.helpers.files import is_writable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arguments:
    """Write a run's report.html from its store. The run may be unfinished, or still going."""

    folder: Annotated[Path, tyro.conf.Positional]
    """The run's folder."""
    html: Path | None = None
    """Write the page to this file, and nothing into the run's folder."""
    wandb: bool = False
    """Also log the run to Weights & Biases."""
    wandb_project: str | None = None
    """The W&B project, which implies --wandb. Unset: the run's own."""


def main(arguments: Sequence[str]) -> int:
    """Write the page of the run that the arguments name, log the run to W&B if asked, and return the exit status."""
    parsed = parse("report", Arguments, arguments)

    from robotrial.outputs.report import write_report

    folder = parsed.folder.expanduser()
    destination = parsed.html
    if destination is None and not is_writable(folder):
        destination = Path(f"{folder.resolve().name}_report.html")
        logger.warning("%s is read-only, so the page goes to the working directory. --html names another file.", folder)
    page = write_report(folder, destination)
    print(f"Report: {page}", flush=True)

    if parsed.wandb or parsed.wandb_project:
        from robotrial.outputs.wandb.log import log_run

        problem = log_run(parsed.folder, parsed.wandb_project)
        if problem:
            raise RobotrialError(problem)
    return 0
