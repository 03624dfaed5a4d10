"""`robotrial recover`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Write the oracle's demonstrations from failure states as a LeRobot dataset. Repeat the command to go on."""

    source: Annotated[Path, tyro.conf.Positional]
    """A folder of `robotrial capture`, or a run, whose failed trials are taken at their last state."""
    output_dir: Path
    """The dataset's folder."""
    cameras: bool = True
    """Draw the camera videos. `robotrial render` can add them later."""
    image_size: str | None = None
    """The width and height of the videos, as in 224x224. Unset: 640x360."""
    episode_length_s: float = 120.0
    """The oracle's time limit, in simulated seconds."""
    go_home: bool = False
    """The oracle leaves the front camera's view of the table after each skill that ends empty-handed."""
    num_workers: int | None = None
    """Worker processes. Unset: chosen from the cores."""


def main(arguments: Sequence[str]) -> int:
    parsed = parse("recover", Arguments, arguments)
    result = robotrial.recover(**vars(parsed), progress=True)

    from robotrial.workflows.recover import FILE_NAME
    from robotrial.worlds.blocks.recovery.screening import RULE

    counts = result.counts
    for state in result.states:
        if state.reason:
            remark = f" Unreachable: {state.unreachable}." if state.unreachable else ""
            print(f"State {state.index}: {state.reason}{remark}")
    if counts["unreachable"]:
        print(RULE)
    if seeming := result.seemingly_solved:
        print(
            f"Holding still does not solve {len(seeming)} of the states whose goal holds at the start, first state "
            f"{seeming[0]}: a block is still in the hand, or does not stay. The oracle was run on these too."
        )
    print(
        "Recovered {recovered_reachable} of {reachable} reachable states. "
        "Unreachable: {unreachable}. Solved by holding still: {goal_holds}.".format(**counts)
    )
    size = f"Demonstrations: {counts['recovered']}, with {result.num_frames} frames, in {result.folder}."
    print(size if counts["recovered"] else "No dataset was written.", f"All states: {result.folder / FILE_NAME}")
    return result.exit_status
