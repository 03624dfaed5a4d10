"""Rollouts of the blocks world in ToyBlocks' columns. `episodes/row.py` reads the episodes back."""

from collections.abc import Sequence

import numpy as np

from robotrial.core.columns import Column, Columns, joined, rows_of
from robotrial.core.features import STATE
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.physics.indices import DRIVEN_JOINTS
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.action_columns import action_columns, switches_gains
from robotrial.worlds.blocks.recordings.annotations import annotations
from robotrial.worlds.blocks.recordings.camera_columns import camera_columns
from robotrial.worlds.blocks.recordings.component_names import INFO, LEAST_DEVIATIONS, component_names
from robotrial.worlds.blocks.recordings.force_columns import force_columns
from robotrial.worlds.blocks.recordings.motion_columns import motion_columns, state_columns
from robotrial.worlds.blocks.recordings.phases import phase_columns
from robotrial.worlds.blocks.recordings.scene_columns import PARKED_POSE, constant_columns
from robotrial.worlds.blocks.recordings.trials import Trials
from robotrial.worlds.blocks.recordings.wrist_points import wrist_point_columns

VIDEO_PREFIX = f"{column_names.IMAGES_PREFIX}camera:"
"""How the names of the cameras' videos begin."""


class BlocksColumns(Columns):
    """Lays rollouts out as ToyBlocks does, so that a dataset can be trained on, evaluated from and replayed.

    Args:
        with_gripper_gains: Give the gains of all 13 joints, as ToyBlocks does, and not only of the arm's 7.
    """

    robot_type = column_names.OWN_ROBOT_TYPE
    info = INFO
    thread_safe = True

    def __init__(self, with_gripper_gains: bool = False) -> None:
        self._with_gripper_gains = with_gripper_gains
        self._block_names: set[str] = set()
        self._most_blocks = 0
        self._switches_gains = False
        self._policy_width = workcell.ARM_JOINTS

    def survey(self, rollout: Rollout) -> None:
        """Note the rollout's blocks and the layout of its actions, as every file has the same columns."""
        block_names = [block["name"] for block in rollout.episode["blocks"]]
        self._block_names.update(block_names)
        self._most_blocks = max(self._most_blocks, len(block_names))

        action_width = rollout.actions.shape[1]
        self._policy_width = max(self._policy_width, min(action_width, DRIVEN_JOINTS))
        if action_width > DRIVEN_JOINTS and not self._switches_gains:
            self._switches_gains = switches_gains(rollout, from_content(rollout.episode))

    def build(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        """Build all columns, with one row per state, for these rollouts one after the other."""
        trials = Trials(rollouts)
        own_actions = [rollout.actions for rollout in rollouts]
        actions = action_columns(trials, self._switches_gains, self._with_gripper_gains)
        actions |= motion_columns(trials, rows_of(actions[column_names.JOINT_TARGET]))
        actions[column_names.POLICY_ACTION] = joined(own_actions, self._policy_width, closing_row=True)
        phases = phase_columns(trials, actions)

        return {
            **state_columns(trials),
            **force_columns(trials, actions),
            **self._block_columns(trials),
            **actions,
            **annotations(rollouts, trials.episodes),
            **phases,
            **wrist_point_columns(trials, phases[column_names.LOW_LEVEL_ACTION]),
            **camera_columns(rollouts, trials.episodes, trials.lengths),
            **constant_columns([rollout.record for rollout in rollouts], trials.episodes, trials.lengths),
        }

    def build_lean(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        """Build only the joints' angles and the actions."""
        trials = Trials(rollouts)
        return {
            STATE: trials.robot_states[:, state_layout.ARM_AND_FINGER_ANGLES],
            "action": action_columns(trials, self._switches_gains)["action"],
        }

    def names(self) -> dict[str, list[str]]:
        """What the components of the columns are called."""
        return component_names(
            self._block_names, self._most_blocks, self._switches_gains, self._policy_width, self._with_gripper_gains
        )

    def least_deviations(self) -> dict[str, float]:
        """The same floor for the joints' angles and for their targets."""
        return LEAST_DEVIATIONS

    def scene_state(self, rollouts: Sequence[Rollout]) -> np.ndarray:
        """The poses of each episode's blocks in their order, as `objects` of an observation has them, then zeros."""
        poses_by_trial = []
        for rollout in rollouts:
            poses = state_layout.all_block_poses(rollout.states, len(rollout.episode["blocks"]))
            poses_by_trial.append(poses.reshape(len(poses), -1))
        return joined(poses_by_trial, workcell.POSE_SIZE * self._most_blocks)

    def video_key(self, camera: str) -> str:
        """The name of the feature that holds a camera's video."""
        return VIDEO_PREFIX + camera

    def _block_columns(self, trials: Trials) -> dict[str, Column]:
        """The pose of each block. It is parked in the episodes that lack the block."""
        shape = (trials.lengths.sum(), workcell.POSE_SIZE)
        poses = {name: np.full(shape, PARKED_POSE, dtype=np.float32) for name in sorted(self._block_names)}

        for rollout, episode, first_row in zip(trials.rollouts, trials.episodes, trials.first_rows, strict=True):
            rows = slice(first_row, first_row + len(rollout.states))
            for index, block in enumerate(episode.blocks):
                poses[block.name][rows] = state_layout.block_poses(rollout.states, index)

        return {column_names.OBJECT_POSE_PREFIX + name: values for name, values in poses.items()}
