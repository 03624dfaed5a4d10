"""Refusing a problem with a tower that would fall by itself, or whose top the arm cannot reach."""

import math
from collections.abc import Mapping

from robotrial.goals.towers import Supports, tower_heights
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import reach


def check_towers(sections: Mapping[str, Supports], edge_range: tuple[float, float], table_height: float) -> None:
    """Raise `InputError` if a tower is too tall in any of a problem's scenes.

    Args:
        sections: The towers of `:init` and of `:goal`, by that name.
        edge_range: The shortest and the longest edge that the cubes may have.
        table_height: The highest that the table's top may be.
    """
    smallest_edge, largest_edge = edge_range
    counts = {section: max(tower_heights(supports).values(), default=0) for section, supports in sections.items()}
    section = max(counts, key=counts.__getitem__)
    count = counts[section]

    if count > reach.most_stable_blocks(smallest_edge):
        raise InputError(f"{section} has a tower of {count} blocks. {_why_it_falls(count, smallest_edge)}")
    if count and count > reach.most_blocks_in_reach(largest_edge, table_height):
        why = _why_out_of_reach(count, largest_edge, table_height)
        raise InputError(f"{section} has a tower of {count} blocks. {why}")


def _why_it_falls(count: int, edge: float) -> str:
    mend = "Use lower towers: smaller cubes stand no better."
    if count <= reach.most_stable_blocks(reach.SMALL_EDGE):
        mend = f"Use lower towers, or cubes of at least {100 * reach.SMALL_EDGE:g} cm."
    return (
        f"The limit for cubes of {100 * edge:g} cm is {reach.most_stable_blocks(edge)}, as a taller tower leans "
        f"and may fall in the simulator. {mend}"
    )


def _why_out_of_reach(count: int, edge: float, table_height: float) -> str:
    room = max(0.0, reach.MAX_HEIGHT - table_height)
    edge_that_fits = math.floor(1000 * room / count) / 1000
    mend = f"Use smaller cubes, with the line ;block_size_range = [{edge_that_fits}, {edge_that_fits}] in the file."
    if edge_that_fits < reach.SMALL_EDGE:
        mend = "Lower the table."
    return (
        f"The limit for cubes of {100 * edge:g} cm is {reach.most_blocks_in_reach(edge, table_height)}, as the arm "
        f"reaches {room:.2f} m above this table. {mend}"
    )
