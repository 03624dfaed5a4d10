"""Writing `scene_verification.json`, which says how the built scenes compare with their recordings."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json

FILE_NAME = "scene_verification.json"
FORMAT_VERSION = 1


def combine(reports: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """Join the reports of single episodes into one, in the format of ToyBlocks' report of one episode.

    The counts are those of all episodes, and the details those of the first worst one. `episodes` lists the failed
    checks of each episode that has any. Repeats of an episode count once.

    Returns:
        The content of the file, or `None` if there is no report.
    """
    worst: dict[str, Any] | None = None
    seen_episodes: set[int] = set()
    flawed = []
    for report in reports:
        if report["episode_index"] in seen_episodes:
            continue
        seen_episodes.add(report["episode_index"])

        if worst is None or _severity(report) > _severity(worst):
            worst = report
        failed_checks = [check for check in report["diffs"] if not check["passed"]]
        if failed_checks:
            flawed.append(report | {"diffs": failed_checks})

    if worst is None:
        return None
    return {
        "format_version": FORMAT_VERSION,
        **worst,
        "num_hard_failures": sum(report["num_hard_failures"] for report in flawed),
        "num_soft_failures": sum(report["num_soft_failures"] for report in flawed),
        "num_episodes": len(seen_episodes),
        "num_failed_episodes": sum(1 for report in flawed if not report["ok"]),
        "episodes": flawed,
    }


def write(path: Path, document: dict[str, Any]) -> None:
    """Write the document that `combine` gave to `path`."""
    with replacing(path) as file:
        file.write(to_json(document, indent=2) + "\n")


def _severity(report: dict[str, Any]) -> tuple[bool, bool]:
    """A key that orders reports: a hard failure is worse than a soft one, and that is worse than none."""
    has_hard_failure = not report["ok"]
    has_soft_failure = report["num_soft_failures"] > 0
    return has_hard_failure, has_soft_failure
