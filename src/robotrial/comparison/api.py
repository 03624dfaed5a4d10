"""Comparing runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from robotrial.comparison.model import Comparison


def compare(
    folders: Sequence[str | Path],
    *,
    force: bool = False,
    names: Sequence[str] = (),
    labels: Sequence[Mapping[str, object]] = (),
) -> Comparison:
    """`names` and `labels` have one entry for each folder."""
    raise NotImplementedError
