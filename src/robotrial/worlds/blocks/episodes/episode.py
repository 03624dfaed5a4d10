"""An episode of the blocks world: a scene of cubes, the robot's start, and a goal."""

from dataclasses import dataclass, field, replace
from typing import Any

from robotrial.core.episode import Episode
from robotrial.goals import domain
from robotrial.goals.goal import Goal, load_goal
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.look import PLAIN, Look
from robotrial.worlds.blocks.episodes.recorded import RecordedMotion, RecordedStart
from robotrial.worlds.blocks.episodes.shove import Shove
from robotrial.worlds.blocks.episodes.symmetric_glyphs import allowing_upside_down
from robotrial.worlds.blocks.workcell import Camera, Gains, Vector

MAX_BLOCKS = 32
EDGE_RANGE = (0.005, 0.2)
"""The shortest and the longest edge of a cube, in metres."""
TABLE_DELTA_RANGE = (-0.5, 0.5)
"""How far the table may be below and above its usual height, in metres."""
FRICTION_RANGE = (0.0, 5.0)
"""The least and the greatest coefficient of friction."""
UNIT_QUATERNION_TOLERANCE = 0.05
"""How far the length of a quaternion in a user's file may be from 1."""

_OPTIONAL_FIELDS = (
    "preset",
    "look",
    "gripper_closed",
    "unsettled",
    "added_mass",
    "friction_scale",
    "shove",
    "symmetric_glyphs",
)
"""The fields that `content` leaves out at their defaults, so that other episodes' hashes do not depend on them."""


@dataclass(frozen=True)
class Block:
    """One cube of a scene: where it starts, and how it looks."""

    name: str
    position: Vector
    quaternion: Vector
    color: Vector
    """Red, green and blue, each from 0 to 1."""
    glyph: str | None = None
    """A letter or digit, shown in place of the colour."""
    types: tuple[str, ...] = ()
    """PDDL types besides those that follow from the name."""

    @classmethod
    def named(cls, name: str, position: Vector, quaternion: Vector, types: tuple[str, ...] = ()) -> "Block":
        """Make a block that looks as its name says. It is gray if the name has no glyph or colour."""
        color_name = domain.color_of(name) or "gray"
        return cls(name, position, quaternion, domain.COLORS[color_name], domain.glyph_of(name), types)


@dataclass(frozen=True, kw_only=True)
class BlocksEpisode(Episode):
    """All that is needed to start and to grade a trial in the blocks world.

    Lengths are in metres and angles in radians.

    Raises:
        InputError: If there are too few or too many blocks, or if the goal is not valid for them.
    """

    pddl_goal: str
    blocks: tuple[Block, ...]
    edge: float = 0.04
    """The edge length of every cube."""
    block_friction: float = 0.4
    table_friction: float = 0.4
    table_top: Vector = (*workcell.TABLE_CENTER, workcell.TABLE_TOP)
    """The centre of the table's top."""
    joints: Vector = workcell.HOME
    """The arm's joint angles at the start."""
    finger: float = 0.0
    """The finger's angle at the start. The gripper is open at 0."""
    gains: Gains = workcell.ROBOTS[workcell.DEFAULT_ROBOT]
    cameras: tuple[Camera, ...] = workcell.CAMERAS
    preset: str = workcell.DEFAULT_PRESET
    """The room that it is drawn in. It is stored with the episode, but left out of its hash."""
    look: Look = PLAIN
    gripper_closed: bool | None = None
    """The gripper's target at the start. Unset: as the finger's angle suggests."""
    unsettled: bool = False
    """Whether the start was taken from the middle of a trial, so that blocks may be falling, leaning or held."""
    added_mass: float = 0.0
    """How much heavier each cube is than its size makes it, in kilograms."""
    friction_scale: float = 1.0
    """A factor for the friction of every contact, also of those with the fingers."""
    shove: Shove | None = None
    """What pushes a block in the middle of the trial."""
    symmetric_glyphs: bool = False
    """Whether H, I and O may lie upside down."""
    recorded: RecordedStart | None = field(default=None, compare=False, repr=False)
    """What scene verification compares the start with."""
    motion: RecordedMotion | None = field(default=None, compare=False, repr=False)
    """The recorded actions and their outcome. Only `--replay` loads them."""
    unvaried: "BlocksEpisode | None" = field(default=None, compare=False, repr=False)
    """The episode that this one is a variation of."""

    def __post_init__(self) -> None:
        check_block_count(len(self.blocks))
        _ = self.goal  # A bad goal is refused here, not in the middle of a run.

    @property
    def goal(self) -> Goal:
        """The PDDL goal, parsed and bound to this episode's blocks."""
        typed_names = tuple((block.name, block.types) for block in self.blocks)
        goal = load_goal(self.pddl_goal, typed_names)
        if self.symmetric_glyphs:
            return allowing_upside_down(goal, tuple(block.name for block in self.blocks))
        return goal

    @property
    def conjuncts(self) -> tuple[str, ...]:
        """The parts of the goal, as PDDL text."""
        return self.goal.texts

    def content(self) -> dict[str, Any]:
        """All that defines the episode, as JSON values."""
        content = super().content()
        for name in _OPTIONAL_FIELDS:
            if getattr(self, name) == getattr(BlocksEpisode, name):
                del content[name]
        return content

    def as_variation_of(self, unvaried: Episode) -> "BlocksEpisode":
        """This episode, knowing the one that it was first varied from."""
        assert isinstance(unvaried, BlocksEpisode)
        return replace(self, unvaried=unvaried.unvaried or unvaried)

    def digest(self) -> str:
        """The SHA-256 of the content. It is the same in every preset, which a run's protocol names instead."""
        if self.preset != workcell.DEFAULT_PRESET:
            return replace(self, preset=workcell.DEFAULT_PRESET).digest()
        return super().digest()

    def details(self) -> dict[str, Any]:
        """The goal and the blocks that it names, for the trial's record."""
        goal_objects = [self.blocks[block].name for block in self.goal.blocks]
        return {"pddl_goal": self.pddl_goal, "goal_objects": goal_objects}


def check_block_count(count: int) -> None:
    """Raise `InputError` unless a scene can have this many blocks."""
    if not 1 <= count <= MAX_BLOCKS:
        raise InputError(f"The scene has {count} blocks. Give it 1 to {MAX_BLOCKS}.")
