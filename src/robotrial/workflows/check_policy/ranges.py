"""Checking the actions that a rehearsal has played: their type, their size and their kind."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from robotrial.core.world import ActionSpace
from robotrial.helpers import nested
from robotrial.workflows.check_policy.findings import Finding
from robotrial.workflows.check_policy.rehearsal import Played, Rehearsal

# How far an action lies outside its column's range, in widths of that range.
_OUTSIDE = 0.25
_WELL_OUTSIDE = 1.0
_FAR_OUTSIDE = 20.0
"""Meta-World's scripted experts leave it to the world to clip single columns that are up to 12 widths outside."""

_NORMALISED_SIZE = 5.0
"""Normalised actions are smaller than this, whether they span -1 to 1 or have a deviation of 1."""
_WIDE_RANGE = 50.0
_LEAST_POSE_COLUMNS = 3
_JUMP = 0.15
"""A first target that is so many widths away from the robot's pose is a jump."""
_LIKE_STATE = 0.2
"""An action resembles a part of the observation if they differ by less than this share of its length."""


def check_shapes(rehearsal: Rehearsal, raw_actions: Any) -> Finding:
    """Say what the replies looked like, which the loop has accepted. `raw_actions` are those of the first reply."""
    space = rehearsal.world.action_space
    longest = max(len(played.actions) for played in rehearsal.played)
    seen = f"The longest chunk that was played has the shape ({longest}, {len(space.low)})."

    dtype = np.asarray(raw_actions).dtype
    has_whole_columns = bool((space.low % 1 == 0.5).any())  # Their bounds lie halfway between two numbers.
    has_narrow_columns = bool((space.high - space.low < _WIDE_RANGE).any())
    if dtype.kind == "c":
        return Finding("fault", f"The actions are {dtype}, and lose their imaginary parts. Return floats.")
    if dtype.kind in "biu" and has_narrow_columns and not has_whole_columns:
        return Finding(
            "warning",
            f"The actions are {dtype}, and this world's are continuous. Return floats, and decode any tokens.",
        )
    return Finding("passed", seen)


def check_ranges(rehearsal: Rehearsal, is_scripted: bool) -> Finding:
    """The worst that is wrong with the values of the actions. A script's are not suspected of being of a wrong kind."""
    space = rehearsal.world.action_space
    actions = np.concatenate([played.actions[:, : len(space.low)] for played in rehearsal.played])

    findings = list(_invalid(rehearsal, actions))
    if not findings and len(actions) > 0:
        if not is_scripted:
            starts = [played for played in rehearsal.played if played.step == 0 and len(played.actions) > 0]
            findings += _normalised(actions, space)
            findings += _changes_for_targets(starts, space)
            findings += _targets_for_changes(rehearsal, starts, space)
        findings += _outside(actions, space)

    if not findings:
        return Finding("passed", f"{len(actions)} actions were played.")
    return max(findings, key=lambda finding: finding.status == "fault")


def _invalid(rehearsal: Rehearsal, actions: np.ndarray) -> Iterator[Finding]:
    if not np.isfinite(actions).all():
        yield Finding(
            "fault",
            "An action is NaN or infinite, which fails its trial. Check the weights, and whether the normalisation "
            "divides by the deviation of a constant column.",
        )
    for trial in rehearsal.ended:
        reason = trial.record.get("invalid_action")
        if reason:
            yield Finding("fault", f"{reason.rstrip('.')}. That fails its trial. Clip the actions to the space.")


def _outside(actions: np.ndarray, space: ActionSpace) -> Iterator[Finding]:
    excess = _excess(actions, space)
    step, column = np.unravel_index(excess.argmax(), excess.shape)
    seen = f"Column {column} reaches {actions[step, column]:.4g}, and its range is {_range(space, int(column))}."
    is_wholly_outside = (excess > _WELL_OUTSIDE).all(axis=1)
    if excess.max() > _FAR_OUTSIDE or is_wholly_outside.mean() > 0.5:
        yield Finding("fault", f"{seen} Check the units, and that the statistics of normalisation are this robot's.")
    elif excess.max() > _OUTSIDE:
        yield Finding("warning", f"{seen} Unless the policy counts on being clipped, check its units.")


