"""The folder of a diagnosis, and `diagnosis.json`, which marks it from the start."""

import json
import os
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied, read_text, replacing, writing_to
from robotrial.helpers.formats import to_json
from robotrial.workflows.diagnose.arms import AS_IS

FORMAT_VERSION = 1
FILE_NAME = "diagnosis.json"


def diagnosed_run(folder: Path) -> Path | None:
    """The run that is diagnosed in this folder, if it is a diagnosis's."""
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
    if (earlier := diagnosed_run(folder)) is None:
        if is_occupied(folder):
            raise InputError(
                f"{folder} is neither empty nor a diagnosis's folder. Choose another --output-dir. "
                "To diagnose a run that exists, name its folder first: robotrial diagnose RUN"
            )
    elif earlier != run.resolve():
        raise InputError(f"{folder} holds the diagnosis of {earlier}. Choose another --output-dir.")


def write_record(folder: Path, runs: dict[str, Path], findings: dict[str, Any]) -> None:
    folders = {arm: os.path.relpath(run.resolve(), folder.resolve()) for arm, run in runs.items()}
    with writing_to(folder), replacing(folder / FILE_NAME) as file:
        file.write(to_json({"format_version": FORMAT_VERSION, "folders": folders, **findings}) + "\n")
