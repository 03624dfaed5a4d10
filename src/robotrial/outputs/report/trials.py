"""The trials of a run, as the compact data from which the page builds its table."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from markupsafe import Markup

from robotrial.helpers.formats import strict
from robotrial.outputs.report.page import script_json

MAX_LISTED = 50_000
_GATES = {
    "goal_blocks_settled_trace": "blocks at rest",
    "goal_gripper_open_trace": "gripper open",
    "goal_success_trace": "whole goal",
}
_EVENTS = {"drop_step": "drop", "collision_step": "collision"}


class TrialList:
    """Each row is kept as its JSON text, and a text that repeats as its place in `texts`."""

    def __init__(self, run_address: str = "") -> None:
        """`run_address` leads from the page to the run's folder, and ends in a slash unless it is empty."""
        self._run_address = run_address
        self.rows: list[Markup] = []
        self.left_out = 0
        self.has_progress = False
        self._places: dict[str, int] = {}

    @property
    def texts(self) -> list[str]:
        return list(self._places)

    def add(self, record: Mapping[str, Any], outcome: str) -> None:
        if len(self.rows) >= MAX_LISTED:
            self.left_out += 1
            return
        self.has_progress |= record.get("partial_progress") is not None
        groups = ", ".join(f"{kind} {name}" for kind, name in record.get("groups", {}).items())
        video = record.get("video_path")
        row = [  # In the order in which trials.js reads them.
            record["episode_index"],
            record["policy_seed"],
            self._place(outcome),
            self._place(record.get("prompt") or ""),
            self._place(groups),
            strict(record.get("partial_progress")),
            record.get("episode_seconds"),
            record.get("episode_len"),
            video and self._run_address + video,
            record.get("error"),
            (record.get("trajectory_sha256") or "")[:16],
            self._expert(record),
            self._lanes(record),
            [[self._place(name), record[key]] for key, name in _EVENTS.items() if record.get(key) is not None],
        ]
        self.rows.append(script_json(row))

    def _place(self, text: str) -> int:
        return self._places.setdefault(text, len(self._places))

    def _expert(self, record: Mapping[str, Any]) -> list[Any] | None:
        if not record.get("expert_video_path"):
            return None
        address = self._place(_address(record["expert_video_path"]))
        return [address, record.get("expert_video_start_s") or 0, record.get("expert_video_end_s")]

    def _lanes(self, record: Mapping[str, Any]) -> list[list[int]]:
        """Each condition's name, then the steps at which it turned true and false, in turn."""
        traces = [(part["predicate"], part["trace"]) for part in record.get("goal_progress", ())]
        traces += [(name, record[key]) for key, name in _GATES.items() if key in record]
        return [[self._place(name), *[step for step, _ in trace[0 if trace[0][1] else 1 :]]] for name, trace in traces]


@lru_cache(maxsize=64)
def _address(path: str) -> str:
    return Path(path).absolute().as_uri()
