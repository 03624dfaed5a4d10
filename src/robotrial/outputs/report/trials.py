"""The trials of a run, as the compact data from which run.js builds the list and the open trial."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from robotrial.helpers.formats import strict
from robotrial.outputs.report.course import events_of, lanes_of, trial_hz
from robotrial.outputs.report.page import script_json
from robotrial.outputs.report.starts import cells_of
from robotrial.results.variations import describe_draws
from robotrial.results.videos import relative_path

MAX_LISTED = 1_000_000
"""The most trials that a page lists. Browsers refuse texts that are much longer."""

_SHOWN_HASH_DIGITS = 16
_DECIMALS = 3


class TrialList:
    """Collects two lines for each trial. To keep the page small, a text that repeats is stored as its index in `texts`.

    Attributes:
        rows: What the list needs of each trial, as JSON text. The page parses all of them when it opens.
        details: The rest of each trial, as JSON text. The page parses only that of the open one.
        left_out: The number of trials beyond `MAX_LISTED`.
        has_progress: Whether any listed trial has a partial progress.
    """

    def __init__(self, run_address: str = "", is_live: bool = False) -> None:
        """`run_address` leads from the page to the run's folder. Under `is_live`, every scored trial has a video."""
        self.rows: list[str] = []
        self.details: list[str] = []
        self.left_out = 0
        self.has_progress = False
        self._run_address = run_address
        self._is_live = is_live
        self._text_indices: dict[str, int] = {}

    @property
    def texts(self) -> list[str]:
        """The texts to which the lines refer by index."""
        return list(self._text_indices)

    def add(self, record: Mapping[str, Any], outcome: str) -> None:
        """Take a trial's record, and its `outcome`: `success`, the cause of the failure, or `error`."""
        if len(self.rows) >= MAX_LISTED:
            self.left_out += 1
            return

        if record.get("partial_progress") is not None:
            self.has_progress = True
        groups = ", ".join(f"{kind} {name}" for kind, name in record.get("groups", {}).items())
        self.rows.append(script_json(self._row(record, outcome, groups)))
        self.details.append(script_json(self._details(record, groups)))

    def _row(self, record: Mapping[str, Any], outcome: str, groups: str) -> list[Any]:
        prompt = record.get("prompt") or ""
        searched_text = f"{prompt} {groups} {record.get('error') or ''}"
        cells = " ".join(f"{row},{column}" for row, column in cells_of(record))
        video = record.get("video_path")
        if video:
            video = self._run_address + video

        return [  # In the order in which run.js reads them.
            record["episode_index"],
            record["policy_seed"],
            self._index_of(outcome),
            self._index_of(prompt),
            self._index_of(searched_text),
            self._index_of(cells),
            _rounded(record.get("partial_progress")),
            _rounded(record.get("episode_seconds")),
            video,
        ]

    def _details(self, record: Mapping[str, Any], groups: str) -> list[Any]:
        trajectory_hash = record.get("trajectory_sha256") or ""
        return [  # In the order in which run.js reads them.
            record.get("episode_len"),
            trial_hz(record),
            trajectory_hash[:_SHOWN_HASH_DIGITS],
            [[self._index_of(lane.name), *lane.turns] for lane in lanes_of(record)],
            [[self._index_of(name), step] for name, step in events_of(record).items()],
            self._optional_details(record, groups),
        ]

    def _optional_details(self, record: Mapping[str, Any], groups: str) -> dict[str, Any]:
        details: dict[str, Any] = {}
        if groups:
            details["groups"] = self._index_of(groups)
        if record.get("error"):
            details["error"] = self._index_of(record["error"])
        if "variations" in record:
            details["variations"] = describe_draws(record["variations"])
        if self._is_live and record["success"] is not None:
            details["video"] = self._run_address + relative_path(record["episode_index"], record["policy_seed"])
        if record.get("expert_video_path"):
            details["expert"] = {
                "address": self._index_of(_file_url(record["expert_video_path"])),
                "start": record.get("expert_video_start_s") or 0,
                "end": record.get("expert_video_end_s"),
            }
        return details

    def _index_of(self, text: str) -> int:
        return self._text_indices.setdefault(text, len(self._text_indices))


def _rounded(number: float | None) -> float | None:
    finite = strict(number)
    if finite is None:
        return None
    return round(finite, _DECIMALS)


@lru_cache(maxsize=64)
def _file_url(path: str) -> str:
    return Path(path).absolute().as_uri()
