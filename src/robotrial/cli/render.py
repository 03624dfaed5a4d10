"""The command `robotrial render`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Draw camera videos from the recorded states of a run or a dataset. Repeat the command to go on."""

    folder: Annotated[Path, tyro.conf.Positional]
    """The run's or the dataset's folder."""
    episode_indices: str | None = None
    """Which episodes to draw, as "0,3,10-19" or @FILE. Unset: all, and the videos become part of the dataset."""
    policy_seed: tuple[int, ...] = ()
    """Draw only the trials with these seeds."""
    cameras: tuple[str, ...] = ()
    """The cameras to draw, as in front_camera,gripper_camera. Unset: all that a policy sees."""
    image_size: str | None = None
    """The width and height, as in 224x224. Unset: the run's --image-size, else the world's own."""
    num_workers: int | None = None
    """Worker processes. Unset: chosen from the cores."""
    gpus: tuple[int, ...] = ()
    """The GPUs that workers are placed on in turn."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    options = dict(vars(parse("render", Arguments, arguments)))
    rendered = robotrial.render(options.pop("folder"), progress=True, **options)
    folders = sorted({str(video.parents[1]) for video in rendered.videos})
    print(f"Videos: {len(rendered.videos)}, in {' and '.join(folders)}")
    if rendered.dataset is not None:
        print(f"They are now part of the dataset {rendered.dataset}")
    return 0
