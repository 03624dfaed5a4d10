"""How far the trials of `--replay` came off their recordings."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

THRESHOLDS = {"worst_joint_error": 0.01, "object_pos_error": 0.005, "object_quat_chord": 0.05}
"""In radians, metres and the distance between unit quaternions. A trial that passes one has diverged."""
MEASURES = (*THRESHOLDS, "joint_pos_error", "object_quat_error")
"""The last two are ToyBlocks': the L2 norm over the joints, and 1 - |dot| of the quaternions."""

_MAXIMUM_OF_TRIAL = re.compile(r"replay_(joint_pos_error|worst_joint_error|object_.+)_max")


def measure_of(name: str) -> str:
    """The one of the `MEASURES` that a series such as object_block_red_pos_error has."""
    if not name.startswith("object_"):
        return name
    quantity, kind = name.split("_")[-2:]
    return f"object_{quantity}_{kind}"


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
    largest: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(MEASURES, 0.0))
    """The largest error of any trial, for each of the `MEASURES`. It is `None` if an older record lacks it."""

    def add(self, record: Mapping[str, Any]) -> None:
        """Count a scored trial. One that was no replay is left out."""
        if "replay_num_frames" not in record:
            return
        errors = _largest_errors(record)
        for name, error in errors.items():
            measure = measure_of(name)
            so_far = self.largest[measure]
            if error is None or so_far is None:
                self.largest[measure] = None
            else:
                self.largest[measure] = max(so_far, error)

        self.n += 1
        if not any(errors.values()):
            self.n_exact += 1
        step = record["replay_first_divergence_step"]
        if step is not None:
            self.n_diverged += 1
            self.first_divergence_step = min(step, self.first_divergence_step or step)

    def to_json(self) -> dict[str, Any]:
        """The entry `replay` of `summary.json`. A measure that decides nothing has the threshold `None`."""
        return asdict(self) | {"thresholds": {measure: THRESHOLDS.get(measure) for measure in MEASURES}}

    def rows(self) -> list[tuple[str, str]]:
        """The label and the text of each row that a replay adds to the table in the terminal."""
        joint, position, turn = (self.largest[measure] or 0.0 for measure in THRESHOLDS)
        diverged = f"{self.n_diverged} of {self.n}"
        if self.n_diverged:
            diverged += f", the earliest at step {self.first_divergence_step}"
        return [
            ("Diverged", f"{diverged}. Exact: {self.n_exact}"),
            ("Largest error", f"a joint {joint:.3g} rad, a block {1000 * position:.3g} mm, its quaternion {turn:.3g}"),
        ]


def _largest_errors(record: Mapping[str, Any]) -> dict[str, Any]:
    """The maximum of each series of errors in a trial's record, by the name of the series."""
    errors = {}
    for key, value in record.items():
        match = _MAXIMUM_OF_TRIAL.fullmatch(key)
        if match:
            errors[match[1]] = value
    return errors
