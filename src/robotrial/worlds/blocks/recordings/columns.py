"""Rollouts of the blocks world in ToyBlocks' columns. `episodes/blocks/row.py` reads the episodes back."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.columns import Column, Columns, Repeated, joined, lengths_of
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.episodes.row import OPTICAL_AXES, OWN_SCENE
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import ABSOLUTE, targets_of
from robotrial.worlds.blocks.physics.gain_switch import modes_of
from robotrial.worlds.blocks.physics.scene import ROBOT_JOINTS
from robotrial.worlds.blocks.recordings.annotations import annotations

_STATE = "observation.state."
_FIRST_BLOCK = 7 + ROBOT_JOINTS
_TABLE_TURN = (0.5**0.5, 0, 0, -(0.5**0.5))
_GAINS = ("stiffness", "damping", "effort_limit", "velocity_limit")


class BlocksColumns(Columns):
    robot_type = "franka_robotiq"

    def __init__(self) -> None:
        self.info = {"toyblocks_row_layout": {"layout": "state_then_action", "version": 2}}
        self._names: set[str] = set()

    def survey(self, rollout: Rollout) -> None:
        self._names.update(block["name"] for block in rollout.episode["blocks"])

    def build(self, rollouts: Sequence[Rollout]) -> dict[str, Column]:
        episodes, lengths = [from_content(rollout.episode) for rollout in rollouts], lengths_of(rollouts)
        robot = joined([rollout.states for rollout in rollouts], _FIRST_BLOCK)
        scenes = [_scene(episode, rollout.record) for episode, rollout in zip(episodes, rollouts, strict=True)]
        constants = {name: [scene[name] for scene in scenes] for name in scenes[0]}
        return {
            **_robot(robot),
            **self._poses(rollouts, episodes, len(robot)),
            **_actions(rollouts, episodes, robot[:, 7:14]),
            **annotations(rollouts, episodes),
            **_cameras(rollouts, episodes, lengths),
            **{
                name: Repeated(values if isinstance(values[0], str) else np.array(values, dtype=np.float32), lengths)
                for name, values in constants.items()
            },
        }

    def video_key(self, camera: str) -> str:
        return f"observation.images.camera:{camera}"

    def _poses(self, rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode], rows: int) -> dict[str, Column]:
        poses, end = {name: np.full((rows, 7), np.nan, dtype=np.float32) for name in sorted(self._names)}, 0
        for rollout, episode in zip(rollouts, episodes, strict=True):
            start, end = end, end + len(rollout.states)
            for number, block in enumerate(episode.blocks):
                poses[block.name][start:end] = rollout.states[:, _FIRST_BLOCK + 7 * number :][:, :7]
        return {f"{_STATE}object_pose.{name}": values for name, values in poses.items()}


def _robot(states: np.ndarray) -> dict[str, Column]:
    position, axes = kinematics.hand_pose(states[:, 7:14])
    roll, yaw = np.arctan2(axes[:, 2, 1], axes[:, 2, 2]), np.arctan2(axes[:, 1, 0], axes[:, 0, 0])
    pitch = -np.arcsin(axes[:, 2, 0].clip(-1, 1))
    return {
        "observation.state": states[:, 7:15],
        _STATE + "joint_position": states[:, 7:14],
        _STATE + "joint_velocity": states[:, :7],
        _STATE + "gripper_position": states[:, 14],
        _STATE + "gripper_linkage": states[:, 15:],
        _STATE + "ee_position": np.column_stack([position, roll, pitch, yaw]).astype(np.float32),
    }


def _actions(rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode], joints: np.ndarray) -> dict[str, Column]:
    """With the gains that each action was carried out under."""
    parts, gains, counts = [], list[Any](), list[int]()
    for rollout, episode in zip(rollouts, episodes, strict=True):
        mode, actions = rollout.record.get("control_mode", ABSOLUTE), rollout.actions
        part = np.empty((len(actions), 10))
        part[:, :8] = targets_of(mode, episode, rollout.states[:-1, 7:15], actions)
        part[:, 8:] = STIFF if min(episode.gains.stiffness[:4]) >= 200 else COMPLIANT, True
        parts.append(part)
        if isinstance(episode, TwoModeEpisode):
            part[:, 8] = modes = modes_of(
                episode.pd_mode, actions[:, 8] if actions.shape[1] > 8 else part[:, 0] * np.nan
            )
            if not len(modes):  # The only row of a trial without actions has the gains that it starts with.
                modes = np.array([episode.pd_mode])
            starts = np.flatnonzero(np.diff(modes, prepend=-1))
            gains += [episode.gains if one == episode.pd_mode else episode.other_gains for one in modes[starts]]
            counts += np.diff(starts, append=len(rollout.states)).tolist()
        else:
            gains.append(episode.gains)
            counts.append(len(rollout.states))
    rows = joined(parts, 10, closing_row=True)
    relative = (rows[:, :7] - joints) * rows[:, 9:]
    return {
        "action": np.hstack([relative, rows[:, 7:9]]),
        "action.joint_target": rows[:, :7],
        "action.gripper_position": rows[:, 7],
        "action.pd_mode": rows[:, 8],
        **{
            f"{_STATE}current_{name}": Repeated(np.array([getattr(one, name) for one in gains], "f"), np.array(counts))
            for name in _GAINS
        },
    }


def _scene(episode: BlocksEpisode, record: dict[str, Any]) -> dict[str, Any]:
    """The cells that are the same in all of an episode's rows."""
    x, y, top = episode.table_top
    own: dict[str, Any] = {"blocks": {block.name: block.types for block in episode.blocks}}
    if episode.unsettled or episode.gripper_closed is not None:
        own |= {"unsettled": episode.unsettled, "gripper_closed": episode.gripper_closed}
    if isinstance(episode, TwoModeEpisode):
        gains = [vars(episode.gains), vars(episode.other_gains)]
        own |= {"pd_mode": episode.pd_mode, "gains": gains[::-1] if episode.pd_mode == STIFF else gains}
    looks = {block.name: look for block in episode.blocks if (look := _look(block.name, block.color, block.glyph))}
    return {
        "pddl_goal": episode.pddl_goal,
        "goal.hl_prompt": episode.prompt,
        "block_variable_map": json.dumps(looks),
        OWN_SCENE: json.dumps(own),
        "scene_id": workcell.SCENES[0],
        "robot_id": record.get("robot_id") or _robot_id(episode.gains),
        "source_problem": record.get("source_problem") or "",
        _STATE + "object_pose.workspace_table": (x, y, top - workcell.TABLE_TOP, *_TABLE_TURN),
        _STATE + "table_height_delta": top - workcell.TABLE_TOP,
        _STATE + "cube_scale": episode.edge,
        _STATE + "friction_properties": (episode.block_friction, episode.block_friction, 0),
        _STATE + "table_friction": episode.table_friction,
    }


