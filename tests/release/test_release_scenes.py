"""A seed gives the scenes that it gave in a release, and they look as they did."""

import numpy as np
import pytest
from PIL import Image
from release import scenes
from release.pinned import losses


@pytest.mark.parametrize("problem", scenes.PROBLEMS)
def test_a_seed_gives_the_same_scenes(release, problem):
    assert scenes.episode_hashes(problem) == release.table("episodes")[problem]


def test_an_observation_keeps_its_keys_types_and_shapes(release):
    assert losses(release.table("observation"), scenes.observation_layout()) == []


@pytest.mark.parametrize("problem", scenes.PICTURED_PROBLEMS)
def test_the_default_pictures_are_the_same(release, problem):
    """Other hardware may round a colour the other way, or put a ray on the other side of an edge."""
    pictures = scenes.default_pictures(problem)
    assert list(pictures) == ["front_camera", "gripper_camera"]
    for camera, picture in pictures.items():
        pinned = np.asarray(Image.open(f"pictures/{problem}_{camera}.png"))
        change = np.abs(picture.astype(int) - pinned).max(axis=-1)
        assert np.mean(change > 1) < 0.002
        if release.bits_repeat_here:
            assert not change.any()
