"""An ordinary `DirectRLEnv`, with one more method: `evaluate`."""

import torch
from isaaclab.envs import DirectRLEnv

from . import controls
from .config import EDGE, TABLE_TOP, StackCubesCfg

TOWER = ("block_red", "block_green", "block_blue")
"""From the bottom up."""


class StackCubesEnv(DirectRLEnv):
    def __init__(self, cfg: StackCubesCfg, render_mode: str | None = None, **kwargs: object) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        self.robot = self.scene["robot"]
        self.joints = [self.robot.joint_names.index(name) for name in ("x", "y", "z", "yaw", "left", "right")]
        self.targets = self._tensor(controls.HOME).repeat(self.num_envs, 1)

    def evaluate(self) -> dict[str, torch.Tensor]:
        """Success and the stats, each with one value per environment."""
        cubes = torch.stack([self.scene[name].data.root_pos_w.torch for name in TOWER], dim=1)
        offset = (cubes.diff(dim=1) - self._tensor((0, 0, EDGE))).norm(dim=-1).amax(dim=1)
        gripper_open = self.robot.data.joint_pos.torch[:, self.joints[4:]].abs().amax(dim=1) < 0.01
        height = cubes[..., 2].amax(dim=1) + EDGE / 2 - TABLE_TOP[2]
        stats = {"gripper_open": gripper_open, "tower_offset": offset, "highest_cube": height}
        return {"success": (offset < 0.02) & gripper_open, **stats}

    def _pre_physics_step(self, actions: torch.Tensor) -> None:
        moved = self.targets + actions.clamp(-1, 1) * self._tensor(controls.STEP)
        self.targets = moved.clamp(self._tensor(controls.LOW), self._tensor(controls.HIGH))

    def _apply_action(self) -> None:
        self.robot.set_joint_position_target_index(target=self._joint_targets())

    def _get_observations(self) -> dict[str, torch.Tensor]:
        return {"policy": torch.cat([self.targets, self.robot.data.joint_pos.torch[:, self.joints]], dim=1)}

    def _get_rewards(self) -> torch.Tensor:
        return self.evaluate()["success"].float()

    def _get_dones(self) -> tuple[torch.Tensor, torch.Tensor]:
        heights = torch.stack([self.scene[name].data.root_pos_w.torch[:, 2] for name in TOWER])
        return (heights < -0.1).any(dim=0), self.episode_length_buf >= self.max_episode_length

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        """Each cube gets a lane of its own, which leaves room for the fingers."""
        super()._reset_idx(env_ids)
        self.targets[env_ids] = self._tensor(controls.HOME)
        joints = self._joint_targets()[env_ids]
        self.robot.write_joint_position_to_sim_index(position=joints, env_ids=env_ids)
        self.robot.write_joint_velocity_to_sim_index(velocity=torch.zeros_like(joints), env_ids=env_ids)
        lanes = torch.rand(len(env_ids), len(TOWER), device=self.device).argsort(dim=1) - 1
        for name, lane in zip(TOWER, lanes.T, strict=True):
            x, y, half_yaw = 2 * torch.rand(3, len(env_ids), device=self.device) - 1
            pose = torch.zeros(len(env_ids), 7, device=self.device)
            pose[:, 0], pose[:, 1], pose[:, 2] = 0.1 * x, 0.14 * lane + 0.015 * y, EDGE / 2
            pose[:, :3] += self._tensor(TABLE_TOP) + self.scene.env_origins[env_ids]
            pose[:, 5], pose[:, 6] = half_yaw.sin(), half_yaw.cos()
            self.scene[name].write_root_pose_to_sim_index(root_pose=pose, env_ids=env_ids)
            self.scene[name].write_root_velocity_to_sim_index(root_velocity=0 * pose[:, :6], env_ids=env_ids)

    def _joint_targets(self) -> torch.Tensor:
        targets = torch.empty(self.num_envs, len(self.joints), device=self.device)
        targets[:, self.joints] = torch.cat([self.targets[:, :4], -self.targets[:, 4:], self.targets[:, 4:]], dim=1)
        return targets

    def _tensor(self, values: tuple[float, ...]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
