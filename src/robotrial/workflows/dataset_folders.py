"""Finding the datasets that a command reads, and giving it a new folder that appears whole or not at all."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from robotrial.datasets import layout
from robotrial.datasets.writer import staging
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied
from robotrial.results.store import FILE_NAME


def find_dataset(folder: str | Path) -> Path:
    """The folder itself, or the dataset of the run in it, as an absolute path."""
    folder = Path(folder).expanduser().absolute()
    if (folder / FILE_NAME).is_file():
        if not (folder / layout.IN_RUN / layout.INFO).is_file():
            command = shlex.join(["robotrial", "resume", str(folder), "--save-lerobot"])
            raise InputError(f"The run {folder} has no dataset. Write it with: {command}")
        return folder / layout.IN_RUN

    if not (folder / layout.INFO).is_file():
        raise InputError(f"{folder} is neither a run nor a dataset. Name a folder with {FILE_NAME} or {layout.INFO}.")
    return folder


@contextmanager
def deriving(output: Path, roots: Sequence[Path], work: str) -> Iterator[Path]:
    """Give a folder to write a dataset into, which appears at `output` if no exception is raised.

    Args:
        output: A folder that is empty or absent.
        roots: The datasets that the new one is made from. None may be written anew meanwhile.
        work: What the errors call the command's work, such as "export".
    """
    _check_output(output, roots, work)
    identities = [_identity(root) for root in roots]
    was_absent = not output.exists()
    try:
        with staging(output) as staged:
            yield staged
            for root, identity in zip(roots, identities, strict=True):
                if _identity(root) != identity:
                    raise InputError(f"{root} was written anew during the {work}. Repeat the command.")
            if list(output.iterdir()) != [staged]:
                raise InputError(f"Other files have appeared in {output} during the {work}. Choose another folder.")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}. Choose another folder.") from error
    finally:
        if was_absent:
            with suppress(OSError):
                output.rmdir()  # This removes it only if a failure has left it empty.


def _check_output(output: Path, roots: Sequence[Path], work: str) -> None:
    for root in roots:
        if output.resolve().is_relative_to(root.resolve()):
            raise InputError(f"{output} lies within the dataset {root}. Choose a folder outside it.")
    if (output / layout.STAGING).exists():
        raise InputError(
            f"Another {work} to {output} is under way or was killed. Delete the folder, or choose another."
        )
    if is_occupied(output):
        raise InputError(f"{output} is not an empty folder. Choose another.")


def _identity(root: Path) -> tuple[int, int] | None:
    """A value that changes whenever a command replaces the dataset, as each writes `meta/info.json` anew."""
    try:
        status = (root / layout.INFO).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns
