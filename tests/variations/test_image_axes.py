"""The size of what the axes of images and of the state do, and what videos show of them."""

from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from support.sensing import Spy, play

import robotrial
from robotrial import Change, InputError, RunConfig
from robotrial.runner.messages import Draw, DrawCameras, RecordedVariation
from robotrial.runner.pictures import frames_as_seen, images_as_seen
from robotrial.runner.plan import make_plan
from robotrial.variations import recycling
from robotrial.variations.axes import ImageContext
from robotrial.variations.blurring import blur
from robotrial.variations.images import Brightness, ImageNoise, Occlusion
from robotrial.variations.noise import StateNoise

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)


def varied(axis, level, image, episode="episode", step=0):
    change = Change(axis, level, episode)
    return axis.vary_image(image, ImageContext("front", ("front",), step), change), change.drawn


@given(st.floats(0.3, 12), st.floats(0.3, 12))
def test_a_blur_has_its_standard_deviations_and_moves_nothing(sigma_x, sigma_y):
    across = []
    down = []
    for shift in range(8):  # A wide blur merges up to this many lines, so it depends a little on an edge's place.
        edge = np.zeros((4, 120 + shift, 3), dtype=np.uint8)
        edge[:, -60:] = 255
        across.append(blur(edge, sigma_x, sigma_y)[0, shift:, 0])
        down.append(blur(edge.swapaxes(0, 1), sigma_x, sigma_y)[shift:, 0, 0])

    places = np.arange(119) - 59
    for sigma, profiles in ((sigma_x, across), (sigma_y, down)):
        kernel = np.diff(np.mean(profiles, axis=0)) / 255
        assert kernel.sum() == pytest.approx(1)
        assert kernel @ places == pytest.approx(0, abs=0.03 * sigma)
        assert np.sqrt(kernel @ places**2) == pytest.approx(sigma, rel=0.05)


@pytest.mark.parametrize("sigma", [1, 2.5, 8, 64])
def test_a_blur_is_close_to_a_gaussian_one(sigma):
    squares = np.random.default_rng(0).integers(256, size=(31, 90, 3), dtype=np.uint8)
    image = squares.repeat(7, axis=0).repeat(7, axis=1)  # It takes several bands.
    expected = gaussian_filter(image.astype(float), (sigma, sigma, 0), mode="nearest")
    assert np.abs(blur(image, sigma, sigma) - expected).max() < 12


def test_image_noise_has_its_level_and_stops_at_black_and_white():
    noisy, _ = varied(ImageNoise(), 0.1, np.full((200, 200, 3), 128, dtype=np.uint8))
    noise = noisy.astype(int) - 128
    assert (noise.mean(), noise.std()) == pytest.approx((0, 25.5), abs=0.5)
    for value in (0, 255):
        clipped, _ = varied(ImageNoise(), 0.1, np.full((200, 200, 3), value, dtype=np.uint8))
        assert np.array_equal(clipped, (value + noise).clip(0, 255))


@given(st.floats(0.001, 7), st.integers(0, 9))
def test_each_stop_doubles_or_halves_the_values(level, episode):
    image, drawn = varied(Brightness(), level, RAMP, str(episode))
    assert abs(drawn["exposure_stops"]) == level
    assert np.abs(image - (RAMP * 2.0 ** drawn["exposure_stops"]).clip(max=255)).max() <= 1


@given(st.floats(0.001, 1), st.integers(0, 99))
def test_an_occlusion_hides_its_share_in_one_place(level, episode):
    white = np.full((200, 300, 3), 255, dtype=np.uint8)
    image, _ = varied(Occlusion(), level, white, str(episode))
    assert (image == 0).mean() == pytest.approx(level, abs=0.005)
    assert np.array_equal(image, varied(Occlusion(), level, white, str(episode), step=9)[0])


def test_state_noise_has_its_level_and_keeps_quaternions_and_padding():
    axis = StateNoise()
    change = Change(axis, 0.1, "episode")
    poses = np.array([[0, 0, 0, 1, 0, 0, 0], [np.nan] * 7], dtype=np.float32)
    noisy = np.array([axis.vary_state(poses, "objects/pose", step, change) for step in range(500)])
    assert noisy[:, 0, :3].std() == pytest.approx(0.1, rel=0.05)
    assert np.linalg.norm(noisy[:, 0, 3:], axis=1) == pytest.approx(1)
    assert np.isnan(noisy[:, 1]).all()


