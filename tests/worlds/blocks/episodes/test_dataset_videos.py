import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from support.datasets import CAMERAS, plain_frame, write_dataset

from robotrial.datasets import clips
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.dataset import DatasetSource


def source_of(*arguments, **options):
    return DatasetSource(write_dataset(*arguments, **options))


@pytest.mark.parametrize(("version", "start"), [("v3.0", 0.24), ("v2.1", 0)])
def test_each_episode_has_its_own_frames_of_each_camera(version, start):
    source = source_of("data", 5, version, length=lambda index: 4 + index, videos=True)
    record = source.load(3).provenance
    assert Path(record["expert_video_path"]).is_absolute()
    assert "front_camera" in record["expert_video_path"]
    assert (record["expert_video_start_s"], record["expert_video_end_s"]) == pytest.approx((start, start + 0.28))
    for index in range(5):
        found = clips.from_record(source.load(index).provenance)
        assert tuple(found) == CAMERAS
        for camera, clip in found.items():
            wanted = [plain_frame(camera, index, frame).astype(int) for frame in range(4 + index)]
            assert_allclose(list(clip.frames()), wanted, atol=8)
            assert_allclose([clip.frame(), clip.frame(3 / 25)], [wanted[0], wanted[3]], atol=8)


def test_videos_are_no_part_of_an_episode_and_absent_ones_are_left_out():
    plain = source_of("plain")
    filmed = source_of("filmed", videos=True)
    assert (plain.load(0).digest(), plain.fingerprint()) == (filmed.load(0).digest(), filmed.fingerprint())
    assert "expert_videos" not in plain.load(0).provenance
    shutil.rmtree("filmed/videos/observation.images.camera:front_camera")
    record = filmed.load(0).provenance
    assert list(record["expert_videos"]) == ["gripper_camera"]
    assert "gripper_camera" in record["expert_video_path"]


@pytest.mark.parametrize(
    "info",
    [{"video_path": "{other}"}, {"video_path": "../a.mp4"}, {"features": [1]}, {"features": {"a": {"dtype": "video"}}}],
)
def test_a_damaged_list_of_videos_warns_once_and_costs_no_episode(info, caplog):
    source = source_of("data", videos=True, info=info)
    assert not any("expert_videos" in source.load(index).provenance for index in range(3))
    assert caplog.text.count("videos of") == 1


def test_a_short_or_damaged_file_is_named():
    clip = clips.from_record(source_of("data", videos=True).load(1).provenance)["front_camera"]
    with pytest.raises(InputError, match=r"file-000\.mp4 has no frame at 0\.4 s"):
        clip.frame(0.2)
    Path(clip.path).write_bytes(b"no video")
    with pytest.raises(InputError, match=r"Cannot decode .*file-000\.mp4"):
        clip.frame()
