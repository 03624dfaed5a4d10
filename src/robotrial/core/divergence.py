"""How far the trials of `--replay` came off their recordings."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

THRESHOLDS = {"joint_pos_error": 0.01, "object_pos_error": 0.005, "object_quat_error": 0.05}
"""In radians, metres and the distance between unit quaternions. A trial that passes one has diverged."""


def measure_of(name: str) -> str:
    """The key in `THRESHOLDS` of a series such as object_block_red_pos_error."""
    return f"object_{name.split('_')[-2]}_error" if name.startswith("object_") else name


@dataclass
class Divergence:
    n: int = 0
    n_diverged: int = 0
    n_exact: int = 0
    """Trials with no error at all."""
    first_divergence_step: int | None = None
    """The earliest of any trial."""
    largest: dict[str, float] = field(default_factory=lambda: dict.fromkeys(THRESHOLDS, 0.0))

    def add(self, record: Mapping[str, Any]) -> None:
        if "replay_num_frames" not in record:
            return
        errors = {
            key.removeprefix("replay_").removesuffix("_max"): value
            for key, value in record.items()
            if key.startswith(("replay_joint_", "replay_object_")) and key.endswith("_max")
        }
        for name, value in errors.items():
            self.largest[measure_of(name)] = max(self.largest[measure_of(name)], value)
        self.n += 1
        self.n_exact += not any(errors.values())
        if (step := record["replay_first_divergence_step"]) is not None:
            self.n_diverged += 1
            self.first_divergence_step = min(step, self.first_divergence_step or step)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"thresholds": THRESHOLDS}

    def rows(self) -> list[tuple[str, str]]:
        """For the closing table."""
        joint, position, turn = self.largest.values()
        first = f", the earliest at step {self.first_divergence_step}" if self.n_diverged else ""
        return [
            ("Diverged", f"{self.n_diverged} of {self.n}{first}. Exact: {self.n_exact}"),
            ("Largest error", f"joints {joint:.3g} rad, blocks {1000 * position:.3g} mm, quaternions {turn:.3g}"),
        ]
