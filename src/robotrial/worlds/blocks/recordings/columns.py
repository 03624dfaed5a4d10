"""Rollouts of the blocks world in ToyBlocks' columns. `episodes/row.py` reads the episodes back."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Columns, Repeated, joined, lengths_of
from robotrial.core.features import STATE
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import STIFF, TwoModeEpisode
from robotrial.worlds.blocks.episodes.look import PLAIN
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.action_columns import action_columns, switches_gains
from robotrial.worlds.blocks.recordings.annotations import annotations
from robotrial.worlds.blocks.recordings.camera_columns import camera_columns
from robotrial.worlds.blocks.recordings.component_names import component_names

_TABLE_QUATERNION = (0.5**0.5, 0, 0, -(0.5**0.5))
"""ToyBlocks' table is turned by a quarter about the vertical."""
PARKED_POSE = (0, 0, -10, 1, 0, 0, 0)
"""The pose of a block that an episode lacks. As in ToyBlocks, it is under the floor."""
_LEAST_JOINT_DEVIATION_RAD = 0.1
"""The oracle holds joints 3 and 5 within a milliradian. On that scale, a learned policy's slightest error is huge."""
VIDEO_PREFIX = f"{column_names.IMAGES_PREFIX}camera:"
"""How the names of the cameras' videos begin."""


class BlocksColumns(Columns):
    """Lays rollouts out as ToyBlocks does, so that a dataset can be trained on, evaluated from and replayed."""

    robot_type = "franka_robotiq"

    def __init__(self) -> None:
        self.info = {"toyblocks_row_layout": {"layout": "state_then_action", "version": 2}}
        self._block_names: set[str] = set()
        self._most_blocks = 0
        self._switches_gains = False

    def survey(self, rollout: Rollout) -> None:
        """Note the rollout's blocks and whether it switches gains, as every file has the same columns."""
        block_names = [block["name"] for block in rollout.episode["blocks"]]
        self._block_names.update(block_names)
        self._most_blocks = max(self._most_blocks, len(block_names))

        has_mode_column = rollout.actions.shape[1] > workcell.ARM_JOINTS + 1
        if has_mode_column and not self._switches_gains:
            self._switches_gains = switches_gains(rollout, from_content(rollout.episode))

    def build(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        """Build all columns, with one row per state, for these rollouts one after the other."""
        episodes = [from_content(rollout.episode) for rollout in rollouts]
        lengths = lengths_of(rollouts)
        robot_states = joined([rollout.states for rollout in rollouts], state_layout.ROBOT_WIDTH)
        return {
            **_robot_columns(robot_states),
            **self._block_columns(rollouts, episodes, len(robot_states)),
            **action_columns(rollouts, episodes, robot_states[:, state_layout.ARM_ANGLES], self._switches_gains),
            **annotations(rollouts, episodes),
            **camera_columns(rollouts, episodes, lengths),
            **constant_columns([rollout.record for rollout in rollouts], episodes, lengths),
        }

    def names(self) -> dict[str, list[str]]:
        """What the components of the columns are called."""
        return component_names(self._block_names, self._most_blocks, self._switches_gains)

    def least_deviations(self) -> dict[str, float]:
        """The same floor for the joints' angles and for their targets."""
        return {STATE: _LEAST_JOINT_DEVIATION_RAD, "action": _LEAST_JOINT_DEVIATION_RAD}

    def scene_state(self, rollouts: Sequence[Rollout]) -> np.ndarray:
        """The poses of each episode's blocks in their order, as `objects` of an observation has them, then zeros."""
        poses_by_trial = []
        for rollout in rollouts:
            width = workcell.POSE_SIZE * len(rollout.episode["blocks"])
            poses_by_trial.append(rollout.states[:, state_layout.ROBOT_WIDTH :][:, :width])
        return joined(poses_by_trial, workcell.POSE_SIZE * self._most_blocks)

    def video_key(self, camera: str) -> str:
        """The name of the feature that holds a camera's video."""
        return VIDEO_PREFIX + camera

    def _block_columns(
        self, rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode], row_count: int
    ) -> dict[str, Column]:
        """The pose of each block. It is parked in the episodes that lack the block."""
        shape = (row_count, workcell.POSE_SIZE)
        poses = {name: np.full(shape, PARKED_POSE, dtype=np.float32) for name in sorted(self._block_names)}

        start = 0
        for rollout, episode in zip(rollouts, episodes, strict=True):
            end = start + len(rollout.states)
            for index, block in enumerate(episode.blocks):
                poses[block.name][start:end] = state_layout.block_poses(rollout.states, index)
            start = end

        return {column_names.OBJECT_POSE_PREFIX + name: values for name, values in poses.items()}


def _robot_columns(states: np.ndarray) -> dict[str, Column]:
    joints = states[:, state_layout.ARM_ANGLES]
    return {
        STATE: states[:, state_layout.ARM_AND_FINGER_ANGLES],
        column_names.JOINT_POSITION: joints,
        column_names.JOINT_VELOCITY: states[:, state_layout.ARM_VELOCITIES],
        column_names.GRIPPER_POSITION: states[:, state_layout.FINGER_ANGLE],
        column_names.GRIPPER_LINKAGE: states[:, state_layout.LINKAGE_ANGLES],
        column_names.HAND_POSE: _hand_poses(joints),
    }


