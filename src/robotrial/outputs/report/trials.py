"""The trials of a run, as the compact data from which the page builds its table."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from markupsafe import Markup

from robotrial.helpers.formats import strict
from robotrial.outputs.report.page import script_json
from robotrial.results.variations import describe_draws

MAX_LISTED = 50_000
"""The most trials that a page lists."""

_CONDITION_NAMES = {
    "goal_blocks_settled_trace": "blocks at rest",
    "goal_gripper_open_trace": "gripper open",
    "goal_success_trace": "whole goal",
}
_EVENT_NAMES = {"drop_step": "drop", "collision_step": "collision", "wrong_object_step": "wrong object"}
_SHOWN_HASH_DIGITS = 16


class TrialList:
    """Collects a row for each trial. To keep the page small, a text that repeats is stored as its index in `texts`.

    Attributes:
        rows: Each trial's row, as JSON text.
        left_out: The number of trials beyond `MAX_LISTED`.
        has_progress: Whether any listed trial has a partial progress.
    """

    def __init__(self, run_address: str = "") -> None:
        """`run_address` leads from the page to the run's folder, and ends in a slash unless it is empty."""
        self.rows: list[Markup] = []
        self.left_out = 0
        self.has_progress = False
        self._run_address = run_address
        self._text_indices: dict[str, int] = {}

    @property
    def texts(self) -> list[str]:
        """The texts to which the rows refer by index."""
        return list(self._text_indices)

    def add(self, record: Mapping[str, Any], outcome: str) -> None:
        """Take a trial's record, and its `outcome`: `success`, the cause of the failure, or `error`."""
        if len(self.rows) >= MAX_LISTED:
            self.left_out += 1
            return

        progress = record.get("partial_progress")
        if progress is not None:
            self.has_progress = True
        groups = ", ".join(f"{kind} {name}" for kind, name in record.get("groups", {}).items())
        video = record.get("video_path")
        if video:
            video = self._run_address + video
        trajectory_hash = record.get("trajectory_sha256") or ""

        row = [  # In the order in which trials.js reads them.
            record["episode_index"],
            record["policy_seed"],
            self._index_of(outcome),
            self._index_of(record.get("prompt") or ""),
            self._index_of(groups),
            strict(progress),
            record.get("episode_seconds"),
            record.get("episode_len"),
            video,
            record.get("error"),
            trajectory_hash[:_SHOWN_HASH_DIGITS],
            self._expert_video(record),
            self._timelines(record),
            self._events(record),
        ]
        if "variations" in record:
            row.append(describe_draws(record["variations"]))
        self.rows.append(script_json(row))

    def _index_of(self, text: str) -> int:
        return self._text_indices.setdefault(text, len(self._text_indices))

    def _expert_video(self, record: Mapping[str, Any]) -> list[Any] | None:
        """The address of the dataset's video, and the seconds at which the episode starts and ends in it."""
        if not record.get("expert_video_path"):
            return None
        address = self._index_of(_file_url(record["expert_video_path"]))
        return [address, record.get("expert_video_start_s") or 0, record.get("expert_video_end_s")]

    def _timelines(self, record: Mapping[str, Any]) -> list[list[int]]:
        """For each condition of success: its name, then the steps at which it turned true and false, in turn."""
        traces = [(part["predicate"], part["trace"]) for part in record.get("goal_progress", ())]
        traces += [(name, record[key]) for key, name in _CONDITION_NAMES.items() if key in record]
        return [[self._index_of(name), *_turning_steps(trace)] for name, trace in traces]

    def _events(self, record: Mapping[str, Any]) -> list[list[int]]:
        """The name and the step of each event that happened."""
        events = []
        for key, name in _EVENT_NAMES.items():
            if record.get(key) is not None:
                events.append([self._index_of(name), record[key]])
        return events


def _turning_steps(trace: Sequence[tuple[int, bool]]) -> list[int]:
    """The steps of a trace of (step, value) changes, from the first at which the value is true."""
    steps = [step for step, _ in trace]
    _, starts_true = trace[0]
    if starts_true:
        return steps
    return steps[1:]


@lru_cache(maxsize=64)
def _file_url(path: str) -> str:
    return Path(path).absolute().as_uri()
