"""Comparing the state at one moment with the goal: what holds already, and what is left to do."""

from functools import cache, cached_property
from math import inf

import numpy as np

from robotrial.goals.goal import Condition, Literal
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.oracle import grasps, tall_towers
from robotrial.worlds.blocks.oracle.clearance import resting_on
from robotrial.worlds.blocks.oracle.layout import choose_layout
from robotrial.worlds.blocks.oracle.needs import OFFSETS, Needs, satisfies
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.orientations import MATRICES, TURNS, shortest_turns
from robotrial.worlds.blocks.pushes import pushable_blocks
from robotrial.worlds.blocks.world import BlocksWorld

_SURE_REACH = 0.7
"""A block this near to the robot's base is taken to be in reach, without solving for a grasp."""
_NEIGHBOUR_RADIUS = 0.25
"""Blocks that are farther apart are not in each other's way."""
_COMMANDS_PER_MOVE = 2
"""Moving a block takes a pick and a place."""


class Survey:
    """Answers the planner's questions about one slot at one moment.

    Args:
        world: The world, whose state must not have changed since `scene` was taken.
        slot: The trial's slot.
        scene: The slot's state.
        earlier: The trial's last survey. Its layout is kept, unless the lost blocks have changed since.

    Attributes:
        scene: The slot's state.
        predicates: The tolerances under which the trial is scored.
        holds: Says whether a literal holds, and remembers the answer.
        lost: The blocks that are off the table or out of reach.
        layout: The arrangement to aim for, or `None` if none satisfies the goal.
    """

    def __init__(self, world: BlocksWorld, slot: int, scene: Snapshot, earlier: "Survey | None" = None) -> None:
        self.scene = scene
        self.predicates = world.predicates
        self.holds = cache(self._holds)
        self._state = world.state
        self._slot = slot
        self._goal = scene.episode.goal
        self._rests_on = resting_on(scene)
        self.lost = {block for block in scene.blocks if self._is_lost(block)}

        self.layout: tuple[Literal, ...] | None
        if earlier is not None and earlier.layout and earlier.lost == self.lost:
            self.layout = earlier.layout
        else:
            self.layout = choose_layout(self._goal, len(scene.blocks), self._effort, cache(self._can_meet))

    @cached_property
    def needs(self) -> Needs:
        """What the layout asks of each block. Without a layout, it asks nothing."""
        scene = self.scene
        return Needs(self.layout or (), len(scene.blocks), scene.edge, pushable_blocks(scene.episode))

    def goal_holds(self) -> bool:
        """Whether all of the goal's conjuncts hold, by the layout or in any other way."""
        return all(self._is_true(conjunct) for conjunct in self._goal.conjuncts)

    def pile_on(self, block: int) -> set[int]:
        """The blocks that lie or lean on this one, directly or through others."""
        pile = set()
        for upper in np.flatnonzero(self._rests_on[:, block]).tolist():
            pile.add(upper)
            pile |= self.pile_on(upper)
        return pile

    def neighbours(self, position: np.ndarray, *ignored: int) -> list[int]:
        """The blocks that may be in the way at a position, the nearest first, without the lost and the ignored."""
        distances = np.linalg.norm((self.scene.positions - position)[:, :2], axis=1)
        nearest_first = np.argsort(distances, kind="stable").tolist()
        excluded = self.lost.union(ignored)
        return [block for block in nearest_first if distances[block] < _NEIGHBOUR_RADIUS and block not in excluded]

    def turns(self, block: int, skills: tuple[str, ...] = TURNS) -> tuple[str, ...] | None:
        """The fewest of these skills that give a block an orientation that the layout allows, or `None`."""
        current = self.scene.orientation(block)
        allowed = self.needs.orientations.get(block, {current})
        return shortest_turns(current, allowed, skills)

    def needs_turning(self, block: int) -> bool:
        """Whether a block's orientation is not as the layout asks.

        A block that is only askew needs none of the `turns`: to put it down again squares it.
        """
        allowed = self.needs.orientations.get(block)
        if allowed is None:
            return False
        if len(allowed) == 1:
            (orientation,) = allowed
            return not self.holds(Literal("ori_of", block, orientation))
        forbidden = set(range(len(MATRICES))) - allowed
        return any(self.holds(Literal("ori_of", block, orientation)) for orientation in forbidden)

    def is_placed(self, block: int) -> bool:
        """Whether a block stands as the layout asks, and as the blocks that are to go on it or beside it need."""
        scene = self.scene
        needs = self.needs
        if block == scene.held or not self._facts_hold(block):
            return False

        dependents = [other for other in scene.blocks if block in needs.anchors(other)]
        still_to_come = [other for other in dependents if not self._facts_hold(other)]
        if not still_to_come:
            return True
        if block in needs.support:
            return scene.is_level(block)
        if tall_towers.is_bad_site(scene, needs, block):
            return False

        awaits_neighbour = any(needs.support.get(other) != block for other in still_to_come)
        if awaits_neighbour:
            return scene.stands_on_table(block)

        # It is the base of a tower, which may stand on any block that the goal has no use for.
        rests_on_goal_block = self._rests_on[block, list(self._goal.blocks)].any()
        return scene.is_level(block) and not rests_on_goal_block

    def is_settled(self, block: int) -> bool:
        """Whether a block can stay as it is until the end."""
        return not self.needs_turning(block) and self.is_placed(block) and self.is_ready(block)

    def is_ready(self, block: int) -> bool:
        """Whether the blocks that this one goes on or beside can stay where they are."""
        if self.base_in_the_way(block) is not None:
            return False
        order = self.needs.order
        earlier_anchors = [other for other in self.needs.anchors(block) if order.index(other) < order.index(block)]
        return all(self.is_settled(anchor) for anchor in earlier_anchors)

    def base_in_the_way(self, block: int) -> int | None:
        """The lowest block of the tower that this one goes on, if that lies on a block which has to be uncovered."""
        tower = self.needs.under(block)
        if not tower or tower[-1] == self.scene.held:
            return None
        base = tower[-1]
        carriers = [other for other in self.scene.blocks if base in self.pile_on(other)]
        if any(map(self._must_be_uncovered, carriers)):
            return base
        return None

    def commands_left(self) -> int:
        """How many commands lead to the goal from here, without those that make room for the hand."""
        to_turn = {block for block in self.scene.blocks if self.needs_turning(block)}
        to_move = self._blocks_to_move(to_turn)

        to_push = to_move.intersection(self.needs.pushed)
        to_move -= {block for block in to_push if self.scene.stands_on_table(block) and block != self.scene.held}

        moves = len(to_move)
        for block in to_move - to_push:
            # A block that leaves a tower waits on the table, if it must be turned or its place is not ready.
            leaves_tower_for_its_place = self.needs.anchors(block) and self._rests_on[block].any()
            if leaves_tower_for_its_place and (block in to_turn or not self.is_ready(block)):
                moves += 1

        commands = _COMMANDS_PER_MOVE * moves + len(to_push)
        for block in to_turn:
            commands += len(self.turns(block) or ())
        if self.scene.held is not None:  # Its pick is done.
            commands -= 1
        return commands

    def _blocks_to_move(self, to_turn: set[int]) -> set[int]:
        """The blocks that are out of place, cannot be turned where they are, or lie on one that is needed."""
        scene = self.scene
        needs = self.needs
        to_move = {block for block in scene.blocks if not (self.is_placed(block) and self.is_ready(block))}
        for block in to_turn:
            turns_in_place = scene.stands_on_table(block) and self.turns(block)
            if not turns_in_place:
                to_move.add(block)

        supports = {needs.support[block] for block in to_move if block in needs.support}
        to_uncover = to_move | to_turn | needs.bare | supports
        for block in to_uncover:
            to_move |= self.pile_on(block)
        return to_move

    def _must_be_uncovered(self, block: int) -> bool:
        """Whether a block has to move or turn, to be clear, or to receive another."""
        needs = self.needs
        arrivals = [other for other, support in needs.support.items() if support == block]
        is_unfinished = not all(map(self._facts_hold, [block, *arrivals]))
        return is_unfinished or block in needs.bare or self.needs_turning(block)

    def _holds(self, literal: Literal) -> bool:
        slots, subjects, others = np.array([[self._slot], [literal.subject], [literal.other]])
        (value,) = self.predicates.holds(self._state, literal.predicate, slots, subjects, others)
        return bool(value == literal.positive)

    def _facts_hold(self, block: int) -> bool:
        """Whether all literals about where a block stands hold."""
        return all(self.holds(literal) for literal in self.needs.facts[block])

    def _is_true(self, condition: Condition) -> bool:
        if isinstance(condition, Literal):
            return self.holds(condition)
        if condition.every:
            return all(self._is_true(part) for part in condition.parts)
        return any(self._is_true(part) for part in condition.parts)

    def _is_lost(self, block: int) -> bool:
        scene = self.scene
        if block == scene.held:
            return False
        if scene.has_fallen(block):
            return True
        x, y, _ = scene.positions[block]
        return np.hypot(x, y) > _SURE_REACH and not grasps.is_in_reach(scene, block)

    def _effort(self, literal: Literal) -> float:
        """A rough cost of making a literal hold: 0 if it does, and infinite if it never will."""
        if self.holds(literal):
            return 0

        # Making a relation takes all of its blocks. Breaking it takes only one.
        are_lost = [block in self.lost for block in literal.blocks]
        lacks_blocks = any(are_lost) if literal.positive else all(are_lost)
        is_unknown_orientation = literal.predicate == "ori_of" and literal.other < 0
        if lacks_blocks or is_unknown_orientation:
            return inf

        if literal.subject == self.scene.held:
            return 1
        return _COMMANDS_PER_MOVE + len(self.pile_on(literal.subject))

    def _can_meet(self, sides: frozenset[Literal]) -> bool:
        """Whether two blocks can stand, without overlapping, so that all these literals about them hold."""
        edge = self.scene.edge
        offsets = OFFSETS * sizes.scale(edge)
        spots = offsets[np.abs(offsets).max(axis=1) > edge]

        # One of the two tries each spot, and the other stands at the origin.
        block = min(side.subject for side in sides)
        positions = np.zeros((len(self.scene.blocks), 3))
        return bool(satisfies(self.predicates, sides, block, spots, positions, edge).any())
