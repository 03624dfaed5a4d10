"""The axes of light, colour and texture, in both presets."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.blocks import play, scene, started, varied

from robotrial.helpers.errors import InputError
from robotrial.variations import textures
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.renderer import Renderer
from robotrial.worlds.blocks.cameras.visuals import VisualModel
from robotrial.worlds.blocks.episodes.content import episode_from, from_content
from robotrial.worlds.blocks.episodes.look import Look

SIZE = (150, 84)
EPISODE = scene("(on block_red block_a)", edge=0.06, red=(0.5, 0.15), a=(0.6, -0.15))
LOWEST_LEVELS = ["light=0.5", "light_direction=15", "light_color=0.2", "color=0.25", "texture=1"]
ALL_AXES = "light=1,light_direction=30,light_color=0.5,color=0.5,texture=3"


@cache
def renderer(depth=True):
    return Renderer(SIZE, depth)


@cache
def start_state():
    return started([EPISODE])[0].record()


def draw(episodes, depth=True):
    return renderer(depth).draw(episodes, start_state().repeat(len(episodes), axis=0))


def front(episode):
    return draw([episode])["front_camera"]["rgb"][0].astype(int)


def at(picture, point):
    column, row = (workcell.FRONT_CAMERA.project(np.array(point)) * SIZE[0] / workcell.IMAGE_SIZE[0]).astype(int)
    return picture[row, column]


@pytest.mark.parametrize("preset", workcell.PRESETS)
@pytest.mark.parametrize("vary", LOWEST_LEVELS)
def test_an_axis_changes_the_colours_of_both_cameras_and_no_depth(vary, preset):
    plain = replace(EPISODE, preset=preset)
    for view in draw([plain, varied(plain, vary)]).values():
        before, after = view["rgb"].astype(int)
        assert (np.abs(after - before).max(axis=-1) > 3).mean() > 0.02
        np.testing.assert_array_equal(*view["depth"])


def test_no_look_changes_the_oracles_trial():
    in_lab = replace(EPISODE, preset="lab")
    plain, *others = play([EPISODE, in_lab, varied(EPISODE, ALL_AXES), varied(in_lab, ALL_AXES)])
    assert plain.record["success"]
    for trial in others:
        np.testing.assert_array_equal(trial.states, plain.states)


@pytest.mark.parametrize("preset", workcell.PRESETS)
@pytest.mark.parametrize("gain", [(0.5, 0.5, 0.5), (2.0, 1.0, 0.25)])
def test_the_lights_gain_multiplies_every_pixel(gain, preset):
    plain = replace(EPISODE, preset=preset, look=Look(textures=("checker",)))
    before = front(plain)
    after = front(replace(plain, look=replace(plain.look, light_gain=gain)))
    is_unclipped = before < 255
    np.testing.assert_allclose(after[is_unclipped], (before * gain).clip(max=255)[is_unclipped], atol=3)


@pytest.mark.parametrize("preset", workcell.PRESETS)
def test_blocks_keep_their_colours_and_each_level_of_texture_takes_one_more_surface(preset):
    plain = replace(EPISODE, preset=preset)
    pictures = [front(plain), *(front(varied(plain, f"texture={level}")) for level in (1, 2, 3))]
    table, floor, walls = (np.diff(pictures, axis=0) != 0).any(axis=-1)
    assert min(table.mean(), floor.mean(), walls.mean()) > 0.005
    assert (table.astype(int) + floor + walls).max() == 1
    assert at(table, (0.4, 0, workcell.TABLE_TOP))

    for changed in (pictures[3], front(varied(plain, "color=1"))):
        for block in plain.blocks:
            np.testing.assert_array_equal(at(changed, block.position), at(pictures[0], block.position))


@pytest.mark.parametrize("joints", [workcell.HOME, (0.4, -0.2, 0, -2, 0.2, 1.9, 0)])
def test_a_texture_lies_on_the_table_from_every_camera(joints):
    episode = replace(EPISODE, joints=joints, look=Look(textures=("checker",)))
    state = started([episode])[0].record()
    state[0, [-12, -5]] += 10  # The blocks' z.
    views = renderer().draw([episode], state)
    stage = VisualModel(len(episode.blocks))
    stage.show(episode, state[0])

    # The squares of 7.5 cm begin with a light one at the table's corner.
    squares = np.indices((8, 10)).reshape(2, -1).T
    corner = np.add(workcell.TABLE_CENTER, np.multiply(workcell.TABLE_HALF_SIZE, (-1, 1)))
    centres = np.column_stack([corner + (squares + 0.5) * (0.075, -0.075), np.full(len(squares), workcell.TABLE_TOP)])
    for name, view in views.items():
        camera = stage.camera(name)
        pixels = np.floor(camera.project(centres) * SIZE[0] / workcell.IMAGE_SIZE[0]).astype(int)
        columns, rows = pixels.clip(0, np.subtract(SIZE, 1)).T
        depths = workcell.rotation(camera.quaternion).inv().apply(centres - camera.position)[:, 2]
        is_seen = (pixels == np.column_stack([columns, rows])).all(axis=1)
        is_seen &= np.abs(view["depth"][0, rows, columns, 0] - depths) < 0.01

        is_dark = view["rgb"][0, rows, columns, 0] < 120
        assert is_seen.sum() > 15
        np.testing.assert_array_equal(is_dark[is_seen], squares.sum(axis=1)[is_seen] % 2)


def test_a_distant_texture_fades_to_its_mean_and_does_not_flicker():
    farthest_row = front(replace(EPISODE, look=Look(textures=("walnut", "checker"))))[0, :50]
    assert farthest_row.std(axis=0).max() < 5


def test_the_full_level_of_color_gives_a_surface_the_drawn_colour():
    episode = varied(EPISODE, "color=1")
    pixel = at(front(episode), (0.4, 0, workcell.TABLE_TOP))
    np.testing.assert_allclose(
        pixel / pixel.max(), episode.look.table_color / np.max(episode.look.table_color), atol=0.02
    )


def test_the_light_moves_by_the_level_and_never_down():
    stage = VisualModel(len(EPISODE.blocks), "lab")
    directions = []
    for index, level in enumerate((0, 15, 60, 90, 90, 90)):
        episode = replace(EPISODE, index=index)
        stage.show(varied(episode, f"light_direction={level}") if level else episode, start_state()[0])
        offset = stage.data.light_xpos[0] - (*workcell.TABLE_CENTER, 0)
        directions.append(offset / np.linalg.norm(offset))
        assert directions[-1] @ directions[0] == pytest.approx(np.cos(np.radians(level)))
        assert offset[2] > 0


def test_a_picture_is_the_same_beside_any_look_with_or_without_depth():
    plain = [EPISODE, replace(EPISODE, preset="lab")]
    episodes = [varied(episode, vary) for episode in plain for vary in (*LOWEST_LEVELS, ALL_AXES)] + plain
    together = draw(episodes)
    backwards = draw(episodes[::-1], depth=False)
    untouched = Renderer(SIZE).draw([EPISODE], start_state())
    for camera, view in together.items():
        np.testing.assert_array_equal(view["rgb"], backwards[camera]["rgb"][::-1])
        np.testing.assert_array_equal(view["rgb"][-2], untouched[camera]["rgb"][0])
        assert len({picture.tobytes() for picture in view["rgb"]}) == len(episodes)


def test_the_lab_has_shadows_and_textures_and_the_flat_room_has_neither():
    in_lab = replace(EPISODE, preset="lab")
    state = start_state().copy()
    state[0, -5] += 10  # The last block's z.
    for episode, expected in ((EPISODE, False), (in_lab, True)):
        with_block = draw([episode])["front_camera"]
        without = renderer().draw([episode], state)["front_camera"]
        is_same_point = with_block["depth"][0, ..., 0] == without["depth"][0, ..., 0]
        is_darker = (with_block["rgb"][0] < 0.8 * without["rgb"][0]).all(axis=-1)
        assert ((is_same_point & is_darker).sum() > 10) == expected

        bare_table = with_block["rgb"][0, 70:, 70:80].astype(int)
        assert (np.abs(np.diff(bare_table, axis=0)).mean() > 1) == expected


def test_the_labs_gripper_hides_no_more_from_the_wrist_camera():
    flat, lab = draw([EPISODE, replace(EPISODE, preset="lab")])["gripper_camera"]["depth"] < 0.2
    assert 0.8 * flat.sum() < lab.sum() < 1.05 * flat.sum()


def test_a_look_is_stored_and_hashed_and_a_preset_is_only_stored():
    in_lab = replace(EPISODE, preset="lab")
    assert {"look", "preset"}.isdisjoint(EPISODE.content())
    assert in_lab.digest() == EPISODE.digest() != varied(EPISODE, "light=1").digest()

    episode = varied(in_lab, ALL_AXES)
    assert episode.look == varied(EPISODE, ALL_AXES).look
    assert from_content(episode.content()) == episode_from(episode.content()) == episode


def test_a_varied_scene_can_be_varied_again():
    once = varied(EPISODE, ALL_AXES)
    twice = varied(once, "color=0.5,texture=1")
    assert (twice.look.light_gain, twice.look.color_share) == (once.look.light_gain, 0.75)
    assert twice.look.textures[0] not in once.look.textures
    assert twice.look.textures[1:] == once.look.textures[1:]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"preset": "kitchen"}, "Unknown scene id 'kitchen'.*lab"),
        ({"look": {"textures": ["velvet"]}}, "Unknown texture 'velvet'.*walnut"),
        ({"look": {"textures": ["walnut"] * 4}}, "at most 3 names"),
        ({"look": {"light_gain": [1, 1]}}, "a list of 3 numbers"),
        ({"look": {"light_gain": [1, -1, 1]}}, "light_gain is -1"),
        ({"look": {"color_shar": 1}}, "color_share"),
        ({"look": None}, "an object"),
    ],
)
def test_a_wrong_look_in_a_users_file_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        episode_from(EPISODE.content() | changes)


@pytest.mark.parametrize("name", textures.NAMES)
def test_a_texture_has_a_pattern_and_no_seam(name):
    image = textures.image(name).astype(int)
    assert image.std(axis=(0, 1)).max() > 3
    for axis in (0, 1):
        steps = np.abs(image - np.roll(image, 1, axis)).mean(axis=(1 - axis, 2))
        assert steps[0] <= 1.5 * steps[1:].max()
