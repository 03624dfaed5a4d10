"""`--replay-clip-stats`: clipping a recording's joint targets as the labels of a normalised policy were clipped."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import read_text
from robotrial.worlds.blocks.episodes.cells import JSON_FAULTS
from robotrial.worlds.blocks.episodes.column_names import JOINT_TARGET
from robotrial.worlds.blocks.episodes.recorded import RecordedMotion
from robotrial.worlds.blocks.physics.indices import ARM
from robotrial.worlds.blocks.workcell import ARM_JOINTS, Vector

_MAX_FILE_MB = 64


@dataclass(frozen=True)
class TargetBands:
    """The 1st and the 99th percentile of each arm joint's targets in some training data, in radians."""

    q01: Vector
    q99: Vector

    @classmethod
    def read(cls, path: Path) -> "TargetBands":
        """The bands in a dataset's or a checkpoint's `stats.json`. Raises `InputError` if it has none."""
        text = read_text(path, _MAX_FILE_MB)
        try:
            statistics = json.loads(text)[JOINT_TARGET]
            low = _arm_values(statistics["q01"])
            high = _arm_values(statistics["q99"])
        except (*JSON_FAULTS, OverflowError) as error:
            raise InputError(
                f"{path} has no q01 and q99 of {JOINT_TARGET} ({describe(error)}). "
                "Give --replay-clip-stats the stats.json of a dataset or a checkpoint."
            ) from error

        is_complete = len(low) == len(high) == ARM_JOINTS and np.isfinite([low, high]).all()
        if not is_complete or (low > high).any():
            raise InputError(
                f"In {path}, q01 and q99 of {JOINT_TARGET} need {ARM_JOINTS} finite numbers each, "
                "and q01 must not exceed q99. Compute the statistics again."
            )
        return cls(tuple(low.tolist()), tuple(high.tolist()))

    def clip(self, motion: RecordedMotion) -> RecordedMotion:
        """The recording with its joint targets inside the bands."""
        actions = motion.actions.copy()
        actions[:, ARM] = actions[:, ARM].clip(self.q01, self.q99)
        clipped_by = np.abs(actions - motion.actions).max(axis=1)
        return replace(motion, actions=actions, clipped_by=clipped_by)


def _arm_values(numbers: object) -> np.ndarray:
    """The first numbers, as the float32 that targets are recorded as. So a target on a bound is not clipped."""
    with np.errstate(over="ignore"):
        return np.array(numbers, dtype=np.float32).ravel()[:ARM_JOINTS]