def _hand_poses(joints: np.ndarray) -> np.ndarray:
    """The hand's x, y, z, roll, pitch and yaw (rows, 6) for the arm's angles (rows, 7)."""
    positions, axes = kinematics.hand_pose(joints)
    roll = np.arctan2(axes[:, 2, 1], axes[:, 2, 2])
    pitch = -np.arcsin(axes[:, 2, 0].clip(-1, 1))
    yaw = np.arctan2(axes[:, 1, 0], axes[:, 0, 0])
    return np.column_stack([positions, roll, pitch, yaw]).astype(np.float32)


def constant_columns(
    records: Sequence[dict[str, Any]], episodes: Sequence[BlocksEpisode], lengths: np.ndarray
) -> dict[str, Column]:
    """The columns that have the same value in all rows of an episode, given the record of each one's trial."""
    cells_by_episode = []
    for record, episode in zip(records, episodes, strict=True):
        cells_by_episode.append(_constant_cells(episode, record))

    columns: dict[str, Column] = {}
    for name in cells_by_episode[0]:
        values = [cells[name] for cells in cells_by_episode]
        if isinstance(values[0], str):
            columns[name] = Repeated(values, lengths)
        else:
            columns[name] = Repeated(np.array(values, dtype=np.float32), lengths)
    return columns


def _constant_cells(episode: BlocksEpisode, record: dict[str, Any]) -> dict[str, Any]:
    table_x, table_y, table_top = episode.table_top
    table_z = table_top - workcell.TABLE_TOP
    return {
        column_names.GOAL: episode.pddl_goal,
        column_names.PROMPT: episode.prompt,
        column_names.BLOCK_VARIABLE_MAP: json.dumps(_block_variable_map(episode)),
        column_names.OWN_SCENE: json.dumps(_own_scene(episode, record)),
        column_names.SCENE_ID: episode.preset,
        column_names.ROBOT_ID: record.get("robot_id") or _nearest_robot_id(episode.gains),
        column_names.SOURCE_PROBLEM: record.get("source_problem") or "",
        column_names.TABLE_POSE: (table_x, table_y, table_z, *_TABLE_QUATERNION),
        column_names.TABLE_HEIGHT_DELTA: table_z,
        column_names.CUBE_EDGE: episode.edge,
        column_names.BLOCK_FRICTION: (episode.block_friction, episode.block_friction, 0),
        column_names.TABLE_FRICTION: episode.table_friction,
    }


def _own_scene(episode: BlocksEpisode, record: dict[str, Any]) -> dict[str, Any]:
    """What ToyBlocks' columns cannot say about an episode."""
    own_scene: dict[str, Any] = {"blocks": {block.name: block.types for block in episode.blocks}}

    if episode.unsettled or episode.gripper_closed is not None:
        own_scene["unsettled"] = episode.unsettled
        own_scene["gripper_closed"] = episode.gripper_closed

    if column_names.RECORDED_BY in record:
        own_scene[column_names.RECORDED_BY] = record[column_names.RECORDED_BY]
    if episode.added_mass:
        own_scene["added_mass"] = episode.added_mass
    if episode.friction_scale != 1:
        own_scene["friction_scale"] = episode.friction_scale
    if episode.look != PLAIN:
        own_scene["look"] = asdict(episode.look)
    if episode.shove is not None:
        own_scene["shove"] = asdict(episode.shove)
        own_scene["shove_step"] = record.get("shove_step")

    if isinstance(episode, TwoModeEpisode):
        gains_by_mode = [vars(episode.gains), vars(episode.other_gains)]
        if episode.pd_mode == STIFF:
            gains_by_mode.reverse()
        own_scene["pd_mode"] = episode.pd_mode
        own_scene["gains"] = gains_by_mode
    return own_scene


def _block_variable_map(episode: BlocksEpisode) -> dict[str, Any]:
    """The look of each block that does not look as its name says."""
    looks = {}
    for block in episode.blocks:
        look = _unusual_look(block.name, block.color, block.glyph)
        if look:
            looks[block.name] = look
    return looks


@lru_cache(maxsize=1024)
def _unusual_look(name: str, color: workcell.Vector, glyph: str | None) -> dict[str, Any] | None:
    """A block's entry in `block_variable_map`, or `None` if it looks as its name says."""
    as_named = Block.named(name, position=(), quaternion=())
    if color == as_named.color and glyph == as_named.glyph:
        return None
    if glyph:
        return {"from": name, "kind": "glyph", "glyph": glyph}
    return {"from": name, "kind": "cuboid", "rgb": color}


@lru_cache(maxsize=64)
def _nearest_robot_id(gains: workcell.Gains) -> str:
    """The robot with these gains, or else one with this gripper.

    The reader takes only the gripper from the id, as the arm's gains have columns.
    """
    for robot_id, robot_gains in workcell.ROBOTS.items():
        if robot_gains == gains:
            return robot_id
    for robot_id, robot_gains in workcell.ROBOTS.items():
        if robot_gains.finger_closed == gains.finger_closed:
            return robot_id
    return workcell.DEFAULT_ROBOT
