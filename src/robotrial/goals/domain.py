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
"""The kind of each argument. The table of `on_table` may be left out."""

SIDES = ("on_left", "on_right", "on_front", "on_back")
BESIDE = (*SIDES, "next_to", "pick_obstructs")
"""The predicates that relate two blocks at one height."""

TABLES = ("workspace_table", "table")
ORIENTATIONS = tuple(f"o{number}" for number in range(1, 25))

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

BLOCK_TYPES = ("object", "block", "block_letter", "block_digit", *(f"block_{color}" for color in COLORS))
"""The types that a goal may quantify over even when the scene has no such block."""


def glyph_of(name: str) -> str | None:
    """The letter or digit on a block named like `block_a`, `block_7`, `block_z_2` or `block_o1`."""
    match = re.fullmatch(r"block_(?:([a-z0-9])(?:_\d+)?|(o)[12])", name)
    return (match[1] or match[2]).upper() if match else None


def color_of(name: str) -> str | None:
    return next((word for word in re.findall("[a-z]+", name) if word in COLORS), None)


def types_of(name: str) -> set[str]:
    """The types that a block has by its name: `block_red2` is a `block_red`, `block_z_2` a `block_z`."""
    types = {"object", "block", name.rstrip("0123456789").rstrip("_")}
    if glyph := glyph_of(name):
        types.add("block_digit" if glyph.isdigit() else "block_letter")
    return types
