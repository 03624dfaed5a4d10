"""What a high level tells a low level: a skill, and a point in the front camera's image."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

IMAGE_SIZE = (640, 360)
"""The width and height of the image that points refer to."""
PIXEL_TOLERANCE = 25.0
"""Two points that are at most this far apart mean the same place."""

PICK = "pick"
PLACE = "place"
PLACE_ON_TABLE = "place on table"
DONE = "done"
FLIPS = ("flip forward", "flip backward", "flip left", "flip right")
ROTATIONS = ("rotate cw", "rotate ccw")
PUSH = "push"
"""A push that leaves the side of the neighbour to the goal."""
PUSHES = ("push right", "push left", "push front", "push back")
SKILLS = (PICK, PLACE, PLACE_ON_TABLE, *FLIPS, *ROTATIONS, PUSH, *PUSHES, DONE)
PHRASES = {
    **{skill: skill for skill in SKILLS},
    **{skill.replace(PUSH, "align"): skill for skill in PUSHES},
    "act": PUSH,
}
"""The skill that each phrase means. ToyBlocks' oracle says `act` for a push, and its datasets `align` for the end."""
UNPARSED = "unparsed"
"""Stands for an answer that is no command. It is the high level's failure."""
WAIT = "wait"
"""The oracle's word while it cannot tell yet what a captured start needs. No model says it or is told it."""

_NUMBER = r"(\d{1,6}(?:\.\d+)?)"
_PHRASE = "|".join(sorted(PHRASES, key=len, reverse=True))
_POINT = rf"[ <(\[]+{_NUMBER} ?, ?{_NUMBER}"
_POINT_END = r"[ >)\]]*"
_COMMAND = re.compile(rf"({_PHRASE})(?:{_POINT}(?: ?[>)\]]?{_POINT})?{_POINT_END})?\.?")
_KEPT_CHARACTERS = 500


@dataclass(frozen=True)
class Command:
    """One instruction of a high level, such as `pick <320, 180>`. Two are equal if skill and points are."""

    skill: str
    point: tuple[float, float] | None = None
    """The centre of the block to handle or to place on, or where the held block's centre is to go."""
    answer: str = field(default="", compare=False)
    """What a model wrote."""
    reason: str = field(default="", compare=False)
    """Why the oracle says `done` although the goal does not hold."""
    step: int = field(default=0, compare=False)
    """When the high level was asked. The actor fills it in."""
    target: tuple[float, float] | None = None
    """The centre of the block that a push takes the first one beside. Unset: the one that the goal names."""

    def __str__(self) -> str:
        pixels = [f"<{x:.0f}, {y:.0f}>" for x, y in self.points]
        return " ".join([self.skill, *pixels])

    @property
    def points(self) -> list[tuple[float, float]]:
        """The point and the target, as far as the command has them."""
        return [point[:2] for point in (self.point, self.target) if point is not None]

    @property
    def is_push(self) -> bool:
        """Whether the command asks for a push, to any side."""
        return self.skill == PUSH or self.skill in PUSHES

    @property
    def is_motion(self) -> bool:
        """Whether the command asks the robot to move."""
        return self.skill not in (DONE, UNPARSED, WAIT)

    def checked(self) -> "Command":
        """This command, or `unparsed` if a point is NaN or infinite. A `HighLevel` makes its own without parsing."""
        if all(math.isfinite(x) and math.isfinite(y) for x, y in self.points):
            return self
        return Command(UNPARSED, None, self.answer or str(self))

    def task_name(self, language_mode: str | None) -> str:
        """The text for a low level, in the form that it was trained on."""
        if language_mode == "action_goal" and self.point is not None:
            pixels = [f"{x:.0f},{y:.0f}" for x, y in self.points]
            return " ".join([self.skill, *pixels])
        return self.skill if self.is_motion else ""

    def matches(self, other: "Command") -> bool:
        """Whether two commands ask for the same skill at the same place.

        Any place on the table is as good as any, and a push without a side is as good as one to any.
        """
        leaves_side_open = self.is_push and other.is_push and PUSH in (self.skill, other.skill)
        if self.skill != other.skill and not leaves_side_open:
            return False
        if self.skill == PLACE_ON_TABLE:
            return True
        distances = map(math.dist, self.points, other.points)
        return all(distance <= PIXEL_TOLERANCE for distance in distances)

    def to_json(self) -> dict[str, Any]:
        """The command as it stands in a trial's record."""
        entry: dict[str, Any] = {"skill": self.skill, "point": self.point}
        if self.point:
            entry["point"] = [round(float(coordinate), 1) for coordinate in self.point]
        if self.target:
            entry["target"] = [round(float(coordinate), 1) for coordinate in self.target]
        if self.answer:
            entry["answer"] = self.answer
        return entry

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Command":
        """The skill and the points of a command that stands in a trial's record."""
        points = {key: tuple(entry[key]) for key in ("point", "target") if entry.get(key)}
        return cls(entry["skill"], points.get("point"), target=points.get("target"))


def parse_command(text: str, answer: str | None = None) -> Command:
    """The command in a text such as `pick <320, 180>` or `pick 320,180`. Any other text gives `unparsed`.

    Only `place on table` and `done` may lack the point, and only a push may have a second.

    Args:
        answer: The model's own words, if `text` was made from them.
    """
    if answer is None:
        answer = text
    answer = answer[:_KEPT_CHARACTERS]
    words = text[:_KEPT_CHARACTERS].lower().split()
    match = _COMMAND.fullmatch(" ".join(words))
    if match is None:
        return Command(UNPARSED, None, answer)

    phrase, x, y, target_x, target_y = match.groups()
    skill = PHRASES[phrase]
    point = None if x is None else (float(x), float(y))
    target = None if target_x is None else (float(target_x), float(target_y))
    command = Command(skill, point, answer, target=target)
    if target and not command.is_push:
        return Command(UNPARSED, None, answer)
    if skill == DONE or (skill == PLACE_ON_TABLE and point is None):
        return Command(skill, None, answer)

    width, height = IMAGE_SIZE
    if point is None or any(x > width or y > height for x, y in command.points):
        return Command(UNPARSED, None, answer)
    return command
