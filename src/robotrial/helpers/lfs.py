"""Git LFS pointers: the short texts that stand in for large files in a clone that has not fetched them."""

from pathlib import Path

from robotrial.helpers.errors import InputError

_POINTER_START = b"version https://git-lfs.github.com/spec/"


def is_pointer(path: Path) -> bool:
    """Whether a file is a pointer. One that cannot be read is not, as its reader has the better message."""
    try:
        if not path.is_file():  # Reading from a pipe would use up its content.
            return False
        with path.open("rb") as file:
            return file.read(len(_POINTER_START)) == _POINTER_START
    except OSError:
        return False


def pointer_message(path: Path) -> str:
    """The error message for a file that is a pointer."""
    return (
        f"{path} is a Git LFS pointer, not the file itself. "
        "Fetch the files with `git lfs install && git lfs pull` in that clone, or download them again."
    )


def refuse_pointer(path: Path) -> None:
    """Raise `InputError` if a file is a pointer."""
    if is_pointer(path):
        raise InputError(pointer_message(path))
