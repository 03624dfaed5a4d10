"""One scene of the blocks world, with its goal."""

from dataclasses import dataclass, field
from typing import Any

from robotrial.core.episode import Episode
from robotrial.goals import domain
from robotrial.goals.goal import Goal, load_goal
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.recorded import RecordedMotion, RecordedStart
from robotrial.worlds.blocks.workcell import Camera, Gains, Vector

MAX_BLOCKS = 32
EDGE_RANGE = (0.005, 0.2)
TABLE_DELTA_RANGE = (-0.5, 0.5)
FRICTION_RANGE = (0.0, 5.0)


@dataclass(frozen=True)
class Block:
    name: str
    position: Vector
    quaternion: Vector
    color: Vector
    glyph: str | None = None
    """A letter or digit, shown in place of the colour."""
    types: tuple[str, ...] = ()
    """PDDL types besides those that follow from the name."""

    @classmethod
    def named(cls, name: str, position: Vector, quaternion: Vector, types: tuple[str, ...] = ()) -> "Block":
        """A block that looks as its name says. It is gray if the name has no glyph or colour."""
        color = domain.COLORS[domain.color_of(name) or "gray"]
        return cls(name, position, quaternion, color, domain.glyph_of(name), types)


@dataclass(frozen=True, kw_only=True)
class BlocksEpisode(Episode):
    pddl_goal: str
    blocks: tuple[Block, ...]
    edge: float = 0.04
    """The edge length of every cube."""
    block_friction: float = 0.4
    table_friction: float = 0.4
    table_top: Vector = (*workcell.TABLE_CENTER, workcell.TABLE_TOP)
    """The centre of the table's top."""
    joints: Vector = workcell.HOME
    finger: float = 0.0
    gains: Gains = workcell.ROBOTS[workcell.DEFAULT_ROBOT]
    cameras: tuple[Camera, ...] = workcell.CAMERAS
    gripper_closed: bool | None = None
    """The gripper's target at the start. Unset: as the finger's angle suggests."""
    unsettled: bool = False
    """Whether the start was taken from the middle of a trial, so that blocks may be falling, leaning or held."""
    recorded: RecordedStart | None = field(default=None, compare=False, repr=False)
    """What scene verification compares the start with."""
    motion: RecordedMotion | None = field(default=None, compare=False, repr=False)
    """Only under `--replay`."""

    def __post_init__(self) -> None:
        check_block_count(len(self.blocks))
        _ = self.goal  # A bad goal is refused here, not in the middle of a run.

    @property
    def goal(self) -> Goal:
        return load_goal(self.pddl_goal, tuple((block.name, block.types) for block in self.blocks))

    @property
    def conjuncts(self) -> tuple[str, ...]:
        return self.goal.texts

    def content(self) -> dict[str, Any]:
        """Only a captured start has the two keys, so that the hashes of other episodes do not depend on them."""
        unset = {"gripper_closed": self.gripper_closed is None, "unsettled": not self.unsettled}
        return {name: value for name, value in super().content().items() if not unset.get(name)}

    def details(self) -> dict[str, Any]:
        return {"pddl_goal": self.pddl_goal, "goal_objects": [self.blocks[i].name for i in self.goal.blocks]}


def check_block_count(count: int) -> None:
    if not 1 <= count <= MAX_BLOCKS:
        raise InputError(f"The scene has {count} blocks. Give it 1 to {MAX_BLOCKS}.")
