"""Choosing and claiming the folder of a new run."""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import check_empty
from robotrial.results import claim
from robotrial.results.database import has_store
from robotrial.results.store import RunStore, open_store

_DEFAULT_PARENT = Path("runs")
_MAX_NAME_LENGTH = 60


def worker_folder(run: Path, number: int, seed: int) -> Path:
    """The folder of a worker's logs, within the run folder `run`.

    It is named as in the exact-replay protocol, but all workers have one seed: a scene never depends on its worker.
    """
    return run / "workers" / f"worker_{number:02d}_seed_{seed}"


def worker_log(run: Path, number: int, seed: int) -> Path:
    """The file that gets all that a worker prints."""
    return worker_folder(run, number, seed) / "worker.log"


def has_begun(folder: Path) -> bool:
    """Whether a folder holds a run in which a trial has ended."""
    if not has_store(folder):
        return False
    with open_store(folder) as store:
        return bool(store.outcomes())


def check_folder(folder: Path | None) -> None:
    """Refuse an `--output-dir` that is in use.

    A run that ended before its first trial did leaves nothing to lose, so its folder can be used again.
    """
    if folder is None:
        return
    if has_begun(folder):
        raise InputError(
            f"{folder} is not empty: it holds a run. Choose another --output-dir, "
            f"or finish that run with: robotrial resume {shlex.quote(str(folder))}"
        )
    if has_store(folder):
        return

    holds_only_a_claim = list(folder.glob("*")) == [folder / claim.FILE_NAME]
    if not holds_only_a_claim:
        check_empty(folder)


@contextmanager
def new_store(folder: Path | None, name: str) -> Iterator[RunStore]:
    """Make the folder of a new run, and open its store for writing.

    Args:
        folder: The run's folder. Unset: a new one under `runs/`.
        name: The run's name, after which a new folder is named.

    Raises:
        InputError: If the folder cannot be made or is in use.
    """
    folder = make_folder(folder, name)
    with open_store(folder, write=True, create=True) as store:
        check_folder(folder)  # Again, now that no other command can write to it.
        yield store


def make_folder(folder: Path | None, name: str, flag: str = "--output-dir") -> Path:
    """Make the folder that `flag` has named, or else a new one under `runs/`, which is named after `name`."""
    try:
        if folder is None:
            return _make_default_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {error.filename}: {error.strerror}. Choose another {flag}.") from error
    return folder


def _make_default_folder(run_name: str) -> Path:
    """Make a folder that is named after the time and the run, with a random suffix if that name is taken."""
    _DEFAULT_PARENT.mkdir(parents=True, exist_ok=True)
    safe_name = re.sub(r"[^A-Za-z0-9]+", "_", run_name)[:_MAX_NAME_LENGTH]
    folder = _DEFAULT_PARENT / f"{datetime.now():%Y%m%d_%H%M%S}_{safe_name}"
    try:
        folder.mkdir()
    except FileExistsError:
        return Path(tempfile.mkdtemp(prefix=f"{folder.name}_", dir=_DEFAULT_PARENT))
    return folder
