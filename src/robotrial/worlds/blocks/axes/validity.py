"""Whether a varied scene is still a fair test. Each check raises `InvalidSceneError` with the reason if it is not.

A check holds against a variation only what the scene did not have before, as a captured start may be in any state.
"""

from functools import cached_property
from itertools import product

import numpy as np

from robotrial.core.variation import InvalidSceneError
from robotrial.goals import domain
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.axes import solids
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.scoring.at_start import conjuncts_in, start_state
from robotrial.worlds.blocks.scoring.predicates import Predicates, is_on, linked_to

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_OVERLAP_TOLERANCE_M = 0.0005
"""Things that rest on each other overlap by less than this."""
_HAND_ABOVE_BLOCK_M = 0.14
"""How far the gripper's base is above the centre of a block that it grasps."""
_NEIGHBOURLY = (*domain.SIDES, "next_to")
_GRADINGS = (Predicates(), Predicates(strict_sides=True))
"""A scene is the same under any options, so it must be fair under both."""


class Start:
    """The facts about an episode's start that a variation must keep. Each is worked out when it is first needed.

    Attributes:
        episode: The episode.
        positions: (blocks, 3): the centres of its blocks.
    """

    def __init__(self, episode: BlocksEpisode) -> None:
        self.episode = episode
        self._state = start_state(episode)
        self.positions = self._state.block_pos[0]

    @property
    def held(self) -> np.ndarray:
        """(blocks,): whether each is in a hand that is not about to let go."""
        return self._state.held[0] & (self.episode.gripper_closed is not False)

    @cached_property
    def loose(self) -> np.ndarray:
        """(blocks,): whether each lies on the table or on others, or is falling onto them."""
        return self._is_over_table(margin=0) & ~self.held

    @cached_property
    def on_table(self) -> np.ndarray:
        """(blocks,): whether each has the table under all of it."""
        return self._is_over_table(margin=self.episode.edge / 2)

    @cached_property
    def in_reach(self) -> np.ndarray:
        """(blocks,): whether the hand can come straight down onto each."""
        hands = self.positions + np.array([0, 0, _HAND_ABOVE_BLOCK_M])
        return kinematics.within_limits(kinematics.point_down(hands, yaw=0.0))

    @cached_property
    def corners_in_picture(self) -> np.ndarray:
        """(blocks, 8): whether each corner of each block is in the front camera's picture."""
        axes = workcell.rotation(self._state.block_quat[0]).as_matrix()
        corners = self.positions[:, None] + self.episode.edge * _CORNERS @ axes.swapaxes(1, 2)
        return self.episode.cameras[0].has_in_picture(corners)

    @cached_property
    def hidden(self) -> np.ndarray:
        """(blocks,): whether the arm or the table hides each one's centre from the front camera."""
        return solids.is_hidden(self.episode, self.positions)

    @cached_property
    def overlaps(self) -> dict[tuple[str, str], float]:
        """How deep each two things that touch are inside each other."""
        return solids.overlaps(self.episode)

    @cached_property
    def stacked(self) -> np.ndarray:
        """(blocks, blocks): whether the first stands on the second."""
        return is_on(self._offsets, self.episode.edge) & ~self.held[:, None]

    @cached_property
    def relations(self) -> np.ndarray:
        """(predicates, blocks, blocks): whether each predicate that makes neighbours holds for two loose blocks."""
        offsets = self._offsets.reshape(-1, 3)
        holding = [Predicates().beside(name, offsets, self.episode.edge) for name in _NEIGHBOURLY]
        are_two_loose = np.outer(self.loose, self.loose) & ~np.eye(len(self.loose), dtype=bool)
        return np.reshape(holding, (-1, *are_two_loose.shape)) & are_two_loose

    @property
    def beside(self) -> np.ndarray:
        """(blocks, blocks): whether a goal could call two blocks neighbours."""
        return np.any(self.relations, axis=0)

    @cached_property
    def conjuncts(self) -> np.ndarray:
        """(gradings, conjuncts): whether each part of the goal holds."""
        return np.array([conjuncts_in(self._state, self.episode.goal, grading) for grading in _GRADINGS])

    def groups(self) -> list[list[int]]:
        """The loose blocks, in groups that touch or stand beside each other. Each group begins with its lowest."""
        links = self.stacked | self.beside
        index_of = {block.name: index for index, block in enumerate(self.episode.blocks)}
        for first, second in self.overlaps:
            if first in index_of and second in index_of:
                links[index_of[first], index_of[second]] = True
        links = (links | links.T) & self.loose

        groups: list[list[int]] = []
        for block in np.flatnonzero(self.loose).tolist():
            if not any(block in group for group in groups):
                group = linked_to([block], links)
                groups.append(sorted(group, key=lambda member: self.positions[member, 2]))
        return groups

    @cached_property
    def _offsets(self) -> np.ndarray:
        return self.positions[:, None] - self.positions

    def _is_over_table(self, margin: float) -> np.ndarray:
        offsets = self.positions - self.episode.table_top
        is_within_rim = np.abs(offsets[:, :2]) <= np.subtract(workcell.TABLE_HALF_SIZE, margin)
        return is_within_rim.all(axis=1) & (offsets[:, 2] > 0)


