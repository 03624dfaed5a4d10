"""What a reader should know about the objects of a run: that they are cubes, and whether the gripper can hold them."""

from collections.abc import Iterator, Mapping, Sequence

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics.kinematics import finger_gap
from robotrial.worlds.blocks.physics.state import WIDEST_GAP

HELD_WIDE_OPEN = (
    "Both pads touch a block at the end, with the fingers so far apart that ToyBlocks' rule counts the gripper as "
    "open. A success may be one with a block in the hand."
)

_SHOWN_NAMES = 10


def shape_notes(objects: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`objects` has the declared types of each object, by its name."""
    others = sorted(name for name, types in objects.items() if not _is_called_cube(name, types))
    if others:
        more = f" and {len(others) - _SHOWN_NAMES} more" if len(others) > _SHOWN_NAMES else ""
        yield (
            "The blocks world has only cubes. Whatever their names and types say, these objects are simulated "
            f"and graded as cubes: {', '.join(others[:_SHOWN_NAMES])}{more}."
        )


def size_notes(episodes: Sequence[BlocksEpisode]) -> Iterator[str]:
    if any(episode.edge > WIDEST_GAP for episode in episodes):
        yield f"Some episodes have cubes that are wider than the open gripper, which spans {100 * WIDEST_GAP:.1f} cm."
    closed_gaps = [(episode.edge, float(finger_gap(episode.gains.finger_closed))) for episode in episodes]
    if too_wide := [gap for edge, gap in closed_gaps if edge < gap]:
        yield f"Some episodes have cubes too small to grasp: the closed gripper leaves {100 * max(too_wide):.1f} cm."


def _is_called_cube(name: str, types: Sequence[str]) -> bool:
    """A declared type counts before the name."""
    words = [word for word in types if word != "object"] or [name]
    return any("block" in word or "cube" in word for word in words)
