"""Copying a dataset into the format that another trainer reads."""

import logging
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robotrial.datasets import exporting, layout
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.datasets.metadata import MALFORMED
from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.workflows.dataset_folders import deriving, find_dataset

logger = logging.getLogger(__name__)

_WRITERS = {"v2.1": exporting.write_v21}


@dataclass(frozen=True)
class Exported:
    """What `export` has written."""

    folder: Path
    num_episodes: int
    num_frames: int
    cameras: tuple[str, ...]
    """The cameras that have videos."""


def export(source: str | Path, output: str | Path, /, *, format: str = "v2.1") -> Exported:
    """Copy a dataset that robotrial wrote into another format, as `robotrial export` does.

    The copy appears whole or not at all, and shares no file with the source.

    Args:
        source: The folder of a dataset, or of a run that has one.
        output: The new folder, which must be empty or absent.
        format: `v2.1` is the version of LeRobot's format that openpi and GR00T read.

    Raises:
        InputError: For bad input, for a damaged dataset, and if the output cannot be written.
    """
    if format not in _WRITERS:
        raise unknown("format", format, _WRITERS)
    root = find_dataset(source)
    output = Path(output).expanduser().absolute()

    with deriving(output, [root], "export") as staged:
        provenance = _read_provenance(root)
        dataset = LeRobotDataset(root, wanted=lambda column: False)
        try:
            _WRITERS[format](dataset, staged)
        except MALFORMED as error:
            raise InputError(f"{root / 'meta'} is damaged ({describe(error)}). Copy the dataset again.") from error

    _warn_of_flaws(provenance, source)
    cameras = tuple(provenance.get("videos", ()))
    return Exported(output, dataset.info["total_episodes"], dataset.info["total_frames"], cameras)


def _read_provenance(root: Path) -> dict[str, Any]:
    """The provenance of a dataset that can be exported."""
    provenance = layout.own_provenance(root)
    if provenance:
        return provenance

    path = root / layout.PROVENANCE
    if path.is_file() and layout.read_json(path).get("format") == exporting.FORMAT:
        raise InputError(f"{root} is an export already. Name the dataset that it was made from.")
    command = shlex.join(["robotrial", "merge", str(root), "--output-dir", "COPY"])
    raise InputError(
        f"{root} has no {layout.PROVENANCE} of robotrial's. Name a dataset that robotrial wrote, or make one: {command}"
    )


def _warn_of_flaws(provenance: dict[str, Any], source: str | Path) -> None:
    """Say what makes the source, and so its copy, unfit for training."""
    if provenance["format_version"] < 2:
        logger.warning(
            "The dataset has format version 1: each episode's last row has zeros for its action, and in the blocks "
            "world the column action is relative. Before training, write it anew, with robotrial resume for a run."
        )

    looks = provenance.get("videos", {}).values()
    command = shlex.join(["robotrial", "render", str(source)])
    if not looks:
        logger.warning("The dataset has no camera videos. If its world can draw them, first run: %s", command)
    elif any(look.startswith(layout.preview_folder(None)) for look in looks):
        logger.warning("Some videos are only previews. If its world can draw the cameras, first run: %s", command)
