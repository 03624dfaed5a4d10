"""What a high level tells a low level: a skill, and a point in the front camera's image."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

IMAGE_SIZE = (640, 360)
"""The width and height of the image that points refer to."""
PIXEL_TOLERANCE = 25.0

PICK, PLACE, PLACE_ON_TABLE, DONE = "pick", "place", "place on table", "done"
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
        return self.skill if self.point is None else "{} <{:.0f}, {:.0f}>".format(self.skill, *self.point)

    @property
    def is_motion(self) -> bool:
        return self.skill not in (DONE, UNPARSED, WAIT)

    def checked(self) -> "Command":
        """This command, or `unparsed` if its point is NaN or infinite. A `HighLevel` makes its own without parsing."""
        if self.point is None or all(map(math.isfinite, self.point)):
            return self
        return Command(UNPARSED, None, self.answer or str(self))

    def task_name(self, language_mode: str | None) -> str:
        """The text for a low level, in the form that it was trained on."""
        if language_mode == "action_goal" and self.point is not None:
            return "{} {:.0f},{:.0f}".format(self.skill, *self.point)
        return self.skill if self.is_motion else ""

    def matches(self, other: "Command") -> bool:
        """Any place on the table is as good as another."""
        if self.skill != other.skill or self.skill == PLACE_ON_TABLE or not (self.point and other.point):
            return self.skill == other.skill
        return math.dist(self.point, other.point) <= PIXEL_TOLERANCE

    def to_json(self) -> dict[str, Any]:
        point = self.point and [round(float(value), 1) for value in self.point]
        return {"skill": self.skill, "point": point} | ({"answer": self.answer} if self.answer else {})


def parse_command(text: str, answer: str | None = None) -> Command:
    """Reads `pick <320, 180>` and `pick 320,180`. Only `place on table` and `done` may lack the point.

    Args:
        answer: The model's own words, if `text` was made from them.
    """
    kept = (text if answer is None else answer)[:_KEPT_CHARACTERS]
    found = _COMMAND.fullmatch(" ".join(text[:_KEPT_CHARACTERS].lower().split()))
    if found and (found[1] == DONE or (found[1] == PLACE_ON_TABLE and not found[2])):
        return Command(found[1], None, kept)
    if found and found[2] and float(found[2]) <= IMAGE_SIZE[0] and float(found[3]) <= IMAGE_SIZE[1]:
        return Command(found[1], (float(found[2]), float(found[3])), kept)
    return Command(UNPARSED, None, kept)
