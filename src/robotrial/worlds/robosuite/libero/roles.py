"""The roles of a LIBERO task's things, from its BDDL definition.

Where two objects look alike, the prompt tells them apart by their places. The regions in which they start are named
after the same words, as in `main_table_next_to_plate_region`.
"""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.variation import InvalidSceneError
from robotrial.worlds.robosuite.axes.roles import Roles

_NEARBY_REGION = re.compile(r"(.+)_(?:next_to_(\w+)|between_([a-z]+)_([a-z]+))_region")
_CENTER_REGION = "_table_center"
_WORDS_OF_ORDER = {"left", "right", "front", "back", "middle"}

_NEXT_TO_M = 0.2
"""The greatest distance at which one object is next to another. LIBERO's own are up to 0.15 m apart."""
_AT_POINT_M = 0.12
"""The greatest distance of an object from the table's centre, or from the middle of the two that it is between."""
_CLEAR_LEAD_M = 0.04
"""How much better than any other an object must fit the prompt, unless its lead was smaller before."""


class _Nearness(NamedTuple):
    """The prompt names an object as the one of its kind that is near a point."""

    name: str
    neighbours: list[int]
    """The bodies in whose middle the point is. None: it is where the object was."""
    max_distance: float


class LiberoRoles(Roles):
    """The roles in a LIBERO task."""

    def __init__(self, env: Any, prompt: str) -> None:
        self._problem = env.parsed_problem
        self._body_ids = env.obj_body_id
        super().__init__(env)

        self._kinds: dict[str, list[str]] = defaultdict(list)
        for category, names in self._problem["objects"].items():
            self._kinds[_noun(category)] += names
        self._nearnesses = self._read_nearnesses()
        self._is_order_named = not _WORDS_OF_ORDER.isdisjoint(prompt.split())

    def held_conjuncts(self) -> set[int]:
        """The numbers of the goal's conjuncts that hold in the environment's data."""
        goal = self._problem["goal_state"]
        return {number for number, conjunct in enumerate(goal) if self._env._eval_predicate(conjunct)}

    def check_prompt(self, before: np.ndarray, after: np.ndarray) -> None:
        """Raise `InvalidSceneError` unless words such as "next to" and "left" still single out the same objects."""
        for nearness in self._nearnesses:
            self._check_nearness(nearness, before[:, :2], after[:, :2])
        if self._is_order_named:
            for noun in self._kinds:
                self._check_order(noun, before[:, :2], after[:, :2])

    def _read_goal(self) -> None:
        env = self._env
        for _, *names in self._problem["goal_state"]:
            if names[0] in env.objects_dict:
                self.targets.append(self._body_ids[names[0]])
            for name in names:
                if name in env.object_sites_dict:
                    self.sites.append(env.sim.model.site_name2id(name))
                    self.landmarks += self._landmarks_of(name)
                else:
                    self.bodies.append(self._body_ids[name])

    def _landmarks_of(self, region: str) -> list[int]:
        """The objects after which a region of the table is named, as the plate in `table_plate_right_region`."""
        landmarks = []
        for category, names in self._problem["objects"].items():
            if f"_{category}_" in region:
                landmarks += [self._body_ids[name] for name in names]
        return landmarks

    def _read_nearnesses(self) -> list[_Nearness]:
        placings = [fact[1:] for fact in self._problem["initial_state"] if fact[0] == "on"]
        occupants = {region: self._body_ids[name] for name, region in placings}

        nearnesses = []
        for name, region in placings:
            if self._body_ids[name] not in self.targets:
                continue
            match = _NEARBY_REGION.fullmatch(region)
            if match:
                table, *words = filter(None, match.groups())
                neighbours = [occupants[f"{table}_{word}_region"] for word in words]
                nearnesses.append(_Nearness(name, neighbours, _NEXT_TO_M if len(words) == 1 else _AT_POINT_M))
            elif region.endswith(_CENTER_REGION):
                nearnesses.append(_Nearness(name, [], _AT_POINT_M))
        return nearnesses

    def _check_nearness(self, nearness: _Nearness, before: np.ndarray, after: np.ndarray) -> None:
        body = self._body_ids[nearness.name]
        kind = next(names for names in self._kinds.values() if nearness.name in names)
        rivals = [self._body_ids[name] for name in kind if name != nearness.name]

        def distance_and_lead(places: np.ndarray) -> tuple[float, float]:
            point = places[nearness.neighbours].mean(axis=0) if nearness.neighbours else before[body]
            distances = np.linalg.norm(places - point, axis=1)
            return distances[body], distances[rivals].min(initial=np.inf) - distances[body]

        old_distance, old_lead = distance_and_lead(before)
        distance, lead = distance_and_lead(after)
        if distance > max(old_distance, nearness.max_distance) or lead < min(old_lead, _CLEAR_LEAD_M):
            raise InvalidSceneError(f"The prompt would no longer single out {nearness.name}.")

    def _check_order(self, noun: str, before: np.ndarray, after: np.ndarray) -> None:
        """The objects of a kind must keep their order along the axis on which they were furthest apart."""
        bodies = [self._body_ids[name] for name in self._kinds[noun]]
        axis = np.ptp(before[bodies], axis=0).argmax()
        bodies.sort(key=lambda body: before[body, axis])

        for first, second in pairwise(bodies):
            old_gap = before[second, axis] - before[first, axis]
            gap = after[second, axis] - after[first, axis]
            if gap < min(old_gap, _CLEAR_LEAD_M):
                raise InvalidSceneError(f"The prompt would no longer single out a {noun}.")


def _noun(category: str) -> str:
    """What a prompt calls the objects of a category, such as book for yellow_book."""
    return category.rpartition("_")[2]
