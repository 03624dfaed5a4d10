"""The outcome of comparing a simulator's scene with a recording. The keys are those of ToyBlocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

RECORD_KEY = "scene_verification"


@dataclass(frozen=True)
class Diff:
    name: str
    """The kind of check and then its subject, as in block_position/block_red."""
    diff: float
    tol: float
    note: str
    """What is wrong, should it fail."""
    dataset_value: Any = None
    sim_value: Any = None
    hard: bool = True

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]

    @property
    def passed(self) -> bool:
        return bool(self.diff <= self.tol)

    def to_json(self) -> dict[str, Any]:
        numbers = {key: getattr(self, key) for key in ("dataset_value", "sim_value", "diff", "tol")}
        return {
            "name": self.name,
            "passed": self.passed,
            "hard": self.hard,
            **{key: _rounded(value) for key, value in (numbers | {"margin": self.tol - self.diff}).items()},
            "note": "" if self.passed else self.note,
        }


def _rounded(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else np.asarray(value, dtype=float).round(6).tolist()


@dataclass(frozen=True)
class Verification:
    dataset_path: str
    episode_index: int
    sim_context: dict[str, Any]
    diffs: list[Diff]

    def failures(self, hard: bool) -> list[Diff]:
        return [diff for diff in self.diffs if not diff.passed and diff.hard == hard]

    @property
    def error(self) -> str | None:
        """Names the first hard mismatch of each kind."""
        notes: dict[str, str] = {}
        for diff in self.failures(hard=True):
            notes.setdefault(diff.kind, diff.note)
        if not notes:
            return None
        mend = "Mend the dataset, or skip this check with --no-verify-scene."
        return " ".join(["The scene does not match its recording.", *notes.values(), mend])

    def to_json(self) -> dict[str, Any]:
        """With every check that failed, and the closest one of each kind that passed."""
        passed = sorted((diff for diff in self.diffs if diff.passed), key=lambda diff: diff.diff - diff.tol)
        hard, soft = self.failures(hard=True), self.failures(hard=False)
        closest = sorted({diff.kind: diff for diff in passed}.values(), key=lambda diff: diff.name)
        return {
            "dataset_path": self.dataset_path,
            "episode_index": self.episode_index,
            "ok": not hard,
            "num_hard_failures": len(hard),
            "num_soft_failures": len(soft),
            "sim_context": self.sim_context,
            "diffs": [diff.to_json() for diff in (*hard, *soft, *closest)],
        }

    def to_record(self) -> dict[str, Any]:
        """The keys of a trial's record."""
        kinds = ", ".join(dict.fromkeys(diff.kind for diff in self.failures(hard=False)))
        notes = [f"The scene has a warning about {kinds}. See scene_verification.json."]
        return {RECORD_KEY: self.to_json()} | ({"notes": notes} if kinds else {})
