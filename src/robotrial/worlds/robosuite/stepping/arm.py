"""An arm under robosuite's operational space controller, driven by compiled code."""

from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.robosuite.stepping.operational_space import hand_acceleration, joint_torques, set_within


class Frame:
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
        """Compute the Jacobian."""
        if self._site is not None:
            mujoco.mj_jacSite(self._model, self._data, self._linear_rows, self._angular_rows, self._site)


class CompiledArm:
    """Sets the torques that an arm's controller would, for the goal that this has.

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

        self.hand = Frame(sim, hand_site)
        self._base = Frame(sim, base_site)
        self._goal_frame = Frame(sim, None)
        if base_site is not None and controller.input_ref_frame == "base":
            self._goal_frame = self._base

        self._mass_matrix = np.zeros((self._model.nv, self._model.nv))
        self._sparse_mass_matrix = self._data.qM
        self._qvel = self._data.qvel
        self._state = (self._data.qpos, self._data.qvel, self._data.qfrc_bias)
        self._joints = (np.array(controller.qpos_index), np.array(controller.qvel_index))
        self._actuators = Actuators(sim, actuators)

    @staticmethod
    def can_replace(controller: Any) -> bool:
        """Whether this is a controller whose torques it knows."""
        if type(controller).__name__ != "OperationalSpaceController":
            return False
        return controller.interpolator_pos is None and controller.interpolator_ori is None

    def aim(self) -> None:
        """Take over the controller's goal and gains, which hold for a control step."""
        controller = self._controller
        values = (controller.goal_pos, controller.goal_ori, controller.kp, controller.kd)
        self._spring = [np.array(value, dtype=np.float64, order="C") for value in values]
        self._rest_positions = np.array(controller.initial_joint, dtype=np.float64)
        self._is_uncoupled = bool(controller.uncoupling)

    def control(self) -> None:
        """Set the joints' torques. Raises `LinAlgError` if the arm is near a singularity."""
        hand = self.hand
        hand.update()
        self._base.update()
        mujoco.mj_fullM(self._model, self._mass_matrix, self._sparse_mass_matrix)

        acceleration = hand_acceleration(
            *self._spring,
            self._goal_frame.position,
            self._goal_frame.orientation,
            self._base.jacobian,
            hand.position,
            hand.orientation,
            hand.jacobian,
            self._qvel,
        )
        torques = joint_torques(
            acceleration,
            self._is_uncoupled,
            self._rest_positions,
            hand.jacobian,
            self._mass_matrix,
            *self._state,
            *self._joints,
        )
        self._actuators.set(torques)


class Actuators:
    """Some actuators of a sim."""

    def __init__(self, sim: Any, ids: list[int]) -> None:
        self._ids = np.array(ids)
        self._controls = sim.data.ctrl
        self._ranges = sim.model.actuator_ctrlrange[ids]

    def set(self, controls: np.ndarray) -> None:
        """Set their controls, each within its range."""
        set_within(self._controls, self._ids, controls, self._ranges)
