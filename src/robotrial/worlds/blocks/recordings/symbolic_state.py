"""A recorded state as the PDDL facts that ToyBlocks' planner would start from."""

import numpy as np

from robotrial.goals import domain
from robotrial.goals.goal import facts_of, literals
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import FULLY_OPEN_BELOW_RAD
from robotrial.worlds.blocks.physics.grip import is_gripping
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.scoring.predicates import Predicates, stacked_pairs


def describe_state(state: np.ndarray, episode: BlocksEpisode) -> str:
    """The facts that hold in a state, one to a line and sorted.

    As in ToyBlocks, a block that is on no other is on the table, and has the nearest of the 24 orientations. Of the
    relations between neighbours, only those that the goal names are stated.
    """
    names = [block.name for block in episode.blocks]
    poses = state_layout.all_block_poses(state, len(names))
    held = _held_block(state, poses, episode)
    below = {upper: lower for upper, lower in stacked_pairs(poses[:, :3], episode.edge) if held not in (upper, lower)}

    facts = ["(handempty robot)" if held is None else f"(holding robot {names[held]})"]
    for block, (name, orientation) in enumerate(zip(names, nearest_orientations(poses[:, 3:]), strict=True)):
        facts.append(f"(ori_of {name} {orientation})")
        if block == held:
            continue
        if block in below:
            facts.append(f"(on {name} {names[below[block]]})")
        else:
            facts.append(f"(on_table {name} {domain.TABLES[0]})")
        if block not in below.values():
            facts.append(f"(clear {name})")

    for fact in facts_of(literals(episode.goal.condition), *domain.BESIDE):
        offset = poses[None, fact.subject, :3] - poses[fact.other, :3]
        if Predicates().beside(fact.predicate, offset, np.array([episode.edge]))[0]:
            facts.append(f"({fact.predicate} {names[fact.subject]} {names[fact.other]})")
    return "\n".join(sorted(set(facts)))


def nearest_orientations(quaternions: np.ndarray) -> list[str]:
    """The nearest of o1 to o24 to each of the quaternions (n, 4)."""
    closeness = np.abs(quaternions @ workcell.ORIENTATION_QUATERNIONS.T)
    return [domain.ORIENTATIONS[index] for index in closeness.argmax(axis=1).tolist()]


def _held_block(state: np.ndarray, poses: np.ndarray, episode: BlocksEpisode) -> int | None:
    """The block nearest to the pads, if both touch one."""
    finger = state[None, state_layout.FINGER_ANGLE]
    if finger[0] < FULLY_OPEN_BELOW_RAD:
        return None

    position, axes = kinematics.hand_pose(state[None, state_layout.ARM_ANGLES])
    if not is_gripping((position, axes), finger, poses[None, :, :3], poses[None, :, 3:], np.array([episode.edge]))[0]:
        return None
    between_pads = position + kinematics.pad_depth(finger) * axes[:, :, 2]
    return int(np.linalg.norm(poses[:, :3] - between_pads, axis=1).argmin())
