"""Writing the page of a stress test."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.comparison.robustness.model import AxisResult, Example, PolicyResult, StressResult
from robotrial.outputs.commands import view_command
from robotrial.outputs.report.course import shared_hz
from robotrial.outputs.report.page import FILE_NAME, Site, render, save, trial_link
from robotrial.outputs.stress import cells, chart
from robotrial.results.summary import load
from robotrial.results.variations import level_text
from robotrial.results.videos import relative_path


def write_page(result: StressResult, path: str | Path | None = None) -> Path:
    """Write the page of a stress test, and return its path. It finds the runs' pages and videos by relative paths.

    Args:
        result: The stress test's result.
        path: Where the page goes. Unset: `report.html` in its folder.
    """
    page_path = Path(path).expanduser() if path else result.folder / FILE_NAME
    return save(stress_page(result, Site.on_disk(page_path.parent)), page_path)


def stress_page(result: StressResult, site: Site) -> Iterator[str]:
    """The text of a stress test's page, piece by piece."""
    plain_run = load(result.policies[0].plain_folder)
    return render(
        "stress.html",
        site,
        stress=result,
        folder=result.folder.resolve(),
        plain_run=plain_run,
        numbers={axis.name: number for number, axis in enumerate(result.axes, 1)},
        view_command=view_command(result.folder.absolute()),
        cells=cells,
        chart=chart,
        level_text=level_text,
        report_of=partial(site.address_in, relative_path=FILE_NAME),
        example_id=partial(_example_id, result),
        data={"examples": list(_example_entries(result, site, shared_hz([plain_run.header.protocol])))},
    )


def _example_id(result: StressResult, policy: PolicyResult, axis: AxisResult) -> str:
    """What follows the `#` in the link to an axis's example."""
    policy_names = [other.name for other in result.policies]
    policy_number = policy_names.index(policy.name) + 1
    return f"example-{policy_number}-{quote(axis.name, safe='')}"


def _example_entries(result: StressResult, site: Site, hz: float | None) -> Iterator[dict[str, Any]]:
    """The example of each axis that has one, as stress.js reads it."""
    for policy in result.policies:
        for axis in policy.axes:
            example = axis.example
            if example is None:
                continue
            level = level_text(example.level, axis.unit)
            plain = _side_entry("Plain", "success", policy.plain_folder, example, site)
            varied = _side_entry(level, "failure", example.folder, example, site)
            yield {
                "id": _example_id(result, policy, axis),
                "policy": policy.name,
                "axis": axis.name,
                "level": level,
                "episode": example.episode_index,
                "seed": example.policy_seed,
                "hz": hz,
                "sides": [plain, varied],
            }


def _side_entry(name: str, outcome: str, folder: Path, example: Example, site: Site) -> dict[str, Any]:
    """An example's trial in the run in `folder`."""
    video = relative_path(example.episode_index, example.policy_seed)
    return {
        "name": name,
        "outcome": outcome,
        "video": site.video_in(folder, video),
        "isDrawn": (folder / video).is_file(),
        "link": trial_link(site.page_of(folder), example.episode_index, example.policy_seed),
    }
