"""A hand that is shut holds no cube, whatever it touches."""

from dataclasses import replace

import numpy as np
from support.blocks import scene, started

from robotrial.worlds.blocks.physics import kinematics


def test_a_cube_against_the_rims_of_both_pads_is_not_held():
    episode = replace(scene("(clear block_red)", red=(0.5, 0)), finger=0.72)
    world, slots = started([episode])
    _, axes = world.state.hand_pose
    beside_pads = world.state.between_pads + (0.0195 + kinematics.PAD_HALF_WIDTH) * axes[:, :, 1]
    state = replace(world.state, block_pos=beside_pads[:, np.newaxis])
    assert (state.is_gripping(slots)[0], state.held[0, 0]) == (True, False)
