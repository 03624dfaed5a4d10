"""Datasets that change under a run, belong to another robot, disagree with their list, or were not fetched."""

import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.commands import call
from support.datasets import DROP, GOAL, HOME, POSE, STATE, write_dataset

from robotrial.helpers.errors import InputError
from robotrial.runner import plan
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode_set import EpisodeSet, write_set
from robotrial.worlds.isaac.episodes import RecordedStarts

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
OTHER_GOAL = "(and (on_table block_red workspace_table) (on block_red block_green))"
LIST = "meta/episodes/chunk-000/file-000.parquet"


def load_all(root):
    source = DatasetSource(Path(root))
    source.provenance()
    return [source.load(index) for index in source.indices]


def protocol(**options):
    return plan.make_plan(RunConfig(**options)).protocol


def write_plainly(path):
    """Without compression or statistics, so that a goal of the same length leaves the size as it is."""
    pq.write_table(pq.read_table(path), path, compression="none", write_statistics=False, use_dictionary=False)


def change_goals(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(GOAL.encode(), OTHER_GOAL.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.fixture
def late_file(monkeypatch):
    """The file of the dataset `data` with the episodes that are not read before a run."""
    monkeypatch.setattr(plan, "CHECKED_EPISODES", 2)
    path = write_dataset("data", 4) / "data/chunk-000/file-001.parquet"
    write_plainly(path)
    return path


def test_a_resume_is_refused_when_later_goals_have_changed_at_the_same_size():
    path = write_dataset("data", 258, length=2, per_file=256) / "data/chunk-000/file-001.parquet"
    write_plainly(path)
    original = path.read_bytes()
    run = "run --dataset-path data --policy zero --episode-length-s 0.04 --output-dir run --num-workers 1"
    assert call(f"{run} --videos none --no-save-lerobot --no-verify-scene").status == 0

    change_goals(path)
    refused = call("resume run --retry-errors")
    assert refused.status == 2
    assert "episodes.content_sha256 was" in " ".join(refused.err.split())

    path.write_bytes(original)
    shutil.move("data", "moved")
    assert call("resume run --retry-errors --dataset-path moved").status == 0


def test_a_file_that_changes_during_a_run_gives_no_episodes(late_file):
    made = plan.make_plan(RunConfig(dataset_path=Path("data"), policy="zero"))
    original = late_file.read_bytes()
    change_goals(late_file)
    with pytest.raises(InputError, match="has changed while it was in use"):
        made.job(3)
    late_file.write_bytes(original)
    assert made.job(3).episode.pddl_goal == GOAL


def test_the_hash_covers_what_later_episodes_take_from_the_datasets_description(monkeypatch):
    monkeypatch.setattr(plan, "CHECKED_EPISODES", 2)
    write_dataset("sets/a", 2)
    info = write_dataset("sets/b", 2, cells={"robot_id": DROP}, info={"robot_id": "droid_franka"}) / "meta/info.json"
    before = protocol(dataset_path=Path("sets"), policy="zero")
    info.write_text(json.dumps(json.loads(info.read_text()) | {"robot_id": "franka_robotiq_gripper"}))
    assert protocol(dataset_path=Path("sets"), policy="zero") != before


def test_isaac_labs_recorded_starts_notice_the_change_too(late_file):
    before = RecordedStarts(DatasetSource(Path("data")), None, 0).content_sha256(range(4))
    change_goals(late_file)
    assert RecordedStarts(DatasetSource(Path("data")), None, 0).content_sha256(range(4)) != before


def test_the_protocol_of_a_replay_covers_the_recorded_actions():
    roots = [write_dataset("first"), write_dataset("second", cells={"action.joint_target": [0.1, *HOME[1:]]})]
    assert protocol(dataset_path=roots[0], policy="zero") == protocol(dataset_path=roots[1], policy="zero")
    assert protocol(dataset_path=roots[0], replay=True) != protocol(dataset_path=roots[1], replay=True)


def test_the_protocol_covers_the_last_state_of_an_episode_set(late_file):
    protocols = []
    for _ in range(2):
        write_set(Path("set"), {}, load_all("data"), [])
        protocols.append(protocol(episode_set=Path("set"), policy="zero"))
        change_goals(late_file)
    assert protocols[0] != protocols[1]


@pytest.mark.parametrize("command", ["run --policy zero --dataset-path", "verify --dataset-path", "render"])
@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_dataset_of_another_robot_is_called_that(command, version):
    root = write_dataset("arm", version=version, info={"robot_type": "desk_arm"})
    for path in root.glob("data/*/*.parquet"):
        pq.write_table(pq.read_table(path, columns=["episode_index", "frame_index", "timestamp"]), path)
    ended = call(f"{command} arm")
    assert ended.status == 2
    message = " ".join(ended.err.split())
    assert "is no dataset of the blocks world" in message
    assert "desk_arm" in message


def test_cubes_of_several_sizes_in_one_episode_are_refused():
    with pytest.raises(InputError, match="cubes of one size"):
        load_all(write_dataset("mixed", cells={STATE + "cube_scale": [0.04, 0.06]}))
    assert load_all(write_dataset("even", cells={STATE + "cube_scale": [0.04, 0.04]}))[0].edge == pytest.approx(0.04)


def list_in_first_file(root, episodes):
    rows = pq.read_table(root / LIST).to_pylist()
    for index in episodes:
        rows[index] |= {"data/chunk_index": 0, "data/file_index": 0}
    pq.write_table(pa.Table.from_pylist(rows), root / LIST)


@pytest.mark.parametrize("stale", [[2], [2, 3]])
def test_an_episode_that_is_listed_one_file_early_is_found(stale):
    root = write_dataset("data", 6)
    expected = load_all(root)
    list_in_first_file(root, stale)
    assert load_all(root) == expected
    motion = DatasetSource(root, replay=True).load(2).motion
    assert motion.blocks[:, 1, 0] == pytest.approx([0.452] * 5)


def test_a_list_that_is_further_off_is_blamed():
    root = write_dataset("data", 6)
    list_in_first_file(root, [4])
    with pytest.raises(InputError, match="The list does not match the data"):
        load_all(root)


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_pointer_in_place_of_any_file_of_a_dataset_is_named(version):
    root = write_dataset("data", version=version, cells={POSE + "block_blue": DROP})
    (root / "meta/provenance.json").write_text("{}")
    files = [path for path in root.rglob("*") if path.is_file()]
    assert len(files) >= 5
    for path in files:
        original = path.read_bytes()
        path.write_text(POINTER)
        with pytest.raises(InputError, match=f"{path.name} is a Git LFS pointer.*git lfs pull"):
            load_all(root)
        path.write_bytes(original)


def test_videos_that_are_pointers_give_one_warning_and_cost_no_episode(caplog):
    root = write_dataset("data", videos=True)
    for path in root.rglob("*.mp4"):
        path.write_text(POINTER)
    assert len(load_all(root)) == 3
    assert ["Git LFS pointer" in message for message in caplog.messages] == [True]


def test_a_pointer_in_place_of_an_episode_set_is_named():
    Path("episode_set.json").write_text(POINTER)
    with pytest.raises(InputError, match="is a Git LFS pointer"):
        EpisodeSet(Path())
