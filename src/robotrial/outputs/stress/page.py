"""Writing the page of a stress test."""

from functools import partial
from pathlib import Path

from robotrial.comparison.robustness.model import Example, PolicyResult, StressResult
from robotrial.comparison.words import p_text
from robotrial.outputs.commands import resume_command
from robotrial.outputs.report import page
from robotrial.outputs.report.run import FILE_NAME, address_of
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
    return page.write_page(
        "stress.html",
        page_path,
        stress=result,
        plain_run=load(result.policies[0].plain_folder),
        numbers={axis.name: number for number, axis in enumerate(result.axes, 1)},
        resume=resume_command(result.folder.absolute()),
        cells=cells,
        chart=chart,
        level_text=level_text,
        p_text=p_text,
        report_of=partial(_report_address, page_path.parent),
        videos_of=partial(_video_addresses, page_path.parent),
    )


def _report_address(page_folder: Path, run_folder: Path) -> str:
    return address_of(run_folder, page_folder) + FILE_NAME


def _video_addresses(page_folder: Path, policy: PolicyResult, example: Example) -> list[str]:
    """The addresses of an example's plain video and of its varied one. The list is empty unless both are drawn."""
    video = relative_path(example.episode_index, example.policy_seed)
    folders = (policy.plain_folder, example.folder)
    if not all((folder / video).is_file() for folder in folders):
        return []
    return [address_of(folder, page_folder) + video for folder in folders]
