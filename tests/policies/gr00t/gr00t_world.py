"""A world with RoboCasa's observations and no simulator."""

import numpy as np

from robotrial.core.world import ActionSpace

AGENT = {
    "gripper_qpos": 2,
    "gripper_qvel": 2,
    "base_pos": 3,
    "base_quat": 4,
    "base_to_eef_pos": 3,
    "base_to_eef_quat": 4,
    "eef_pos": 3,
    "eef_quat": 4,
    "joint_pos": 7,
    "joint_pos_cos": 7,
    "joint_pos_sin": 7,
    "joint_vel": 7,
}
CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")


class KitchenWorld:
    """In slot s, the i-th of `AGENT` is all 100 s + i, and the i-th camera all 10 s + i."""

    def __init__(self, size=12):
        self.action_space = ActionSpace(-np.ones(size), np.ones(size))

    def observe(self, slots, sensors):
        self.sensors = sensors

        def filled(values, shape, dtype):
            return np.stack([np.full(shape, value, dtype) for value in values])

        agent = {name: filled(100 * slots + i, n, np.float32) for i, (name, n) in enumerate(AGENT.items())}
        obs = {"agent": agent, "prompt": [f"goal {slot}" for slot in slots]}
        if sensors.cameras:
            shape = (*(sensors.image_size or (256, 256)), 3)
            obs["images"] = {name: {"rgb": filled(10 * slots + i, shape, np.uint8)} for i, name in enumerate(CAMERAS)}
        if sensors.state:
            obs["objects"] = {"obj_pos": filled(slots + 0.5, 3, float)}
        return obs
