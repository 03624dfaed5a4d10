"""Reading the actions that `--replay` plays, and the recorded motion that it compares the outcome with."""

import numpy as np

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.cells import column_array, first_values
from robotrial.worlds.blocks.episodes.column_names import GRIPPER_RAW, GRIPPER_TARGET, IS_VALID, JOINT_TARGET, PD_MODE
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, STIFF_FROM
from robotrial.worlds.blocks.episodes.polarity import ANGLE_CLOSED_ABOVE_RAD, closed_rows
from robotrial.worlds.blocks.episodes.recorded import KEEP_MODE, RecordedMotion, changes_of
from robotrial.worlds.blocks.episodes.row import Row
from robotrial.worlds.blocks.episodes.skipped_ticks import find_skipped_ticks
from robotrial.worlds.blocks.physics.indices import ARM
from robotrial.worlds.blocks.workcell import ARM_JOINTS, POSE_SIZE

_STIFFNESS = column_names.GAINS["stiffness"]
_COLUMNS = (
    JOINT_TARGET,
    GRIPPER_TARGET,
    GRIPPER_RAW,
    IS_VALID,
    PD_MODE,
    column_names.JOINT_POSITION,
    column_names.JOINT_VELOCITY,
    _STIFFNESS,
)
_FPS_TOLERANCE = 1e-3

_CLOSE = -1
_OPEN = 1


def read_motion(dataset: LeRobotDataset, index: int, row: Row, episode: BlocksEpisode) -> RecordedMotion:
    """Read the actions of an episode, and how the arm and the blocks moved under them.

    Args:
        dataset: The dataset that holds the episode.
        index: The episode's index in that dataset.
        row: The row that the episode starts from.
        episode: The episode that was built from the row.

    Raises:
        InputError: If the recording has another frame rate than the world, or no actions that can be played.
    """
    if abs(dataset.fps - workcell.CONTROL_HZ) > _FPS_TOLERANCE:
        raise InputError(
            f"It was recorded at {dataset.fps:g} frames a second, and --replay plays one row in each of "
            f"{workcell.CONTROL_HZ} steps a second. Resample the dataset to {workcell.CONTROL_HZ}."
        )

    object_columns = column_names.with_prefix(column_names.OBJECT_POSE_PREFIX, row.columns)
    rows = dataset.rows(index, [*_COLUMNS, *object_columns])
    actions, notes = _read_actions(rows, episode)
    joints = column_array(rows, column_names.JOINT_POSITION, ARM_JOINTS)

    block_names = [block.name for block in episode.blocks]
    block_columns = column_names.pose_columns_of(block_names, row.columns).values()
    block_poses = [column_array(rows, column, POSE_SIZE) for column in block_columns]

    velocities = column_array(rows, column_names.JOINT_VELOCITY, ARM_JOINTS)
    velocities[np.isinf(velocities)] = np.nan
    start_velocity = np.nan_to_num(velocities[0])

    played = slice(len(actions))
    modes = actions[:, -1]
    skipped_ticks = None
    own_scene = row.json_object(column_names.OWN_SCENE)
    if not own_scene or column_names.RECORDED_BY in own_scene:  # Ours have every step. A jolt could pass for a gap.
        ticks = find_skipped_ticks(joints[played], velocities[played], actions[:, ARM], modes)
        if ticks.any():
            skipped_ticks = ticks
            notes += ("The recording has skipped control steps. They are replayed as holds, off the clock.",)

    return RecordedMotion(
        actions=actions,
        joints=joints,
        blocks=np.stack(block_poses, axis=1),
        start_velocity=tuple(start_velocity.tolist()),
        skipped_ticks=skipped_ticks,
        switch_frame=_switch_frame(modes, first_values(rows, _STIFFNESS)[played]),
        notes=notes,
    )


def _switch_frame(modes: np.ndarray, stiffness: np.ndarray) -> int | None:
    """The first action in another mode, or else the first under another stiffness of joint 1."""
    switches = changes_of(modes, is_known=modes != KEEP_MODE)
    if not len(switches):
        switches = changes_of(stiffness, is_known=np.isfinite(stiffness))
    if not len(switches):
        return None
    return int(switches[0])


def _read_actions(rows: pa.Table, episode: BlocksEpisode) -> tuple[np.ndarray, tuple[str, ...]]:
    """The actions (steps, 9) up to the last valid one, and notes on how they were read."""
    for column in (JOINT_TARGET, GRIPPER_TARGET):
        if column not in rows.column_names:
            raise InputError(
                f"--replay needs the column {column}. Export the dataset with it: the column action is relative in "
                "some datasets, and cannot stand in."
            )

    valid = _valid_rows(rows)
    if not valid.any():
        raise InputError("It has no valid action for --replay to play. Leave it out with --episode-indices.")

    joint_targets = column_array(rows, JOINT_TARGET, ARM_JOINTS)
    gripper_targets = first_values(rows, GRIPPER_TARGET)
    broken = valid & ~np.isfinite(joint_targets.sum(axis=1) + gripper_targets)
    if broken.any():
        raise InputError(
            f"{JOINT_TARGET} or {GRIPPER_TARGET} is empty or not finite in row {broken.argmax()}. Export it again."
        )

    closed, is_inverted = closed_rows(gripper_targets, first_values(rows, GRIPPER_RAW), valid)
    notes: tuple[str, ...] = ()
    if is_inverted:
        notes = (f"{GRIPPER_RAW} shows that {GRIPPER_TARGET} has 1 for open. It is played that way.",)

    actions = np.column_stack([joint_targets, np.where(closed, _CLOSE, _OPEN), _modes(rows)])
    return _fill_invalid_rows(actions, valid, episode), notes


def _valid_rows(rows: pa.Table) -> np.ndarray:
    """Whether each row has an action. Where the dataset does not say, all rows but the last have one."""
    flags = first_values(rows, IS_VALID)
    before_last = np.arange(len(rows)) < len(rows) - 1
    return np.where(np.isnan(flags), before_last, flags > 0)


def _modes(rows: pa.Table) -> np.ndarray:
    """The mode of each row's action. A row that records none keeps the gains as they are."""
    recorded = first_values(rows, PD_MODE)
    modes = np.where(recorded >= STIFF_FROM, STIFF, COMPLIANT)
    return np.where(np.isnan(recorded), KEEP_MODE, modes)


def _fill_invalid_rows(actions: np.ndarray, valid: np.ndarray, episode: BlocksEpisode) -> np.ndarray:
    """Let each row without a valid action repeat the one before it, and drop the rows after the last valid one."""
    gripper_at_start = _CLOSE if episode.finger > ANGLE_CLOSED_ABOVE_RAD else _OPEN
    hold_start = (*episode.joints, gripper_at_start, KEEP_MODE)
    candidates = np.vstack([actions, hold_start])

    # Before the first valid row this is -1, which picks `hold_start`.
    latest_valid = np.maximum.accumulate(np.where(valid, np.arange(len(valid)), -1))
    step_count = latest_valid[-1] + 1
    return candidates[latest_valid[:step_count]]
