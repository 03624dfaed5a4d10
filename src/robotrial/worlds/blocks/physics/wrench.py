"""The force and the torque in the wrist, from recorded states. MuJoCo solves each state's contacts anew."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cache

import mujoco
import numpy as np
from mujoco.batch import Batch

from robotrial.helpers.limits import cores
from robotrial.helpers.rotations import axis_angle
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.indices import ARM, DRIVEN_JOINTS, RECORDED_QPOS, ROBOT_JOINTS, TWIST_SIZE
from robotrial.worlds.blocks.workcell import CONTROL_HZ, POSE_SIZE

WRENCH_SIZE = 6
"""A force, then a torque."""

_WRIST_LINK = "panda_link7"
_ROWS_AT_ONCE = 1024
_MOST_THREADS = 16


def wrist_wrenches(episodes: Sequence[BlocksEpisode], states: Sequence[np.ndarray], torques: np.ndarray) -> np.ndarray:
    """The wrench that the arm exerts on its last link, along that link's axes and about its origin.

    As in ToyBlocks the robot has no weight, so the wrench of an empty hand at rest is zero.

    Args:
        episodes: The episode of each trial.
        states: The recorded states of each trial.
        torques: (rows, 8): what the controllers exert in the states of all trials, one trial after the other.

    Returns:
        (rows, 6): the force in newtons, then the torque in newton metres.
    """
    lengths = np.array([len(trial_states) for trial_states in states])
    rows_by_trial = np.split(np.arange(lengths.sum()), lengths.cumsum()[:-1])
    trials_by_count = defaultdict(list)
    for trial, episode in enumerate(episodes):
        trials_by_count[len(episode.blocks)].append(trial)

    wrenches = np.empty((lengths.sum(), WRENCH_SIZE), dtype=np.float32)
    for count, trials in trials_by_count.items():
        rows = np.concatenate([rows_by_trial[trial] for trial in trials])
        width = RECORDED_QPOS.start + ROBOT_JOINTS + POSE_SIZE * count
        their_states = np.concatenate([states[trial][:, :width] for trial in trials], dtype=float)
        wrenches[rows] = _solve([episodes[trial] for trial in trials], lengths[trials], their_states, torques[rows])
    return np.nan_to_num(wrenches, copy=False)


def _solve(episodes: list[BlocksEpisode], lengths: np.ndarray, states: np.ndarray, torques: np.ndarray) -> np.ndarray:
    """The wrenches in the rows of trials whose scenes have one number of cubes."""
    template = _sensing_model(len(episodes[0].blocks))
    models = _fitted_models(template, episodes)
    trial_of_row = np.repeat(np.arange(len(episodes)), lengths)
    table_tops = np.array([episode.table_top for episode in episodes])
    weights = np.array([scene.cube_mass(episode) for episode in episodes]) * mujoco.MjOption().gravity[2]
    velocities = _velocities(states, lengths)

    size = min(len(states), _ROWS_AT_ONCE)
    batch = Batch(template, size, min(cores(), _MOST_THREADS))
    readings = batch.bind("sensordata")
    cubes = slice(template.body("table").id + 1, None)

    wrenches = np.empty((len(states), WRENCH_SIZE))
    for start in range(0, len(states), size):
        rows = np.arange(start, start + size).clip(max=len(states) - 1)
        trials = trial_of_row[rows]
        batch.set_models([models[trial] for trial in trials.tolist()])
        batch.qpos[:] = states[rows, RECORDED_QPOS]
        batch.qvel[:] = velocities[rows]
        batch.qacc_warmstart[:] = 0
        batch.qfrc_applied[:, :DRIVEN_JOINTS] = torques[rows]
        batch.xfrc_applied[:, cubes, 2] = weights[trials, None]
        batch.mocap_pos[:, 0] = table_tops[trials]
        batch.forward()
        wrenches[rows] = readings
    return wrenches


@cache
def _sensing_model(count: int) -> mujoco.MjModel:
    """The scene with sensors in the wrist. The controllers' torques and the cubes' weights are applied from outside."""
    spec = scene.physics_spec(count)
    spec.option.gravity = (0, 0, 0)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION

    spec.body(_WRIST_LINK).add_site(name="wrist")
    for kind in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="wrist")
    return spec.compile()


def _fitted_models(template: mujoco.MjModel, episodes: list[BlocksEpisode]) -> list[mujoco.MjModel]:
    """A model for each episode. Those with the same cubes and friction share one."""
    scratch = mujoco.MjData(template)
    models_by_scene: dict[tuple[float, ...], mujoco.MjModel] = {}
    models = []
    for episode in episodes:
        key = (episode.edge, episode.added_mass, episode.block_friction, episode.table_friction, episode.friction_scale)
        if key not in models_by_scene:
            models_by_scene[key] = copy(template)
            scene.fit(models_by_scene[key], scratch, episode)
        models.append(models_by_scene[key])
    return models


def _velocities(states: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The `qvel` of each row. Only the arm's is recorded, so the rest comes from the rows before and after.

    At the start of a trial the gripper and the cubes are at rest.
    """
    rows = np.arange(len(states))
    first_rows = np.repeat(lengths.cumsum() - lengths, lengths)
    last_rows = first_rows + np.repeat(lengths - 1, lengths)
    before = np.maximum(rows - 1, first_rows)
    after = np.where(rows == first_rows, rows, np.minimum(rows + 1, last_rows))
    rates = CONTROL_HZ / np.maximum(after - before, 1)[:, None]

    positions = states[:, RECORDED_QPOS]
    joint_velocities = (positions[after, :ROBOT_JOINTS] - positions[before, :ROBOT_JOINTS]) * rates
    joint_velocities[:, ARM] = states[:, ARM]

    poses = positions[:, ROBOT_JOINTS:].reshape(len(states), -1, POSE_SIZE)
    twists = np.zeros((*poses.shape[:2], TWIST_SIZE))
    twists[..., :3] = poses[after, :, :3] - poses[before, :, :3]

    # MuJoCo has a cube's angular velocity in its own frame. Most cubes lie still, and are spared the rotations.
    turning_rows, cubes = np.nonzero((poses[after, :, 3:] != poses[before, :, 3:]).any(axis=-1))
    starts = poses[before[turning_rows], cubes, 3:]
    ends = poses[after[turning_rows], cubes, 3:]
    twists[turning_rows, cubes, 3:] = _turns_between(starts, ends)
    return np.hstack([joint_velocities, twists.reshape(len(states), -1) * rates])


def _turns_between(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The shortest rotation vectors (n, 3) from some quaternions (n, 4) to others, along the axes of the first.

    SciPy's product of rotations would take a tenth of the time that a dataset is written in.
    """
    half_cosines = (starts * ends).sum(axis=1, keepdims=True)
    vectors = starts[:, :1] * ends[:, 1:] - ends[:, :1] * starts[:, 1:] - np.cross(starts[:, 1:], ends[:, 1:])
    return axis_angle(np.hstack([vectors, half_cosines]) * np.copysign(1, half_cosines))
