"""A scripted policy for the placeholder kitchens. It reads the object's place, and remembers nothing between calls."""

import zlib

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial import BasePolicy

CHUNK = 16
KEYS = ("eef_pos", "eef_quat", "base_pos", "base_quat", "gripper_qpos", "obj_pos")
SHELF_Y, SHELF_Z = -0.3, 1.5
_REACH, _TURN = 0.19, 1.9
"""How far a full action moves and turns the hand in a chunk."""


def plan(state, seed, noise):
    """(CHUNK, 12) actions. Noise makes the hand miss, and now and then let go."""
    random = np.random.default_rng(seed)
    goal, tilt, close = _next_move(state)
    goal = goal + random.normal(0, 0.012 * noise, 3)
    close = close and random.random() > 0.12 * noise
    to_base = Rotation.from_quat(state["base_quat"]).inv()
    wanted = Rotation.from_euler("x", tilt) * Rotation.from_quat([0.7071, 0.7071, 0, 0]) * Rotation.from_euler("z", 0)
    move = to_base.apply(goal - state["eef_pos"]) / _REACH
    turn = to_base.apply((wanted * Rotation.from_quat(state["eef_quat"]).inv()).as_rotvec()) / _TURN
    action = [*move / max(1, np.abs(move).max()), *np.clip(turn, -1, 1), 1 if close else -1, 0, 0, 0, 0, -1]
    return np.tile(action, (CHUNK, 1))


def _next_move(state):
    """Where the hand goes, how far it leans forward, and whether it closes."""
    hand, thing, x = state["eef_pos"], state["obj_pos"], state["base_pos"][0]
    gap, distance = state["gripper_qpos"][0] - state["gripper_qpos"][1], np.linalg.norm(thing - hand)
    holding = distance < 0.045 and 0.015 < gap < 0.066
    if thing[2] > 1.42 and thing[1] > SHELF_Y - 0.04:
        return (hand if holding else np.array([x, -0.62, SHELF_Z])), 1.1, False
    if holding:
        if hand[2] < SHELF_Z - 0.04:
            return np.array([x, -0.5, SHELF_Z + 0.02]), (0.3 if hand[2] < 1.1 else 1.1), True
        return np.array([x, SHELF_Y + 0.02, SHELF_Z]), 1.1, True
    if thing[2] < 0.8:  # It lies on the floor.
        return hand, 0.3, False
    if np.linalg.norm((thing - hand)[:2]) > 0.025 or gap < 0.015:
        return thing + np.array([0, 0, 0.1]), 0.1, False
    return thing, 0.1, distance < 0.022


class Scripted(BasePolicy):
    reproducible, batched, noise = True, False, 0.0

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        return {"actions": plan(obs["agent"] | obs["objects"], int(obs["__seed__"]), self.noise)}


class Noisy(Scripted):
    noise = 1.0


class Watching(BasePolicy):
    """Moves the arm and the base by a hash of the images, so that one changed pixel changes the trial."""

    reproducible, batched = True, False

    def infer(self, obs):
        images = [camera["rgb"] for camera in obs["images"].values()]
        assert [image.shape for image in images] == [(256, 256, 3)] * 3
        assert all(image.std() > 5 for image in images)
        random = np.random.default_rng([zlib.crc32(image.tobytes()) for image in images])
        return {"actions": random.uniform(-0.5, 0.5, (CHUNK, 12))}


class Lifter(BasePolicy):
    """For robosuite's Lift."""

    reproducible, batched = True, False

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        offset, fingers = obs["objects"]["cube_pos"] - obs["agent"]["eef_pos"], obs["agent"]["gripper_qpos"]
        close = np.linalg.norm(offset) < 0.02
        move = [0, 0, 0.1] if close and fingers[0] < 0.033 else offset + [0, 0, 0.06 * (np.hypot(*offset[:2]) > 0.02)]
        return {"actions": np.tile([*np.clip(np.divide(move, _REACH), -1, 1), 0, 0, 0, 1 if close else -1], (CHUNK, 1))}


def lift_stages(env, start):
    height = env.sim.data.body_xpos[env.cube_body_id][2] - start["cube_pos"][2]
    return {"held": env._check_grasp(env.robots[0].gripper, env.cube), "raised": height > 0.005}


def thrown(env, start):
    return env.sim.data.body_xpos[env.cube_body_id][2] > 2
