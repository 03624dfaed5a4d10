"""--depth-aug: a joint bilateral filter on disparity, of which 40% is mixed into the depth that ManiFlow gets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robotrial import InputError, RunConfig
from robotrial.policies.model.settings import ModelSettings
from robotrial.policies.transforms.depth_noise import with_stereo_noise

MANIFLOW = {"action_mode": "absolute", "obs_keys": ["front_depth"], "state_dim": 8}


def filtered_pixel_by_pixel(depth, gray):
    """The definition, with the weight of the guide that the product rounds to 0 or 1."""
    disparity = np.pad(np.divide(1, depth, where=depth > 0, out=np.zeros_like(depth)), 10, "reflect")
    guide = np.pad(gray // 64 * 64.0, 10, "reflect")
    squares = np.add.outer(np.arange(-10, 11) ** 2, np.arange(-10, 11) ** 2)
    result = np.zeros_like(depth)
    for y, x in np.argwhere(depth > 0):
        window = np.s_[y : y + 21, x : x + 21]
        unlikeness = (guide[window] - guide[y + 10, x + 10]) ** 2
        weights = np.exp(-squares / (2 * 3.5**2) - unlikeness / (2 * 10**2)) * (squares <= 100)
        result[y, x] = 1 / (0.6 / depth[y, x] + 0.4 * np.average(disparity[window], weights=weights))
    return result


@pytest.mark.parametrize("seed", range(3))
def test_the_noise_is_that_of_its_definition(seed):
    rng = np.random.default_rng(seed)
    depth = rng.uniform(0.2, 2, (24, 30)) * (rng.random((24, 30)) > 0.1)
    gray = rng.integers(0, 256, depth.shape, dtype=np.uint8)
    noisy = with_stereo_noise(depth, np.dstack([gray] * 3))
    assert_allclose(noisy, filtered_pixel_by_pixel(depth, gray), atol=1e-6)


def sent_depth(right_gray, **options):
    """The middle row of what the model gets for a dark wall at 0.5 m on the left, and one at 0.8 m on the right."""
    depth = np.full((1, 224, 448, 1), 0.5, dtype=np.float32)
    depth[:, :, 224:] = 0.8
    rgb = np.zeros((1, 224, 448, 3), dtype=np.uint8)
    rgb[:, :, 224:] = right_gray
    view = {"rgb": rgb, "depth": depth, "intrinsics": np.eye(3)[None]}
    observation = {
        "images": {"front_camera": view, "gripper_camera": view},
        "agent": {"joint_pos": np.zeros((1, 8))},
        "prompt": ["pick"],
    }
    transform = ModelSettings(RunConfig(center_crop_ratio=1, **options), MANIFLOW, None).transform
    sent = transform.transform(observation)["front_depth"]
    assert (sent.shape, sent.dtype) == ((1, 1, 1, 224, 224), np.float32)
    return sent[0, 0, 0, 112]


def test_an_edge_is_smeared_only_where_the_picture_does_not_show_it():
    clean = sent_depth(right_gray=0)
    assert_array_equal(clean, np.float32([0.5] * 112 + [0.8] * 112))
    assert_allclose(sent_depth(right_gray=255, depth_aug="ejbl"), clean, atol=1e-6)

    smeared = sent_depth(right_gray=0, depth_aug="ejbl")
    assert np.flatnonzero(np.abs(smeared - clean) > 1e-6).tolist() == list(range(102, 122))
    # Beside the edge, 44.2% of the Gaussian's weight lies on the other wall.
    assert smeared[111] == pytest.approx(1 / (2 + 0.4 * 0.442 * (1.25 - 2)), abs=1e-3)


@pytest.mark.parametrize(
    ("metadata", "message"), [({}, "is for the maniflow transforms"), (MANIFLOW | {"obs_keys": []}, "reads no depth")]
)
def test_noise_that_would_reach_no_model_is_refused(metadata, message):
    with pytest.raises(InputError, match=message):
        ModelSettings(RunConfig(depth_aug="ejbl"), metadata, None)
