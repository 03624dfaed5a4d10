"""The torques of the joints and the wrench in the wrist, in ToyBlocks' columns. They follow from the other columns."""

from collections.abc import Mapping

import numpy as np

from robotrial.core.columns import Column, rows_of
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.physics import control
from robotrial.worlds.blocks.physics.indices import ARM, FINGER
from robotrial.worlds.blocks.physics.wrench import wrist_wrenches
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.gain_columns import FOLLOWING_JOINTS
from robotrial.worlds.blocks.recordings.trials import Trials


def force_columns(trials: Trials, actions: Mapping[str, Column]) -> dict[str, Column]:
    """Build the columns of the forces in each row's state, which the action of the row before has led to.

    Args:
        trials: The trials.
        actions: Their columns of actions and gains.
    """
    torques = _torques(trials, actions)
    undriven = np.zeros((len(torques), len(FOLLOWING_JOINTS)))
    states = [rollout.states for rollout in trials.rollouts]
    return {
        column_names.JOINT_EFFORT: torques[:, ARM].astype(np.float32),
        column_names.TORQUE: np.hstack([torques, undriven], dtype=np.float32),
        column_names.WRENCH: wrist_wrenches(trials.episodes, states, torques),
    }


def _torques(trials: Trials, actions: Mapping[str, Column]) -> np.ndarray:
    """(rows, 8): what the controllers of the arm and the finger exert. A trial starts with the arm told to stay."""
    previous = trials.previous_rows
    gains = {field: rows_of(actions[column])[previous, ARM] for field, column in column_names.GAINS.items()}
    joints = trials.joints.astype(float)

    max_lead = control.max_lead(gains["stiffness"], gains["damping"], gains["velocity_limit"])
    targets = rows_of(actions[column_names.JOINT_TARGET])[previous]
    controls = targets.clip(joints[previous] - max_lead, joints[previous] + max_lead)
    controls[trials.first_rows] = joints[trials.first_rows]

    finger_targets = rows_of(actions[column_names.GRIPPER_RAW])[previous]
    finger_targets[trials.first_rows] = [control.start_finger_target(episode) for episode in trials.episodes]
    finger_errors = finger_targets - trials.robot_states[:, state_layout.FINGER_ANGLE]

    velocities = trials.robot_states[:, state_layout.ARM_VELOCITIES]
    torques = np.empty((len(joints), FINGER + 1))
    torques[:, ARM] = control.pd_torques(
        controls - joints, velocities, gains["stiffness"], gains["damping"], gains["effort_limit"]
    )
    torques[:, FINGER] = control.pd_torques(
        finger_errors, 0, control.FINGER_STIFFNESS_NM_PER_RAD, 0, control.FINGER_EFFORT_NM
    )
    return torques
