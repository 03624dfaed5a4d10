"""A scripted expert for LIBERO, which can be told to fail in a known way.

robotrial run --task libero_object --policy examples.libero.policy:Expert --policy-args '{"stop_after": "grasped"}'
"""

import re
from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np

from examples.libero import skills
from examples.libero.arm import OPEN, Arm
from examples.libero.skills import Script
from robotrial import BasePolicy
from robotrial.core.policy import RESET, SEED, SLOT
from robotrial.helpers.errors import unknown
from robotrial.worlds.robosuite.libero.stages import STAGES

Mistake = Literal["drop", "wrong_object"]

_START = "start"
_ORDER_OF_WORK = ("open", "turnon", "turnoff", "in", "on", "close")


class Expert(BasePolicy):
    """Works through the conjuncts of the goal. It holds still at the first for which it has no script.

    Args:
        stop_after: The stage after which it holds still, or `start`.
        mistake: With `drop` it lets go of the first object that it has lifted. With `wrong_object` it takes another
            object, or opens another drawer, in place of the first that the goal names.
        noise: The standard deviation of seeded noise on the hand's motion, whose actions range from -1 to 1.
    """

    batched = False
    stateful = True
    reproducible = True

    def __init__(self, stop_after: str | None = None, mistake: Mistake | None = None, noise: float = 0.0) -> None:
        if stop_after not in (None, _START, *STAGES):
            raise unknown("stage", str(stop_after), [_START, *STAGES])
        if mistake not in (None, *get_args(Mistake)):
            raise unknown("mistake", str(mistake), get_args(Mistake))
        self._stop_after = stop_after
        self._mistake = mistake
        self._noise = noise
        self._trials: dict[int, tuple[Arm, Iterator[np.ndarray]]] = {}

    @property
    def metadata(self) -> dict[str, Any]:
        """It reads the true state, and needs no images."""
        return {"obs_mode": "state"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return the next action of the trial's script."""
        slot = int(obs[SLOT])
        if obs[RESET]:
            arm = Arm(obs)
            self._trials[slot] = (arm, self._actions(arm))
        arm, actions = self._trials[slot]
        arm.obs = obs
        action = np.array(next(actions))
        if self._noise:
            shake = np.random.default_rng(obs[SEED]).normal(0, self._noise, 3)
            action[:3] = np.clip(action[:3] + shake, -1, 1)
        return {"actions": action}

    def _actions(self, arm: Arm) -> Iterator[np.ndarray]:
        """The script's actions up to the stage at which it is to stop, and then those that hold still."""
        for item in self._script(arm):
            if not isinstance(item, str):
                yield item
            elif item == self._stop_after:
                break
            elif item == "lifted" and self._mistake == "drop":
                yield from arm.grip(OPEN)
                break
        while True:
            yield arm.hold()

    def _script(self, arm: Arm) -> Script:
        yield _START
        goal = [conjunct.split() for conjunct in re.findall(r"\((.*?)\)", arm.obs["goal"])]
        goal.sort(key=lambda conjunct: _ORDER_OF_WORK.index(conjunct[0]))
        if self._mistake == "wrong_object":
            goal = _mistaken(arm, goal)

        suffix = ""
        for predicate, name, *others in goal:
            if predicate in ("in", "on"):
                if skills.kind_of(name) not in skills.GRIPS and not _is_pushed(arm):
                    return
                if skills.is_shut_drawer(arm, others[0]):
                    yield from skills.open_drawer(arm, others[0])
                for item in _move(arm, name, others[0]):
                    yield item + suffix if isinstance(item, str) else item
                suffix = "_second_object"
            elif predicate in ("turnon", "turnoff"):
                yield from skills.turn_knob(arm, name, turn_on=predicate == "turnon")
            elif "cabinet" not in name:
                return
            elif predicate == "open":
                yield from skills.open_drawer(arm, name)
            else:
                yield from skills.close_drawer(arm, name)


def _is_pushed(arm: Arm) -> bool:
    return arm.obs["prompt"].startswith("push")


def _move(arm: Arm, name: str, destination: str) -> Script:
    if _is_pushed(arm):
        yield from skills.push(arm, name, destination)
    else:
        yield from skills.pick(arm, name)
        yield from skills.place(arm, name, destination)


def _mistaken(arm: Arm, goal: list[list[str]]) -> list[list[str]]:
    """The goal with another object or drawer in the first conjunct that has one."""
    for index, (predicate, name, *others) in enumerate(goal):
        substitute = None
        if predicate in ("in", "on"):
            substitute = _other_object(arm, name)
        elif predicate == "open":
            level = "middle" if "top" in name else "top"
            substitute = re.sub("top|middle|bottom", level, name)
        if substitute is not None:
            return [*goal[:index], [predicate, substitute, *others], *goal[index + 1 :]]
    return goal


def _other_object(arm: Arm, name: str) -> str | None:
    """The object nearest to `name` that the goal does not mention and the scripts can hold."""
    names = skills.object_names(arm)
    others = [other for other in names if skills.kind_of(other) in skills.GRIPS and other not in arm.obs["goal"]]
    position = skills.position_of(arm, name)
    return min(others, key=lambda other: np.linalg.norm(skills.position_of(arm, other) - position), default=None)
