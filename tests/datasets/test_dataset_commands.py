"""A run's dataset, `render` and `generate`, and what the real lerobot makes of them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.blocks import started
from support.commands import call, read_json
from support.environments import python_of

import robotrial
from robotrial.core.world import Sensors
from robotrial.datasets import attaching, files, writer
from robotrial.results.store import open_store
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.recordings.columns import BlocksColumns
from robotrial.worlds.blocks.recordings.states import RecordedStates
from robotrial.worlds.blocks.task import BlocksTask

pytestmark = pytest.mark.xdist_group("recording")

FRONT, WRIST = (f"observation.images.camera:{name}" for name in ("front_camera", "gripper_camera"))
SOLVED = """(define (problem solved) (:domain blocks-tamp) (:objects block_red - block workspace_table - table)
  (:init (on_table block_red workspace_table)) (:goal (on_table block_red workspace_table)))"""
"""Its demonstrations have few frames, which are slow to draw on a CPU."""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four trials of two steps, each in a data file of its own."""
    folder = tmp_path_factory.mktemp("run")
    options = "--problem mix --episode-indices 3,5 --policy random --policy-seed 1,2 --episode-length-s 0.08"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "_STATE_BYTES_PER_FILE", 1)
        ended = call(f"run {options} --num-workers 1 --videos all --video-height 36 --output-dir {folder}")
    assert ended.status == 0, ended.err
    return folder


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    (folder / "solved.pddl").write_text(SOLVED)
    options = f"--problem {folder}/solved.pddl --num-episodes 1 --episode-length-s 0.08 --num-workers 1"
    ended = call(f"generate {options} --image-size 64x48 --output-dir {folder}/data")
    assert ended.status == 0, ended.err
    return folder / "data"


def episodes(root):
    return pq.read_table(sorted(Path(root).glob("meta/episodes/*/*.parquet"))).to_pylist()


def shapes(root):
    features = read_json(Path(root) / "meta/info.json")["features"]
    return {key: tuple(feature["shape"]) for key, feature in features.items() if feature["dtype"] == "video"}


def test_records_and_episodes_name_each_other(run):
    listed = episodes(run / "lerobot_dataset")
    assert len(listed) == 4
    for record in read_json(run / "eval_episodes.json"):
        episode = listed[record["output_lerobot_episode_index"]]
        for key in ("episode_index", "policy_seed", "success", "trajectory_sha256"):
            assert episode[f"trial/{key}"] == record[key]
    assert read_json(run / "lerobot_dataset/meta/provenance.json")["format_version"] == 2
    assert shapes(run / "lerobot_dataset") == dict.fromkeys((FRONT, WRIST), (36, 64, 3))


def test_the_number_of_threads_changes_no_byte(run, monkeypatch):
    def written(cores):
        root = Path(f"on_{cores}")
        monkeypatch.setattr(files, "cores", lambda: cores)
        with open_store(run) as store:
            writer.write_dataset(root, store.rollouts, BlocksColumns(), 25, {})
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}

    monkeypatch.setattr(writer, "_STATE_BYTES_PER_FILE", 1)
    on_one_core = written(1)
    assert sum(path.parts[0] == "data" for path in on_one_core) == 4
    assert written(16) == on_one_core


