"""A learned policy often pinches a cube by its edges. That is a grasp too."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import play, scene, started

from robotrial.worlds.blocks.physics import kinematics

SQUARE = scene("(on block_red block_blue)", red=(0.5, 0), blue=(0.5, 0.15))


def turned(episode, degrees):
    first, *others = episode.blocks
    quaternion = Rotation.from_euler("z", degrees, degrees=True).as_quat(scalar_first=True)
    return replace(episode, blocks=(replace(first, quaternion=tuple(quaternion)), *others))


@pytest.mark.parametrize("closes", [True, False])
def test_a_cube_is_lifted_askew_only_by_fingers_that_close(closes):
    (trial,) = play([SQUARE], episode_length_s=10)
    actions = trial.actions.copy()
    if not closes:
        actions[:, -1] = 1

    world, slots = started([turned(SQUARE, 45)])
    gaps_when_lifted = []
    has_grasped = False
    for action in actions:
        world.step(slots, action[None])
        stages = world.evaluate().stages
        has_grasped |= stages["grasped"][0]
        if stages["lifted"][0]:
            gaps_when_lifted.append(kinematics.finger_gap(world.state.finger)[0])

    assert has_grasped == closes
    assert (np.array(gaps_when_lifted) > 1.2 * SQUARE.edge).any() == closes
