"""The next step towards a goal, from the state as it is. Blocks are turned first, and then put in their places."""

from dataclasses import dataclass
from functools import cache, partial
from math import inf

import numpy as np

from robotrial.goals.goal import Condition, Literal
from robotrial.policies.commands import PICK, PLACE, PLACE_ON_TABLE, Command
from robotrial.worlds.blocks.oracle import grasps, spots
from robotrial.worlds.blocks.oracle.clearance import cube_gaps, resting_on
from robotrial.worlds.blocks.oracle.layout import choose_layout
from robotrial.worlds.blocks.oracle.needs import OFFSETS, Needs, satisfies
from robotrial.worlds.blocks.oracle.orientations import MATRICES, TURNS, shortest_turns
from robotrial.worlds.blocks.oracle.snapshot import Snapshot, poses_of
from robotrial.worlds.blocks.pointing import pixel_of
from robotrial.worlds.blocks.world import BlocksWorld

_MOVED = 0.02
_NEAR = 0.25
"""Blocks farther apart are not in each other's way."""
_EASY_REACH = 0.7
_SPOTS_RATED = 24
_SIDE_GAP = 0.003


class StuckError(Exception):
    """No step leads to the goal. The message says why."""


@dataclass(frozen=True)
class Step:
    command: Command
    block: int
    """The one that is handled."""


@dataclass(frozen=True)
class _Errand:
    """A block that has to be picked up before anything else, although the goal may not ask for it."""

    block: int
    position: np.ndarray
    aside: bool
    """Whether it is in the way, and so must not go straight to its place in the goal."""