def test_rendered_videos_show_what_the_policy_saw_and_survive_an_export(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    (folder / "renders/64x48").mkdir()
    for trial in (folder / "renders/preview_36").iterdir():  # All but one are drawn already, which saves time.
        if trial.name != "episode_000005_seed_2":
            shutil.copytree(trial, folder / "renders/64x48" / trial.name)
    ended = call(f"render {folder} --cameras front_camera --image-size 64x48 --num-workers 1")
    assert "now part of the dataset" in ended.out, ended.err
    assert call(f"resume {folder} --videos none").status == 0
    root = folder / "lerobot_dataset"
    assert read_json(root / "meta/provenance.json")["videos"] == {
        "front_camera": "64x48",
        "gripper_camera": "preview_36",
    }

    world, slots = started([ProblemSource("mix").load(5)])
    with open_store(folder) as store:
        for action in store.rollout(3)[1]:
            world.step(slots, action[None])
    seen = world.observe(slots, Sensors(image_size=(64, 48)))["images"]
    episode, states = RecordedStates(root).load(3)
    (drawn,) = BlocksTask(robotrial.RunConfig()).film(episode, states[-1:], dict.fromkeys(seen, (64, 48)))
    assert all(np.array_equal(drawn[name], seen[name]["rgb"][0]) for name in seen)
    with av.open(root / f"videos/{FRONT}/chunk-000/file-003.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    last = frames[-1]
    assert len(frames) == 3
    assert np.abs(last - drawn["front_camera"].astype(int)).mean() < 6


def test_a_dataset_that_fails_costs_no_result_and_a_resume_writes_it(run, tmp_path, monkeypatch):
    folder = shutil.copytree(run, tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(attaching, "attach", lambda *_: os.mkdir(folder))  # noqa: PTH102
        ended = call(f"resume {folder}")
    assert (ended.status, "The results are saved, but" in ended.err) == (0, True)
    assert not (folder / "lerobot_dataset/meta").exists()
    assert call(f"resume {folder} --no-save-lerobot").status == 0
    assert not (folder / "lerobot_dataset/meta").exists()
    assert read_json(folder / "eval_episodes.json")[0]["output_lerobot_episode_index"] is None
    assert call(f"resume {folder} --save-lerobot").status == 0
    assert len(episodes(folder / "lerobot_dataset")) == 4


def test_generate_replaces_the_scenes_that_it_drops_and_can_be_repeated():
    line = "generate --problem stack2 --num-episodes 2 --no-cameras --num-workers 1 --output-dir data"
    ended = call(f"{line} --episode-length-s 4.28")
    assert ended.status == 0, ended.err
    assert "Scenes dropped: 1" in ended.out
    listed = episodes("data")
    assert [episode["trial/success"] for episode in listed] == [True, True]
    assert listed[1]["trial/episode_index"] == 2
    stats = read_json("data/meta/stats.json")["action.joint_target"]
    assert stats["max"][3] < -0.15, "The closing rows hold no zeros."
    assert call(f"{line} --episode-length-s 4.28").status == 0
    assert episodes("data") == listed
    assert "--seed was 0 and is now 1" in call(f"{line} --episode-length-s 4.28 --seed 1").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("render {run} --cameras front", "Unknown camera 'front'"),
        ("render {run} --episode-indices 4", "Episode index 4"),
        ("render {run} --policy-seed 7", "policy seed 7"),
        ("render {run} --image-size 65x48", "even width"),
        ("render nowhere", "neither a run nor a dataset"),
        ("generate --problem stack2", "--output-dir"),
        ("generate --problem stack2 --output-dir {run}", "not an empty folder"),
        ("generate --problem stack2 --policy zero --output-dir new", "Leave out --policy"),
    ],
)
def test_bad_input_is_refused(run, line, words):
    ended = call(line.format(run=run))
    assert (ended.status, words in ended.err) == (2, True), ended.err


def test_lerobot_reads_our_datasets_and_we_evaluate_from_its_own(run, generated, tmp_path):
    script = Path(__file__).parents[1] / "support/lerobot_check.py"
    roots = [run / "lerobot_dataset", generated]
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    command = [python_of("lerobot"), "-P", script, tmp_path / "copy", *roots]
    ended = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    of_run, of_generate = json.loads(ended.stdout.splitlines()[-1])
    records = read_json(run / "eval_episodes.json")
    assert (of_run["episodes"], of_run["frames"], of_run["task"]) == (4, 12, records[-1]["prompt"])
    assert of_run["images"] == {FRONT: [3, 36, 64], WRIST: [3, 36, 64]}
    assert of_generate["images"] == {FRONT: [3, 48, 64], WRIST: [3, 48, 64]}
    assert min(of_run["contrast"], of_generate["contrast"]) > 0.03
    assert of_generate["image_mean_shape"] == [3, 1, 1]

    options = {"episode_indices": [2], "policy_seed": 1, "num_workers": 1, "videos": "none"}
    result = robotrial.run(dataset_path=tmp_path / "copy", policy="zero", episode_length_s=0.08, **options)
    assert result.complete
    with open_store(result.folder) as again, open_store(run) as first:
        assert np.array_equal(again.rollout(0)[0][0], first.rollout(2)[0][0])
