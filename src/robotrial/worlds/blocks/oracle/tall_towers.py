"""Where a tall tower can be built, and what it keeps the arm from. A lower one costs little to build again."""

import numpy as np

from robotrial.goals.towers import tower_heights
from robotrial.worlds.blocks import reach
from robotrial.worlds.blocks.oracle import routes
from robotrial.worlds.blocks.oracle.needs import Needs
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.trajectory import UP

TALL = 0.4
"""A tower is tall if the centre of its top block is higher than this."""
_LOW = 0.3
"""The arm finds a way round a tower whose top block is lower than this."""
_HIGH_ABOVE_BLOCK = 0.13
"""The forearm passes over a block that is less than this above the one in the fingers."""
_BETWEEN_TALL_TOWERS = 0.22
"""The distance at which the hand works on one tall tower without coming near another."""


def is_bad_site(scene: Snapshot, needs: Needs, base: int) -> bool:
    """Whether a block is to carry a tall tower, and stands where that would be out of reach or fall."""
    count = tower_heights(needs.support).get(base)
    if count is None:
        return False

    position = scene.positions[base]
    blocks_below = round((position[2] - scene.standing_height) / scene.edge)
    if blocks_below and blocks_below + count > reach.most_stable_blocks(scene.edge):
        return True

    top = _top_of(position, count, scene.edge)
    half_an_edge_lower = top - scene.edge / 2 * UP  # The hand can do with less room than a good site has.
    return bool(top[2] > TALL and not reach.can_reach(half_an_edge_lower[None], scene.edge)[0])


def good_sites(scene: Snapshot, needs: Needs, base: int, spots: np.ndarray) -> np.ndarray:
    """For each of the spots (n, 3) on the table, whether the arm can build there the tower that a block is to carry."""
    count = tower_heights(needs.support).get(base, 1)
    tops = _top_of(spots, count, scene.edge)
    if (tops[:, 2] <= TALL).all():
        return np.ones(len(spots), dtype=bool)

    others = scene.without(base).positions
    tall_ones = others[others[:, 2] > TALL]
    distances = np.linalg.norm(spots[:, None, :2] - tall_ones[:, :2], axis=-1)
    return reach.can_reach(tops, scene.edge) & (distances > _BETWEEN_TALL_TOWERS).all(axis=1)


def planned_tops(scene: Snapshot, needs: Needs) -> np.ndarray:
    """The centres (n, 3) of the top blocks of the layout's towers, if each is built where its lowest block is."""
    tops = np.empty((0, 3))
    for base, count in tower_heights(needs.support).items():
        if base != scene.held:
            top = _top_of(scene.positions[base], count, scene.edge)
            tops = np.vstack([tops, top])
    return tops


def to_be_cut_off(scene: Snapshot, needs: Needs, block: int) -> list[int]:
    """The other blocks on the table that belong on the same tower as this one, and will be behind it at their turn."""
    base = needs.under(block)[-1]
    cut_off = []
    for other in needs.order:
        tower = needs.under(other)
        if other == block or base not in tower or not scene.stands_on_table(other):
            continue
        top_by_then = _top_of(scene.positions[base], len(tower), scene.edge)
        if top_by_then[2] > _LOW and are_behind(top_by_then[None], scene.positions[[other]], scene.edge)[0]:
            cut_off.append(other)
    return cut_off


def are_behind(centres: np.ndarray, spots: np.ndarray, edge: float) -> np.ndarray:
    """For each of the spots (n, 3), whether a block at one of the centres is high enough to keep the arm from it."""
    is_high = centres[:, 2] > spots[:, 2].min(initial=np.inf) + _HIGH_ABOVE_BLOCK
    return np.asarray(reach.obstructs(centres[is_high], spots, edge).any(axis=0))


def top_in_the_way(scene: Snapshot, block: int, grasp: np.ndarray) -> int | None:
    """The top block of a tower that leaves the arm no route to the joints (7,) of a grasp, or `None`."""
    positions = scene.positions
    is_higher = positions[:, 2] > positions[block, 2] + _HIGH_ABOVE_BLOCK
    in_the_way = is_higher & reach.obstructs(positions, positions[[block]], scene.edge)[:, 0]
    if not in_the_way.any() or routes.route(scene, grasp) is not None:
        return None
    if routes.route(scene.keeping(np.flatnonzero(~is_higher).tolist()), grasp) is None:
        return None  # Something else holds the arm back.
    return int(np.where(in_the_way, positions[:, 2], -np.inf).argmax())


def _top_of(bases: np.ndarray, count: int, edge: float) -> np.ndarray:
    """The centre of the top block of a tower of `count` blocks, for each centre (..., 3) of a lowest block."""
    return bases + (count - 1) * edge * UP
