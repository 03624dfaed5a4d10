"""A video's first frame against our rendering."""

import pickle
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.blocks import started
from support.datasets import write_dataset

from robotrial.worlds.blocks.cameras.renderer import Renderer
from robotrial.worlds.blocks.episodes.dataset import DatasetSource


@cache
def world_and_renderer():
    return started([DatasetSource(write_dataset("plain", 1)).load(0)])[0], Renderer((320, 180))


def other_look(frame):
    """A dark, grainy table under a warm, uneven light, with another gamma."""
    pixels = frame / 255
    rng = np.random.default_rng(0)
    red, green, blue = np.moveaxis(pixels, 2, 0)
    table = (np.abs(green - 0.885 * red) < 0.03) & (np.abs(blue - 0.73 * red) < 0.03)
    grain = np.kron(rng.uniform(0.7, 1.3, (45, 10, 1)), np.ones((4, 32, 1)))
    pixels = np.where(table[..., None], grain * (0.25, 0.3, 0.3), 0.1 + 0.9 * pixels)
    light = np.linspace(0.6, 1, 320)[:, None] * (1, 0.92, 0.8)
    return (255 * ((pixels * light) ** 0.8 + rng.normal(0, 0.02, frame.shape))).clip(0, 255).astype(np.uint8)


def failures(change=lambda frame: frame, shown=lambda episode: episode):
    """The failed checks of a dataset whose videos show another episode, or were changed."""
    world, renderer = world_and_renderer()
    slot = np.array([0])
    episode = shown(DatasetSource(write_dataset("bare", 1)).load(0))
    world.reset(slot, [episode])
    views = renderer.draw([episode], world.record())
    root = write_dataset("data", 1, length=2, videos=lambda camera, *_: np.array(change(views[camera]["rgb"][0])))
    sent = pickle.dumps(DatasetSource(root, verify=True).load(0))
    shutil.rmtree(root)  # A worker needs nothing but what it is sent.
    world.reset(slot, [pickle.loads(sent)])
    found = world.verify(slot)[0]
    return [{diff.name: diff.note for diff in found.failures(hard)} for hard in (True, False)]


def test_our_own_video_passes():
    assert failures() == [{}, {}]


def test_another_look_is_only_a_warning():
    hard, soft = failures(other_look)
    assert (hard, "image_look/front_camera" in soft) == ({}, True)


def test_a_blank_video_is_only_a_warning():
    hard, soft = failures(np.zeros_like)
    assert (hard, "blank" in soft["first_frame/front_camera"]) == ({}, True)


@pytest.mark.parametrize("look", [np.array, other_look])
@pytest.mark.parametrize(
    ("turn", "words"),
    [
        (np.fliplr, "mirrored"),
        (np.flipud, "upside down"),
        (lambda frame: np.rot90(frame, 2), "180 degrees"),
        (np.rot90, "anticlockwise"),
    ],
)
def test_a_turned_video_is_hard(look, turn, words):
    assert words in failures(lambda frame: turn(look(frame)))[0]["image_orientation/front_camera"]


@pytest.mark.parametrize("look", [np.array, other_look])
def test_a_block_elsewhere_is_hard(look):
    def moved(episode):
        green, red = episode.blocks
        return replace(episode, blocks=(green, replace(red, position=(0.45, 0.15, 0.03))))

    hard, _ = failures(look, moved)
    assert [name for name in hard if "front" in name] == ["image_blocks/front_camera/block_red"]
