"""The axis that adds cubes which neither the goal nor the prompt can mean."""

import math
import re
from dataclasses import replace
from itertools import count
from string import ascii_uppercase

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.goals import domain
from robotrial.goals.goal import load_goal
from robotrial.helpers.errors import InputError
from robotrial.variations import scene
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.axes import solids
from robotrial.worlds.blocks.episodes.arrangement import ROOMY_SPACING, TIGHTEST_SPACING_EDGES
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.in_view import is_in_view
from robotrial.worlds.blocks.episodes.problem import Ranges
from robotrial.worlds.blocks.workcell import Vector

_SPOTS_TRIED = 512
_LEAST_COLOR_DISTANCE = 0.75
"""Colours that are closer than this in RGB may be taken for each other, as red and orange are."""
_SIMILAR_GLYPHS = ("0OQD", "1IHL", "NZ2", "MWE3", "CUG", "69", "S5", "B8", "PR", "AV", "EF", "L7")
"""Glyphs that may be taken for each other, also on a cube that is turned."""


class Distractors(scene.Distractors):
    """Adds cubes of the scene's size. A higher level keeps those of a lower one."""

    def vary_episode(self, episode: BlocksEpisode, change: Change) -> BlocksEpisode:
        """The episode with further blocks after its own, on free spots that the front camera sees."""
        if len(episode.blocks) + change.level > MAX_BLOCKS:
            raise InvalidSceneError(f"The scene would have over {MAX_BLOCKS} blocks.")

        looks = _harmless_looks(episode, change.rng("looks"))
        varied = episode
        for number in range(change.level):
            name = _unused_name(varied, looks[number % len(looks)])
            varied = _with_block(varied, name, change.rng(number))

        added = varied.blocks[len(episode.blocks) :]
        change.drawn["positions_m"] = {block.name: list(block.position) for block in added}
        return varied


def _harmless_looks(episode: BlocksEpisode, rng: np.random.Generator) -> list[str]:
    """The colours or letters that distractors may have, in a random order.

    They are letters if the goal has a lettered block, and else colours. If none of that kind will do, the other is.
    """
    kinds = [_free_colors(episode), _free_letters(episode)]
    if any(episode.blocks[block].glyph for block in episode.goal.blocks):
        kinds.reverse()

    for looks in kinds:
        harmless = [look for look in looks if _keeps_goal(episode, _unused_name(episode, look))]
        if harmless:
            return [harmless[index] for index in rng.permutation(len(harmless))]
    raise InvalidSceneError("The goal or the prompt would also be about any block that is added.")


def _free_colors(episode: BlocksEpisode) -> list[str]:
    """The colours that no block has, that the prompt does not name, and that are unlike those of the goal's blocks."""
    words = set(re.findall("[a-z]+", episode.prompt.lower().replace("grey", "gray")))
    in_scene = {block.color for block in episode.blocks if not block.glyph}
    of_goal = [episode.blocks[block] for block in episode.goal.blocks]
    avoided = [domain.COLORS["white"] if block.glyph else block.color for block in of_goal]

    free = []
    for name, color in domain.COLORS.items():
        is_distinct = all(math.dist(color, other) >= _LEAST_COLOR_DISTANCE for other in avoided)
        if is_distinct and name not in words and color not in in_scene:
            free.append(name)
    return free


def _free_letters(episode: BlocksEpisode) -> list[str]:
    """The letters that no block has, that the prompt does not name, and that are unlike those of the goal's blocks."""
    taken = set(re.findall(r"\b\w\b", episode.prompt.upper()))
    taken.update(block.glyph for block in episode.blocks if block.glyph)
    of_goal = {episode.blocks[block].glyph for block in episode.goal.blocks}
    for similar in _SIMILAR_GLYPHS:
        if not of_goal.isdisjoint(similar):
            taken.update(similar)
    return [letter.lower() for letter in ascii_uppercase if letter not in taken]


def _unused_name(episode: BlocksEpisode, look: str) -> str:
    """A name that gives a block this colour or letter."""
    names = {block.name for block in episode.blocks}
    numbers = count(2)
    name = f"block_{look}"
    while name in names:
        name = f"block_{look}_{next(numbers)}"
    return name


def _keeps_goal(episode: BlocksEpisode, name: str) -> bool:
    """Whether the goal means the same with a further block of this name. An `exists` or a `forall` may take it in."""
    if not re.search("exists|forall", episode.pddl_goal, re.IGNORECASE):
        return True
    typed_names = [(block.name, block.types) for block in episode.blocks]
    try:
        goal = load_goal(episode.pddl_goal, (*typed_names, (name, ())))
    except InputError:  # It has grown too large, or now holds in any state.
        return False
    return goal.conjuncts == episode.goal.conjuncts


def _with_block(episode: BlocksEpisode, name: str, rng: np.random.Generator) -> BlocksEpisode:
    """The episode with one more block, at a random yaw on the first free spot."""
    yaw = rng.uniform(-np.pi, np.pi)
    quaternion = workcell.quaternion_of(Rotation.from_euler("z", yaw))

    for spot in _free_spots(episode, rng):
        varied = replace(episode, blocks=(*episode.blocks, Block.named(name, spot, quaternion)))
        if (name, solids.ARM) not in solids.overlaps(varied):
            return varied
    raise InvalidSceneError("The table has no room for so many blocks.")


def _free_spots(episode: BlocksEpisode, rng: np.random.Generator) -> list[Vector]:
    """Random centres that leave the hand room around the goal's blocks. Those with room around all come first."""
    edge = episode.edge
    x_low, x_high = Ranges().block_x_range
    y_low, y_high = Ranges().block_y_range
    offsets = rng.uniform((x_low, y_low, edge / 2), (x_high, y_high, edge / 2), size=(_SPOTS_TRIED, 3))
    spots = episode.table_top + offsets

    positions = np.array([block.position for block in episode.blocks])
    distances = np.linalg.norm(spots[:, None, :2] - positions[:, :2], axis=-1)
    tightest = TIGHTEST_SPACING_EDGES * edge
    is_roomy = distances >= max(ROOMY_SPACING, tightest)

    is_free = (distances >= tightest).all(axis=1) & is_roomy[:, list(episode.goal.blocks)].all(axis=1)
    is_free &= (np.abs(offsets[:, :2]) <= np.subtract(workcell.TABLE_HALF_SIZE, edge / 2)).all(axis=1)
    is_free[is_free] = is_in_view(spots[is_free], edge, episode.cameras[0])

    roomy_first = np.argsort(~is_roomy[is_free].all(axis=1), kind="stable")
    return [tuple(spot) for spot in spots[is_free][roomy_first].tolist()]
