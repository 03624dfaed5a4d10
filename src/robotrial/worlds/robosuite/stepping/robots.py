"""Setting the controls of an environment's robots in each physics step, with little of robosuite's own code."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from robotrial.worlds.robosuite.stepping.arm import CompiledArm

_PLAIN_COMPOSITES = ("CompositeController", "HybridMobileBase")
"""The controllers of a whole robot that only run those of its parts."""
_STEADY_CONTROLLERS = (
    "SimpleGripController",
    "MobileBaseJointVelocityController",
    "LegacyMobileBaseJointVelocityController",
)
"""Without an interpolator, these give the same controls until the next action."""


class Robots(ABC):
    """Takes the place of an environment's `_pre_action`."""

    def __init__(self, env: Any, arms: list[CompiledArm]) -> None:
        self._arms = arms
        self._stock_control = env._pre_action
        self._physics_steps = int(env.control_timestep / env.model_timestep)
        self._steps_taken = 0

    def control(self, action: np.ndarray, policy_step: bool = False) -> None:
        """Set the controls for one physics step. `policy_step` marks the first of a control step."""
        self._steps_taken += 1
        if self._steps_taken == 1:  # robosuite acts on the pose that its reset had drawn, and not on the present one.
            self._stock_control(action, policy_step)
            self._aim()
            return

        is_last = self._steps_taken % self._physics_steps == 0
        are_all_set = False
        if policy_step or is_last:
            are_all_set = self._update_controllers(action, policy_step)
        if policy_step:
            self._aim()

        are_arms_set = all(arm.control() for arm in self._arms)
        if are_all_set:
            return
        if are_arms_set:
            self._control_other_parts(action)
        else:  # robosuite's pseudo-inverse copes with a singular arm.
            self._stock_control(action)

    def _aim(self) -> None:
        for arm in self._arms:
            arm.aim()

    def _update_controllers(self, action: np.ndarray, policy_step: bool) -> bool:
        """Let the controllers make their goals in a first physics step, and see the robots' state in a last.

        Returns:
            Whether robosuite has also set all controls, and kept the robots' records of torques and the like.
        """
        self._stock_control(action, policy_step)
        return True

    @abstractmethod
    def _control_other_parts(self, action: np.ndarray) -> None:
        """Set the controls of all but the arms."""


class _CompositeRobots(Robots):
    """The robots of robosuite 1.5, which have a controller for each part."""

    def __init__(self, env: Any, arms: list[CompiledArm], others: list[tuple[Any, list[int]]]) -> None:
        """`others` has the controller and the actuators of each further part whose controls change, such as a torso."""
        super().__init__(env, arms)
        self._others = others
        self._controls = env.sim.data.ctrl
        self._ranges = env.sim.model.actuator_ctrlrange

    def _control_other_parts(self, action: np.ndarray) -> None:
        for controller, actuators in self._others:
            low, high = self._ranges[actuators].T
            self._controls[actuators] = np.clip(controller.run_controller(), low, high)


class _SingleArm(Robots):
    """LIBERO's robot in robosuite 1.4. Its tasks read none of the robot's records, so only a user's code needs them."""

    def __init__(self, env: Any, is_watched: bool) -> None:
        self._robot = env.robots[0]
        self._is_watched = is_watched
        self._is_gripper_moving = True
        controller = self._robot.controller
        self._hand = env.sim.data._data.site(controller.eef_name)
        super().__init__(env, [CompiledArm(controller, self._robot._ref_joint_actuator_indexes, controller.eef_name)])

    def _update_controllers(self, action: np.ndarray, policy_step: bool) -> bool:
        if policy_step:
            self._is_gripper_moving = True
        if self._is_watched:
            return super()._update_controllers(action, policy_step)

        controller = self._robot.controller
        controller.ee_pos = self._hand.xpos.copy()
        controller.ee_ori_mat = self._hand.xmat.reshape(3, 3).copy()
        if policy_step:
            controller.new_update = False  # A goal needs no more than that pose.
            controller.set_goal(action[: controller.control_dim])
            controller.new_update = True
        return False

    def _control_other_parts(self, action: np.ndarray) -> None:
        """The gripper's command moves a little in every physics step, until it reaches its limit."""
        robot = self._robot
        if not (robot.has_gripper and self._is_gripper_moving):
            return
        previous_command = robot.gripper.current_action.tolist()
        robot.grip_action(robot.gripper, action[robot.controller.control_dim :])
        self._is_gripper_moving = robot.gripper.current_action.tolist() != previous_command


def find_robots(env: Any, is_watched: bool) -> Robots | None:
    """The robots of an environment that has just been reset. `None` if an arm's controller is not compiled."""
    first = env.robots[0]
    if hasattr(first, "composite_controller"):
        return _composite_robots(env)
    if len(env.robots) == 1 and CompiledArm.can_replace(first.controller):
        return _SingleArm(env, is_watched)
    return None


def _composite_robots(env: Any) -> Robots | None:
    arms = []
    others = []
    for robot in env.robots:
        composite = robot.composite_controller
        if type(composite).__name__ not in _PLAIN_COMPOSITES:
            return None

        for name, controller in composite.part_controllers.items():
            if not robot._enabled_parts.get(name, False) or _is_steady(controller):
                continue
            actuators = robot._ref_actuators_indexes_dict[name]
            if name not in robot.arms:
                others.append((controller, actuators))
            elif CompiledArm.can_replace(controller):
                base_site = f"{controller.naming_prefix}{name}_center"
                arms.append(CompiledArm(controller, actuators, controller.ref_name, base_site))
            else:
                return None
    return _CompositeRobots(env, arms, others)


def _is_steady(controller: Any) -> bool:
    return type(controller).__name__ in _STEADY_CONTROLLERS and controller.interpolator is None
