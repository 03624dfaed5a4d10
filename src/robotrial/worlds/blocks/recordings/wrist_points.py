"""The points of a trial's commands in the wrist camera's image. Each row has them as its own picture shows them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated
from robotrial.core.commands import PICK, PLACE, PLACE_ON_TABLE
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.camera_columns import wrist_mount
from robotrial.worlds.blocks.recordings.phases import LIFTING
from robotrial.worlds.blocks.recordings.trials import Trials


def wrist_point_columns(trials: Trials, phases: Column) -> dict[str, Column]:
    """Build the columns of a command's two points. `NO_POINT` also stands for one outside the image.

    Args:
        trials: The trials.
        phases: Their column of low-level actions.
    """
    assert isinstance(phases, Repeated)
    is_lifting = np.repeat([phase == LIFTING for phase in phases.values], phases.counts)

    points = np.full((len(is_lifting), 2, 3), np.nan)
    for rollout, episode, first_row in zip(trials.rollouts, trials.episodes, trials.first_rows, strict=True):
        for sub_goal in rollout.record.get("sub_goals", ()):
            rows = slice(first_row + sub_goal["start_step"], first_row + sub_goal["end_step"] + 1)
            points[rows] = _points_of(sub_goal, rollout.states, episode, is_lifting[rows])

    pixels = _project(trials, points).astype(np.float32)
    return {column_names.WRIST_POINT: pixels[:, 0], column_names.WRIST_TARGET_POINT: pixels[:, 1]}


def _points_of(
    sub_goal: Mapping[str, Any], states: np.ndarray, episode: BlocksEpisode, is_lifting: np.ndarray
) -> np.ndarray:
    """(rows, 2, 3): what a sub-goal's command points at in each of its rows, and then a push's neighbour."""
    names = [block.name for block in episode.blocks]
    their_states = states[sub_goal["start_step"] : sub_goal["end_step"] + 1]

    def positions_of(name: str) -> np.ndarray:
        return state_layout.block_poses(their_states, names.index(name))[:, :3]

    points = np.full((len(their_states), 2, 3), np.nan)
    points[:, 0] = positions_of(sub_goal["block"])

    skill = sub_goal["skill"]
    support = sub_goal["name"].split()[-1]
    if skill == PICK and is_lifting.any():  # The point stays where the block was grasped.
        points[is_lifting, 0] = points[is_lifting.argmax(), 0]
    elif skill == PLACE and support in names:
        points[:, 0] = positions_of(support)
    elif skill in (PLACE, PLACE_ON_TABLE):  # The point is where the block ends up.
        points[:, 0] = points[-1, 0]
    elif "neighbour" in sub_goal:
        points[:, 1] = positions_of(sub_goal["neighbour"])
    return points


def _project(trials: Trials, points: np.ndarray) -> np.ndarray:
    """The pixels (rows, 2, 2) of points (rows, 2, 3) in the base frame."""
    hand_positions, hand_axes = trials.hand_pose
    mounts = []
    for episode, row in zip(trials.episodes, trials.first_rows, strict=True):
        mounts.append(wrist_mount(episode.cameras[1], hand_positions[row], hand_axes[row]))
    mount_positions, mount_axes = (np.repeat(part, trials.lengths, axis=0) for part in zip(*mounts, strict=True))
    intrinsics = np.repeat([episode.cameras[1].intrinsics for episode in trials.episodes], trials.lengths, axis=0)

    in_hand = (points - hand_positions[:, None]) @ hand_axes
    in_camera = (in_hand - mount_positions[:, None]) @ mount_axes
    depths = np.where(in_camera[..., 2:] > 0, in_camera[..., 2:], np.nan)
    pixels = in_camera[..., :2] / depths * intrinsics[:, None, :2] + intrinsics[:, None, 2:]

    is_inside = ((pixels >= 0) & (pixels < workcell.IMAGE_SIZE)).all(axis=-1, keepdims=True)
    return np.where(is_inside, pixels, column_names.NO_POINT)
