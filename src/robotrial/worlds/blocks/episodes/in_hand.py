"""A start with a block in the hand."""

from dataclasses import replace

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics

_TIP_GAP = 0.004
"""The fingertips stay this far above the bottom of the block, so that it can be put down."""


def with_block_in_hand(episode: BlocksEpisode, held: int, orientation: int) -> BlocksEpisode:
    """The episode with one of its blocks between the closed fingers of the arm, which points down.

    Args:
        episode: A scene in which nothing stands on the block.
        held: The block's index.
        orientation: The index of its orientation.

    Raises:
        InputError: If the gripper cannot hold a cube of this size.
    """
    narrowest, widest = kinematics.finger_gap(np.array([episode.gains.finger_closed, 0]))
    if not narrowest < episode.edge < widest:
        raise InputError(
            f"The scene starts with a block in the hand, which holds cubes of {100 * narrowest:.1f} to "
            f"{100 * widest:.1f} cm. Keep ;block_size_range within that."
        )

    finger = kinematics.finger_angle(episode.edge)
    drawn_back = max(0.0, kinematics.PAD_HALF_LENGTH + _TIP_GAP - episode.edge / 2)
    hand_position, hand_axes = kinematics.hand_pose(np.array(episode.joints))
    position = hand_position + (kinematics.pad_depth(finger) + drawn_back) * hand_axes[:, 2]
    quaternion = workcell.ORIENTATION_QUATERNIONS[orientation]

    blocks = list(episode.blocks)
    blocks[held] = replace(blocks[held], position=tuple(position.tolist()), quaternion=tuple(quaternion.tolist()))
    return replace(episode, blocks=tuple(blocks), finger=finger, gripper_closed=True, unsettled=True)
