"""On the CPU, a picture without depth is made from few rays. One with depth is MuJoCo Warp's, with a ray a pixel."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.blocks import scene, started

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.outlines import faces_in_view
from robotrial.worlds.blocks.cameras.renderer import Renderer
from robotrial.worlds.blocks.cameras.scanlines import IN_DOUBT, label_pixels
from robotrial.worlds.blocks.cameras.visuals import VisualModel
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import Block
from robotrial.worlds.blocks.libraries import wp
from robotrial.worlds.blocks.physics.indices import ARM, RECORDED_QPOS, ROBOT_JOINTS

pytestmark = pytest.mark.skipif(best_device().is_cuda, reason="A GPU traces every pixel.")

EPISODE = scene("(clear block_red)", red=(0.5, 0.15), blue=(0.6, -0.2))
NAMES = ["red", "a", "blue", "green", "7", "yellow", "b", "purple", "orange", "c"]
GAPS = [0, 0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3]


def some_gap(rng):
    """Three lengths around those at which float32 can no longer tell two surfaces apart."""
    return rng.choice(GAPS, 3) * rng.choice([-1, 1], 3)


def some_quaternion(rng):
    if rng.random() < 0.5:
        return workcell.quaternion_of(Rotation.random(random_state=rng))
    return tuple(rng.choice(workcell.ORIENTATION_QUATERNIONS))


def some_blocks(rng, count, edge):
    """Blocks in the air, on the table, flush with its top, and beside or inside each other."""
    positions = []
    for _ in range(count):
        height = rng.choice([-edge / 2, edge / 2, rng.uniform(0, 0.5)])
        position = np.array([rng.uniform(0.2, 0.8), rng.uniform(-0.4, 0.4), workcell.TABLE_TOP + height])
        if positions and rng.random() < 0.5:
            position = positions[-1] + edge * rng.choice([-1, 0, 0, 0.5, 1], 3)
        positions.append(position + some_gap(rng))
    return tuple(
        Block.named(f"block_{name}", tuple(position), some_quaternion(rng))
        for name, position in zip(NAMES, positions, strict=False)
    )


def some_cameras(rng, blocks, edge):
    """The usual cameras a little displaced, or the front one in an awkward place: in a block, or near its far plane."""
    cameras = []
    for camera in workcell.CAMERAS:
        position = tuple(camera.position + rng.normal(0, 0.01, 3))
        turn = workcell.rotation(camera.quaternion) * Rotation.from_rotvec(rng.normal(0, 0.1, 3))
        intrinsics = tuple(camera.intrinsics * rng.uniform(0.7, 1.3, 4))
        cameras.append(
            replace(camera, position=position, quaternion=workcell.quaternion_of(turn), intrinsics=intrinsics)
        )
    front, wrist = cameras

    target = np.array(blocks[rng.integers(len(blocks))].position)
    kind = rng.choice(["usual", "aimed", "in the plane of a face"])
    if kind == "aimed":
        turn = workcell.rotation(some_quaternion(rng))
        distance = rng.choice([0, edge / 2 + 0.01, edge, 0.3, 1, 5, 19.9])
        zoom = max(1, rng.choice([1, 10]) * distance)
        position = tuple(target - turn.apply([0, 0, distance]))
        intrinsics = (400 * zoom, 400 * zoom, 320, 180)
        front = replace(front, position=position, quaternion=workcell.quaternion_of(turn), intrinsics=intrinsics)
    if kind == "in the plane of a face":
        position = tuple(target + edge * rng.choice([-0.5, 0.5, 3], 3) + some_gap(rng))
        front = replace(front, position=position, quaternion=some_quaternion(rng), intrinsics=(200, 200, 320.5, 180.5))
    return front, wrist


def some_scene(rng, count):
    edge = rng.choice([0.02, 0.04, 0.1])
    blocks = some_blocks(rng, count, edge)
    episode = replace(EPISODE, blocks=blocks, edge=edge, cameras=some_cameras(rng, blocks, edge))

    robot = np.full(ROBOT_JOINTS, rng.uniform(0, 0.8))
    robot[ARM] = workcell.HOME + rng.normal(0, rng.choice([0, 0.3, 1.5]), workcell.ARM_JOINTS)
    poses = [(*block.position, *block.quaternion) for block in blocks]
    return episode, np.concatenate([np.zeros(workcell.ARM_JOINTS), robot, *poses])


@pytest.mark.parametrize(("size", "count", "scenes"), [((640, 360), 4, 8), ((101, 75), 10, 100), ((130, 41), 1, 60)])
def test_few_rays_give_the_same_bits_as_a_ray_for_each_pixel(size, count, scenes):
    rng = np.random.default_rng(count)
    episodes, states = zip(*(some_scene(rng, count) for _ in range(scenes)), strict=True)
    states = np.array(states)
    qpos = states[:, RECORDED_QPOS]
    qpos[0, ROBOT_JOINTS] = np.nan
    qpos[1, ROBOT_JOINTS] = 1e12

    expected = Renderer(size, depth=True).draw(episodes, states)
    for camera, view in Renderer(size).draw(episodes, states).items():
        np.testing.assert_array_equal(view["rgb"], expected[camera]["rgb"])


def test_few_pixels_of_a_usual_scene_need_a_ray_of_their_own():
    stage = VisualModel(len(EPISODE.blocks))
    stage.show(EPISODE, started([EPISODE])[0].record()[0])
    labels = wp.empty(workcell.IMAGE_SIZE[::-1], dtype=int)
    for camera in stage.camera_ids:
        label_pixels(faces_in_view(stage.model, stage.data, camera, workcell.IMAGE_SIZE, (0.01, 20)), labels)
        assert 0 < np.mean(labels.numpy() == IN_DOUBT) < 0.1
