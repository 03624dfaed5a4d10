"""The sources of the released commit, to run in this Python's environment in place of today's."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from launching import search_path

COMMIT = "8b7c1f7"

_ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def release_environment(checkout: Path | None) -> Iterator[dict[str, str]]:
    """Yield the variables under which a command runs the release.

    Args:
        checkout: A folder with the commit's files. Without one, they are taken from this clone's history.
    """
    if checkout is not None:
        sources = checkout.resolve() / "src"
        if not (sources / "robotrial").is_dir():  # Python would find today's, and that would be timed.
            raise SystemExit(f"{checkout} has no src/robotrial. Name a checkout of {COMMIT}.")
        yield search_path(sources)
        return

    exported = subprocess.run(["git", "archive", COMMIT, "src"], cwd=_ROOT, stdout=subprocess.PIPE, check=True)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(exported.stdout)) as archive:
            archive.extractall(folder, filter="data")
        yield search_path(Path(folder, "src"))
