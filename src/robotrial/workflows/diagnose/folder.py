"""The folder of a diagnosis, and `diagnosis.json`, which marks it from the start."""

import json
import os
from pathlib import Path
from typing import Any

from robotrial.comparison.arms import AS_IS
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied, read_text, replacing, writing_to
from robotrial.helpers.formats import to_json

FORMAT_VERSION = 1
FILE_NAME = "diagnosis.json"


def diagnosed_run(folder: Path) -> Path | None:
    """The folder of the run that is diagnosed in `folder`, or `None` if that holds no diagnosis.

    Raises:
        InputError: If `diagnosis.json` is damaged, or from a newer robotrial.
    """
    path = folder / FILE_NAME
    if not path.is_file():
        return None
    try:
        content = json.loads(read_text(path, limit_mb=2000))
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer robotrial. Upgrade to read it.")
        return (folder / content["folders"][AS_IS]).resolve()
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Copy it again, or choose another --output-dir.") from error


def check_free(folder: Path, run: Path) -> None:
    """Raise `InputError` unless `folder` is empty, or already holds the diagnosis of the run in `run`."""
    earlier_run = diagnosed_run(folder)
    if earlier_run is None and is_occupied(folder):
        raise InputError(
            f"{folder} is neither empty nor a diagnosis's folder. Choose another --output-dir. "
            "To diagnose a run that exists, name its folder first: robotrial diagnose RUN"
        )
    if earlier_run is not None and earlier_run != run.resolve():
        raise InputError(f"{folder} holds the diagnosis of {earlier_run}. Choose another --output-dir.")


def write_record(folder: Path, runs: dict[str, Path], findings: dict[str, Any]) -> None:
    """Write `diagnosis.json`.

    Args:
        folder: The folder of the diagnosis.
        runs: The run folder of each arm. It is stored as a relative path, so the diagnosis can be moved.
        findings: What `Diagnosis.to_json` gives. It is empty until the arms have run.
    """
    relative_paths = {arm: os.path.relpath(run.resolve(), folder.resolve()) for arm, run in runs.items()}
    content = {"format_version": FORMAT_VERSION, "folders": relative_paths, **findings}
    with writing_to(folder), replacing(folder / FILE_NAME) as file:
        file.write(to_json(content) + "\n")
