"""`robotrial verify`: check that the simulator rebuilds a dataset's scenes as they were recorded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import robotrial
from robotrial.cli.run_flags import parse_with_options

_RUN_OPTIONS = ("num_episodes", "episode_indices", "init_after_hl_action", "robot_id", "scene_preset")
"""The options of a run that choose and change the episodes to check."""


@dataclass(frozen=True)
class Arguments:
    """Check that the simulator rebuilds a dataset's scenes as they were recorded. A hard mismatch gives status 1."""

    dataset_path: Path
    """A LeRobot dataset in ToyBlocks' layout, or a folder of them."""
    output_dir: Path = Path()
    """Where scene_verification.json is written."""


def main(arguments: Sequence[str]) -> int:
    """Write the report and print its summary. Returns 1 if an episode has a hard mismatch."""
    parsed, options = parse_with_options("verify", Arguments, arguments, _RUN_OPTIONS)
    report = robotrial.verify(parsed.dataset_path, output_dir=parsed.output_dir, progress=True, **options)

    num_matching = report["num_episodes"] - report["num_failed_episodes"]
    print(f"Episodes that match their recording: {num_matching} of {report['num_episodes']}.")
    _print_diffs(report, "Mismatch", hard=True)
    _print_diffs(report, "Warning", hard=False)
    print(f"Report: {parsed.output_dir / 'scene_verification.json'}")
    return 0 if report["ok"] else 1


def _print_diffs(report: dict[str, Any], label: str, hard: bool) -> None:
    """Print a line for each kind of hard or soft diff, with the note of the first episode that has it."""
    notes_by_kind: dict[str, dict[int, str]] = defaultdict(dict)
    for episode in report["episodes"]:
        for diff in episode["diffs"]:
            if diff["hard"] == hard:
                kind = diff["name"].partition("/")[0]
                notes_by_kind[kind].setdefault(episode["episode_index"], diff["note"])

    for kind, notes in sorted(notes_by_kind.items()):
        first_index, first_note = next(iter(notes.items()))
        print(f"{label} in {len(notes)} of the episodes ({kind}), first in episode {first_index}: {first_note}")
