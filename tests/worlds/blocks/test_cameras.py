import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.blocks import sampled, scene, started

from robotrial.core.world import Sensors
from robotrial.helpers.images import resize, resize_nearest
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.renderer import Renderer

EPISODE = scene("(on block_red block_blue)", red=(0.5, 0.15), blue=(0.6, -0.2))


def red_pixels(image):
    image = image.astype(int)
    return np.argwhere((image[..., 0] > 100) & (image[..., 1:].max(axis=-1) < 30))[:, ::-1] + 0.5


@pytest.mark.parametrize("shift", [0, 0.05])
def test_a_block_is_drawn_where_the_pinhole_model_puts_it_and_at_its_depth(shift):
    fx, fy, cx, cy = workcell.FRONT_CAMERA.intrinsics
    position = tuple(np.add(workcell.FRONT_CAMERA.position, shift))
    camera = replace(workcell.FRONT_CAMERA, position=position, intrinsics=(fx, fy, cx + 400 * shift, cy - 200 * shift))
    world, slots = started([replace(EPISODE, cameras=(camera, workcell.WRIST_CAMERA))])
    view = world.observe(slots, Sensors(depth=True))["images"]["front_camera"]
    assert (view["rgb"].shape, view["rgb"].dtype, view["depth"].shape) == ((1, 360, 640, 3), np.uint8, (1, 360, 640, 1))
    centre = np.array(EPISODE.blocks[0].position)
    np.testing.assert_allclose(red_pixels(view["rgb"][0]).mean(axis=0), camera.project(centre), atol=1.5)
    top = centre + np.array([0, 0, EPISODE.edge / 2])
    column, row = camera.project(top).astype(int)
    distance = workcell.rotation(camera.quaternion).inv().apply(top - camera.position)[2]
    assert view["depth"][0, row, column, 0] == pytest.approx(distance, abs=0.003)
    np.testing.assert_allclose(view["intrinsics"][0, :2, 2], camera.intrinsics[2:])


def test_a_picture_does_not_depend_on_what_was_drawn_before_or_beside_it():
    episodes = sampled("mix", 5)
    states = started(episodes)[0].record()
    together = Renderer((96, 54)).draw(episodes, states)
    backwards = Renderer((96, 54)).draw(episodes[::-1], states[::-1])
    for camera, view in together.items():
        np.testing.assert_array_equal(view["rgb"], backwards[camera]["rgb"][::-1])
        assert len({image.tobytes() for image in view["rgb"]}) == len(episodes)


@pytest.mark.parametrize("size", [(56, 56), (33, 90), (200, 41), (7, 5)])
def test_resizing_on_the_device_agrees_with_pillow(size):
    episodes = sampled("mix", 1)
    states = started(episodes)[0].record()
    whole, small = (Renderer((160, 90), True, resized=new).draw(episodes, states) for new in (None, size))
    for camera, view in whole.items():
        np.testing.assert_allclose(small[camera]["rgb"].astype(int), resize(view["rgb"], *size), atol=1)
        np.testing.assert_array_equal(small[camera]["depth"], resize_nearest(view["depth"], *size))


def test_letters_are_drawn_and_the_wrist_camera_moves_with_the_hand():
    episodes = [scene("(clear block_a)", a=(0.5, 0)), scene("(clear block_b)", b=(0.5, 0))]
    episodes.append(replace(episodes[0], joints=(0.3, *workcell.HOME[1:])))
    views = Renderer((160, 90)).draw(episodes, started(episodes)[0].record())
    front, wrist = (views[camera.name]["rgb"] for camera in workcell.CAMERAS)
    assert 0 < (front[0] != front[1]).any(axis=-1).mean() < 0.02
    assert (wrist[0] != wrist[2]).any(axis=-1).mean() > 0.1


def test_the_cameras_do_not_import_mujoco_warps_physics_which_still_loads_on_demand():
    script = """
import sys
import robotrial.worlds.blocks.cameras.renderer
assert "mujoco_warp._src.solver" not in sys.modules
from mujoco_warp import step
assert "mujoco_warp._src.solver" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
