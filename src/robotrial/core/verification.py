"""The outcome of comparing a simulator's scene with a recording. The keys are those of ToyBlocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

RECORD_KEY = "scene_verification"
"""The key under which a trial's record holds its verification."""


@dataclass(frozen=True)
class Diff:
    """One check of a scene: how far a value in the simulator is from the recorded one, and how far it may be."""

    name: str
    """The kind of check and then its subject, as in block_position/block_red."""
    diff: float
    tol: float
    note: str
    """What is wrong, should it fail."""
    dataset_value: Any = None
    sim_value: Any = None
    hard: bool = True
    """Whether a failure makes the trial an error. If not, it is a warning."""

    @property
    def kind(self) -> str:
        """The kind of check, as in block_position."""
        return self.name.partition("/")[0]

    @property
    def passed(self) -> bool:
        """Whether the difference is within the tolerance."""
        return bool(self.diff <= self.tol)

    def to_json(self) -> dict[str, Any]:
        """The check as an entry of `scene_verification.json`."""
        return {
            "name": self.name,
            "passed": self.passed,
            "hard": self.hard,
            "dataset_value": _rounded(self.dataset_value),
            "sim_value": _rounded(self.sim_value),
            "diff": _rounded(self.diff),
            "tol": _rounded(self.tol),
            "margin": _rounded(self.tol - self.diff),
            "note": "" if self.passed else self.note,
        }


def _rounded(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    return np.asarray(value, dtype=float).round(6).tolist()


@dataclass(frozen=True)
class Verification:
    """All checks of one episode's scene."""

    dataset_path: str
    episode_index: int
    sim_context: dict[str, Any]
    diffs: list[Diff]

    def failures(self, hard: bool) -> list[Diff]:
        """The failed checks that make the trial an error if `hard`, and else those that only warn."""
        return [diff for diff in self.diffs if not diff.passed and diff.hard == hard]

    @property
    def error(self) -> str | None:
        """The trial's error, which names the first hard mismatch of each kind. `None` if there is none."""
        notes: dict[str, str] = {}
        for diff in self.failures(hard=True):
            notes.setdefault(diff.kind, diff.note)
        if not notes:
            return None
        mend = "Mend the dataset, or skip this check with --no-verify-scene."
        return " ".join(["The scene does not match its recording.", *notes.values(), mend])

    def to_json(self) -> dict[str, Any]:
        """The episode's entry of `scene_verification.json`, with every failed check and a few that passed."""
        hard = self.failures(hard=True)
        soft = self.failures(hard=False)
        return {
            "dataset_path": self.dataset_path,
            "episode_index": self.episode_index,
            "ok": not hard,
            "num_hard_failures": len(hard),
            "num_soft_failures": len(soft),
            "sim_context": self.sim_context,
            "diffs": [diff.to_json() for diff in (*hard, *soft, *self._closest_passes())],
        }

    def to_record(self) -> dict[str, Any]:
        """The keys that the verification adds to a trial's record."""
        keys: dict[str, Any] = {RECORD_KEY: self.to_json()}
        warned_kinds = ", ".join(dict.fromkeys(diff.kind for diff in self.failures(hard=False)))
        if warned_kinds:
            keys["notes"] = [f"The scene has a warning about {warned_kinds}. See scene_verification.json."]
        return keys

    def _closest_passes(self) -> list[Diff]:
        """Of each kind of check, the passed one that came closest to its tolerance."""
        passed = [diff for diff in self.diffs if diff.passed]
        passed.sort(key=lambda diff: diff.diff - diff.tol)
        closest = {diff.kind: diff for diff in passed}  # The last of each kind stays.
        return sorted(closest.values(), key=lambda diff: diff.name)
