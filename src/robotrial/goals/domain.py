"""The vocabulary of goals: the checkable part of ToyBlocks' `blocks-tamp` domain."""

import re

PREDICATES = {
    "on": ("block", "block"),
    "on_table": ("block", "table"),
    "on_left": ("block", "block"),
    "on_right": ("block", "block"),
    "on_front": ("block", "block"),
    "on_back": ("block", "block"),
    "next_to": ("block", "block"),
    "ori_of": ("block", "orientation"),
    "clear": ("block",),
    "pick_obstructs": ("block", "block"),
}
"""The kinds of each predicate's arguments. The table of `on_table` may be left out."""

SIDES = ("on_left", "on_right", "on_front", "on_back")
"""The predicates that put a block on one named side of another."""
BESIDE = (*SIDES, "next_to", "pick_obstructs")
"""The predicates that relate two blocks at one height."""

TABLES = ("workspace_table", "table")
"""The names by which a goal may refer to the one table."""
ORIENTATIONS = tuple(f"o{number}" for number in range(1, 25))
"""The names of a cube's 24 orientations."""
UPRIGHT = "o2"
"""The orientation in which a block's glyph can be read."""

COLORS = {
    "red": (1.0, 0.0, 0.0),
    "green": (0.0, 1.0, 0.0),
    "blue": (0.0, 0.0, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "orange": (1.0, 0.5, 0.0),
    "purple": (0.5, 0.0, 1.0),
    "cyan": (0.0, 1.0, 1.0),
    "gray": (0.5, 0.5, 0.5),
    "pink": (1.0, 0.4, 0.7),
    "brown": (0.6, 0.3, 0.0),
    "teal": (0.0, 0.5, 0.5),
    "white": (1.0, 1.0, 1.0),
}
"""The colours that a block's name may contain, as RGB from 0 to 1."""

BLOCK_TYPES = ("object", "block", "block_letter", "block_digit", *(f"block_{color}" for color in COLORS))
"""The types that a goal may quantify over even when the scene has no such block."""


def glyph_of(name: str) -> str | None:
    """The letter or digit on a block named like `block_a`, `block_7`, `block_z_2` or `block_o1`, or `None`."""
    if name in ("block_o1", "block_o2"):
        return "O"
    match = re.fullmatch(r"block_([a-z0-9])(?:_\d+)?", name)
    if match is None:
        return None
    return match[1].upper()


def color_of(name: str) -> str | None:
    """The first word of a block's name that is one of `COLORS`, or `None`."""
    for word in re.findall("[a-z]+", name):
        if word in COLORS:
            return word
    return None


def types_of(name: str) -> set[str]:
    """The types that a block has by its name: `block_red2` is a `block_red`, `block_z_2` a `block_z`."""
    unnumbered_name = name.rstrip("0123456789").rstrip("_")
    types = {"object", "block", unnumbered_name}

    glyph = glyph_of(name)
    if glyph is not None:
        types.add("block_digit" if glyph.isdigit() else "block_letter")
    return types
