"""A scripted policy for the placeholder kitchens. It reads the object's place, and remembers nothing between calls.

python -m support.robocasa_policy PORT [NOISE]     serves it as GR00T is served; the noise is 1 unless given
"""

import sys
import zlib

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial import BasePolicy
from support.gr00t_server import Gr00tServer, split_actions

CHUNK = 16
KEYS = ("eef_pos", "eef_quat", "base_pos", "base_quat", "gripper_qpos", "obj_pos")
SHELF_Y, SHELF_Z = -0.3, 1.5
_DOWN = Rotation.from_quat([1, 1, 0, 0])
_REACH, _TURN = 0.19, 1.9
"""How far a full action moves and turns the hand in a chunk."""


def plan(state, seed, noise):
    """(CHUNK, 12) actions. Noise makes the hand miss, let go, or twist. From a twist it never finds its way back."""
    random, hand = np.random.default_rng(seed), Rotation.from_quat(state["eef_quat"])
    goal, tilt, close = _next_move(state)
    goal, wanted = goal + random.normal(0, 0.005 * noise, 3), Rotation.from_euler("x", tilt) * _DOWN
    if hand.apply([0, 1, 0])[0] < 0.85 or random.random() < 0.045 * noise:
        goal, wanted, close = state["eef_pos"], wanted * Rotation.from_euler("z", 1), _is_holding(state)
    elif random.random() < 0.03 * noise:
        close = False
    to_base = Rotation.from_quat(state["base_quat"]).inv()
    move = to_base.apply(goal - state["eef_pos"]) / _REACH
    turn = to_base.apply((wanted * hand.inv()).as_rotvec()) / _TURN
    action = [*move / max(1, np.abs(move).max()), *np.clip(turn, -1, 1), 1 if close else -1, 0, 0, 0, 0, -1]
    return np.tile(np.float32(action), (CHUNK, 1))


def _is_holding(state):
    gap = state["gripper_qpos"][0] - state["gripper_qpos"][1]
    return np.linalg.norm(state["obj_pos"] - state["eef_pos"]) < 0.045 and 0.015 < gap < 0.066


def _next_move(state):
    """Where the hand goes, how far it leans forward, and whether it closes."""
    hand, thing, x = state["eef_pos"], state["obj_pos"], state["base_pos"][0]
    gap, distance = state["gripper_qpos"][0] - state["gripper_qpos"][1], np.linalg.norm(thing - hand)
    holding = _is_holding(state)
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
        hover = np.array([0, 0, 0.06 * (np.hypot(*offset[:2]) > 0.02)])
        move = [0, 0, 0.1] if close and fingers[0] < 0.033 else offset + hover
        action = [*np.clip(np.divide(move, _REACH), -1, 1), 0, 0, 0, 1 if close else -1]
        return {"actions": np.tile(action, (CHUNK, 1))}


def lift_stages(env, start):
    height = env.sim.data.body_xpos[env.cube_body_id][2] - start["cube_pos"][2]
    return {"held": env._check_grasp(env.robots[0].gripper, env.cube), "raised": height > 0.005}


def thrown(env, start):
    return env.sim.data.body_xpos[env.cube_body_id][2] > 2


def serve(port, noise=1.0):
    def act(obs, seed):
        return split_actions(plan({key: obs[f"state.{key}"][0, 0] for key in KEYS}, seed, float(noise))[None])

    Gr00tServer(act, [f"state.{key}" for key in KEYS], takes_seed=True, port=int(port)).serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
