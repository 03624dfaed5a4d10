"""`robotrial verify`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import robotrial
from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Check that the simulator rebuilds a dataset's scenes as they were recorded. A hard mismatch gives status 1."""

    dataset_path: Path
    """A LeRobot dataset in ToyBlocks' layout, or a folder of them."""
    num_episodes: int | None = None
    """How many episodes to check. Unset: all."""
    episode_indices: str | None = None
    """Which episodes to check, as "0,3,10-19" or @FILE."""
    init_after_hl_action: str | None = None
    """Check the scene after the last of these actions in each demonstration, as in flip,rotate."""
    robot_id: str | None = None
    """Use this robot in place of the dataset's."""
    scene_preset: str | None = None
    """Use this scene in place of the dataset's."""
    output_dir: Path = Path()
    """Where scene_verification.json is written."""


def main(arguments: Sequence[str]) -> int:
    parsed = parse("verify", Arguments, arguments)
    report = robotrial.verify(**asdict(parsed), progress=True)
    matching = report["num_episodes"] - report["num_failed_episodes"]
    print(f"Episodes that match their recording: {matching} of {report['num_episodes']}.")
    for (soft, kind), notes in sorted(_findings(report).items()):
        index, note = next(iter(notes.items()))
        label = "Warning" if soft else "Mismatch"
        print(f"{label} in {len(notes)} of the episodes ({kind}), first in episode {index}: {note}")
    print(f"Report: {parsed.output_dir / 'scene_verification.json'}")
    return 0 if report["ok"] else 1


def _findings(report: dict[str, Any]) -> dict[tuple[bool, str], dict[int, str]]:
    """For each kind of warning or mismatch, a note from each episode that has it."""
    findings: dict[tuple[bool, str], dict[int, str]] = defaultdict(dict)
    for episode in report["episodes"]:
        for diff in episode["diffs"]:
            kind = diff["name"].partition("/")[0]
            findings[not diff["hard"], kind].setdefault(episode["episode_index"], diff["note"])
    return findings
