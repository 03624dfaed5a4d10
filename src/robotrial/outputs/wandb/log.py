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
_CALLERS_RUN = ("WANDB_SERVICE", "WANDB_RUN_ID", "WANDB_RESUME", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")
"""A training job's variables, which would make its run and ours one."""


def log_run(folder: str | Path, project: str | None = None, timeout_s: float = TIMEOUT_S) -> str | None:
    """Returns what went wrong, if anything did. Logging a folder again updates its W&B run.

    Args:
        project: Unset: the run's own `--wandb-project`.
    """
    try:
        folder = Path(folder).expanduser().absolute()
        extras.require("wandb")
        with open_store(folder) as store:
            project = project or store.header().args.get("wandb_project") or "robotrial"
    except Exception as error:
        return f"Nothing was logged to W&B. {describe(error)}"
    try:
        done, words = _upload(folder, project, timeout_s)
    except Exception as error:
        done, words = False, describe(error)
    if done:
        logger.info("%s", words)
        return None
    return (
        f"Logging to W&B failed ({words}). The results are in {folder}. "
        f"To log them later: robotrial report {shlex.quote(str(folder))} --wandb"
    )


def _upload(folder: Path, project: str, timeout_s: float) -> tuple[bool, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _CALLERS_RUN}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, (folder / "wandb.log").open("w") as log:
        command = [sys.executable, "-P", "-m", "robotrial.outputs.wandb.upload", str(folder), project, scratch]
        try:
            ended = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, timeout=timeout_s
            )
        except subprocess.TimeoutExpired:
            return False, f"it did not end within {timeout_s:g} s"
        outcome = Path(scratch, "outcome.txt")
        return ended.returncode == 0, outcome.read_text("utf-8") if outcome.is_file() else f"see {log.name}"
