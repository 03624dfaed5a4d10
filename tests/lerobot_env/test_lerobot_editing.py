"""lerobot's own tools edit our datasets, and robotrial reads what they wrote as it read the originals."""

import json
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
from huggingface_hub import constants
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy
from lerobot.scripts import lerobot_edit_dataset
from support.blocks import play, sampled
from support.commands import read_json
from support.datasets import plain_frame
from support.recordings import assert_replays_exactly, episodes_of, filmed, read_columns, record
from support.toyblocks_copy import as_toyblocks
from test_lerobot_training import train

import robotrial
from robotrial.datasets import writer
from robotrial.datasets.clips import Clip
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.recordings.columns import VIDEO_PREFIX

FRONT = VIDEO_PREFIX + "front_camera"
RENUMBERED = ("episode_index", "index", "task_index")
TINY_DIFFUSION = "--policy.type=diffusion --policy.down_dims=[16,32] --policy.diffusion_step_embed_dim=16"


@pytest.fixture(autouse=True)
def _stay_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Two datasets of other blocks and tasks, the first in several files."""
    folder = tmp_path_factory.mktemp("sources")
    small = sampled("stack2", 3)
    large = sampled("unstack", 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "_STATE_BYTES_PER_FILE", 30_000)
        first = record(folder / "small", small, play(small), environment_state="scene")
    return first, record(folder / "large", large, play(large), environment_state="scene")


@pytest.fixture(params=["states", "videos"])
def ours(request, sources):
    """Their merge, of four episodes."""
    if request.param == "videos":
        sources = filmed(sources[0], "small"), filmed(sources[1], "large", first_colour=3)
    return robotrial.merge(*sources, output_dir="ours").folder


def edit(operation, new_root, root=None, **options):
    """Run `lerobot-edit-dataset`, and return the new folder."""
    words = ["lerobot-edit-dataset", f"--operation.type={operation}", f"--new_root={Path(new_root).absolute()}"]
    words += [f"--operation.{name}={json.dumps(value)}" for name, value in options.items()]
    if root:
        words += ["--repo_id=local/old", f"--root={Path(root).absolute()}"]
    if operation != "split":
        words.append("--new_repo_id=local/new")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", words)
        lerobot_edit_dataset.main()
    return Path(new_root).absolute()


def assert_holds(edited, original, indices):
    """Check that lerobot and robotrial both find these episodes of the original in the edited dataset."""
    before = read_columns(original)
    rows = np.concatenate([np.flatnonzero(before["episode_index"] == index) for index in indices])
    frames = before["frame_index"][rows]
    episodes = episodes_of(original)

    dataset = LeRobotDataset("local/edited", root=edited, video_backend="pyav")
    assert (dataset.num_episodes, dataset.num_frames) == (len(indices), len(rows))
    for position in np.flatnonzero((frames % 50 == 0) | before["is_last"][rows]).tolist():
        item = dataset[position]
        row = rows[position]
        for name in before.keys() & item.keys() - set(RENUMBERED):
            if isinstance(item[name], str):
                assert item[name] == before[name][row], name
            else:
                np.testing.assert_allclose(item[name], before[name][row], rtol=1e-6, err_msg=name)
        assert item["task"] == episodes[before["episode_index"][row]].prompt
        if FRONT in item:
            colour = plain_frame("front_camera", before["episode_index"][row], frames[position])[0, 0]
            assert (item[FRONT][:, 0, 0] * 255).tolist() == pytest.approx(colour, abs=8)

    for name in ("observation.state", "action"):
        statistics = dataset.meta.stats[name]
        assert statistics["mean"] == pytest.approx(before[name][rows].mean(axis=0), abs=1e-6)
        assert statistics["max"] == pytest.approx(before[name][rows].max(axis=0))
        assert statistics["std"].min() > 0.05  # The floor stays.

    assert episodes_of(edited) == [episodes[index] for index in indices]
    assert_replays_exactly(edited)
    if FRONT in dataset.features:
        for position, index in enumerate(indices):
            clip = Clip(**DatasetSource(edited).load(position).provenance["expert_videos"]["front_camera"])
            assert clip.frame()[0, 0] == pytest.approx(plain_frame("front_camera", index, 0)[0, 0], abs=8)


def test_lerobot_splits_merges_and_deletes(ours):
    parts = edit("split", "parts", ours, splits={"even": [0, 2], "odd": [1, 3]})
    assert_holds(parts / "even", ours, [0, 2])
    assert_holds(parts / "odd", ours, [1, 3])

    # A dataset straight from robotrial is merged with one that lerobot wrote.
    joined = edit("merge", "joined", repo_ids=["local/odd", "local/ours"], roots=[str(parts / "odd"), str(ours)])
    assert_holds(joined, ours, [1, 3, 0, 1, 2, 3])

    fewer = edit("delete_episodes", "fewer", joined, episode_indices=[0, 2, 3])
    assert_holds(fewer, ours, [3, 2, 3])

    # robotrial takes it back, although its videos now share a file.
    again = robotrial.merge(fewer, parts / "even", output_dir="again")
    assert again.notes == []
    assert_holds(again.folder, ours, [3, 2, 3, 0, 2])
    exported = robotrial.export(again.folder, "exported").folder
    assert episodes_of(exported) == episodes_of(again.folder)
    for index, video in zip([3, 2, 3, 0, 2], sorted(exported.glob("videos/*/*/*.mp4")), strict=False):
        frames = np.array(list(Clip(str(video), 0, np.inf).frames()))[:, 0, 0]
        length = np.count_nonzero(read_columns(ours)["episode_index"] == index)
        expected = [plain_frame("front_camera", index, frame)[0, 0] for frame in range(length)]
        assert frames == pytest.approx(np.array(expected), abs=12)


def test_lerobot_merges_generated_demonstrations_whose_last_command_has_no_point():
    demos = robotrial.generate(problem="push", num_episodes=1, cameras=False, num_workers=1, output_dir="demos").folder
    assert read_columns(demos)["goal.action"][-1] == "done"
    joined = edit("merge", "joined", repo_ids=["local/a", "local/b"], roots=[str(demos.absolute())] * 2)
    assert_holds(joined, demos, [0, 0])


def test_lerobot_removes_features_and_nothing_changes_in_silence(ours):
    features = read_json(ours / "meta/info.json")["features"]
    spare = [name for name in ("observation.state.wrench", FRONT) if name in features]
    assert_holds(edit("remove_feature", "fewer", ours, feature_names=spare), ours, [0, 1, 2, 3])

    needed = edit("remove_feature", "needed", ours, feature_names=["robotrial_scene"])
    with pytest.raises(robotrial.InputError, match="robotrial_scene has been removed"):
        episodes_of(needed)


def test_lerobot_trains_on_a_merge_with_toyblocks_rows_and_on_its_split(sources, tmp_path):
    merged = robotrial.merge(sources[0], as_toyblocks(sources[1], "theirs"), output_dir="merged").folder
    losses = train(merged, tmp_path / "act", steps=6, batch_size=32)
    assert losses[-1] < losses[0]

    parts = edit("split", "parts", merged, splits={"train": [1, 3], "val": [0, 2]})
    train(parts / "train", tmp_path / "again", steps=2, batch_size=32)


def test_a_policy_with_a_history_takes_only_the_state_and_predicts_only_the_action(sources, tmp_path):
    """Diffusion stacks every column of observations over time, and scales each by its extremes."""
    merged = robotrial.merge(*sources, output_dir="merged").folder
    train(merged, tmp_path / "diffusion", steps=2, batch_size=8, policy=TINY_DIFFUSION)

    policy = DiffusionPolicy.from_pretrained(tmp_path / "diffusion/checkpoints/last/pretrained_model")
    assert policy.config.robot_state_feature.shape == policy.config.action_feature.shape == (8,)
    assert all(parameter.isfinite().all() for parameter in policy.parameters())
