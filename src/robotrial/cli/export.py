"""The command `robotrial export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import robotrial
from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Copy a dataset that robotrial wrote, with its videos, into the format that openpi and GR00T read."""

    source: Annotated[Path, tyro.conf.Positional]
    """The folder of the dataset, or of a run."""
    output: Annotated[Path, tyro.conf.Positional]
    """The new folder, which must be empty or absent."""
    format: Literal["v2.1"] = "v2.1"
    """The version of LeRobot's format."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    parsed = parse("export", Arguments, arguments)
    exported = robotrial.export(parsed.source, parsed.output, format=parsed.format)
    print(f"LeRobot {parsed.format} dataset: {exported.folder}")
    print(f"Episodes: {exported.num_episodes}. Frames: {exported.num_frames}. Cameras: {len(exported.cameras)}.")
    return 0
