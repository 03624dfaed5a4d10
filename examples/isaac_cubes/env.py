"""An ordinary `DirectRLEnv`, with one more method: `evaluate`."""

import torch
from isaaclab.envs import DirectRLEnv

from . import controls
from .config import EDGE, TABLE_TOP, StackCubesCfg

TOWER = ("block_red", "block_green", "block_blue")
"""The cubes of the goal, from the bottom up."""

_JOINTS = ("x", "y", "z", "yaw", "left", "right")
_TOWER_TOLERANCE_M = 0.02
_OPEN_TOLERANCE_M = 0.01
_FALLEN_HEIGHT_M = -0.1
_LANE_SPACING_M = 0.14
_X_RANGE_M = 0.1
_Y_RANGE_M = 0.015


class StackCubesEnv(DirectRLEnv):
    """A gripper on a gantry that must stack three cubes and let go.

    Attributes:
        robot: The gripper's articulation.
        joints: Where the articulation keeps x, y, z, yaw and the left and right finger.
        targets: The five targets that `controls` describes, of shape (num_envs, 5).
    """

    def __init__(self, cfg: StackCubesCfg, render_mode: str | None = None, **kwargs: object) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        self.robot = self.scene["robot"]
        self.joints = [self.robot.joint_names.index(name) for name in _JOINTS]
        self.targets = self._tensor(controls.HOME).repeat(self.num_envs, 1)

    def evaluate(self) -> dict[str, torch.Tensor]:
        """Return success and the stats, each with one value per environment."""
        cubes = self._cube_positions()
        misplacements = cubes.diff(dim=1) - self._tensor((0, 0, EDGE))
        tower_offset = misplacements.norm(dim=-1).amax(dim=1)
        highest_cube = cubes[..., 2].amax(dim=1) + EDGE / 2 - TABLE_TOP[2]

        fingers = self.robot.data.joint_pos.torch[:, self.joints[4:]]
        gripper_open = fingers.abs().amax(dim=1) < _OPEN_TOLERANCE_M
        return {
            "success": (tower_offset < _TOWER_TOLERANCE_M) & gripper_open,
            "gripper_open": gripper_open,
            "tower_offset": tower_offset,
            "highest_cube": highest_cube,
        }

    def _pre_physics_step(self, actions: torch.Tensor) -> None:
        moved = self.targets + actions.clamp(-1, 1) * self._tensor(controls.STEP)
        self.targets = moved.clamp(self._tensor(controls.LOW), self._tensor(controls.HIGH))

    def _apply_action(self) -> None:
        self.robot.set_joint_position_target_index(target=self._joint_targets())

    def _get_observations(self) -> dict[str, torch.Tensor]:
        joint_positions = self.robot.data.joint_pos.torch[:, self.joints]
        return {"policy": torch.cat([self.targets, joint_positions], dim=1)}

    def _get_rewards(self) -> torch.Tensor:
        return self.evaluate()["success"].float()

    def _get_dones(self) -> tuple[torch.Tensor, torch.Tensor]:
        heights = self._cube_positions()[..., 2]
        cube_fell = (heights < _FALLEN_HEIGHT_M).any(dim=1)
        timed_out = self.episode_length_buf >= self.max_episode_length
        return cube_fell, timed_out

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        self._reset_gripper(env_ids)
        self._scatter_cubes(env_ids)

    def _reset_gripper(self, env_ids: torch.Tensor) -> None:
        self.targets[env_ids] = self._tensor(controls.HOME)
        joints = self._joint_targets()[env_ids]
        self.robot.write_joint_position_to_sim_index(position=joints, env_ids=env_ids)
        self.robot.write_joint_velocity_to_sim_index(velocity=torch.zeros_like(joints), env_ids=env_ids)

    def _scatter_cubes(self, env_ids: torch.Tensor) -> None:
        """Give each cube a random pose in a lane of its own, which leaves room for the fingers."""
        count = len(env_ids)
        lanes = torch.rand(count, len(TOWER), device=self.device).argsort(dim=1) - 1  # -1, 0 and 1 in a random order.
        for name, lane in zip(TOWER, lanes.T, strict=True):
            x, y, half_yaw = 2 * torch.rand(3, count, device=self.device) - 1

            pose = torch.zeros(count, 7, device=self.device)  # A position, and a quaternion as x, y, z, w.
            pose[:, 0] = _X_RANGE_M * x
            pose[:, 1] = _LANE_SPACING_M * lane + _Y_RANGE_M * y
            pose[:, 2] = EDGE / 2
            pose[:, :3] += self._tensor(TABLE_TOP) + self.scene.env_origins[env_ids]
            pose[:, 5] = half_yaw.sin()
            pose[:, 6] = half_yaw.cos()

            at_rest = 0 * pose[:, :6]
            self.scene[name].write_root_pose_to_sim_index(root_pose=pose, env_ids=env_ids)
            self.scene[name].write_root_velocity_to_sim_index(root_velocity=at_rest, env_ids=env_ids)

    def _cube_positions(self) -> torch.Tensor:
        """Return the positions of `TOWER` in the world frame, of shape (num_envs, 3, 3)."""
        return torch.stack([self.scene[name].data.root_pos_w.torch for name in TOWER], dim=1)

    def _joint_targets(self) -> torch.Tensor:
        """Return the targets in the articulation's order of joints. The two fingers mirror each other."""
        hand = self.targets[:, :4]
        travel = self.targets[:, 4:]
        targets = torch.empty(self.num_envs, len(self.joints), device=self.device)
        targets[:, self.joints] = torch.cat([hand, -travel, travel], dim=1)
        return targets

    def _tensor(self, values: tuple[float, ...]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