def test_the_memory_of_a_batch_is_not_used_again_while_a_policy_keeps_a_view_of_it():
    batch = np.zeros((4, 100, 100, 3), dtype=np.uint8)
    kept = recycling.empty_like(batch)[1][::2, ::-1]
    address = kept.base.ctypes.data
    assert not np.shares_memory(recycling.empty_like(batch), kept)
    del kept
    assert recycling.empty_like(batch).ctypes.data == address


def wave(obs):
    return obs["agent"]["joint_pos"][None] + 0.1


def test_the_images_that_are_drawn_from_a_record_are_those_that_the_policy_got():
    vary = "camera=0.1,occlusion=0.1,blur=1..2,brightness=1,image_noise=0.1"
    options = {"problem": "stack2", "episode_length_s": 0.12, "image_size": "32x18"}
    spy = Spy(wave)
    (trial,) = play([vary], spy, **options)

    plan = make_plan(RunConfig(policy="oracle", num_episodes=1, vary=vary, **options))
    sizes = plan.task.camera_sizes((32, 18))
    variation = RecordedVariation(plan.job(0).vary, dict(trial.record), tuple(sizes), is_in_episode=False)
    order = DrawCameras(plan.job(0).episode, trial.states, sizes, variation)
    *drawn, _ = images_as_seen(order, plan.task)
    assert len(drawn) == 3
    for step, images in enumerate(drawn):
        for camera, image in images.items():
            assert np.abs(image - spy.seen[0, step][f"images/{camera}/rgb"].astype(int)).mean() < 0.1


def test_the_video_of_a_gymnasium_trial_shows_what_its_policy_got():
    options = {"task": "support.gym_envs:Reach-v0", "episode_length_s": 0.2}
    spy = Spy(lambda obs: obs["observation"][:, 2:], obs_mode="rgb")
    (trial,) = play(["blur=2,image_noise=0.1"], spy, **options)

    plan = make_plan(RunConfig(policy="zero", num_episodes=1, vary="blur=2,image_noise=0.1", **options))
    frames = list(frames_as_seen(Draw(plan.job(0), trial.states, trial.actions, dict(trial.record)), plan.task))
    assert np.array_equal(frames[:-1], [spy.seen[0, step]["images/render/rgb"] for step in range(4)])


def brightest(path):
    with av.open(str(path)) as video:
        return max(frame.to_ndarray(format="rgb24").max() for frame in video.decode(video=0))


def test_clips_and_render_show_a_dropped_camera_without_the_file_of_paraphrases():
    Path("words.txt").write_text("now {prompt}")
    options = {"problem": "stack2", "num_episodes": 1, "episode_length_s": 0.2, "video_height": 18, "num_workers": 1}
    result = robotrial.run(
        **options, policy="zero", vary="drop_camera=1,prompt=words.txt", videos="all", output_dir="a"
    )
    Path("words.txt").unlink()
    clips = {path.stem: path for path in Path("a/renders").rglob("*.mp4")}
    (dropped,) = [camera for camera, path in clips.items() if brightest(path) < 10]
    assert len(clips) == 2
    assert result.complete

    (rendered,) = robotrial.render("a", image_size="32x18", cameras=[dropped], num_workers=1).videos
    assert brightest(rendered) < 10

    Path("a/lerobot_dataset").rename("dataset")
    with pytest.raises(InputError, match="recorded with --vary drop_camera"):
        robotrial.render("dataset", image_size="64x36")


class Blind(robotrial.BasePolicy):
    def infer(self, obs):
        assert not obs["images"]["front_camera"]["rgb"].any()
        return {"actions": wave(obs)}


def test_check_policy_rehearses_varied_trials():
    options = {"problem": "stack2", "num_episodes": 1, "episode_length_s": 0.2, "image_size": "64x36"}
    check = robotrial.check_policy(**options, policy=Blind(), vary="drop_camera=front_camera", output_dir="out")
    assert check.findings["shapes"].status != "fault"
    (picture,) = [path for path in check.pictures if "front" in path.name]
    assert not np.asarray(Image.open(picture)).any()