def _normalised(actions: np.ndarray, space: ActionSpace) -> Iterator[Finding]:
    """Small actions where the columns are wide, as pixels and degrees are."""
    is_wide = _is_bounded(space) & (_widths(space) >= _WIDE_RANGE)
    if not is_wide.any() or not 0 < np.abs(actions[:, is_wide]).max() <= _NORMALISED_SIZE:
        return

    column = int(is_wide.argmax())
    lies_at_edge = (space.low > -_NORMALISED_SIZE) | (space.high < _NORMALISED_SIZE)
    yield Finding(
        "fault" if lies_at_edge[is_wide].all() else "warning",
        f"Column {column} stays within {np.abs(actions[:, column]).max():.2g} of 0, and its range is "
        f"{_range(space, column)}. The actions look normalised: undo that, as the checkpoint's postprocessor does.",
    )


def _changes_for_targets(starts: list[Played], space: ActionSpace) -> Iterator[Finding]:
    """First actions that are far from the robot's pose, in a world that reads them as targets."""
    if not starts:
        return
    firsts = np.array([played.actions[0, : len(space.low)] for played in starts])
    poses = np.array([played.still[: len(space.low)] for played in starts])
    is_pose = _is_bounded(space) & ((poses != 0) & (poses > space.low) & (poses < space.high)).any(axis=0)
    if is_pose.sum() < _LEAST_POSE_COLUMNS:
        return

    jumps = np.abs(firsts - poses)[:, is_pose] / _widths(space)[is_pose]
    if not (jumps.max(axis=1) > _JUMP).all():
        return

    distances = np.linalg.norm((firsts - poses)[:, is_pose], axis=1)
    are_near_zero = (np.linalg.norm(firsts[:, is_pose], axis=1) < distances / 2).all()
    are_impossible = (_excess(firsts, space)[:, is_pose].max(axis=1) > 0).all()
    yield Finding(
        "fault" if are_near_zero or are_impossible else "warning",
        f"The first actions are far from the robot's pose, and the world reads them as {space.description}. "
        "If they are changes, set --control-mode. If they are normalised, undo that.",
    )


def _targets_for_changes(rehearsal: Rehearsal, starts: list[Played], space: ActionSpace) -> Iterator[Finding]:
    """First actions that lie outside the space and repeat a part of the observation, such as the joints' angles."""
    if not starts or not rehearsal.exchanges:
        return
    first = starts[0].actions[0, : len(space.low)]
    arm = first[:-1]  # The last column is often the gripper.
    is_outside = _excess(first[None], space)[0, :-1] > 0
    if len(arm) < _LEAST_POSE_COLUMNS or not is_outside.any() or starts[0].still[: len(arm)].any():
        return

    for name, value in nested.leaves(rehearsal.exchanges[0].observation):
        is_vector = isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind == "f"
        if not is_vector or value.shape[1] < len(arm):
            continue
        if np.linalg.norm(value[0, : len(arm)] - arm) < _LIKE_STATE * np.linalg.norm(arm):
            yield Finding(
                "fault",
                f"The first action all but repeats the observation's {name}, so it looks like a target. The world "
                f"reads it as {space.description}. Set --control-mode, or return changes.",
            )


def _excess(actions: np.ndarray, space: ActionSpace) -> np.ndarray:
    """How far each value lies outside its column's range, in widths of that range. 0 in a column without bounds."""
    beyond = np.maximum(space.low - actions, actions - space.high).clip(min=0)
    return np.where(_is_bounded(space), beyond, 0) / _widths(space)


def _is_bounded(space: ActionSpace) -> np.ndarray:
    has_range = space.is_finite & (space.low < space.high)
    if space.is_bounded is None:
        return has_range
    return has_range & space.is_bounded


def _widths(space: ActionSpace) -> np.ndarray:
    """The width of each column's range, or 1 if it has none."""
    is_bounded = _is_bounded(space)
    return np.where(is_bounded, space.high, 1) - np.where(is_bounded, space.low, 0)


def _range(space: ActionSpace, column: int) -> str:
    return f"{space.low[column]:.4g} to {space.high[column]:.4g}"
