"""A world with the blocks world's observations and no simulator, for the tests of policies."""

import numpy as np

from robotrial.core.actor import Turn
from robotrial.core.world import ActionSpace


class StillWorld:
    """Joint j of slot s is at s + j / 10, but for the finger, which is at s * pi / 8."""

    action_space = ActionSpace(np.arange(8) - 1.0, np.arange(8) + 1.0, "7 joints and the gripper", optional_columns=1)

    def observe(self, slots, sensors):
        joints = np.column_stack([np.add.outer(slots, np.arange(7) / 10), slots * np.pi / 8]).astype(np.float32)
        agent = {"joint_pos": joints, "joint_targets": joints, "joint_vel": -joints, "ee_pos": joints[:, :3] + 100}
        observation = {"agent": agent, "prompt": [f"goal {slot}" for slot in slots]}
        if sensors.cameras:
            colours = {"front_camera": (255, 51, 0), "gripper_camera": (0, 102, 255)}
            observation["images"] = {name: _view(len(slots), rgb, sensors.depth) for name, rgb in colours.items()}
        if sensors.state:
            observation["objects"] = {"edge": np.full(len(slots), 0.04)}
        return observation

    def hold(self, slots):
        return np.tile(slots[:, None], (1, 8)) / 10


def _view(size, colour, depth):
    """Return one camera's images of one colour, for a batch of this size."""
    view = {"rgb": np.full((size, 360, 640, 3), colour, np.uint8)}
    if depth:
        view["depth"] = np.ones((size, 360, 640, 1), np.float32)
        view["intrinsics"] = np.tile(np.float32([[400, 0, 320], [0, 400, 180], [0, 0, 1]]), (size, 1, 1))
    return view


def turn_of(*slots, steps=0):
    """Return a turn for these slots. Slot s has the trial 10 + s and the seed 100 + s."""
    slots = np.array(slots)
    return Turn(slots, trial_ids=slots + 10, steps=np.broadcast_to(steps, slots.shape), seeds=slots + 100)
