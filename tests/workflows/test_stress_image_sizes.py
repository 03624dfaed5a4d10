"""A stress test of two policies warns where a level in pixels is not the same for both."""

from pathlib import Path

import pytest

import robotrial

POLICIES = """
from robotrial.policies.baselines import ZeroPolicy


class Small(ZeroPolicy):
    metadata = {"image_size": "16x16"}


class Large(ZeroPolicy):
    metadata = {"image_size": "32x32"}
"""


@pytest.mark.parametrize(("image_size", "is_warned"), [(None, True), ("24x24", False)])
def test_a_blur_on_images_of_different_sizes_gets_a_warning(image_size, is_warned):
    Path("sized_policies.py").write_text(POLICIES)
    result = robotrial.stress(
        checkpoints=["sized_policies:Small", "sized_policies:Large"],
        axes={"blur": [1]},
        problem="stack2",
        num_episodes=1,
        episode_length_s=0.1,
        image_size=image_size,
        videos="none",
    )
    assert any("images of different sizes" in warning for warning in result.warnings) == is_warned
