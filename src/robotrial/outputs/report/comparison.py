"""Writing the page of a comparison."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.comparison import settings, words
from robotrial.comparison.model import RETURN, Comparison, Flip, Pair, Row, Run
from robotrial.outputs.commands import resume_command
from robotrial.outputs.report.page import Site, render, save
from robotrial.results import store

MAX_FLIPS = 20_000
"""The most flipped episodes that a page lists. They are shared equally among the pairs."""


def write_comparison(comparison: Comparison, path: str | Path) -> Path:
    """Write the page to `path`, from which it finds the runs' videos by relative paths. Returns that path."""
    path = Path(path).expanduser()
    return save(comparison_page(comparison, Site.on_disk(path.parent)), path)


def comparison_page(comparison: Comparison, site: Site) -> Iterator[str]:
    """The text of a comparison's page, piece by piece."""
    return render(
        "comparison.html",
        site,
        comparison=comparison,
        flips=_flips_data(comparison, site),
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


def _flips_data(comparison: Comparison, site: Site) -> dict[str, Any]:
    """The data from which flipped.js lists the episodes that only one run of a pair solves."""
    pairs = [pair for pair in comparison.pairs if pair.flipped]
    entries = []
    for pair in pairs:
        limit = max(1, MAX_FLIPS // len(pairs))
        entries.append(_pair_entry(pair, site, limit))
    return {"pairs": entries, "resume": {run.name: _resume_command_of(run) for run in comparison.runs}}


def _resume_command_of(run: Run) -> str | None:
    """The command that draws a run's missing videos begins with this. Results without a store have none."""
    if not (run.folder / store.FILE_NAME).is_file():
        return None
    return resume_command(run.folder.absolute())


def _pair_entry(pair: Pair, site: Site, limit: int) -> dict[str, Any]:
    """A pair's flipped episodes. At most `limit` are listed, and those with videos come first."""
    listed = []
    for flip in sorted(pair.flipped, key=_count_missing_videos)[:limit]:
        side_a = _trial_entry(flip.row_a, flip.rate_a, site)
        side_b = _trial_entry(flip.row_b, flip.rate_b, site)
        listed.append({"episode": flip.episode_index, "prompt": flip.prompt, "a": side_a, "b": side_b})

    gained = sum(1 for flip in pair.flipped if flip.rate_b > flip.rate_a)
    lost = len(pair.flipped) - gained
    return {"a": pair.a, "b": pair.b, "gained": gained, "lost": lost, "listed": listed}


def _count_missing_videos(flip: Flip) -> int:
    return [flip.row_a.video_path, flip.row_b.video_path].count(None)


def _trial_entry(row: Row, rate: float, site: Site) -> dict[str, Any]:
    video = None
    if row.video_path is not None:
        video = site.address_in(row.video_path.parent, quote(row.video_path.name))
    return {"rate": round(rate, 3), "seed": row.policy_seed, "success": row.success, "video": video}
