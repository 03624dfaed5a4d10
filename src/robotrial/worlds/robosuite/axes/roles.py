"""The parts that a scene's things play in its task, as far as a variation must respect them."""

from typing import Any

import numpy as np

_MAIN_OBJECT = "obj"
_DISTRACTOR_PREFIX = "distr"


class Roles:
    """The roles in one of robosuite's own tasks, whose goal is about all of its objects.

    Attributes:
        targets: The ids of the bodies that the goal asks to be moved, if they are loose.
        bodies: The ids of all bodies that the goal names.
        sites: The ids of the sites that the goal names.
        landmarks: The ids of the loose bodies by which the prompt describes a place that would not move with them.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self.targets: list[int] = []
        self.bodies: list[int] = []
        self.sites: list[int] = []
        self.landmarks: list[int] = []
        self._read_goal()

    def held_conjuncts(self) -> set[int]:
        """The numbers of the goal's parts that hold in the environment's data. The whole goal is one part here."""
        from robotrial.worlds.robosuite.families import outcome_at_reset  # That module imports this one.

        if outcome_at_reset(self._env, is_counted=False).success:
            return {0}
        return set()

    def check_prompt(self, before: np.ndarray, after: np.ndarray) -> None:
        """Raise `InvalidSceneError` if the prompt no longer fits, given the (bodies, 3) positions of two scenes."""

    def _read_goal(self) -> None:
        self.targets = self._root_bodies(self._env.model.mujoco_objects)
        self.bodies = self.targets

    def _root_bodies(self, things: Any) -> list[int]:
        """The ids of the bodies of robosuite's objects. A task may list one that its model lacks."""
        model = self._env.sim.model
        return [model.body_name2id(thing.root_body) for thing in things if thing.root_body in model.body_names]


class KitchenRoles(Roles):
    """The roles in a RoboCasa task, which calls its main object obj, and begins a distractor's name with distr."""

    def _read_goal(self) -> None:
        objects = self._env.objects
        named = [thing for name, thing in objects.items() if not name.startswith(_DISTRACTOR_PREFIX)]
        self.bodies = self._root_bodies([*named, *task_fixtures(self._env)])

        targets = [objects[_MAIN_OBJECT]] if _MAIN_OBJECT in objects else named
        self.targets = self._root_bodies(targets)


def task_fixtures(env: Any) -> list[Any]:
    """The fixtures that a kitchen task refers to. A reference is a fixture, or a tuple that starts with one."""
    fixtures = []
    for reference in env.fixture_refs.values():
        if isinstance(reference, tuple):
            fixtures.append(reference[0])
        else:
            fixtures.append(reference)
    return fixtures
