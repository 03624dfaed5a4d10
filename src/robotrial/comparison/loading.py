"""From a folder to its trials."""

from pathlib import Path

from robotrial.comparison.model import Run


def load_run(path: str | Path) -> Run:
    """A run folder, or results made without robotrial. `Run.means()` gives its per-scene outcomes."""
    raise NotImplementedError
