"""Writing the page of a comparison."""

import math
from collections.abc import Iterator
from pathlib import Path

from robotrial.comparison import settings, words
from robotrial.comparison.model import RETURN, Comparison
from robotrial.outputs.commands import view_command
from robotrial.outputs.report.flips import MAX_FLIPS as MAX_FLIPS
from robotrial.outputs.report.flips import flipped_pairs, page_of_run, viewable_folders
from robotrial.outputs.report.page import Site, render, save


def write_comparison(comparison: Comparison, path: str | Path) -> Path:
    """Write the page to `path`, from which it finds the runs' videos by relative paths. Returns that path."""
    path = Path(path).expanduser()
    return save(comparison_page(comparison, Site.on_disk(path.parent)), path)


def comparison_page(comparison: Comparison, site: Site) -> Iterator[str]:
    """The text of a comparison's page, piece by piece."""
    pairs = flipped_pairs(comparison, site)
    return render(
        "comparison.html",
        site,
        comparison=comparison,
        data={"pairs": pairs},
        pair_choices=[(number, f"{pair['a']} → {pair['b']}") for number, pair in enumerate(pairs, 1)],
        run_pages={run.name: page_of_run(run, site) for run in comparison.runs},
        view_command=view_command(*viewable_folders(comparison)),
        reach=_axis_reach(comparison),
        settings=_settings_table(comparison),
        protocol_notes=list(words.protocol_notes(comparison.runs)),
        unpaired_tests=words.UNPAIRED_TESTS,
    )


def _settings_table(comparison: Comparison) -> dict[str, dict[str, str]]:
    """The settings that differ, as text by title and run name."""
    table = {}
    for name, by_run in comparison.settings.items():
        table[settings.title(name)] = {run_name: settings.shown(value) for run_name, value in by_run.items()}
    return table


def _axis_reach(comparison: Comparison) -> float:
    """Half the width of the one axis that all differences share, apart from those in return. It is in whole tenths."""
    interval_ends: list[float] = []
    for pair in comparison.pairs:
        interval_ends += pair.success.ci95
        for name, effect in pair.metrics.items():
            if name != RETURN:
                interval_ends += effect.ci95

    farthest = max(map(abs, interval_ends), default=0)
    tenths = max(1, math.ceil(10 * farthest))
    return tenths / 10
