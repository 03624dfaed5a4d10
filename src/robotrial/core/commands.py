"""What a high level tells a low level: a skill, and a point in the front camera's image."""

import math
import re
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
SKILLS = (PICK, PLACE, PLACE_ON_TABLE, *FLIPS, *ROTATIONS, DONE)
UNPARSED = "unparsed"
"""Stands for an answer that is no command. It is the high level's failure."""
WAIT = "wait"
"""The oracle's word while it cannot tell yet what a captured start needs. No model says it or is told it."""

_NUMBER = r"(\d{1,6}(?:\.\d+)?)"
_PHRASES = "|".join(sorted(SKILLS, key=len, reverse=True))
_COMMAND = re.compile(rf"({_PHRASES})(?:[ <(\[]+{_NUMBER} ?, ?{_NUMBER}[ >)\]]*)?\.?")
_KEPT_CHARACTERS = 500


@dataclass(frozen=True)
class Command:
    """One instruction of a high level, such as `pick <320, 180>`. Two are equal if skill and point are."""

    skill: str
    point: tuple[float, float] | None = None
    """The centre of the block to handle or to place on, or where the held block's centre is to go."""
    answer: str = field(default="", compare=False)
    """What a model wrote."""
    reason: str = field(default="", compare=False)
    """Why the oracle says `done` although the goal does not hold."""
    step: int = field(default=0, compare=False)
    """When the high level was asked. The actor fills it in."""

    def __str__(self) -> str:
        if self.point is None:
            return self.skill
        x, y = self.point[:2]
        return f"{self.skill} <{x:.0f}, {y:.0f}>"

    @property
    def is_motion(self) -> bool:
        """Whether the command asks the robot to move."""
        return self.skill not in (DONE, UNPARSED, WAIT)

    def checked(self) -> "Command":
        """This command, or `unparsed` if its point is NaN or infinite. A `HighLevel` makes its own without parsing."""
        if self.point is None or all(map(math.isfinite, self.point)):
            return self
        return Command(UNPARSED, None, self.answer or str(self))

    def task_name(self, language_mode: str | None) -> str:
        """The text for a low level, in the form that it was trained on."""
        if language_mode == "action_goal" and self.point is not None:
            x, y = self.point[:2]
            return f"{self.skill} {x:.0f},{y:.0f}"
        return self.skill if self.is_motion else ""

    def matches(self, other: "Command") -> bool:
        """Whether two commands ask for the same skill at the same place. Any place on the table is as good as any."""
        if self.skill != other.skill:
            return False
        if self.skill == PLACE_ON_TABLE or not self.point or not other.point:
            return True
        return math.dist(self.point, other.point) <= PIXEL_TOLERANCE

    def to_json(self) -> dict[str, Any]:
        """The command as it stands in a trial's record."""
        entry: dict[str, Any] = {"skill": self.skill, "point": self.point}
        if self.point:
            entry["point"] = [round(float(coordinate), 1) for coordinate in self.point]
        if self.answer:
            entry["answer"] = self.answer
        return entry


def parse_command(text: str, answer: str | None = None) -> Command:
    """The command in a text such as `pick <320, 180>` or `pick 320,180`. Any other text gives `unparsed`.

    Only `place on table` and `done` may lack the point.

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

    skill, x, y = match.groups()
    if skill == DONE or (skill == PLACE_ON_TABLE and x is None):
        return Command(skill, None, answer)
    width, height = IMAGE_SIZE
    if x is None or float(x) > width or float(y) > height:
        return Command(UNPARSED, None, answer)
    return Command(skill, (float(x), float(y)), answer)
