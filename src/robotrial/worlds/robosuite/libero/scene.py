"""What the hand is doing to each object, drawer, door and knob of a LIBERO scene. The simulation is only read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.robosuite.geoms import can_collide, distances_from

REACH_DISTANCE = 0.04
"""The hand has reached a thing if the point between its fingertips is this near, in metres: half its opening."""
MOVE_DISTANCE = 0.02
"""How far an object must rise to count as lifted, or travel to count as pushed, in metres."""
DROP_SPEED = 0.3
"""An object is falling if it sinks faster than this, in metres per second."""
CARRY_STEPS = 4
"""An object that hangs from the hand for so many steps in a row is held, and has not just been knocked into the air."""
_OPPOSED_COSINE = -0.5
"""Two fingers squeeze an object if the cosine of the angle between their contacts' normals is below this."""
_RESTING_COSINE = 0.5
"""A thing rests on another if the cosine of the angle between their contact's normal and down is above this."""


@dataclass(frozen=True, kw_only=True)
class ObjectReading:
    """A loose object after one step."""

    height: float
    is_reached: bool = False
    is_grasped: bool = False
    is_lifted: bool = False
    is_pushed: bool = False
    is_falling: bool = False
    is_supported: bool = False
    """Whether it rests on anything but the hand."""


@dataclass(frozen=True, kw_only=True)
class JointReading:
    """A drawer, door or knob after one step."""

    is_slide: bool
    is_reached: bool = False
    is_open: bool = False
    """Whether it is over half of its travel from being shut."""
    is_moved: bool = False
    """Whether it is over half of its travel from where it started."""


@dataclass(frozen=True)
class Reading:
    """A scene after one step."""

    conjuncts: tuple[bool, ...]
    """Whether each conjunct of the goal holds, by LIBERO's own predicates."""
    objects: dict[str, ObjectReading]
    joints: dict[str, JointReading]


