"""Refusing a problem whose towers would fall, are out of reach, or do not fit on the table when taken apart."""

import math
from collections.abc import Mapping

from robotrial.goals.towers import Supports, tower_heights
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import reach

_SHORTEST_GRASPED_EDGE = 0.012


def check_towers(sections: Mapping[str, Supports], edge_range: tuple[float, float], table_height: float) -> None:
    """Raise `InputError` if a tower is too tall in any of a problem's scenes.

    Args:
        sections: The towers of `:init` and of `:goal`, by that name.
        edge_range: The shortest and the longest edge that the cubes may have.
        table_height: The highest that the table's top may be.
    """
    counts = {section: max(tower_heights(supports).values(), default=0) for section, supports in sections.items()}
    section = max(counts, key=counts.__getitem__)
    count = counts[section]

    shortest_edge, longest_edge = edge_range
    room = max(0.0, reach.MAX_HEIGHT - table_height)
    stable_count = reach.most_stable_blocks(shortest_edge)
    reachable_count = reach.most_blocks_in_reach(longest_edge, table_height)
    limit, edge, reason = min(
        (stable_count, shortest_edge, "a taller tower leans and may fall in the simulator"),
        (reachable_count, longest_edge, f"the arm reaches {room:.2f} m above the table"),
    )
    if count > limit:
        raise InputError(
            f"{section} has a tower of {count} blocks. The limit for cubes of {100 * edge:g} cm is {limit}, "
            f"as {reason}. {_mend_for_tower(count, room, longest_edge)}"
        )


def check_table(count: int, edge: float) -> None:
    """Raise `InputError` unless this many cubes of this size can stand on the table, each by itself."""
    limit = reach.most_blocks_on_table(edge)
    if count > limit:
        raise InputError(
            f"Up to {count} blocks must stand on the table at once, and it holds {limit} cubes of {100 * edge:g} cm "
            f"with room for the fingers. Use smaller cubes, {_as_with_edge(reach.longest_edge_for(count))}"
        )


def _mend_for_tower(count: int, room: float, edge: float) -> str:
    """What the user can do about a tower of this many cubes, with this much room above the table."""
    stable_edges = [shortest_edge for shortest_edge, limit in reach.STABLE_BLOCKS.items() if limit >= count]
    if not stable_edges:
        return f"Use lower towers: cubes of no size allow over {max(reach.STABLE_BLOCKS.values())}."

    longest_edge = room / count
    if longest_edge < max(min(stable_edges), _SHORTEST_GRASPED_EDGE):
        return "Use lower towers, or a lower table."
    if edge > longest_edge:
        return f"Use smaller cubes, {_as_with_edge(longest_edge)}"
    return f"Use larger cubes, {_as_with_edge(min(stable_edges))}"


def _as_with_edge(edge: float) -> str:
    rounded_down = math.floor(round(1000 * edge, 6)) / 1000
    return f"as with this line in the file: ;block_size_range = [{rounded_down}, {rounded_down}]"
