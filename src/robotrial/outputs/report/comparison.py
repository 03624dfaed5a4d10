"""The report of a comparison."""

import math
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from robotrial.comparison import settings
from robotrial.comparison.model import RETURN
from robotrial.outputs.report.page import write_page
from robotrial.results.store import FILE_NAME as STORE

if TYPE_CHECKING:  # Every run imports this package, and needs no comparison.
    from robotrial.comparison.model import Comparison, Flip, Pair, Row, Run

MAX_FLIPS = 20_000
"""Shared equally among the pairs."""


def write_comparison(comparison: "Comparison", path: str | Path) -> Path:
    """Write the page to `path`, from which it finds the runs' videos by relative paths."""
    path = Path(path).expanduser()
    pairs = [pair for pair in comparison.pairs if pair.flipped]
    flips = {
        "pairs": [_flips(pair, path.parent, max(1, MAX_FLIPS // len(pairs))) for pair in pairs],
        "resume": {run.name: _resume(run) for run in comparison.runs},
    }
    differing = {
        settings.title(name): {run: settings.shown(value) for run, value in by_run.items()}
        for name, by_run in comparison.settings.items()
    }
    reach = _reach(comparison)
    return write_page("comparison.html", path, comparison=comparison, flips=flips, reach=reach, settings=differing)


def _reach(comparison: "Comparison") -> float:
    """Half the width of the one axis that all differences share, apart from those in return."""
    effects = [pair.success for pair in comparison.pairs]
    effects += [effect for pair in comparison.pairs for name, effect in pair.metrics.items() if name != RETURN]
    return max(1, math.ceil(10 * max((abs(end) for effect in effects for end in effect.ci95), default=0))) / 10


def _resume(run: "Run") -> str | None:
    return f"robotrial resume {shlex.quote(str(run.folder.absolute()))}" if (run.folder / STORE).is_file() else None


def _flips(pair: "Pair", folder: Path, limit: int) -> dict[str, Any]:
    def side(row: "Row", rate: float) -> dict[str, Any]:
        video = row.video_path and quote(os.path.relpath(row.video_path, folder))
        return {"rate": round(rate, 3), "seed": row.policy_seed, "success": row.success, "video": video}

    def missing_videos(flip: "Flip") -> int:
        return (flip.row_a.video_path is None) + (flip.row_b.video_path is None)

    listed = [
        {
            "episode": flip.episode_index,
            "prompt": flip.prompt,
            "a": side(flip.row_a, flip.rate_a),
            "b": side(flip.row_b, flip.rate_b),
        }
        for flip in sorted(pair.flipped, key=missing_videos)[:limit]
    ]
    gained = sum(flip.rate_b > flip.rate_a for flip in pair.flipped)
    return {"a": pair.a, "b": pair.b, "gained": gained, "lost": len(pair.flipped) - gained, "listed": listed}