class _Contacts:
    """The contacts of one step. Each is listed twice, once from the side of each of its geoms."""

    def __init__(self, data: Any) -> None:
        pairs = data.contact.geom
        normals = data.contact.frame[:, :3]
        self._geoms = np.concatenate([pairs[:, 0], pairs[:, 1]])
        self._partners = np.concatenate([pairs[:, 1], pairs[:, 0]])
        self._normals = np.concatenate([normals, -normals])

    def touched_by(self, geoms: np.ndarray) -> np.ndarray:
        """The ids of the geoms that are in contact with those of a mask."""
        return self._partners[geoms[self._geoms]]

    def resting_on(self, geoms: np.ndarray) -> np.ndarray:
        """The ids of the geoms that press down on those of a mask."""
        presses_down = -self._normals[:, 2] > _RESTING_COSINE
        return self._geoms[geoms[self._partners] & presses_down]

    def normals(self, geoms: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """(contacts, 3): the directions in which the geoms of one mask press on those of another."""
        return self._normals[geoms[self._geoms] & partners[self._partners]]


class Scene:
    """Reads a LIBERO environment that has just been set to a trial's start. Sets of geoms are kept as masks."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._model = env.sim.model._model
        self._data = env.sim.data._data
        model = self._model

        robot = env.robots[0]
        self._grip_site = robot.eef_site_id
        self._hand = self._geoms_under(model.body(robot.gripper.root_body).id)
        self._left_finger = self._geoms_named(robot.gripper.important_geoms["left_finger"])
        self._right_finger = self._geoms_named(robot.gripper.important_geoms["right_finger"])

        self._bodies = {name: env.obj_body_id[name] for name in env.objects_dict}
        self._joints = {name: model.joint(name) for name in _fixture_joints(env)}
        self._geoms = {name: self._geoms_under(body) for name, body in self._bodies.items()}
        self._geoms |= {name: self._geoms_under(joint.bodyid[0]) for name, joint in self._joints.items()}

        self._start_positions = self._data.xpos.copy()
        self._lowest_heights = self._data.xpos[:, 2].copy()  # In a demonstration, objects may start in the air.
        self._start_qpos = self._data.qpos.copy()
        self._hanging_steps = dict.fromkeys(self._bodies, 0)

    def read(self) -> Reading:
        """The scene as the last step left it. Call this after every step."""
        self._lowest_heights = np.minimum(self._lowest_heights, self._data.xpos[:, 2])
        contacts = _Contacts(self._data)
        touched = np.zeros(self._model.ngeom, dtype=bool)
        touched[contacts.touched_by(self._hand)] = True
        distances = distances_from(self._data.site_xpos[self._grip_site], self._model, self._data)
        reached = touched | (distances < REACH_DISTANCE)
        supported = np.zeros(self._model.ngeom, dtype=bool)
        supported[contacts.resting_on(~self._hand)] = True

        in_hand = self._hand.copy()
        for name in self._bodies:
            if touched[self._geoms[name]].any():
                in_hand |= self._geoms[name]

        goal = self._env.parsed_problem["goal_state"]
        return Reading(
            conjuncts=tuple(bool(self._env._eval_predicate(conjunct)) for conjunct in goal),
            objects={name: self._read_object(name, contacts, in_hand, reached, supported) for name in self._bodies},
            joints={name: self._read_joint(name, reached) for name in self._joints},
        )

    def fixture_state(self) -> dict[str, np.ndarray]:
        """What robosuite's observables leave out: the pose of each region, and the place of each fixture's joint."""
        data = self._data
        state = {}
        for name in self._env.object_sites_dict:
            site = data.site(name)
            state[f"{name}_pos"] = site.xpos
            state[f"{name}_mat"] = site.xmat
        for name in self._joints:
            joint = data.joint(name)
            state[f"{name}_qpos"] = joint.qpos
            state[f"{name}_anchor"] = joint.xanchor
            state[f"{name}_axis"] = joint.xaxis
        return state

    def _read_object(
        self, name: str, contacts: _Contacts, in_hand: np.ndarray, reached: np.ndarray, supported: np.ndarray
    ) -> ObjectReading:
        """Read one object. `in_hand` has the geoms of the hand, and of the objects that it touches."""
        body = self._bodies[name]
        geoms = self._geoms[name]
        position = self._data.xpos[body]
        vertical_speed = self._data.qvel[self._model.body_dofadr[body] + 2]
        is_falling = bool(vertical_speed < -DROP_SPEED)
        is_supported = bool(supported[geoms].any())
        if not in_hand[geoms].any():
            self._hanging_steps[name] = 0
            return ObjectReading(
                height=position[2],
                is_reached=bool(reached[geoms].any()),
                is_falling=is_falling,
                is_supported=is_supported,
            )

        shift = position - self._start_positions[body]
        has_travelled = bool(np.linalg.norm(shift[:2]) > MOVE_DISTANCE)
        has_risen = bool(position[2] - self._lowest_heights[body] > MOVE_DISTANCE)
        partners = contacts.touched_by(geoms)

        # It may hang from one finger, or be pinched together with its neighbour.
        if has_risen and in_hand[partners].all():
            self._hanging_steps[name] += 1
        else:
            self._hanging_steps[name] = 0
        is_grasped = self._hanging_steps[name] >= CARRY_STEPS or self._is_squeezed(geoms, contacts)

        # An object that is taken from a cabinet's top to the table need never rise.
        is_carried_away = has_travelled and bool(self._hand[partners].all())
        return ObjectReading(
            height=position[2],
            is_reached=True,
            is_grasped=is_grasped,
            is_lifted=is_grasped and (has_risen or is_carried_away),
            is_pushed=has_travelled,
            is_falling=is_falling,
            is_supported=is_supported,
        )

    def _is_squeezed(self, geoms: np.ndarray, contacts: _Contacts) -> bool:
        """Whether the two fingers press on an object from opposite sides. Both may also just rest on top of it."""
        left_normals = contacts.normals(self._left_finger, geoms)
        right_normals = contacts.normals(self._right_finger, geoms)
        cosines = left_normals @ right_normals.T
        return bool((cosines < _OPPOSED_COSINE).any())

    def _read_joint(self, name: str, reached: np.ndarray) -> JointReading:
        joint = self._joints[name]
        address = joint.qposadr[0]
        qpos = self._data.qpos[address]
        half_travel = np.abs(joint.range).max() / 2  # Every joint of LIBERO's is shut or off at 0.
        return JointReading(
            is_slide=bool(joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE),
            is_reached=bool(reached[self._geoms[name]].any()),
            is_open=bool(abs(qpos) > half_travel),
            is_moved=bool(abs(qpos - self._start_qpos[address]) > half_travel),
        )

    def _geoms_under(self, root: int) -> np.ndarray:
        """The mask of the geoms that can collide, of a body and of all that is attached to it."""
        model = self._model
        is_under = np.zeros(model.nbody, dtype=bool)
        is_under[root] = True
        for body in range(root + 1, model.nbody):  # A body comes after its parent.
            is_under[body] = is_under[model.body_parentid[body]]
        return is_under[model.geom_bodyid] & can_collide(model)

    def _geoms_named(self, names: list[str]) -> np.ndarray:
        mask = np.zeros(self._model.ngeom, dtype=bool)
        for name in names:
            mask[self._model.geom(name).id] = True
        return mask


def _fixture_joints(env: Any) -> Iterator[str]:
    for fixture in env.fixtures_dict.values():
        yield from fixture.joints