class Plan:
    """Call `look` before the other methods. Only what is seen changes a plan, never what it has advised."""

    def __init__(self, world: BlocksWorld, slot: int) -> None:
        self._world, self._slot, self._episode = world, slot, world.episodes[slot]
        self._blocks = range(len(self._episode.blocks))
        self._errands: list[_Errand] = []
        self._lost: set[int] = set()
        self._needs: Needs = Needs((), len(self._blocks), self._episode.edge)
        self._has_layout = False
        self._can_meet = cache(self._meet)

    def look(self, scene: Snapshot, reconsider: bool = False) -> None:
        """`reconsider` chooses again among the ways to satisfy the goal."""
        self._scene, self._rests = scene, resting_on(scene)
        self._holds = cache(partial(_holds, self._world, self._slot))
        self._errands = [
            errand
            for errand in self._errands
            if np.linalg.norm(scene.positions[errand.block] - errand.position) < _MOVED or errand.block == scene.held
        ]
        lost = {block for block in self._blocks if self._is_lost(block)}
        if reconsider or lost != self._lost or not self._has_layout:
            self._lost = lost
            layout = choose_layout(self._episode.goal, len(self._blocks), self._effort, self._can_meet)
            self._needs = Needs(layout or (), len(self._blocks), scene.edge)
            self._has_layout = layout is not None

    def next_step(self) -> Step | None:
        """`None` if the goal holds."""
        scene, needs = self._scene, self._needs
        if scene.held is None and all(map(self._is_true, self._episode.goal.conjuncts)):
            return None
        if not self._has_layout:
            raise StuckError(self._why_no_layout())
        if scene.held is not None:
            return self._put_down(scene.held)
        if self._errands:
            return self._pick(self._errands[-1].block)
        if unturned := [block for block in needs.order if self._needs_turning(block)]:
            return self._turn(min(unturned, key=lambda block: self._rests[:, block].any()))
        for block in needs.order:
            if not self._is_placed(block):
                return self._bring(block)
            if block in needs.bare and not self._holds(Literal("clear", block)):
                above = np.linalg.norm(scene.positions - scene.positions[block] - (0, 0, scene.edge), axis=1)
                return self._pick(int(np.where(np.equal(self._blocks, block), inf, above).argmin()))
        raise StuckError("the blocks are placed as planned, but the goal does not hold.")

    def commands_left(self) -> int:
        """Without those that make room for the hand."""
        needs, scene = self._needs, self._scene
        turned = {block for block in self._blocks if self._needs_turning(block)}
        moved = {block for block in self._blocks if not self._is_settled(block, upright=False)}
        moved |= {block for block in turned if not scene.stands_on_table(block) or not self._turns(block)}
        covers: set[int] = set()
        for block in moved | turned | needs.bare | {needs.support[block] for block in moved if block in needs.support}:
            covers |= self._pile_on(block)
        # A block that leaves one tower for another usually waits on the table in between.
        waiting = {block for block in moved | covers if block in needs.support and self._rests[block].any()}
        turns = sum(len(self._turns(block) or ()) for block in turned)
        return 2 * (len(moved | covers) + len(waiting)) + turns - (scene.held is not None)

    def _is_true(self, condition: Condition) -> bool:
        if isinstance(condition, Literal):
            return self._holds(condition)
        return (all if condition.every else any)(map(self._is_true, condition.parts))

    def _is_lost(self, block: int) -> bool:
        scene, position = self._scene, self._scene.positions[block]
        if block == scene.held or position[2] < self._episode.table_top[2]:
            return block != scene.held
        return np.hypot(*position[:2]) > _EASY_REACH and grasps.choose_grasp(scene, block, scene.keeping([])) is None

    def _effort(self, literal: Literal) -> float:
        if self._holds(literal):
            return 0
        if literal.predicate == "ori_of" and literal.other < 0:
            return inf
        hopeless = self._lost >= set(literal.blocks) or (literal.positive and self._lost & set(literal.blocks))
        return (
            inf if hopeless else 1 if self._scene.held == literal.subject else 2 + len(self._pile_on(literal.subject))
        )

    def _meet(self, sides: frozenset[Literal]) -> bool:
        edge, origins = self._episode.edge, np.zeros((len(self._blocks), 3))
        apart = OFFSETS[np.abs(OFFSETS).max(axis=1) > edge]
        return bool(
            satisfies(self._world.predicates, sides, min(side.subject for side in sides), apart, origins, edge).any()
        )

    def _why_no_layout(self) -> str:
        for block in sorted(self._lost.intersection(self._episode.goal.blocks)):
            fallen = self._scene.positions[block, 2] < self._episode.table_top[2]
            return f"{self._name(block)} is {'off the table' if fallen else 'out of reach'}."
        return "no arrangement of the blocks satisfies the goal."

    def _name(self, block: int) -> str:
        return self._episode.blocks[block].name

    def _pile_on(self, block: int) -> set[int]:
        return {
            top for upper in np.flatnonzero(self._rests[:, block]).tolist() for top in (upper, *self._pile_on(upper))
        }

    def _turns(self, block: int, skills: tuple[str, ...] = TURNS) -> tuple[str, ...] | None:
        now = self._scene.orientation(block)
        return shortest_turns(now, self._needs.orientations.get(block, {now}), skills)

    def _needs_turning(self, block: int) -> bool:
        """A block that is only askew needs none of the turns. To put it down again squares it."""
        wanted = self._needs.orientations.get(block)
        if wanted is None or block in self._lost:
            return False
        if len(wanted) == 1:
            return not self._holds(Literal("ori_of", block, min(wanted)))
        return any(self._holds(Literal("ori_of", block, other)) for other in set(range(len(MATRICES))) - wanted)

    def _is_placed(self, block: int) -> bool:
        needs, scene = self._needs, self._scene
        if block == scene.held or not all(map(self._holds, needs.facts[block])):
            return False
        # What is to carry a block must be level, and what is to get a neighbour must be on the table.
        waiting = [
            other
            for other in self._blocks
            if block in needs.anchors(other) and not all(map(self._holds, needs.facts[other]))
        ]
        if any(needs.support.get(other) != block for other in waiting) and block not in needs.support:
            return scene.stands_on_table(block)
        return not waiting or (scene.is_level(block) and not self._is_on_loose_ground(block))

    def _is_on_loose_ground(self, block: int) -> bool:
        """Whether it stands, for no reason of the goal's, on a block that the goal names."""
        below = np.flatnonzero(self._rests[block]).tolist()
        return block not in self._needs.support and any(lower in self._episode.goal.blocks for lower in below)

    def _is_settled(self, block: int, upright: bool = True) -> bool:
        if any(errand.block == block for errand in self._errands) or (upright and self._needs_turning(block)):
            return False
        return self._is_placed(block) and self._is_ready(block)

    def _is_ready(self, block: int) -> bool:
        order = self._needs.order
        return all(
            self._is_settled(other) for other in self._needs.anchors(block) if order.index(other) < order.index(block)
        )

    def _step(self, skill: str, block: int, target: np.ndarray) -> Step:
        return Step(Command(skill, pixel_of(self._episode, target)), block)

    def _pick(self, block: int, freeing: tuple[int, ...] = ()) -> Step:
        """Or first whatever keeps the hand from this block."""
        scene = self._scene
        if pile := self._pile_on(block):
            return self._pick(max(sorted(pile), key=lambda upper: scene.positions[upper, 2]), freeing)
        if grasps.choose_grasp(scene, block) is not None:
            return self._step(PICK, block, scene.positions[block])
        if grasps.choose_grasp(scene, block, scene.keeping([])) is None:
            raise StuckError(f"{self._name(block)} is out of reach.")
        others = [other for other in self._neighbours(scene.positions[block]) if other not in (block, *freeing)]
        if not others:
            raise StuckError(f"the fingers do not fit around {self._name(block)} or its neighbours.")
        self._send(block, aside=bool(freeing))
        helps = (
            o
            for o in others
            if grasps.choose_grasp(scene, block, scene.without(block, o, *self._pile_on(o))) is not None
        )
        return self._move_aside(next(helps, others[0]), (*freeing, block))

    def _neighbours(self, position: np.ndarray) -> list[int]:
        distances = np.linalg.norm((self._scene.positions - position)[:, :2], axis=1)
        return [
            b for b in np.argsort(distances, kind="stable").tolist() if distances[b] < _NEAR and b not in self._lost
        ]

    def _send(self, block: int, aside: bool) -> None:
        earlier = [errand for errand in self._errands if errand.block != block]
        aside |= any(errand.aside for errand in self._errands if errand.block == block)
        self._errands = [*earlier, _Errand(block, self._scene.positions[block], aside)]

    def _move_aside(self, block: int, freeing: tuple[int, ...] = ()) -> Step:
        self._send(block, aside=True)
        return self._pick(block, freeing)

    def _turn(self, block: int) -> Step:
        """By the shortest sequence that the hand can do here, unless to move the block first is shorter."""
        scene, skills, best = self._scene, TURNS, self._turns(block)
        if not best or not scene.stands_on_table(block) or self._pile_on(block):
            return self._pick(block)
        can_do = cache(lambda skill: grasps.choose_turn(scene, block, skill) is not None)
        while (turns := self._turns(block, skills)) and len(turns) <= len(best) + 1:
            if (impossible := next((skill for skill in turns if not can_do(skill)), None)) is None:
                return self._step(turns[0], block, scene.positions[block])
            skills = tuple(skill for skill in skills if skill != impossible)
        others = [other for other in self._neighbours(scene.positions[block]) if other != block]
        if others and np.linalg.norm(self._free_spot(block) - scene.positions[block]) < 2 * _MOVED:
            return self._move_aside(others[0])
        return self._pick(block)

    def _bring(self, block: int) -> Step:
        """Pick a block up, once there is room where it belongs."""
        scene, anchors = self._scene, self._needs.anchors(block)
        if not anchors or self._pile_on(block) or not self._is_ready(block):
            return self._pick(block)
        if block in self._needs.support and (pile := self._pile_on(self._needs.support[block])):
            return self._pick(min(pile))
        if self._destination(block, scene.without(block)) is not None:
            return self._pick(block)
        own = {*anchors, *self._needs.under(block)}
        if (target := self._destination(block, scene.keeping(sorted(own)))) is not None:
            others = [other for other in self._neighbours(target) if other != block and other not in own]
            spare = [other for other in others if other not in self._episode.goal.blocks or not self._is_settled(other)]
            helps = (
                o
                for o in (*spare, *others)
                if self._destination(block, scene.without(block, o, *self._pile_on(o))) is not None
            )
            if others:
                return self._move_aside(next(helps, (spare or others)[0]))
        # The neighbour is askew, or the tower or the row stands too far out.
        base = (self._needs.under(block) or anchors)[-1]
        return self._move_aside(self._needs.places.get(base, (base,))[0])

    def _put_down(self, block: int) -> Step:
        scene, needs = self._scene, self._needs
        aside = any(errand.aside and errand.block == block for errand in self._errands)
        wanted = needs.anchors(block) and not aside and not self._turns(block) and self._is_ready(block)
        if wanted and (target := self._destination(block, scene.without(block))) is not None:
            if block in needs.support:
                return self._step(PLACE, block, scene.positions[needs.support[block]])
            return self._step(PLACE_ON_TABLE, block, target)
        return self._step(PLACE_ON_TABLE, block, self._free_spot(block))

    def _destination(self, block: int, obstacles: Snapshot) -> np.ndarray | None:
        """Where a block's centre belongs, on its support or beside its neighbours, if the hand can put it there."""
        scene, needs, axes = self._scene, self._needs, MATRICES[self._scene.orientation(block)]
        if block in needs.support:
            targets, detours = scene.positions[[needs.support[block]]] + (0, 0, scene.edge), np.zeros(1)
        else:
            anchor = needs.anchors(block)[0]
            targets = np.append(scene.positions[anchor, :2], scene.standing_height) + OFFSETS
            sides = [fact for fact in needs.facts[block] if len(fact.blocks) == 2 and fact.predicate != "on"]
            targets = targets[satisfies(self._world.predicates, sides, block, targets, scene.positions, scene.edge)]
            targets = targets[(cube_gaps(obstacles, poses_of(targets, axes))[0] > _SIDE_GAP).all(axis=1)]
            usual = scene.positions[anchor] + needs.places[block][1] - needs.places[anchor][1]
            detours = np.linalg.norm(targets - usual, axis=1)
            ranks = np.unique(np.geomspace(1, len(targets), _SPOTS_RATED).astype(int)) - 1 if len(targets) else []
            chosen = np.argsort(detours, kind="stable")[ranks]
            targets, detours = targets[chosen], detours[chosen]
        if not len(targets):
            return None
        scores = grasps.rate_destinations(scene, block, poses_of(targets, axes), obstacles) - 0.3 * detours
        return targets[scores.argmax()] if np.isfinite(scores.max()) else None

    def _free_spot(self, block: int) -> np.ndarray:
        """Out of the way of the rows that are to be built, and not beside a block that it must not be beside."""
        scene, places = self._scene, self._needs.places.values()
        footprint = np.reshape([offset for first, offset in places if first == block], (-1, 3))
        reserved = np.reshape([scene.positions[first] + offset for first, offset in places if first != block], (-1, 3))
        found = spots.free_spots(scene, block, bool(self._turns(block)), reserved, footprint)
        apart = [side for side in self._needs.sides if not side.positive and block in side.blocks]
        return found[satisfies(self._world.predicates, apart, block, found, scene.positions, scene.edge).argmax()]


def _holds(world: BlocksWorld, slot: int, literal: Literal) -> bool:
    indices = np.array([[slot], [literal.subject], [literal.other]])
    return bool(world.predicates.holds(world.state, literal.predicate, *indices)[0] == literal.positive)
