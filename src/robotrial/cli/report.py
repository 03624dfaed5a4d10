"""The command `robotrial report`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from robotrial.cli.parsing import parse
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.helpers.files import is_writable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arguments:
    """Write a run's report.html from its store, or that of a stress test. A run may be unfinished, or still going."""

    folder: Annotated[Path, tyro.conf.Positional]
    """The folder of a run, or of a stress test."""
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
    from robotrial.workflows.stress.request import is_stress_folder

    folder = parsed.folder.expanduser()
    destination = parsed.html
    if destination is None and not is_writable(folder):
        destination = Path(f"{folder.resolve().name}_report.html")
        logger.warning("%s is read-only, so the page goes to the working directory. --html names another file.", folder)

    logs_to_wandb = parsed.wandb or bool(parsed.wandb_project)
    if not is_stress_folder(folder):
        page = write_report(folder, destination)
    elif logs_to_wandb:
        raise InputError(f"W&B takes one run, and {folder} is a stress test. Name the folder of one of its levels.")
    else:
        page = _write_stress_page(folder, destination)
    print(f"Report: {page}", flush=True)

    if logs_to_wandb:
        from robotrial.outputs.wandb.log import log_run

        problem = log_run(parsed.folder, parsed.wandb_project)
        if problem:
            raise RobotrialError(problem)
    return 0


def _write_stress_page(folder: Path, destination: Path | None) -> Path:
    from robotrial.outputs.stress.page import write_page  # A run's page does without SciPy.
    from robotrial.workflows.stress.course import load_stress

    return write_page(load_stress(folder), destination)
