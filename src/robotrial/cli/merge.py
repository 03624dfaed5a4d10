"""The command `robotrial merge`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Write the episodes of several datasets, in the order given, as one LeRobot dataset to train on."""

    datasets: Annotated[list[Path], tyro.conf.Positional]
    """The folders of the datasets, or of runs. One that is named twice counts twice."""
    output_dir: Path
    """The new folder, which must be empty or absent."""
    max_frames: int | None = None
    """Stop before the first episode with which the dataset would have more frames. Unset: take all."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    parsed = parse("merge", Arguments, arguments)
    merged = robotrial.merge(*parsed.datasets, output_dir=parsed.output_dir, max_frames=parsed.max_frames)

    print(f"{'Episodes':>8}  {'Frames':>9}  Source")
    for given, share in zip(parsed.datasets, merged.sources, strict=True):
        print(f"{share.num_episodes:>8}  {share.num_frames:>9}  {given}")
    print(f"{merged.num_episodes:>8}  {merged.num_frames:>9}  in all")
    print(f"Dataset: {merged.folder}")
    return 0
