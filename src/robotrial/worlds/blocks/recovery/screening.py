"""Sorting captured states into solved, reachable and unreachable ones, by holding the arm still.

The oracle has no part in this, so its failures cannot count against the states.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from robotrial.core.recovery import Screening
from robotrial.goals.goal import Condition, Gate, Literal, literals
from robotrial.goals.progress import conjunct_key
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.physics.control import OPEN
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.physics.indices import GRIPPER
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.workcell import CONTROL_HZ
from robotrial.worlds.blocks.world import BlocksWorld

SETTLE_S = 2
"""How long the arm holds still before a state is judged."""
REACH = (0.3, 0.8)
"""Metres from the axis of the robot's base. Between these the hand can point straight down at the table."""
RULE = (
    f"The arm holds still for {SETTLE_S} s. A state is unreachable if its goal then needs a block that is not held, "
    f"and whose centre is below the table's top or not {REACH[0]} to {REACH[1]} m from the axis of the robot's base."
)

_BATCH_SIZE = 50


def screen(episodes: Sequence[BlocksEpisode], config: BlocksOptions) -> Iterator[Screening]:
    """One screening for each episode, in their order. `config` says how goals are graded."""
    predicates = Predicates(config.goal_ori_yaw_tol_deg, config.strict_sides)
    physics = CpuPhysics(num_envs=min(_BATCH_SIZE, len(episodes)), threads=1)
    world = BlocksWorld(physics, predicates)
    for first in range(0, len(episodes), _BATCH_SIZE):
        yield from _screen_batch(world, episodes[first : first + _BATCH_SIZE])


def _screen_batch(world: BlocksWorld, episodes: Sequence[BlocksEpisode]) -> Iterator[Screening]:
    slots = np.arange(len(episodes))
    world.reset(slots, [replace(episode, shove=None) for episode in episodes])  # The state is judged as it is.
    stats_at_start = world.evaluate().stats

    stable_slots = _settle(world, slots)
    success = world.evaluate().success

    for slot, episode in enumerate(episodes):
        keys = [conjunct_key(number) for number in range(len(episode.conjuncts))]
        parts_hold = all(stats_at_start[key][slot] for key in keys)
        if slot in stable_slots:
            yield Screening(bool(success[slot]), _why_unreachable(world, slot), parts_hold)
        else:  # A state that breaks the simulation is left to end as an error of its trial.
            yield Screening(goal_holds=False, unreachable=None, parts_hold_at_start=parts_hold)


def _settle(world: BlocksWorld, slots: np.ndarray) -> np.ndarray:
    """Hold still, and return the slots whose simulation has not broken down.

    A hand that holds nothing is opened after half of the time, because success needs an open hand.
    """
    num_steps = SETTLE_S * CONTROL_HZ
    for step in range(num_steps):
        actions = world.hold(slots)
        if step == num_steps // 2:
            is_holding = world.state.grasped[slots].any(axis=1)
            actions[~is_holding, GRIPPER] = OPEN

        faults = world.step(slots, actions)
        slots = np.setdiff1d(slots, list(faults))
        if not len(slots):
            break
    return slots


def _why_unreachable(world: BlocksWorld, slot: int) -> str | None:
    """Where the lost blocks are that a slot's goal needs, or `None` if it needs none."""
    episode = world.episodes[slot]
    lost = _lost_blocks(world, slot)

    involved: set[int] = set()
    for conjunct in episode.goal.conjuncts:
        if not _is_possible(conjunct, world, slot, lost):
            for literal in literals(conjunct):
                involved.update(literal.blocks)

    needed = sorted(involved & lost.keys())
    if not needed:
        return None
    return "; ".join(f"{episode.blocks[block].name} is {lost[block]}" for block in needed)


def _lost_blocks(world: BlocksWorld, slot: int) -> dict[int, str]:
    """Where each block is that the arm cannot pick up, by its index."""
    episode = world.episodes[slot]
    nearest, farthest = REACH
    lost = {}
    for block in range(len(episode.blocks)):
        if world.state.grasped[slot, block]:
            continue
        x, y, z = world.state.block_pos[slot, block]
        distance = np.hypot(x, y)
        if z < episode.table_top[2]:
            lost[block] = "off the table"
        elif not nearest <= distance <= farthest:
            lost[block] = f"outside the arm's reach, at {distance:.2f} m"
    return lost


def _is_possible(condition: Condition, world: BlocksWorld, slot: int, lost: dict[int, str]) -> bool:
    """Whether a condition holds, or can be brought about without moving the `lost` blocks."""
    if isinstance(condition, Gate):
        parts_possible = (_is_possible(part, world, slot, lost) for part in condition.parts)
        return all(parts_possible) if condition.every else any(parts_possible)

    movable = [block not in lost for block in condition.blocks]
    if condition.positive and all(movable):  # To bring blocks together takes all of them.
        return True
    if not condition.positive and any(movable):  # To part them, one is enough.
        return True
    return _holds(condition, world, slot)


def _holds(literal: Literal, world: BlocksWorld, slot: int) -> bool:
    slots, subjects, others = np.array([[slot], [literal.subject], [literal.other]])
    (is_true,) = world.predicates.holds(world.state, literal.predicate, slots, subjects, others)
    return bool(is_true == literal.positive)