@lru_cache(maxsize=64)
def _robot_id(gains: workcell.Gains) -> str:
    """The reader takes only the gripper from it, as the arm's gains have columns."""
    robots = workcell.ROBOTS
    return min(robots, key=lambda name: (robots[name] != gains, robots[name].finger_closed != gains.finger_closed))


@lru_cache(maxsize=1024)
def _look(name: str, color: workcell.Vector, glyph: str | None) -> dict[str, Any] | None:
    """`None` for a block that looks as its name says."""
    named = Block.named(name, (), ())
    if (color, glyph) == (named.color, named.glyph):
        return None
    return {"from": name} | ({"kind": "glyph", "glyph": glyph} if glyph else {"kind": "cuboid", "rgb": color})


def _cameras(rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode], lengths: np.ndarray) -> dict[str, Column]:
    """As float64, so that the pictures come out the same. Zeros stand for the wrist camera's standard mount."""
    fronts, wrists = zip(*(episode.cameras for episode in episodes), strict=True)
    front = _pose(
        [camera.position for camera in fronts], workcell.rotation(np.array([one.quaternion for one in fronts]))
    )
    wrist: Column = Repeated(np.zeros((len(wrists), 7)), lengths)
    if not all(map(_is_standard, wrists)):
        wrist = np.concatenate([_wrist_poses(*pair) for pair in zip(rollouts, episodes, strict=True)])
    columns: dict[str, Column] = {}
    for cameras, poses in ((fronts, Repeated(front, lengths)), (wrists, wrist)):
        matrices = [(fx, 0, cx, 0, fy, cy, 0, 0, 1.0) for fx, fy, cx, cy in (camera.intrinsics for camera in cameras)]
        columns[f"observation.camera_pose.camera:{cameras[0].name}"] = poses
        columns[f"observation.camera_intrinsics.camera:{cameras[0].name}"] = Repeated(np.array(matrices), lengths)
    return columns


def _is_standard(wrist: workcell.Camera) -> bool:
    return (wrist.position, wrist.quaternion) == (workcell.WRIST_CAMERA.position, workcell.WRIST_CAMERA.quaternion)


def _wrist_poses(rollout: Rollout, episode: BlocksEpisode) -> np.ndarray:
    camera = episode.cameras[1]
    if _is_standard(camera):
        return np.zeros((len(rollout.states), 7))
    origins, axes = kinematics.hand_pose(rollout.states[:, 7:14].astype(float))
    position, turn = np.array(camera.position), workcell.rotation(camera.quaternion).as_matrix()
    if not camera.in_hand_frame:
        position, turn = (position - origins[0]) @ axes[0], axes[0].T @ turn
    return _pose(origins + axes @ position, Rotation.from_matrix(axes @ turn))


def _pose(positions: Any, optical: Rotation) -> np.ndarray:
    return np.hstack([positions, (optical * OPTICAL_AXES.inv()).as_quat(scalar_first=True)])
