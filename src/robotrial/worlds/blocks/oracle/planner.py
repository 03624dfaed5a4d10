"""The high-level oracle: the next pick or place, planned anew from the true state after every skill."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from robotrial.episodes.blocks.setup import side_offsets
from robotrial.goals import domain
from robotrial.goals.goal import Literal, neighbours
from robotrial.policies.actor import Turn
from robotrial.policies.commands import DONE, PICK, PLACE, PLACE_ON_TABLE, Command
from robotrial.policies.two_level.levels import HighOracle
from robotrial.worlds.base import World
from robotrial.worlds.blocks.oracle.layout import choose_layout
from robotrial.worlds.blocks.pointing import Pixel, pixel_of
from robotrial.worlds.blocks.predicates import stacked_pairs
from robotrial.worlds.blocks.world import BlocksWorld

MAX_TRIES = 5
"""Of one skill with one block in a trial. A plan needs at most two."""

_TABLE = -1
_SPOTS = np.array(list(product(np.linspace(-0.13, 0.11, 13), np.linspace(-0.3, 0.3, 31))))
"""Where blocks may be put down, from the table's centre: within reach, and in the front camera's view."""
_ROOM = 0.13


class OracleHighLevel(HighOracle):
    def __init__(self) -> None:
        self._plans: dict[int, _Plan] = {}

    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        assert isinstance(world, BlocksWorld)
        for slot in turn.slots[turn.steps == 0].tolist():
            self._plans[slot] = _Plan(world, slot)
        return [self._plans[slot].next_command() for slot in turn.slots.tolist()]

    def expected_calls(self, world: World, slot: int) -> int:
        assert isinstance(world, BlocksWorld)
        return 2 * len(world.episodes[slot].goal.blocks) + 1


class _Plan:
    """A block is settled if it and all under it can stay. Others go where they belong, or else to the table."""

    def __init__(self, world: BlocksWorld, slot: int) -> None:
        self._world, self._slot = world, slot
        episode = world.episodes[slot]
        self._edge, self._blocks = episode.edge, range(len(episode.blocks))
        self._layout = choose_layout(episode.goal, len(self._blocks), self._holds) or ()
        facts = [literal for literal in self._layout if literal.positive]
        self._beside = neighbours(facts)
        self._support = {fact.subject: fact.other for fact in facts if fact.predicate in ("on", "on_table")}
        self._cover = {fact.other: fact.subject for fact in facts if fact.predicate == "on"}
        self._cover |= {fact.subject: _TABLE for fact in facts if fact.predicate == "clear"}
        self._tries: Counter[tuple[str, int]] = Counter()

    def next_command(self) -> Command:
        self._look()
        if self._held is not None:
            block = self._held
            command = self._destination(block) or Command(PLACE_ON_TABLE, self._free_spot(block))
        else:
            loose = [b for b in self._blocks if not self._settled(b) and b not in self._below.values()]
            ready = [b for b in loose if self._destination(b)]
            in_the_way = [b for b in loose if self._below.get(b, _TABLE) != _TABLE]
            if not (ready or in_the_way):
                return Command(DONE)
            block = max(ready or in_the_way, key=lambda b: (b in self._support, self._positions[b, 2]))
            command = Command(PICK, self._pixel(self._positions[block]))
        self._tries[command.skill, block] += 1
        return command if self._tries[command.skill, block] <= MAX_TRIES else Command(DONE)

    def _pixel(self, position: np.ndarray) -> Pixel:
        return pixel_of(self._world.episodes[self._slot], position)

    def _holds(self, literal: Literal) -> bool:
        indices = np.array([[self._slot], [literal.subject], [literal.other]])
        return self._world.predicates.holds(self._world.state, literal.predicate, *indices)[0] == literal.positive

    def _look(self) -> None:
        state = self._world.state
        self._positions = positions = state.block_pos[self._slot, : len(self._blocks)]
        self._held = next(iter(np.flatnonzero(state.grasped[self._slot]).tolist()), None)
        self._below = {block: _TABLE for block in self._blocks if self._holds(Literal("on_table", block))}
        self._below |= dict(stacked_pairs(positions, self._edge))
        self._below = {upper: lower for upper, lower in self._below.items() if upper != self._held}
        # Blocks that must move although they may have the right support.
        self._misplaced = set()
        for literal in self._layout:
            if literal.predicate in ("on", *domain.BESIDE) and not self._holds(literal):
                reversed_ = literal.predicate != "on" and self._beside.get(literal.other, ())[1:2] == (literal.subject,)
                self._misplaced.add(literal.other if reversed_ and literal.positive else literal.subject)

    def _settled(self, block: int, dependants: tuple[int, ...] = ()) -> bool:
        if block in dependants:
            return True
        below = self._below.get(block)
        if block in self._misplaced or block == self._held or self._support.get(block, below) != below:
            return False
        anchors = [self._beside[block][1]] if block in self._beside else []
        if below is not None and below != _TABLE:
            if self._cover.get(below, block) != block or self._is_needed_on_table(block):
                return False
            anchors.append(below)
        return all(self._settled(anchor, (*dependants, block)) for anchor in anchors)

    def _is_needed_on_table(self, block: int) -> bool:
        """Whether another block is still to be put beside this one."""
        waiting = {self._beside[other][1] for other in self._misplaced if other in self._beside}
        return block in waiting and block not in self._support

    def _destination(self, block: int) -> Command | None:
        """How to put a block where it can stay, if that is possible yet."""
        support = self._support.get(block, _TABLE)
        if support != _TABLE:
            free = self._settled(support) and support not in self._below.values()
            return Command(PLACE, self._pixel(self._positions[support])) if free else None
        if block not in self._beside:
            return Command(PLACE_ON_TABLE, self._free_spot(block))
        relation, neighbour, sign = self._beside[block]
        if not self._settled(neighbour):
            return None
        offsets = sign * side_offsets(relation, self._edge)
        if not self._world.predicates.strict_sides:
            offsets = np.vstack([offsets, -offsets])
        spots = self._positions[neighbour] + offsets
        return Command(PLACE_ON_TABLE, self._pixel(spots[self._room(spots, [block, neighbour]).argmax()]))

    def _free_spot(self, block: int) -> Pixel:
        spots = self._world.state.table_top[self._slot] + np.insert(_SPOTS, 2, self._edge / 2, axis=1)
        distance = np.linalg.norm(spots - self._positions[block], axis=1)
        return self._pixel(spots[(self._room(spots, [block]) - 0.02 * distance).argmax()])

    def _room(self, spots: np.ndarray, ignored: list[int]) -> np.ndarray:
        others = np.delete(self._positions, ignored, axis=0)
        return np.linalg.norm(spots[:, None, :2] - others[:, :2], axis=-1).min(axis=1, initial=_ROOM)
