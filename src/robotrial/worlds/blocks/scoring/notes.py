"""What a reader should know about the objects of a run: that they are cubes, and whether the gripper can hold them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics.kinematics import finger_gap
from robotrial.worlds.blocks.physics.state import WIDEST_GAP

HELD_WIDE_OPEN = (
    "Both pads touch a block at the end, with the fingers so far apart that ToyBlocks' rule counts the gripper as "
    "open. A success may be one with a block in the hand."
)

_MAX_NAMES_SHOWN = 10


def shape_notes(objects: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A note about the objects that are simulated as cubes although they are called something else, if there are any.

    Args:
        objects: The declared types of each object, by its name.
    """
    names = sorted(name for name, types in objects.items() if not _is_called_cube(name, types))
    if not names:
        return

    listed = ", ".join(names[:_MAX_NAMES_SHOWN])
    if len(names) > _MAX_NAMES_SHOWN:
        listed += f" and {len(names) - _MAX_NAMES_SHOWN} more"
    yield (
        "The blocks world has only cubes. Whatever their names and types say, these objects are simulated "
        f"and graded as cubes: {listed}."
    )


def size_notes(episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    """Notes about cubes that are too large or too small for the gripper, if any episode has such."""
    if any(episode.edge > WIDEST_GAP for episode in episodes):
        yield f"Some episodes have cubes that are wider than the open gripper, which spans {100 * WIDEST_GAP:.1f} cm."

    gaps_too_wide = []
    for episode in episodes:
        closed_gap = float(finger_gap(episode.gains.finger_closed))
        if episode.edge < closed_gap:
            gaps_too_wide.append(closed_gap)
    if gaps_too_wide:
        widest_cm = 100 * max(gaps_too_wide)
        yield f"Some episodes have cubes too small to grasp: the closed gripper leaves {widest_cm:.1f} cm."


def _is_called_cube(name: str, types: Sequence[str]) -> bool:
    """Whether an object's declared types speak of a block or a cube. If it has none, its name decides.

    A name such as `a` or `b1` speaks of no other shape.
    """
    labels = [declared for declared in types if declared != "object"]
    if not labels and re.fullmatch(r"[a-z][-_]?\d*", name):
        return True
    if not labels:
        labels = [name]
    return any("block" in label or "cube" in label for label in labels)
