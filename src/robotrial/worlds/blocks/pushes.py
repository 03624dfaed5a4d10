"""What a push is, for the oracles, the scoring and the datasets: one block slides over the table to a side of another.

These are ToyBlocks' actions `push_to_right` and `push_next_to`, whose effects are `on_right` and `next_to`.
"""

from typing import NamedTuple

import numpy as np

from robotrial.core.commands import PUSH, PUSHES, Command
from robotrial.goals.goal import Literal, facts_of, literals
from robotrial.worlds.blocks.cameras import pointing
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.scoring.predicates import Predicates

PUSHABLE = "block_pushable"
"""The PDDL type of a block that the oracle pushes beside its neighbour, and does not carry there."""
EFFECTS = ("on_right", "next_to")
"""The predicates that a push can make true."""
TO_RIGHT = "push_to_right"
NEXT_TO = "push_next_to"

RIGHT, LEFT, FRONT, BACK = PUSHES
SIDES = {
    RIGHT: np.array([0, 1, 0]),
    LEFT: np.array([0, -1, 0]),
    FRONT: np.array([1, 0, 0]),
    BACK: np.array([-1, 0, 0]),
}
"""For each skill, the direction from the neighbour to where the block goes. The front camera sees the sides so."""


class Push(NamedTuple):
    """The meaning of a command to push."""

    skill: str
    """One of `SIDES`, or `PUSH` for any side on which the relation holds."""
    block: int
    neighbour: int
    relation: Literal
    """What the goal asks of the two blocks, or else `next_to`."""

    def has_arrived(self, predicates: Predicates, positions: np.ndarray, edge: float) -> bool:
        """Whether the block is where the push is to take it, for the positions (blocks, 3) of one slot."""
        relation = self.relation
        relation_offset = positions[relation.subject] - positions[relation.other]
        relation_holds = predicates.beside(relation.predicate, relation_offset[None], edge)[0]
        if self.skill == PUSH:
            return bool(relation_holds)

        offset = positions[self.block] - positions[self.neighbour]
        is_adjacent = relation_holds or predicates.beside("next_to", offset[None], edge)[0]
        nearest_side = max(SIDES, key=lambda skill: SIDES[skill] @ offset)
        return bool(is_adjacent) and nearest_side == self.skill


def pushable_blocks(episode: BlocksEpisode) -> set[int]:
    """The blocks that are to be pushed: those of the type `PUSHABLE` that the goal wants beside another.

    ToyBlocks' datasets have no types. There any block will do, if the episode's demonstration pushes.
    """
    candidates = [index for index, block in enumerate(episode.blocks) if PUSHABLE in block.types]
    demonstrated = str(episode.provenance.get("expert_skill"))
    if not candidates and (TO_RIGHT in demonstrated or NEXT_TO in demonstrated):
        candidates = list(range(len(episode.blocks)))
    return {block for block in candidates if relations_of(episode, block)}


def relations_of(episode: BlocksEpisode, block: int) -> list[Literal]:
    """The facts of the goal that a push of this block can make true."""
    facts = facts_of(literals(episode.goal.condition), *EFFECTS)
    return [fact for fact in facts if block in fact.blocks]


def partner(relation: Literal, block: int) -> int:
    """The other one of a relation's two blocks."""
    return relation.other if relation.subject == block else relation.subject


def push_meant(episode: BlocksEpisode, positions: np.ndarray, command: Command) -> Push | None:
    """What a command to push means, or `None` if a point of it is at no block.

    Without a second point, the neighbour is the nearest block that the goal wants this one beside.
    """
    if command.point is None:
        return None
    block = pointing.block_at(episode, positions, command.point)
    if block is None:
        return None

    distances = np.linalg.norm(positions - positions[block], axis=1)
    relations = relations_of(episode, block)
    relations.sort(key=lambda relation: (relation.subject != block, distances[partner(relation, block)]))

    if command.target is not None:
        neighbour = pointing.block_at(episode, positions, command.target, ignored=block)
    else:
        neighbour = next((partner(relation, block) for relation in relations), None)
    if neighbour is None:
        return None

    of_the_pair = (relation for relation in relations if neighbour in relation.blocks)
    return Push(command.skill, block, neighbour, next(of_the_pair, Literal("next_to", block, neighbour)))


def action_name(episode: BlocksEpisode, skill: str, block: int, neighbour: int) -> str:
    """ToyBlocks' action for a push. Its annotator labels every `push_to_right` as `push right`."""
    is_asked_for = Literal("on_right", block, neighbour) in relations_of(episode, block)
    return TO_RIGHT if is_asked_for and skill in (RIGHT, PUSH) else NEXT_TO