def check_scene(before: Start, after: Start) -> None:
    """All checks. The varied scene has the same blocks in the same order."""
    check_places(before, after)
    check_overlaps(before, after)
    check_view(before, after)
    check_arrangement(before, after)
    check_goal(before, after)


def check_places(before: Start, after: Start) -> None:
    """The blocks that are not held must stay on the table, and in the arm's reach."""
    is_free = ~before.held
    _refuse_any(before, is_free & before.on_table & ~after.on_table, "would leave the table")
    _refuse_any(before, is_free & before.in_reach & ~after.in_reach, "would be out of the arm's reach")


def check_overlaps(before: Start, after: Start) -> None:
    """Nothing may be pushed into anything else, apart from the fingers into the block that they hold."""
    held_names = [block.name for block, is_held in zip(before.episode.blocks, before.held, strict=True) if is_held]
    grips = [{solids.ARM, name} for name in held_names]
    for pair, depth in after.overlaps.items():
        if set(pair) in grips or depth <= before.overlaps.get(pair, 0.0) + _OVERLAP_TOLERANCE_M:
            continue
        first, second = pair
        if first == second:
            raise InvalidSceneError("The arm would be inside itself.")
        raise InvalidSceneError(f"There would be no room between {first} and {second}.")


def check_view(before: Start, after: Start) -> None:
    """The front camera must still see what it saw of the goal's blocks."""
    is_of_goal = np.zeros(len(before.positions), dtype=bool)
    is_of_goal[list(before.episode.goal.blocks)] = True

    check_picture(before, after, is_of_goal)
    is_covered = is_of_goal & ~before.held & after.hidden
    if is_covered.any():
        _refuse_any(before, is_covered & ~before.hidden, "would be hidden from the front camera")


def check_picture(before: Start, after: Start, is_checked: np.ndarray) -> None:
    """Each corner of the flagged blocks that was in the front camera's picture must still be in it."""
    is_cut_off = (before.corners_in_picture & ~after.corners_in_picture).any(axis=1)
    _refuse_any(before, is_checked & is_cut_off, "would leave the front camera's picture")


def check_arrangement(before: Start, after: Start) -> None:
    """Towers must stand as they stood, and neighbours stay neighbours."""
    _refuse_any(before, (before.stacked != after.stacked).any(axis=1), "would not stand on what it stood on")
    if before.beside.any():
        _refuse_any(before, (before.beside & ~after.beside).any(axis=1), "would no longer stand beside its neighbour")


def check_goal(before: Start, after: Start) -> None:
    """The same parts of the goal must hold, so that as much is left to do."""
    has_changed = (before.conjuncts != after.conjuncts).any(axis=0)
    if has_changed.any():
        conjunct = before.episode.conjuncts[has_changed.argmax()]
        raise InvalidSceneError(f"It would change whether {conjunct} holds at the start.")


def _refuse_any(start: Start, is_wrong: np.ndarray, complaint: str) -> None:
    """Raise `InvalidSceneError` about the first block that is flagged, if any is."""
    if is_wrong.any():
        raise InvalidSceneError(f"{start.episode.blocks[is_wrong.argmax()].name} {complaint}.")
