"""`robotrial recover`: write the oracle's demonstrations from captured states as a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

import robotrial
from robotrial.cli.run_flags import parse_with_options

if TYPE_CHECKING:  # The workflow is imported only after the flags are read, so that --help is quick.
    from robotrial.workflows.recover import Recovery

_RUN_OPTIONS = ("go_home",)
"""The options of a run that this command takes as they are declared."""


@dataclass(frozen=True)
class Arguments:
    """Write the oracle's demonstrations from failure states as a LeRobot dataset. Repeat the command to go on."""

    source: Annotated[Path, tyro.conf.Positional]
    """A folder of `robotrial capture`, or a run, whose failed trials are taken at their last state."""
    output_dir: Path
    """The dataset's folder."""
    reasons: tuple[str, ...] | None = None
    """Recover only the states with these causes, as in dropped,never_grasped. timeout is all failures. Unset: all."""
    max_states: int | None = None
    """Recover only the first N of them."""
    cameras: bool = True
    """Draw the camera videos. `robotrial render` can add them later."""
    image_size: str | None = None
    """The width and height of the videos, as in 224x224. Unset: the world's own."""
    episode_length_s: float = 120.0
    """The oracle's time limit, in simulated seconds."""
    num_workers: int | None = None
    """Worker processes. Unset: chosen from the cores."""


def main(arguments: Sequence[str]) -> int:
    """Write the dataset, and say what became of the states. Returns 1 if a trial ended in an error."""
    parsed, options = parse_with_options("recover", Arguments, arguments, _RUN_OPTIONS)
    recovery = robotrial.recover(**vars(parsed), **options, progress=True)

    _print_states(recovery)
    _print_screening(recovery)
    _print_totals(recovery)
    return recovery.exit_status


def _print_states(recovery: "Recovery") -> None:
    """Print a line for each state that has no demonstration."""
    for state in recovery.states:
        if not state.reason:
            continue
        line = f"State {state.index}: {state.reason}"
        if state.unreachable:
            line += f" Unreachable: {state.unreachable}."
        print(line)


def _print_screening(recovery: "Recovery") -> None:
    """Explain the states that are unreachable, and those that only seem to be solved."""
    from robotrial.workflows.recover import find_recoverer

    recoverer = find_recoverer(recovery.folder)
    if recovery.counts["unreachable"]:
        print(recoverer.unreachable_rule)

    indices = recovery.seemingly_solved
    if indices:
        print(
            f"Holding still does not solve {len(indices)} of the states whose goal holds at the start, first state "
            f"{indices[0]}: {recoverer.why_seemingly_solved}. The oracle was run on these too."
        )


def _print_totals(recovery: "Recovery") -> None:
    from robotrial.workflows.recover import FILE_NAME

    counts = recovery.counts
    print(
        f"Recovered {counts['recovered_reachable']} of {counts['reachable']} reachable states. "
        f"Unreachable: {counts['unreachable']}. Solved by holding still: {counts['goal_holds']}."
    )

    written = "No dataset was written."
    if counts["recovered"]:
        written = f"Demonstrations: {counts['recovered']}, with {recovery.num_frames} frames, in {recovery.folder}."
    print(f"{written} All states: {recovery.folder / FILE_NAME}")
