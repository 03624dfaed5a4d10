"""The episodes that only one run of a pair solves, as the data from which comparison.js lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.comparison.model import Comparison, Pair, Row, Run
from robotrial.outputs.report.course import shared_hz
from robotrial.outputs.report.page import Site, trial_link
from robotrial.results import store
from robotrial.results.videos import relative_path

MAX_FLIPS = 20_000
"""The most flipped episodes that a page lists. They are shared equally among the pairs."""


def flipped_pairs(comparison: Comparison, site: Site) -> list[dict[str, Any]]:
    """An entry for each pair that has flipped episodes."""
    pairs = [pair for pair in comparison.pairs if pair.flipped]
    sides = {run.name: _Side(run, site) for run in comparison.runs}
    entries = []
    for pair in pairs:
        limit = max(1, MAX_FLIPS // len(pairs))
        entries.append(_pair_entry(pair, sides[pair.a], sides[pair.b], limit))
    return entries


def page_of_run(run: Run, site: Site) -> str | None:
    """The URL of a run's own page. Results without a store have none."""
    if not _has_store(run):
        return None
    return site.page_of(run.folder)


def viewable_folders(comparison: Comparison) -> list[Path]:
    """The folders of the runs whose videos can be drawn, as they have a store."""
    return [run.folder.absolute() for run in comparison.runs if _has_store(run)]


class _Side:
    """Finds the videos and the page of one run's trials."""

    def __init__(self, run: Run, site: Site) -> None:
        self.run = run
        self._site = site
        self._page = page_of_run(run, site)
        self._own_indices = _own_indices(run)

    def trial_entry(self, row: Row, rate: float) -> dict[str, Any]:
        """A trial of a scene of whose trials the run solves the share `rate`."""
        video = None
        link = None
        own_index = self._own_indices.get(row.episode_index)
        can_be_drawn = False
        if own_index is not None and row.policy_seed is not None:
            can_be_drawn = True
            video = self._site.video_in(self.run.folder, relative_path(own_index, row.policy_seed))
            link = trial_link(self._page, own_index, row.policy_seed)
        elif row.video_path is not None:
            video = self._site.address_in(row.video_path.parent, quote(row.video_path.name))

        return {
            "rate": round(rate, 3),
            "seed": row.policy_seed,
            "success": row.success,
            "video": video,
            "isDrawn": row.video_path is not None,
            "link": link,
            "canBeDrawn": can_be_drawn,
        }


def _has_store(run: Run) -> bool:
    return (run.folder / store.FILE_NAME).is_file()


def _own_indices(run: Run) -> dict[int, int]:
    """The index that each episode has in the run's store, by its index in the comparison, which may differ."""
    if run.protocol is None or not _has_store(run):
        return {}
    with store.open_store(run.folder) as run_store:
        own_indices = run_store.header().episode_indices
    if len(own_indices) != len(run.episode_indices):
        return {}
    return dict(zip(run.episode_indices, own_indices, strict=True))


def _pair_entry(pair: Pair, a: _Side, b: _Side, limit: int) -> dict[str, Any]:
    """A pair's flipped episodes. At most `limit` are listed, and those with videos have precedence."""
    kept = sorted(pair.flipped, key=lambda flip: flip.n_missing_videos)[:limit]
    listed = []
    for flip in sorted(kept, key=lambda flip: flip.episode_index):
        trial_a = a.trial_entry(flip.row_a, flip.rate_a)
        trial_b = b.trial_entry(flip.row_b, flip.rate_b)
        listed.append({"episode": flip.episode_index, "prompt": flip.prompt, "a": trial_a, "b": trial_b})

    gained = sum(1 for flip in pair.flipped if flip.rate_b > flip.rate_a)
    return {
        "a": pair.a,
        "b": pair.b,
        "gained": gained,
        "lost": len(pair.flipped) - gained,
        "hz": shared_hz([a.run.protocol, b.run.protocol]),
        "listed": listed,
    }
