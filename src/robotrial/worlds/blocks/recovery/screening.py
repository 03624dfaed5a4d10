"""What can be said of a state before the oracle tries it. The oracle has no part in this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.goals.goal import Condition, Gate, Literal, literals
from robotrial.goals.progress import conjunct_key
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.physics.control import OPEN
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.workcell import CONTROL_HZ
from robotrial.worlds.blocks.world import BlocksWorld

SETTLE_S = 2
REACH = (0.3, 0.8)
"""Metres from the axis of the robot's base. Between these the hand can point straight down at the table."""
RULE = (
    f"The arm holds still for {SETTLE_S} s. A state is unreachable if its goal then needs a block that is not held, "
    f"and whose centre is below the table's top or not {REACH[0]} to {REACH[1]} m from the axis of the robot's base."
)

_BATCH = 50


@dataclass(frozen=True)
class Screening:
    goal_holds: bool
    unreachable: str | None
    """Why, by `RULE`."""
    parts_hold_at_start: bool
    """Whether each conjunct does. A block may still be in the hand, or about to fall."""


def screen(episodes: Sequence[BlocksEpisode], config: BlocksOptions) -> Iterator[Screening]:
    predicates = Predicates(config.goal_ori_yaw_tol_deg, config.strict_sides)
    world = BlocksWorld(CpuPhysics(min(_BATCH, len(episodes)), 1), predicates)
    for first in range(0, len(episodes), _BATCH):
        batch = episodes[first : first + _BATCH]
        slots = np.arange(len(batch))
        world.reset(slots, batch)
        start = world.evaluate().stats
        sound = _settle(world, slots)
        success = world.evaluate().success
        for slot in slots.tolist():  # A state that breaks the simulation is left to end as an error of its trial.
            lasts = slot in sound
            parts_hold = all(start[conjunct_key(part)][slot] for part in range(len(batch[slot].conjuncts)))
            yield Screening(lasts and bool(success[slot]), _why_unreachable(world, slot) if lasts else None, parts_hold)


def _settle(world: BlocksWorld, slots: np.ndarray) -> np.ndarray:
    """A hand that holds nothing is opened after half of the time, as success asks. Returns the slots that last."""
    steps = SETTLE_S * CONTROL_HZ
    for step in range(steps):
        actions = world.hold(slots)
        if step == steps // 2:
            actions[~world.state.grasped[slots].any(axis=1), 7] = OPEN
        slots = np.setdiff1d(slots, list(world.step(slots, actions)))
        if not len(slots):
            break
    return slots


def _why_unreachable(world: BlocksWorld, slot: int) -> str | None:
    state, episode, lost = world.state, world.episodes[slot], {}
    for block, (x, y, z) in enumerate(state.block_pos[slot, : len(episode.blocks)]):
        if not state.grasped[slot, block]:
            if z < episode.table_top[2]:
                lost[block] = "off the table"
            elif not REACH[0] <= np.hypot(x, y) <= REACH[1]:
                lost[block] = f"outside the arm's reach, at {np.hypot(x, y):.2f} m"

    def is_possible(condition: Condition) -> bool:
        if isinstance(condition, Gate):
            return (all if condition.every else any)(map(is_possible, condition.parts))
        # To bring blocks together takes all of them. To part them, one is enough.
        return not (any if condition.positive else all)(b in lost for b in condition.blocks) or holds(condition)

    def holds(literal: Literal) -> bool:
        indices = np.array([[slot], [literal.subject], [literal.other]])
        return bool(world.predicates.holds(state, literal.predicate, *indices)[0] == literal.positive)

    blocked = (part for part in episode.goal.conjuncts if not is_possible(part))
    needed = {block for part in blocked for literal in literals(part) for block in literal.blocks} & lost.keys()
    return "; ".join(f"{episode.blocks[block].name} is {lost[block]}" for block in sorted(needed)) or None
