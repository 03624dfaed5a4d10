"""Writing the page of a stress test."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robotrial.comparison.robustness.model import Example, PolicyResult, StressResult
from robotrial.comparison.words import p_text
from robotrial.outputs.commands import resume_command
from robotrial.outputs.report.page import Site, render, save
from robotrial.outputs.report.run import FILE_NAME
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
    return render(
        "stress.html",
        site,
        stress=result,
        plain_run=load(result.policies[0].plain_folder),
        numbers={axis.name: number for number, axis in enumerate(result.axes, 1)},
        resume=resume_command(result.folder.absolute()),
        cells=cells,
        chart=chart,
        level_text=level_text,
        p_text=p_text,
        report_of=partial(_report_address, site),
        videos_of=partial(_video_addresses, site),
    )


def _report_address(site: Site, run_folder: Path) -> str | None:
    return site.address_in(run_folder, FILE_NAME)


def _video_addresses(site: Site, policy: PolicyResult, example: Example) -> list[str | None]:
    """The addresses of an example's plain video and of its varied one. The list is empty unless both are drawn."""
    video = relative_path(example.episode_index, example.policy_seed)
    folders = (policy.plain_folder, example.folder)
    if not all((folder / video).is_file() for folder in folders):
        return []
    return [site.address_in(folder, video) for folder in folders]
