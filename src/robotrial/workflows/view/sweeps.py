"""Which runs the page of a sweep compares, also while the sweep goes on."""

from pathlib import Path

from robotrial.comparison.serialization import FORMAT_VERSION
from robotrial.helpers.documents import opened_document
from robotrial.workflows import checkpoints
from robotrial.workflows.view.reading import is_run, read_header

_COMPARISON = "comparison.json"


def is_sweep_folder(folder: Path) -> bool:
    """Whether a sweep has been started in this folder."""
    return (folder / checkpoints.FILE_NAME).is_file()


def runs_of_sweep(folder: Path) -> list[Path]:
    """The folders of a sweep's runs, begun or not, with the baseline first.

    They are those of its last comparison, and then those that have been enrolled after them.
    """
    enrolled = [folder / name for name in checkpoints.read_run_names(folder).values()]
    compared = _compared_runs(folder)
    last_place = max((enrolled.index(run) for run in compared if run in enrolled), default=-1)
    return compared + enrolled[last_place + 1 :]


def _compared_runs(folder: Path) -> list[Path]:
    """The runs of `comparison.json`. It names the sweep's own by where they were, and they may have moved since."""
    path = folder / _COMPARISON
    if not path.is_file():
        return []
    with opened_document(path, FORMAT_VERSION, "delete it") as content:
        baseline, *candidates = [Path(entry["folder"]) for entry in content["runs"]]
        former_folder = candidates[0].parent

    runs = [folder / run.name for run in candidates]
    if baseline.parent == former_folder:
        return [folder / baseline.name, *runs]
    if not baseline.is_absolute() and is_run(runs[0]):
        baseline = Path(read_header(runs[0]).working_directory) / baseline
    return [baseline, *runs]
