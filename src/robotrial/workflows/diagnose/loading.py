"""Reading a diagnosis from its stores, also while it runs."""

from pathlib import Path

from robotrial.comparison.arms import AS_IS
from robotrial.comparison.blame import Diagnosis
from robotrial.helpers.errors import InputError
from robotrial.results.database import has_store
from robotrial.results.summary import load
from robotrial.workflows.diagnose.branches import read_moments
from robotrial.workflows.diagnose.folder import FILE_NAME, read_outline


def is_diagnosis_folder(folder: Path) -> bool:
    """Whether `robotrial diagnose` has begun in this folder."""
    return (folder / FILE_NAME).is_file()


def load_diagnosis(folder: str | Path) -> Diagnosis:
    """What the diagnosis in this folder has found so far. Until all four arms have begun, it has only the one as is.

    Raises:
        InputError: If the folder holds no diagnosis, or the diagnosed run is gone or has not begun.
    """
    folder = Path(folder).expanduser()
    outline = read_outline(folder)
    if outline is None:
        raise InputError(f"{folder} holds no diagnosis. Make one with: robotrial diagnose RUN")

    folders = outline.folders
    if not all(map(has_store, folders.values())):
        folders = {AS_IS: folders[AS_IS]}
    results = {run_folder: load(run_folder) for run_folder in set(folders.values())}
    runs = {arm: results[run_folder] for arm, run_folder in folders.items()}
    moments = outline.moments or read_moments(folder, folders[AS_IS], outline.search)
    return Diagnosis(folder, runs, outline.notes, moments)
