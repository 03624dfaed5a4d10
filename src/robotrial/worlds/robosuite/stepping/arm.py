"""An arm under robosuite's operational space controller, driven by compiled code."""

from functools import partial
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.robosuite.stepping.operational_space import arm_type, set_torques


class CompiledArm:
    """Sets the torques that an arm's controller would, for the goal that this has.

    Args:
        controller: robosuite's controller, which holds the goal and the gains.
        actuators: The ids of the arm's actuators.
        hand_site: The site that is to reach the goal.
        base_site: The site relative to which the hand's velocity is damped. Unset: the world.
    """

    def __init__(self, controller: Any, actuators: list[int], hand_site: str, base_site: str | None = None) -> None:
        self._controller = controller
        model = controller.sim.model._model
        data = controller.sim.data._data
        sites = [model.site(name).id for name in (hand_site, base_site) if name is not None]
        is_goal_on_base = base_site is not None and controller.input_ref_frame == "base"

        self._record = np.zeros(1, arm_type(len(actuators)))
        self._record["hand_site"] = sites[0]
        self._record["goal_site"] = sites[1] if is_goal_on_base else -1
        self._record["qpos_addresses"] = controller.qpos_index
        self._record["dofs"] = controller.qvel_index
        self._record["actuators"] = actuators
        self._record["torque_ranges"] = model.actuator_ctrlrange[actuators]

        jacobians = np.zeros((2, 6, model.nv))
        mass_matrix = np.zeros((model.nv, model.nv))
        self._updates = [partial(mujoco.mj_fullM, model, mass_matrix, data.qM)]
        for site, jacobian in zip(sites, jacobians, strict=False):
            self._updates.append(partial(mujoco.mj_jacSite, model, data, jacobian[:3], jacobian[3:], site))

        state = (data.site_xpos, data.site_xmat, data.qpos, data.qvel, data.qfrc_bias)
        self._set_torques = partial(set_torques, self._record, jacobians, mass_matrix, *state, data.ctrl)

    @staticmethod
    def can_replace(controller: Any) -> bool:
        """Whether this is a controller whose torques it knows."""
        if type(controller).__name__ != "OperationalSpaceController":
            return False
        return controller.interpolator_pos is None and controller.interpolator_ori is None

    def aim(self) -> None:
        """Take over the controller's goal and gains, which hold for a control step."""
        controller = self._controller
        self._record["goal_position"] = controller.goal_pos
        self._record["goal_orientation"] = controller.goal_ori
        self._record["stiffness"] = controller.kp
        self._record["damping"] = controller.kd
        self._record["is_uncoupled"] = bool(controller.uncoupling)
        self._record["rest_positions"] = controller.initial_joint

    def control(self) -> bool:
        """Set the joints' torques. Returns false, and sets none, if the arm is near a singularity."""
        for update in self._updates:
            update()
        return self._set_torques()
