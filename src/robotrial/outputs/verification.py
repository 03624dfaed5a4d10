"""`scene_verification.json`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json

FILE_NAME = "scene_verification.json"
FORMAT_VERSION = 1


def combine(reports: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """ToyBlocks' report of one episode, for many: the counts are of all, and the details of the first worst one.

    `episodes` lists the failed checks of each episode that has any. Repeats of an episode count once.
    """
    shown: dict[str, Any] | None = None
    seen: set[int] = set()
    flawed = []
    for report in reports:
        if report["episode_index"] in seen:
            continue
        seen.add(report["episode_index"])
        if shown is None or _badness(report) > _badness(shown):
            shown = report
        if failed := [diff for diff in report["diffs"] if not diff["passed"]]:
            flawed.append(report | {"diffs": failed})
    if shown is None:
        return None
    return {
        "format_version": FORMAT_VERSION,
        **shown,
        **{key: sum(report[key] for report in flawed) for key in ("num_hard_failures", "num_soft_failures")},
        "num_episodes": len(seen),
        "num_failed_episodes": sum(not report["ok"] for report in flawed),
        "episodes": flawed,
    }


def write(path: Path, document: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(to_json(document, indent=2) + "\n")


def _badness(report: dict[str, Any]) -> tuple[bool, bool]:
    return not report["ok"], report["num_soft_failures"] > 0
