"""One recorded state of a trial, as the start of a new episode."""

from dataclasses import replace

import numpy as np

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import TwoModeEpisode
from robotrial.worlds.blocks.episodes.restarts import mounted_cameras, with_poses
from robotrial.worlds.blocks.physics.gain_switch import modes_of
from robotrial.worlds.blocks.physics.indices import ARM, FINGER, GRIPPER, PD_MODE, RECORDED_QPOS, ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import POSE_SIZE


def episode_at(
    episode: BlocksEpisode, states: np.ndarray, actions: np.ndarray, step: int, shove_step: int | None = None
) -> BlocksEpisode:
    """The episode that starts from the state which a trial was in after `step` steps.

    A start has no velocities, and its joint targets are its joints. The gripper keeps its last command,
    and the arm its last gains. A shove is kept only if it has not come yet.

    Args:
        episode: The episode that the trial played.
        states: The trial's recorded states, one more than its actions.
        actions: The trial's actions.
        step: The row of `states` to start from.
        shove_step: The step at which the trial's shove came, if it did.
    """
    qpos = states[step, RECORDED_QPOS].astype(float)
    played = actions[:step]
    poses = qpos[ROBOT_JOINTS:].reshape(-1, POSE_SIZE)

    gripper_closed = episode.gripper_closed
    if _has_column(played, GRIPPER):
        gripper_closed = bool(played[-1, GRIPPER] < 0)

    shove = episode.shove
    if shove is not None:
        shove = shove.after(step, shove_step)

    return replace(
        _with_last_gains(with_poses(episode, poses), played),
        joints=tuple(qpos[ARM].tolist()),
        finger=float(qpos[FINGER]),
        gripper_closed=gripper_closed,
        unsettled=True,
        cameras=mounted_cameras(episode),
        shove=shove,
        expert_seconds=None,
    )


def _has_column(actions: np.ndarray, column: int) -> bool:
    """Whether there are any actions, and they have this column."""
    return len(actions) > 0 and actions.shape[1] > column


def _with_last_gains(episode: BlocksEpisode, played: np.ndarray) -> BlocksEpisode:
    """The episode, starting in the mode of the gains that the `played` actions ended in."""
    if not isinstance(episode, TwoModeEpisode) or not _has_column(played, PD_MODE):
        return episode

    last_mode = int(modes_of(episode.pd_mode, played[:, PD_MODE])[-1])
    if last_mode == episode.pd_mode:
        return episode
    return replace(episode, pd_mode=last_mode, gains=episode.other_gains, other_gains=episode.gains)
