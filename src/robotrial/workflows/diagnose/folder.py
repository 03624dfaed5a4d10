"""The folder of a diagnosis, and `diagnosis.json`, which marks it from the start."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from robotrial.comparison.arms import AS_IS, TITLES
from robotrial.comparison.moments.model import Moments
from robotrial.helpers.documents import opened_document
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied, replacing, writing_to
from robotrial.helpers.formats import to_json
from robotrial.results.store import DIAGNOSIS_FOLDER
from robotrial.workflows.diagnose.branches import SearchSettings

FORMAT_VERSION = 1
FILE_NAME = "diagnosis.json"


@dataclass(frozen=True)
class Outline:
    """What is read of `diagnosis.json`. All else is derived from this and the runs."""

    folders: dict[str, Path]
    """The run folder of each arm."""
    search: SearchSettings = field(default_factory=SearchSettings)
    notes: list[str] = field(default_factory=list)
    """What limits the meaning of the blame."""
    moments: Moments | None = None
    """What the search has found, unless it is under way or was killed. They are read, and not searched again."""


def read_outline(folder: Path) -> Outline | None:
    """The outline of the diagnosis in `folder`, or `None` if that holds none.

    Raises:
        InputError: If `diagnosis.json` is damaged, or from a newer robotrial.
    """
    path = folder / FILE_NAME
    if not path.is_file():
        return None
    with opened_document(path, FORMAT_VERSION, "choose another --output-dir") as content:
        arms = TITLES if len(content["folders"]) > 1 else [AS_IS]
        folders = {arm: (folder / content["folders"][arm]).resolve() for arm in arms}
        search = msgspec.convert(content.get("search", {}), SearchSettings)
        notes = msgspec.convert(content.get("notes_on_blame", []), list[str])
        moments = Moments.from_json(content) if "moments" in content else None
        return Outline(folders, search, notes, moments)


def diagnosed_run(folder: Path) -> Path | None:
    """The folder of the run that is diagnosed in `folder`, or `None` if that holds no diagnosis."""
    outline = read_outline(folder)
    if outline is None:
        return None
    return outline.folders[AS_IS]


def folders_of(folder: Path) -> tuple[Path, Path]:
    """The absolute folders of a run and of its diagnosis, from either. The diagnosis need not exist."""
    folder = folder.expanduser().resolve()
    run = diagnosed_run(folder)
    if run is None:
        return folder, folder / DIAGNOSIS_FOLDER
    return run, folder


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


def write_record(folder: Path, outline: Outline, findings: dict[str, Any]) -> None:
    """Write `diagnosis.json`.

    Args:
        folder: The folder of the diagnosis.
        outline: Its runs' folders are stored as relative paths, so the diagnosis can be moved.
        findings: What `Diagnosis.to_json` gives. It is empty until the arms have run.
    """
    relative_paths = {arm: os.path.relpath(run.resolve(), folder.resolve()) for arm, run in outline.folders.items()}
    content = {
        "format_version": FORMAT_VERSION,
        "folders": relative_paths,
        "search": asdict(outline.search),
        "notes_on_blame": outline.notes,
        **findings,
    }
    with writing_to(folder), replacing(folder / FILE_NAME) as file:
        file.write(to_json(content) + "\n")
