"""A user's environment and policies, written against the release. Stored runs name them, so they must not change."""

import os
import time
import zlib

import gymnasium as gym
import numpy as np

from robotrial import BasePolicy, Command, HighLevel

STALL_AFTER = "STALL_AFTER_TRIALS"
"""The environment variable that makes `Homing` hang after this many trials, so that its run can be interrupted."""


class Track(gym.Env):
    """A cart must come within 0.1 of the origin. Its arithmetic gives the same bits on every processor."""

    metadata = {"render_modes": [], "render_fps": 10}
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._position = int(self.np_random.integers(64, 192)) / 64
        self._is_odd = (seed or 0) % 2
        return self._observation(), self._info()

    def step(self, action):
        self._position += float(np.clip(action[0], -1, 1))
        return self._observation(), -abs(self._position), False, False, self._info()

    def _observation(self):
        return np.float32([self._position, self._is_odd])

    def _info(self):
        distance = abs(self._position)
        return {"success": bool(distance < 0.1), "distance": distance}


gym.register("Track-v0", Track, max_episode_steps=5)


class Homing(BasePolicy):
    """Solves every episode of `Track`."""

    reproducible = True

    def __init__(self):
        self._trials_begun = 0

    def infer(self, obs):
        self._trials_begun += obs["__reset__"].sum()
        if self._trials_begun > float(os.environ.get(STALL_AFTER, "inf")):
            time.sleep(3600)
        position = obs["observation"][:, :1]
        is_odd = obs["observation"][:, 1:] > 0
        return {"actions": self.act(np.clip(-position, -1, 1), is_odd)}

    def act(self, homewards, is_odd):
        return homewards


class StillInOddScenes(Homing):
    def act(self, homewards, is_odd):
        return np.where(is_odd, 0, homewards)


class NanInOddScenes(Homing):
    def act(self, homewards, is_odd):
        return np.where(is_odd, np.nan, homewards)


class SeedFollower(BasePolicy):
    """Plays chunks of two steps on `Track` that follow from the request's seed alone."""

    reproducible = True

    def infer(self, obs):
        push = -(obs["__seed__"] % 1024) / 1024
        return {"actions": np.stack([push, push / 2])[:, :, None]}


class PixelFollower(BasePolicy):
    """Moves the arm by a checksum of the cameras' images, so that one changed pixel changes the trajectory."""

    reproducible = True
    batched = False

    def infer(self, obs):
        checksums = [zlib.crc32(camera["rgb"].tobytes()) for _, camera in sorted(obs["images"].items())]
        random = np.random.default_rng([*checksums, int(obs["__seed__"])])
        joints = obs["agent"]["joint_pos"][:7] + random.uniform(-0.1, 0.1, 7)
        return {"actions": np.tile(np.append(joints, 1), (5, 1))}


class PickThenStop(HighLevel):
    """The manual's example of a high level."""

    def command(self, world, turn):
        return [Command("done") if step else Command("pick", (320, 180)) for step in turn.steps]


class CommandFollower(BasePolicy):
    """A low level that moves by its seed and its command, so that a command which comes a step later shows."""

    reproducible = True
    batched = False
    metadata = {"takes_commands": True, "obs_mode": "state"}

    def infer(self, obs):
        point = np.nan_to_num(obs["command"]["point"]).astype(np.float32)
        random = np.random.default_rng([zlib.crc32(point.tobytes()), int(obs["__seed__"])])
        joints = obs["agent"]["joint_pos"][:7] + random.uniform(-0.05, 0.05, 7)
        return {"actions": np.tile(np.append(joints, 0), (2, 1))}


class SteppingPointer(HighLevel):
    """Points somewhere else at each step."""

    def command(self, world, turn):
        return [Command("pick", (100 + int(step), 180)) for step in turn.steps]


class KitchenWanderer(BasePolicy):
    """Moves RoboCasa's robot by the request's seed."""

    reproducible = True
    batched = False
    metadata = {"obs_mode": "state"}

    def infer(self, obs):
        random = np.random.default_rng(int(obs["__seed__"]))
        return {"actions": random.uniform(-0.5, 0.5, (16, 12))}


def hand_height(world):
    """The manual's example of a metric."""
    return world.state.hand_pose[0][:, 2]
