"""Writing the comparison that ends a sweep, or a run against a baseline."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from robotrial.comparison.model import Comparison
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json
from robotrial.outputs.comparison.terminal import print_comparison
from robotrial.outputs.report import write_comparison
from robotrial.workflows.compare import compare
from robotrial.workflows.flip_videos import draw_flips, with_present_videos


def publish(runs: Sequence[Path], folder: Path, page: str, show: bool) -> Comparison:
    """Compare runs, and write the result as `comparison.json` and as a page with videos of some flipped episodes.

    Args:
        runs: The folders of the runs. The first is the baseline.
        folder: The folder that gets both files.
        page: The file name of the page.
        show: Also print the comparison, and show the progress of the videos.
    """
    comparison = compare(runs)
    with replacing(folder / "comparison.json") as file:
        file.write(to_json(comparison.to_json(), indent=2) + "\n")
    write_comparison(comparison, folder / page)
    if draw_flips(comparison, folder, show):  # It comes last, so that an interruption costs no result.
        comparison = with_present_videos(comparison)
        write_comparison(comparison, folder / page)

    if show:
        console = Console()
        print_comparison(comparison, console)
        console.out(f"Comparison: {folder / page}", highlight=False)
    return comparison
