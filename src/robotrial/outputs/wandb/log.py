"""Logging a run folder to Weights & Biases, in a process of its own.

So W&B can hang or crash without harm, and a W&B run that the caller has open is left alone.
"""

import logging
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from robotrial.helpers import extras
from robotrial.helpers.errors import describe
from robotrial.results.store import open_store

logger = logging.getLogger(__name__)

TIMEOUT_S = 900.0
OUTCOME_FILE = "outcome.txt"
"""The file in its scratch folder where the uploading process says where the W&B run is, or what went wrong."""

_CALLERS_VARIABLES = ("WANDB_SERVICE", "WANDB_RUN_ID", "WANDB_RESUME", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")
"""A training job's environment variables, which would make its W&B run and ours one."""


def log_run(folder: str | Path, project: str | None = None, timeout_s: float = TIMEOUT_S) -> str | None:
    """Log a run to W&B. Logging a folder again updates its W&B run.

    Args:
        folder: The run's folder.
        project: The W&B project. Unset: the run's own `--wandb-project`.
        timeout_s: How long the upload may take.

    Returns:
        `None`, or a sentence that says what went wrong. No error is raised.
    """
    try:
        folder = Path(folder).expanduser().absolute()
        extras.require("wandb")
        with open_store(folder) as store:
            project = project or store.header().args.get("wandb_project") or "robotrial"
    except Exception as error:
        return f"Nothing was logged to W&B. {describe(error)}"

    try:
        succeeded, message = _upload_in_subprocess(folder, project, timeout_s)
    except Exception as error:
        succeeded = False
        message = describe(error)

    if succeeded:
        logger.info("%s", message)
        return None
    return (
        f"Logging to W&B failed ({message}). The results are in {folder}. "
        f"To log them later: robotrial report {shlex.quote(str(folder))} --wandb"
    )


def _upload_in_subprocess(folder: Path, project: str, timeout_s: float) -> tuple[bool, str]:
    """Returns whether the upload succeeded, and where the W&B run is or what went wrong."""
    environment = {name: value for name, value in os.environ.items() if name not in _CALLERS_VARIABLES}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)

    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, (folder / "wandb.log").open("w") as log:
        command = [sys.executable, "-P", "-m", "robotrial.outputs.wandb.upload", str(folder), project, scratch]
        try:
            process = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, timeout=timeout_s
            )
        except subprocess.TimeoutExpired:
            return False, f"it did not end within {timeout_s:g} s"

        succeeded = process.returncode == 0
        outcome_path = Path(scratch, OUTCOME_FILE)
        if not outcome_path.is_file():
            return succeeded, f"see {log.name}"
        return succeeded, outcome_path.read_text("utf-8")
