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


def worker_folder(run: Path, number: int, seed: int) -> Path:
    """Named as in the exact-replay protocol, but all workers have one seed: a scene never depends on its worker."""
    return run / "workers" / f"worker_{number:02d}_seed_{seed}"


def has_begun(folder: Path) -> bool:
    """Whether it holds a run in which a trial has ended."""
    if not has_store(folder):
        return False
    with open_store(folder) as store:
        return bool(store.outcomes())


def check_folder(folder: Path | None) -> None:
    """A run that ended before its first trial did leaves nothing to lose, so its folder can be used again."""
    if folder is None:
        return
    if has_begun(folder):
        raise InputError(
            f"{folder} is not empty: it holds a run. Choose another --output-dir, "
            f"or finish that run with: robotrial resume {shlex.quote(str(folder))}"
        )
    if not (has_store(folder) or list(folder.glob("*")) == [folder / claim.FILE_NAME]):
        check_empty(folder)


@contextmanager
def new_store(folder: Path | None, name: str) -> Iterator[RunStore]:
    try:
        (folder or _DEFAULT_PARENT).mkdir(parents=True, exist_ok=True)
        if folder is None:
            prefix = f"{datetime.now():%Y%m%d_%H%M%S}_{re.sub(r'[^A-Za-z0-9]+', '_', name)[:60]}"
            folder = _DEFAULT_PARENT / prefix
            try:
                folder.mkdir()
            except FileExistsError:
                folder = Path(tempfile.mkdtemp(prefix=f"{prefix}_", dir=_DEFAULT_PARENT))
    except OSError as error:
        raise InputError(f"Cannot make {error.filename}: {error.strerror}. Choose another --output-dir.") from error
    with open_store(folder, write=True, create=True) as store:
        check_folder(folder)  # Again, now that no other command can write to it.
        yield store
