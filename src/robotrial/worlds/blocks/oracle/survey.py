"""How one moment's scene stands against the goal."""

from functools import cache, cached_property
from math import inf

import numpy as np

from robotrial.goals.goal import Condition, Literal
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.oracle import grasps
from robotrial.worlds.blocks.oracle.clearance import resting_on
from robotrial.worlds.blocks.oracle.layout import choose_layout
from robotrial.worlds.blocks.oracle.needs import OFFSETS, Needs, satisfies
from robotrial.worlds.blocks.oracle.orientations import MATRICES, TURNS, shortest_turns
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.world import BlocksWorld

_EASY_REACH = 0.7
_NEAR = 0.25
"""Blocks farther apart are not in each other's way."""


class Survey:
    """It keeps the layout of an `earlier` survey, unless a block has been lost since."""

    def __init__(self, world: BlocksWorld, slot: int, scene: Snapshot, earlier: "Survey | None" = None) -> None:
        self.scene, self.predicates, self._state, self._slot = scene, world.predicates, world.state, slot
        self._blocks, self._rests = range(len(scene.poses)), resting_on(scene)
        self._goal = scene.episode.goal
        self.holds = cache(self._holds)
        self.lost = {block for block in self._blocks if self._is_lost(block)}
        """Blocks that are off the table or out of reach."""
        self.layout: tuple[Literal, ...] | None = earlier.layout if earlier and earlier.lost == self.lost else None
        self.layout = self.layout or choose_layout(self._goal, len(self._blocks), self._effort, cache(self._can_meet))

    @cached_property
    def needs(self) -> Needs:
        return Needs(self.layout or (), len(self._blocks), self.scene.edge)

    def goal_holds(self) -> bool:
        return all(map(self._is_true, self._goal.conjuncts))

    def pile_on(self, block: int) -> set[int]:
        uppers = np.flatnonzero(self._rests[:, block]).tolist()
        return {top for upper in uppers for top in (upper, *self.pile_on(upper))}

    def neighbours(self, position: np.ndarray, *ignored: int) -> list[int]:
        """The nearest first."""
        distances = np.linalg.norm((self.scene.positions - position)[:, :2], axis=1)
        near = [block for block in np.argsort(distances, kind="stable").tolist() if distances[block] < _NEAR]
        return [block for block in near if block not in self.lost and block not in ignored]

    def turns(self, block: int, skills: tuple[str, ...] = TURNS) -> tuple[str, ...] | None:
        now = self.scene.orientation(block)
        return shortest_turns(now, self.needs.orientations.get(block, {now}), skills)

    def needs_turning(self, block: int) -> bool:
        """A block that is only askew needs none of the `turns`: to put it down again squares it."""
        wanted = self.needs.orientations.get(block)
        if wanted is None:
            return False
        if len(wanted) == 1:
            return not self.holds(Literal("ori_of", block, min(wanted)))
        return any(self.holds(Literal("ori_of", block, other)) for other in set(range(len(MATRICES))) - wanted)

    def is_placed(self, block: int) -> bool:
        """Whether it stands as the goal asks, and as the blocks that are to go on it or beside it need."""
        needs, scene = self.needs, self.scene
        if block == scene.held or not self._has_facts(block):
            return False
        waiting = [other for other in self._blocks if block in needs.anchors(other) and not self._has_facts(other)]
        if not waiting or block in needs.support:
            return not waiting or scene.is_level(block)
        if any(needs.support.get(other) != block for other in waiting):
            return scene.stands_on_table(block)
        return scene.is_level(block) and not self._rests[block, list(self._goal.blocks)].any()

    def is_settled(self, block: int) -> bool:
        return not self.needs_turning(block) and self.is_placed(block) and self.is_ready(block)

    def is_ready(self, block: int) -> bool:
        """Whether the blocks that it goes on or beside can stay where they are."""
        rank = self.needs.order.index
        return all(self.is_settled(other) for other in self.needs.anchors(block) if rank(other) < rank(block))

    def commands_left(self) -> int:
        """Without those that make room for the hand."""
        needs, scene = self.needs, self.scene
        turned = {block for block in self._blocks if self.needs_turning(block)}
        moved = {block for block in self._blocks if not (self.is_placed(block) and self.is_ready(block))}
        moved |= {block for block in turned if not (scene.stands_on_table(block) and self.turns(block))}
        wanted = moved | turned | needs.bare | {needs.support[block] for block in moved if block in needs.support}
        moved = moved.union(*map(self.pile_on, wanted))
        # A block that leaves a tower waits on the table, if it must be turned or its place is not ready.
        stacked = [block for block in moved if needs.anchors(block) and self._rests[block].any()]
        waiting = sum(block in turned or not self.is_ready(block) for block in stacked)
        turns = sum(len(self.turns(block) or ()) for block in turned)
        return 2 * (len(moved) + waiting) + turns - (scene.held is not None)

    def _holds(self, literal: Literal) -> bool:
        indices = np.array([[self._slot], [literal.subject], [literal.other]])
        return bool(self.predicates.holds(self._state, literal.predicate, *indices)[0] == literal.positive)

    def _has_facts(self, block: int) -> bool:
        return all(map(self.holds, self.needs.facts[block]))

    def _is_true(self, condition: Condition) -> bool:
        if isinstance(condition, Literal):
            return self.holds(condition)
        return (all if condition.every else any)(map(self._is_true, condition.parts))

    def _is_lost(self, block: int) -> bool:
        scene, position = self.scene, self.scene.positions[block]
        if block == scene.held or position[2] < scene.episode.table_top[2]:
            return block != scene.held
        return np.hypot(*position[:2]) > _EASY_REACH and not grasps.is_in_reach(scene, block)

    def _effort(self, literal: Literal) -> float:
        if self.holds(literal):
            return 0
        lost = [block in self.lost for block in literal.blocks]
        if (any if literal.positive else all)(lost) or (literal.predicate == "ori_of" and literal.other < 0):
            return inf
        return 1 if self.scene.held == literal.subject else 2 + len(self.pile_on(literal.subject))

    def _can_meet(self, sides: frozenset[Literal]) -> bool:
        edge, origins = self.scene.edge, np.zeros((len(self._blocks), 3))
        offsets = OFFSETS * sizes.scale(edge)
        apart = offsets[np.abs(offsets).max(axis=1) > edge]
        return bool(satisfies(self.predicates, sides, min(side.subject for side in sides), apart, origins, edge).any())
