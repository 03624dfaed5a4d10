"""The parts of a robot, as they are controlled between two actions. Each writes its own actuators' controls."""

from abc import ABC, abstractmethod
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.robosuite.stepping.operational_space import hand_acceleration, joint_torques

_PLAIN_COMPOSITES = ("CompositeController", "HybridMobileBase")
"""The controllers of a whole robot that only run those of its parts."""
_STEADY_CONTROLLERS = (
    "SimpleGripController",
    "MobileBaseJointVelocityController",
    "LegacyMobileBaseJointVelocityController",
)
"""Without an interpolator, these give the same controls until the next action."""


class Part(ABC):
    """An arm, gripper or other part whose controls change within a control step."""

    def aim(self, action: np.ndarray) -> None:  # noqa: B027
        """Begin a control step. robosuite has just made its goals from the environment's `action`."""

    @abstractmethod
    def control(self) -> None:
        """Set the controls for the next physics step."""


class _Frame:
    """A site's pose and Jacobian. The arrays follow the simulation, the Jacobian on `update`."""

    def __init__(self, sim: Any, site: str | None) -> None:
        """Without a `site`, it is the world's frame."""
        self._model = sim.model._model
        self._data = sim.data._data
        self._site = None
        self.position = np.zeros(3)
        self.orientation = np.eye(3)
        self.jacobian = np.zeros((6, self._model.nv))
        self._linear_rows = self.jacobian[:3]
        self._angular_rows = self.jacobian[3:]

        if site is not None:
            self._site = self._model.site(site).id
            self.position = self._data.site_xpos[self._site]
            self.orientation = self._data.site_xmat[self._site].reshape(3, 3)

    def update(self) -> None:
        if self._site is not None:
            mujoco.mj_jacSite(self._model, self._data, self._linear_rows, self._angular_rows, self._site)


class CompiledArm(Part):
    """An arm under robosuite's operational space controller.

    Args:
        controller: robosuite's controller, which holds the goal and the gains.
        actuators: The ids of the arm's actuators.
        hand_site: The site that is to reach the goal.
        base_site: The site relative to which the hand's velocity is damped. Unset: the world.
    """

    def __init__(self, controller: Any, actuators: list[int], hand_site: str, base_site: str | None = None) -> None:
        sim = controller.sim
        self._controller = controller
        self._model = sim.model._model
        self._data = sim.data._data

        self._hand = _Frame(sim, hand_site)
        self._base = _Frame(sim, base_site)
        self._goal_frame = _Frame(sim, None)
        if base_site is not None and controller.input_ref_frame == "base":
            self._goal_frame = self._base

        self._mass_matrix = np.zeros((self._model.nv, self._model.nv))
        self._joints = (np.array(controller.qpos_index), np.array(controller.qvel_index))
        self._state = (self._data.qpos, self._data.qvel, self._data.qfrc_bias)
        self._actuators = _Actuators(sim, actuators)

    def aim(self, action: np.ndarray) -> None:
        """Take over the controller's goal and gains."""
        controller = self._controller
        values = (controller.goal_pos, controller.goal_ori, controller.kp, controller.kd)
        self._spring = [np.array(value, dtype=np.float64, order="C") for value in values]
        self._rest_positions = np.array(controller.initial_joint, dtype=np.float64)

    def control(self) -> None:
        """Set the joints' torques. Raises `LinAlgError` if the arm is near a singularity."""
        hand = self._hand
        hand.update()
        self._base.update()
        mujoco.mj_fullM(self._model, self._mass_matrix, self._data.qM)

        acceleration = hand_acceleration(
            *self._spring,
            self._goal_frame.position,
            self._goal_frame.orientation,
            self._base.jacobian,
            hand.position,
            hand.orientation,
            hand.jacobian,
            self._data.qvel,
        )
        torques = joint_torques(
            acceleration,
            bool(self._controller.uncoupling),
            self._rest_positions,
            hand.jacobian,
            self._mass_matrix,
            *self._state,
            *self._joints,
        )
        self._actuators.set(torques)


class RampedGripper(Part):
    """A gripper of robosuite 1.4, whose command moves a little in every physics step, until it reaches its limit."""

    def __init__(self, robot: Any) -> None:
        self._robot = robot

    def aim(self, action: np.ndarray) -> None:
        """Keep the gripper's part of the action."""
        self._action = action[self._robot.controller.control_dim :]
        self._is_moving = True

    def control(self) -> None:
        """Move the command on, unless it has come to rest."""
        if not self._is_moving:
            return
        gripper = self._robot.gripper
        previous_command = gripper.current_action.copy()
        self._robot.grip_action(gripper, self._action)
        self._is_moving = not np.array_equal(gripper.current_action, previous_command)


class StockPart(Part):
    """A part that its own controller drives, such as a torso."""

    def __init__(self, controller: Any, actuators: list[int]) -> None:
        self._controller = controller
        self._actuators = _Actuators(controller.sim, actuators)

    def control(self) -> None:
        """Run the controller."""
        self._actuators.set(self._controller.run_controller())


class _Actuators:
    """Some actuators, whose controls are kept within their ranges."""

    def __init__(self, sim: Any, ids: list[int]) -> None:
        self._ids = np.array(ids)
        self._controls = sim.data.ctrl
        self._low, self._high = sim.model.actuator_ctrlrange[ids].T.copy()

    def set(self, controls: np.ndarray) -> None:
        self._controls[self._ids] = np.minimum(np.maximum(controls, self._low), self._high)


def find_parts(env: Any) -> list[Part] | None:
    """The parts of an environment's robots, arms first. `None` if an arm has a controller that is not compiled."""
    if not hasattr(env.robots[0], "composite_controller"):
        return _parts_in_robosuite_1_4(env)

    arms: list[Part] = []
    others: list[Part] = []
    for robot in env.robots:
        composite = robot.composite_controller
        if type(composite).__name__ not in _PLAIN_COMPOSITES:
            return None

        for name, controller in composite.part_controllers.items():
            if not robot._enabled_parts.get(name, False):
                continue
            actuators = robot._ref_actuators_indexes_dict[name]
            if name in robot.arms:
                if not _is_compiled(controller):
                    return None
                base_site = f"{controller.naming_prefix}{name}_center"
                arms.append(CompiledArm(controller, actuators, controller.ref_name, base_site))
            elif not _is_steady(controller):
                others.append(StockPart(controller, actuators))
    return arms + others


def _parts_in_robosuite_1_4(env: Any) -> list[Part] | None:
    """That version runs only LIBERO, whose robot is one arm."""
    robot = env.robots[0]
    if len(env.robots) > 1 or not _is_compiled(robot.controller):
        return None

    arm = CompiledArm(robot.controller, robot._ref_joint_actuator_indexes, robot.controller.eef_name)
    if not robot.has_gripper:
        return [arm]
    return [arm, RampedGripper(robot)]


def _is_compiled(controller: Any) -> bool:
    if type(controller).__name__ != "OperationalSpaceController":
        return False
    return controller.interpolator_pos is None and controller.interpolator_ori is None


def _is_steady(controller: Any) -> bool:
    return type(controller).__name__ in _STEADY_CONTROLLERS and controller.interpolator is None
