"""How far the trials of `--replay` came off their recordings."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

THRESHOLDS = {"joint_pos_error": 0.01, "object_pos_error": 0.005, "object_quat_error": 0.05}
"""In radians, metres and the distance between unit quaternions. A trial that passes one has diverged."""


def measure_of(name: str) -> str:
    """The key in `THRESHOLDS` of a series such as object_block_red_pos_error."""
    if not name.startswith("object_"):
        return name
    quantity = name.split("_")[-2]
    return f"object_{quantity}_error"


@dataclass
class Divergence:
    """How many replayed trials of a run diverged from their recordings, and by how much."""

    n: int = 0
    """The number of replayed trials."""
    n_diverged: int = 0
    n_exact: int = 0
    """The number of trials with no error at all."""
    first_divergence_step: int | None = None
    """The earliest step at which any trial diverged."""
    largest: dict[str, float] = field(default_factory=lambda: dict.fromkeys(THRESHOLDS, 0.0))
    """The largest error of any trial, for each key of `THRESHOLDS`."""

    def add(self, record: Mapping[str, Any]) -> None:
        """Count a scored trial. One that was no replay is left out."""
        if "replay_num_frames" not in record:
            return
        errors = _largest_errors(record)
        for name, error in errors.items():
            measure = measure_of(name)
            self.largest[measure] = max(self.largest[measure], error)

        self.n += 1
        if not any(errors.values()):
            self.n_exact += 1
        step = record["replay_first_divergence_step"]
        if step is not None:
            self.n_diverged += 1
            self.first_divergence_step = min(step, self.first_divergence_step or step)

    def to_json(self) -> dict[str, Any]:
        """The entry `replay` of `summary.json`."""
        return asdict(self) | {"thresholds": THRESHOLDS}

    def rows(self) -> list[tuple[str, str]]:
        """The label and the text of each row that a replay adds to the table in the terminal."""
        joint, position, turn = self.largest.values()
        diverged = f"{self.n_diverged} of {self.n}"
        if self.n_diverged:
            diverged += f", the earliest at step {self.first_divergence_step}"
        return [
            ("Diverged", f"{diverged}. Exact: {self.n_exact}"),
            ("Largest error", f"joints {joint:.3g} rad, blocks {1000 * position:.3g} mm, quaternions {turn:.3g}"),
        ]


def _largest_errors(record: Mapping[str, Any]) -> dict[str, float]:
    """The maximum of each series of errors in a trial's record, by the name of the series."""
    errors = {}
    for key, value in record.items():
        if key.startswith(("replay_joint_", "replay_object_")) and key.endswith("_max"):
            name = key.removeprefix("replay_").removesuffix("_max")
            errors[name] = value
    return errors
