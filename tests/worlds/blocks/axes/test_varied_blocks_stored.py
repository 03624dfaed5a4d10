"""A varied scene through all that stores one: datasets, their verification and replay, and episode sets."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.blocks import play, sampled, started, varied
from support.datasets import STATE

import robotrial
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.visuals import VisualModel
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode_set import EpisodeSet
from robotrial.worlds.blocks.episodes.precision import as_recorded
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.recordings.replay import ReplayActor

EVERYTHING = (
    "object_size=0.005,table_height=0.02,object_place=0.02,distractors=2,robot_start=0.3,mass=0.2,friction=0.3,"
    "shove=0.5,camera=0.05,camera_turn=3,fov=5"
)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("varied") / "data"
    robotrial.generate(problem="stack2", num_episodes=1, vary=EVERYTHING, num_workers=1, cameras=False, output_dir=root)
    return root


@pytest.fixture(scope="module")
def played():
    """The scene of the generated dataset, and the oracle's trial of it."""
    episode = varied(sampled("stack2", 1)[0], EVERYTHING)
    return episode, play([episode])[0]


def test_a_dataset_starts_from_the_varied_scene_and_replays_exactly(generated, played):
    episode, trial = played
    loaded = DatasetSource(generated, verify=True, replay=True).load(0)
    same_rest = {"cameras": episode.cameras, "expert_seconds": None, "gains": episode.gains}
    assert as_recorded(replace(loaded, **same_rest)) == as_recorded(episode)
    np.testing.assert_allclose(loaded.cameras[0].position, episode.cameras[0].position)
    np.testing.assert_allclose(loaded.cameras[0].intrinsics, episode.cameras[0].intrinsics)

    (replayed,) = play([loaded], ReplayActor())
    assert (replayed.record["success"], replayed.record["shove_step"]) == (True, trial.record["shove_step"])
    np.testing.assert_array_equal(replayed.states, trial.states)


@pytest.mark.parametrize(("rows_before_shove", "is_to_come"), [(5, True), (0, False)])
def test_a_start_in_the_middle_of_a_dataset_has_a_shove_only_if_it_is_still_to_come(
    generated, played, edit_column, rows_before_shove, is_to_come
):
    start = played[1].record["shove_step"] - rows_before_shove
    shutil.copytree(generated, "data")
    edit_column("data", "action.high_level_action", lambda cells: ["push"] * start + [""] * (len(cells) - start))
    episode = DatasetSource(Path("data"), init_after="push").load(0)
    assert (episode.added_mass, episode.provenance["init_frame_index"]) == (0.2, start)
    assert episode.shove == (replace(played[0].shove, latest_step=75 - start) if is_to_come else None)


def test_a_varied_episode_of_a_dataset_is_verified_as_it_was_recorded(generated, edit_column):
    episode = varied(DatasetSource(generated, verify=True, replay=True).load(0), EVERYTHING)
    (trial,) = play([episode], ReplayActor())
    assert (trial.record["status"], trial.record["replay_first_divergence_step"]) == ("scored", 1)

    shutil.copytree(generated, "data")
    edit_column("data", STATE + "table_height_delta", lambda cells: np.add(cells, 0.01).tolist())
    (trial,) = play([varied(DatasetSource(Path("data"), verify=True).load(0), "camera=0.05")], "zero")
    assert "table's height" in trial.record["error"]


def test_a_recorded_wrist_camera_stays_on_its_mount_when_the_arm_starts_elsewhere():
    origin, axes = kinematics.hand_pose(np.array(workcell.HOME))
    mount = (0.05, 0.07, 0.02)
    wrist = replace(workcell.WRIST_CAMERA, position=tuple(origin + axes @ mount), in_hand_frame=False)
    plain = replace(sampled("stack2", 1)[0], cameras=(workcell.FRONT_CAMERA, wrist))
    episode = varied(plain, "robot_start=0.5")

    model = VisualModel(len(episode.blocks))
    model.show(episode, started([episode])[0].record()[0])
    origin, axes = kinematics.hand_pose(np.array(episode.joints))
    np.testing.assert_allclose(model.camera(wrist.name).position, origin + axes @ mount, atol=1e-6)


def test_a_captured_state_keeps_its_variation_and_a_shove_that_is_still_to_come(played):
    episode, trial = played
    step = trial.record["shove_step"]
    options = {"problem": "stack2", "num_episodes": 1, "policy": "oracle", "num_workers": 1, "videos": "none"}
    robotrial.run(**options, vary=EVERYTHING, output_dir="run")
    robotrial.capture("run", "before", at=step - 5, successes=True)
    robotrial.capture("run", "after", at=step, successes=True)

    before, after = (EpisodeSet(Path(name)).load(0) for name in ("before", "after"))
    assert (before.shove, after.shove) == (replace(episode.shove, latest_step=80 - step), None)
    for captured in (before, after):
        assert (captured.added_mass, captured.friction_scale, captured.cameras) == (0.2, 0.7, episode.cameras)

    records = [trial.record for trial in play([before, after])]
    assert [record["success"] for record in records] == [True, True]
    assert records[0]["shove_step"] < 25
