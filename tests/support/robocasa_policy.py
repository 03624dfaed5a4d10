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
SHELF_Y = -0.3
SHELF_Z = 1.5
_DOWN = Rotation.from_quat([1, 1, 0, 0])
_REACH = 0.19
"""How far a full action moves the hand in a chunk, in metres."""
_TURN = 1.9
"""How far a full action turns the hand in a chunk, in radians."""
_BASE_AT_REST = (0, 0, 0, 0, -1)


def plan(state, seed, noise):
    """Return (CHUNK, 12) actions. Noise makes the hand miss, let go, or twist. It never recovers from a twist."""
    random = np.random.default_rng(seed)
    hand = Rotation.from_quat(state["eef_quat"])
    goal, tilt, close = _next_move(state)
    goal = goal + random.normal(0, 0.005 * noise, 3)
    wanted = Rotation.from_euler("x", tilt) * _DOWN

    is_twisted = hand.apply([0, 1, 0])[0] < 0.85
    if is_twisted or random.random() < 0.045 * noise:
        goal = state["eef_pos"]
        wanted = wanted * Rotation.from_euler("z", 1)
        close = _is_holding(state)
    elif random.random() < 0.03 * noise:
        close = False

    to_base = Rotation.from_quat(state["base_quat"]).inv()
    move = to_base.apply(goal - state["eef_pos"]) / _REACH
    move = move / max(1, np.abs(move).max())
    turn = to_base.apply((wanted * hand.inv()).as_rotvec()) / _TURN
    gripper = 1 if close else -1
    action = [*move, *np.clip(turn, -1, 1), gripper, *_BASE_AT_REST]
    return np.tile(np.float32(action), (CHUNK, 1))


def _finger_gap(state):
    return state["gripper_qpos"][0] - state["gripper_qpos"][1]


def _is_holding(state):
    is_near = np.linalg.norm(state["obj_pos"] - state["eef_pos"]) < 0.045
    return is_near and 0.015 < _finger_gap(state) < 0.066


def _next_move(state):
    """Return where the hand goes, how far it leans forward, and whether it closes."""
    hand = state["eef_pos"]
    target = state["obj_pos"]
    x = state["base_pos"][0]
    holding = _is_holding(state)

    is_on_shelf = target[2] > 1.42 and target[1] > SHELF_Y - 0.04
    if is_on_shelf and holding:
        return hand, 1.1, False
    if is_on_shelf:
        return np.array([x, -0.62, SHELF_Z]), 1.1, False

    if holding and hand[2] < SHELF_Z - 0.04:
        tilt = 0.3 if hand[2] < 1.1 else 1.1
        return np.array([x, -0.5, SHELF_Z + 0.02]), tilt, True
    if holding:
        return np.array([x, SHELF_Y + 0.02, SHELF_Z]), 1.1, True

    if target[2] < 0.8:  # It lies on the floor.
        return hand, 0.3, False
    offset = target - hand
    if np.linalg.norm(offset[:2]) > 0.025 or _finger_gap(state) < 0.015:
        return target + np.array([0, 0, 0.1]), 0.1, False
    return target, 0.1, np.linalg.norm(offset) < 0.022


class Scripted(BasePolicy):
    """Carries the object from the counter to the cabinet's shelf."""

    reproducible = True
    batched = False
    noise = 0.0

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        return {"actions": plan(obs["agent"] | obs["objects"], int(obs["__seed__"]), self.noise)}


class Noisy(Scripted):
    """The script with noise, so that some trials fail."""

    noise = 1.0


class Watching(BasePolicy):
    """Moves the arm and the base by a hash of the images, so that one changed pixel changes the trial."""

    reproducible = True
    batched = False

    def infer(self, obs):
        images = [camera["rgb"] for camera in obs["images"].values()]
        assert [image.shape for image in images] == [(256, 256, 3)] * 3
        assert all(image.std() > 5 for image in images)
        random = np.random.default_rng([zlib.crc32(image.tobytes()) for image in images])
        return {"actions": random.uniform(-0.5, 0.5, (CHUNK, 12))}


class Lifter(BasePolicy):
    """Lifts the cube of robosuite's Lift."""

    reproducible = True
    batched = False

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        offset = obs["objects"]["cube_pos"] - obs["agent"]["eef_pos"]
        fingers = obs["agent"]["gripper_qpos"]
        close = np.linalg.norm(offset) < 0.02
        if close and fingers[0] < 0.033:
            move = [0, 0, 0.1]
        else:
            hover = 0.06 if np.hypot(*offset[:2]) > 0.02 else 0.0
            move = offset + np.array([0, 0, hover])
        action = [*np.clip(np.divide(move, _REACH), -1, 1), 0, 0, 0, 1 if close else -1]
        return {"actions": np.tile(action, (CHUNK, 1))}


def lift_stages(env, start):
    """A user's own stages for Lift."""
    height = env.sim.data.body_xpos[env.cube_body_id][2] - start["cube_pos"][2]
    return {"held": env._check_grasp(env.robots[0].gripper, env.cube), "raised": height > 0.005}


def thrown(env, start):
    """A user's own check for Lift, which holds only if the cube is above 2 m."""
    return env.sim.data.body_xpos[env.cube_body_id][2] > 2


def serve(port, noise=1.0):
    """Serve the script as GR00T is served, until the process is ended."""

    def act(obs, seed):
        state = {key: obs[f"state.{key}"][0, 0] for key in KEYS}
        return split_actions(plan(state, seed, float(noise))[None])

    Gr00tServer(act, [f"state.{key}" for key in KEYS], takes_seed=True, port=int(port)).serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
