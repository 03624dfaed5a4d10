"""The axis that changes where the arms start."""

from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.directions import first_valid, unit_vector
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene


class RobotStart(BuiltSceneAxis, shared.RobotStart):
    """Moves the joints of the arms. A torso, a mobile base and the fingers stay."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Move them in the first direction that keeps within their limits, and runs into nothing."""
        model = scene.model
        joints = scene.arm_joints()
        addresses = model.jnt_qposadr[joints]
        rehearsal = scene.rehearsal()
        overlaps = rehearsal.overlaps(rehearsal.start)

        limits = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-np.inf, np.inf])
        lowest = np.minimum(limits[:, 0], rehearsal.start[addresses])
        highest = np.maximum(limits[:, 1], rehearsal.start[addresses])
        rng = change.rng()

        def attempt() -> tuple[np.ndarray, np.ndarray]:
            offset = change.level * unit_vector(rng, len(joints))
            qpos = rehearsal.start.copy()
            qpos[addresses] += offset
            if (qpos[addresses] < lowest).any() or (qpos[addresses] > highest).any():
                raise InvalidSceneError("A joint of the arm would be past its limit.")
            rehearsal.check_overlaps(overlaps, rehearsal.overlaps(qpos))
            rehearsal.check_rest(qpos, rehearsal.at_rest)
            return qpos, offset

        qpos, offset = first_valid(attempt)
        offsets = qpos - rehearsal.start
        scene.data.qpos[:] = qpos
        for arm in scene.arms:
            _aim_at_present_pose(arm, offsets[arm.qpos_index])
        scene.start_from(qpos)
        change.drawn["offset_rad"] = offset.tolist()


def _aim_at_present_pose(controller: Any, offset: np.ndarray) -> None:
    """Keep an arm's controller from pulling it back to where it was, before it was moved by `offset`."""
    controller.update_initial_joints(controller.initial_joint + offset)
    controller.reset_goal()
    if getattr(controller, "input_ref_frame", None) == "base":
        # That goal is in the world's frame. Without one, the first action finds it in the base's.
        controller.goal_pos = None
        controller.goal_ori = None
