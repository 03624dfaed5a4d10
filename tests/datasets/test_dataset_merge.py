"""`robotrial merge`: what it keeps, what it reconciles, and what it refuses."""

import json
import shutil
import tarfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.blocks import play, sampled
from support.commands import call, read_json
from support.datasets import plain_frame
from support.recordings import assert_replays_exactly, episodes_of, filmed, read_columns, read_episode_list, record
from support.toyblocks_copy import as_toyblocks

import robotrial
from robotrial.core.columns import Repeated
from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.datasets import layout, merge_source, merging
from robotrial.datasets.attaching import trials_of
from robotrial.datasets.clips import Clip
from robotrial.datasets.files import DatasetFiles, Description, FileContent
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.video import encode_cameras
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.recordings.columns import VIDEO_PREFIX

pytestmark = pytest.mark.xdist_group("merge")

PINNED_FILES = Path(__file__).parents[1] / "release/pins/8b7c1f7/files.tar.xz"
FRONT = VIDEO_PREFIX + "front_camera"
POSE = "observation.state.object_pose."


@pytest.fixture(scope="module")
def played():
    """Episodes with their trials: two of three cubes, and one of four."""
    small = sampled("stack2", 2)
    large = sampled("unstack", 1)
    return {"small": (small, play(small)), "large": (large, play(large))}


@pytest.fixture(scope="module")
def small(played, tmp_path_factory):
    return record(tmp_path_factory.mktemp("small"), *played["small"], environment_state="scene")


@pytest.fixture(scope="module")
def large(played, tmp_path_factory):
    return record(tmp_path_factory.mktemp("large"), *played["large"], environment_state="scene")


def contents(root):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def edit_info(root, change):
    info = read_json(Path(root, layout.INFO))
    change(info)
    Path(root, layout.INFO).write_text(json.dumps(info))


def test_a_merge_is_the_dataset_that_one_run_of_all_trials_writes(played, small, large):
    before = contents(small) | contents(large)
    ended = call(f"merge {small} {large} --output-dir merged")
    assert (ended.status, ended.err) == (0, "")
    assert contents(small) | contents(large) == before
    assert sorted(path.name for path in Path("merged").iterdir()) == ["data", "meta"]

    episodes = played["small"][0] + played["large"][0]
    trials = [replace(trial, id=number) for number, trial in enumerate(played["small"][1] + played["large"][1])]
    whole = record("whole", episodes, trials, environment_state="scene")
    np.testing.assert_equal(read_columns("merged"), read_columns(whole))
    assert read_json("merged/meta/info.json") == read_json(whole / layout.INFO)
    assert pq.read_table("merged/meta/tasks.parquet").equals(pq.read_table(whole / layout.TASKS), check_metadata=True)
    statistics = read_json("merged/meta/stats.json")
    for name, figures in read_json(whole / layout.STATS).items():
        for figure, values in figures.items():
            assert statistics[name][figure] == pytest.approx(values, abs=1e-6), (name, figure)

    listed = read_episode_list("merged")
    assert listed["source/dataset"] == [str(small), str(small), str(large)]
    assert listed["source/episode_index"] == [0, 1, 0]
    frames = [sum(listed["length"][:2]), listed["length"][2]]
    assert [line.split() for line in ended.out.splitlines()[1:4]] == [
        ["2", str(frames[0]), str(small)],
        ["1", str(frames[1]), str(large)],
        ["3", str(sum(frames)), "in", "all"],
    ]
    provenance = read_json("merged/meta/provenance.json")
    assert provenance["format_version"] == layout.FORMAT_VERSION
    assert [source["num_frames"] for source in provenance["sources"]] == frames
    assert episodes_of("merged") == episodes_of(small, large)
    assert_replays_exactly("merged")
    assert robotrial.verify(dataset_path="merged", num_workers=1)["ok"]


def test_the_statistics_of_the_episodes_pool_to_those_of_the_dataset(small, large):
    listed = read_episode_list(robotrial.merge(small, large, output_dir="merged").folder)
    rows = read_columns("merged")
    for name, overall in read_json("merged/meta/stats.json").items():
        figure = {key: np.array(listed[f"stats/{name}/{key}"]) for key in overall}
        weights = figure["count"] / figure["count"].sum()
        mean = (weights * figure["mean"]).sum(axis=0)
        variance = (weights * (figure["std"] ** 2 + (figure["mean"] - mean) ** 2)).sum(axis=0)
        assert mean == pytest.approx(overall["mean"], abs=1e-6), name
        assert np.sqrt(variance) == pytest.approx(overall["std"], abs=1e-6), name
        assert (figure["min"].min(axis=0).tolist(), figure["max"].max(axis=0).tolist()) == (
            overall["min"],
            overall["max"],
        )

    last = rows["action"][rows["episode_index"] == 2]
    assert listed["stats/action/q90"][2] == pytest.approx(np.quantile(last, 0.9, axis=0, method="nearest"))


def plain_dataset(root, lengths, tasks, rows_per_file=1, width=2, robot="toy"):
    """A dataset of no particular world, whose states count its rows. `tasks` has one for each row."""
    states = np.arange(sum(lengths), dtype=np.float32)[:, None].repeat(width, axis=1)
    columns = {STATE: states, "action": -states}
    files = DatasetFiles(Path(root), fps=10)
    files.write([FileContent(columns, np.array(lengths), Repeated(list(tasks), np.ones(len(tasks), dtype=int)), {})])
    files.finish(Description(robot, {}, {}, {}, {}))

    (path,) = layout.data_files(Path(root))  # Episodes may run on from one file into the next.
    table = pq.read_table(path)
    for number, start in enumerate(range(0, len(table), rows_per_file)):
        pq.write_table(table[start : start + rows_per_file], path.with_name(f"file-{number:03d}.parquet"))
    return root


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_max_frames_takes_whole_episodes_in_order_however_the_files_are_cut(tmp_path_factory, seed):
    random = np.random.default_rng(seed)
    folder = tmp_path_factory.mktemp("cut")
    lengths = [random.integers(1, 6, random.integers(1, 4)).tolist() for _ in range(3)]
    tasks = [random.choice(list("abc"), sum(part)).tolist() for part in lengths]
    roots = [plain_dataset(folder / str(n), lengths[n], tasks[n], random.integers(2, 9)) for n in range(3)]
    all_lengths = np.concatenate(lengths)
    max_frames = int(random.integers(all_lengths[0], all_lengths.sum() + 3))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merge_source, "_ROWS_PER_PART", int(random.integers(1, 9)))
        merged = robotrial.merge(*roots, output_dir=folder / "merged", max_frames=max_frames)

    taken = all_lengths[all_lengths.cumsum() <= max_frames]
    assert (merged.num_episodes, merged.num_frames) == (len(taken), taken.sum())
    assert bool(merged.notes) == (max_frames > all_lengths.sum())
    rows = read_columns(merged.folder)
    assert rows["index"].tolist() == list(range(taken.sum()))
    assert rows["episode_index"].tolist() == np.repeat(range(len(taken)), taken).tolist()
    assert rows["frame_index"].tolist() == [frame for length in taken for frame in range(length)]
    assert rows[STATE][:, 0].tolist() == [row for part in lengths for row in range(sum(part))][: taken.sum()]

    texts = np.array(pq.read_table(merged.folder / layout.TASKS)["task"])[rows["task_index"]]
    assert texts.tolist() == np.concatenate(tasks)[: taken.sum()].tolist()
    listed = read_episode_list(merged.folder)
    dataset = LeRobotDataset(merged.folder, wanted=lambda column: False)
    for episode, (start, end) in enumerate(zip(listed["dataset_from_index"], listed["dataset_to_index"], strict=True)):
        assert dataset.rows(episode, ["index"])["index"].to_pylist() == list(range(start, end))
        assert listed["tasks"][episode] == list(dict.fromkeys(texts[start:end]))


def test_videos_follow_their_episodes_also_through_render_and_export(small, large):
    sources = [filmed(small, "small"), filmed(large, "large", first_colour=2)]
    merged = robotrial.merge(*sources, output_dir="merged").folder
    dataset = LeRobotDataset(merged, wanted=lambda column: False)
    reds = [dataset.videos(index)["front_camera"].frame()[0, 0, 0] for index in range(3)]
    assert reds == pytest.approx([0, 40, 80], abs=4)
    videos = [path.read_bytes() for root in sources for path in sorted(root.glob("videos/*/*/*.mp4"))]
    assert [path.read_bytes() for path in sorted(merged.glob("videos/*/*/*.mp4"))] == videos
    assert np.ravel(read_json(merged / layout.STATS)[FRONT]["max"])[::2] == pytest.approx(
        [80 / 255, 200 / 255], abs=0.03
    )
    assert np.shape(read_episode_list(merged)[f"stats/{FRONT}/mean"]) == (3, 3, 1, 1)

    exported = robotrial.export(merged, "exported")
    assert (exported.num_episodes, exported.cameras) == (3, ("front_camera",))
    assert [path.read_bytes() for path in sorted(exported.folder.glob("videos/*/*/*.mp4"))] == videos

    # Both sources have a trial of episode 0 under seed 0, and each needs a clip of its own.
    before = contents("small") | contents("large")
    assert trials_of(merged) == [(0, 0), (1, 0), (2, 0)]
    for index, video in enumerate(reversed(videos)):  # Clips that exist are not drawn again.
        clip = merged / "renders" / layout.clip_path("64x36", index, 0, "front_camera")
        clip.parent.mkdir(parents=True)
        clip.write_bytes(video)
    assert robotrial.render(merged, cameras=["front_camera"], image_size="64x36").dataset == merged
    assert [path.read_bytes() for path in sorted(merged.glob("videos/*/*/*.mp4"))] == videos[::-1]
    assert contents("small") | contents("large") == before


def with_shared_video(root, key):
    """A dataset of two episodes, of 2 and 3 rows, whose frames are in one file."""
    lengths = np.array([2, 3])
    span = dict(zip(layout.span_columns(key), ([0, 0], [0, 0], [0.0, 0.2], [0.2, 0.5]), strict=True))
    files = DatasetFiles(Path(root), fps=10)
    files.write(
        [FileContent({STATE: np.zeros((5, 2), dtype=np.float32)}, lengths, Repeated(["a", "a"], lengths), span)]
    )
    files.finish(Description("toy", {}, {}, {}, {}, video_features={key: {"dtype": "video", "shape": [36, 64, 3]}}))

    video = Path(root, layout.VIDEO_PATH.format(video_key=key, **layout.place(0)))
    video.parent.mkdir(parents=True)
    images = [{key: plain_frame(key, episode, 0)} for episode in np.repeat([0, 1], lengths)]
    video.write_bytes(encode_cameras(images, 10)[key])
    return root


@pytest.mark.parametrize("key", [FRONT, "observation.image"])
def test_an_export_cuts_a_camera_video_that_episodes_share(key):
    robotrial.merge(with_shared_video("theirs", key), output_dir="merged")
    videos = sorted(robotrial.export("merged", "exported").folder.glob("videos/*/*/*.mp4"))
    first, second = ([frame[0, 0, 0] for frame in Clip(str(path), 0, np.inf).frames()] for path in videos)
    assert first == pytest.approx([0, 0], abs=4)
    assert second == pytest.approx([40, 40, 40], abs=4)


def test_an_export_says_why_it_cannot_cut_a_depth_video():
    robotrial.merge(with_shared_video("theirs", "observation.depth.front"), output_dir="merged")
    with pytest.raises(robotrial.InputError, match=r"observation\.depth\.front .* Remove it"):
        robotrial.export("merged", "exported")


def test_toyblocks_rows_are_converted_and_their_episodes_stay_the_same(small, large):
    def invert(columns):
        columns["action.gripper_position"] = 1 - columns["action.gripper_position"]

    theirs = as_toyblocks(small, "theirs", change=invert)
    merged = robotrial.merge(large, theirs, output_dir="merged")
    assert "is now absolute" in "".join(merged.notes)
    assert episodes_of("merged") == episodes_of(large, theirs)

    rows = read_columns("merged")
    original = read_columns(small)
    is_theirs = rows["episode_index"] > 0
    for name in ("action", "action.gripper_position", "action.joint_target", "goal.hl_prompt", "high_level_state"):
        assert np.array_equal(rows[name][is_theirs], original[name]), name
    assert all(np.isfinite(values).all() for name, values in rows.items() if name.startswith("observation."))
    assert rows["observation.state.current_stiffness"][[0, -1], 6:9].tolist() == [[50, 100, 0], [50, 0, 0]]
    assert np.isposinf(rows["goal.position"][is_theirs]).all()
    assert read_episode_list("merged")["tasks"][1:] == read_episode_list(small)["tasks"]

    first = is_theirs.argmax()
    poses = [rows[POSE + block.name][first] for block in episodes_of(theirs)[0].blocks]
    assert rows[ENVIRONMENT_STATE][first].tolist() == [*np.concatenate(poses), *[0] * 7]


def test_toyblocks_intrinsics_stay_right_at_any_size_of_the_videos(small):
    def scale_intrinsics(columns):
        columns["observation.camera_intrinsics.camera:front_camera"][:, :6] /= 10

    theirs = as_toyblocks(filmed(small, "filmed"), "theirs", rendered=True, change=scale_intrinsics)
    robotrial.merge(theirs, output_dir="merged")
    assert episodes_of("merged")[0].cameras[0].intrinsics == pytest.approx(episodes_of(small)[0].cameras[0].intrinsics)


def test_a_switch_of_gains_in_any_source_gives_all_actions_the_mode(small, played):
    def switch(columns):
        columns["action.pd_mode"][5:9] = 0

    robotrial.merge(small, as_toyblocks(small, "theirs", change=switch), output_dir="merged")
    rows = read_columns("merged")
    assert rows["action"][:, 8].tolist() == rows["action.pd_mode"].tolist()
    assert np.count_nonzero(rows["action"][:, 8] == 0) == 4
    assert read_json("merged/meta/info.json")["features"]["action"]["names"][8] == "pd_mode"

    lean = record("lean", *played["small"], environment_state="scene", lean=True)
    with pytest.raises(robotrial.InputError, match=r"action is 8 wide in .* and 9 wide in"):
        robotrial.merge(lean, "theirs", output_dir="refused")


def test_a_dataset_of_the_first_release_gets_todays_actions(small):
    with tarfile.open(PINNED_FILES) as files:
        files.extractall("pinned", [file for file in files if file.name.startswith("finished/")], filter="data")
    merged = robotrial.merge("pinned/finished", small, output_dir="merged")
    assert "observation.state.wrench" in merged.notes[-1]
    assert episodes_of("merged") == episodes_of("pinned/finished/lerobot_dataset", small)

    rows = read_columns("merged")
    assert np.array_equal(rows["action"][:, :7], rows["action.joint_target"])
    assert np.array_equal(rows["action"][:, 7], 1 - 2 * rows["action.gripper_position"])
    closing_rows = np.flatnonzero(rows["is_last"])
    assert np.array_equal(rows["action"][closing_rows], rows["action"][closing_rows - 1])
    assert all(np.isfinite(values).all() for name, values in rows.items() if name.startswith("observation."))


@pytest.mark.parametrize("kind", ["scene", "prompt"])
def test_a_lean_baseline_keeps_its_policys_inputs(played, kind):
    lean = record("lean", *played["small"], environment_state=kind, lean=True)
    full = record("full", *played["large"])
    merged = robotrial.merge(lean, full, output_dir="merged")
    assert "is lean" in merged.notes[-1]

    rows = read_columns("merged")
    assert rows.keys() == read_columns(lean).keys()
    expected = read_columns(record("expected", *played["large"], environment_state=kind))[ENVIRONMENT_STATE]
    assert np.array_equal(rows[ENVIRONMENT_STATE][rows["episode_index"] == 2], expected)
    with pytest.raises(robotrial.InputError, match="only the columns for training"):
        DatasetSource(Path("merged")).load(0)


def test_failed_episodes_are_merged_under_a_note(small):
    def fail_the_first(columns):
        columns["is_episode_successful"][columns["episode_index"] == 0] = False

    merged = robotrial.merge(as_toyblocks(small, "theirs", change=fail_the_first), output_dir="merged")
    assert f"Of the 2 episodes from {Path('theirs').absolute()}, 1 failed." in merged.notes


def other_rate(small, played):
    edit_info(shutil.copytree(small, "other"), lambda info: info.update(fps=30))


def missing_rows(small, played):
    (path,) = layout.data_files(Path(shutil.copytree(small, "other")))
    pq.write_table(pq.read_table(path)[:-1], path)


def swapped_rows(small, played):
    (path,) = layout.data_files(Path(shutil.copytree(small, "other")))
    table = pq.read_table(path)
    pq.write_table(pa.concat_tables([table[-1:], table[:-1]]), path)


def without(column, small, played):
    as_toyblocks(small, "other", change=lambda columns: columns.pop(column))


def other_robot(small, played):
    as_toyblocks(small, "other", change=lambda columns: columns["robot_id"].fill("ur5"))


def newer_format(small, played):
    Path(shutil.copytree(small, "other"), layout.PROVENANCE).write_text('{"robotrial_version": 9, "format_version": 9}')


REFUSALS = {
    "25 frames a second and .* has 30": other_rate,
    "fewer rows than its list": missing_rows,
    "rows do not match its list": swapped_rows,
    "A merge takes only episodes .* 'ur5'": other_robot,
    "newer robotrial": newer_format,
    "neither a run nor a dataset": lambda small, played: None,
    "is a dataset of the blocks world, and .* is not": lambda small, played: plain_dataset("other", [1], "a"),
    "name the dataset that it was made from": lambda small, played: robotrial.export(small, "other"),
    "draw it with: robotrial render .* --image-size 64x36": lambda small, played: filmed(small, "other"),
    "is lean, and lacks the blocks' poses": lambda small, played: record("other", *played["small"], lean=True),
    "the action that led to it": partial(without, "action.is_valid"),
    "cannot be made absolute without action.joint_target": partial(without, "action.joint_target"),
    "current_damping is 13 wide in .* and missing in": partial(without, "observation.state.current_damping"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_be_merged_is_refused_and_leaves_nothing(small, played, message):
    REFUSALS[message](small, played)
    with pytest.raises(robotrial.InputError, match=message):
        robotrial.merge(small, "other", output_dir="merged")
    assert not Path("merged").exists()


def test_unlike_videos_robots_and_widths_are_refused(small):
    with pytest.raises(robotrial.InputError, match=r"is 64x36 in .* and 128x72 in .*--image-size 64x36"):
        robotrial.merge(filmed(small, "narrow"), filmed(small, "wide", scale=2), output_dir="merged")
    next(Path("wide").glob("videos/*/*/*.mp4")).unlink()
    with pytest.raises(robotrial.InputError, match=r"\.mp4 is missing"):
        robotrial.merge("wide", output_dir="merged")

    toy = plain_dataset("toy", [1], "a")
    with pytest.raises(robotrial.InputError, match="differ in the robot: 'toy' against 'arm'"):
        robotrial.merge(toy, plain_dataset("arm", [1], "a", robot="arm"), output_dir="merged")
    with pytest.raises(robotrial.InputError, match=r"observation\.state is 2 wide in .* and 3 wide in"):
        robotrial.merge(toy, plain_dataset("wider", [1], "a", width=3), output_dir="merged")


def test_bad_flags_are_refused(small):
    Path("taken").mkdir()
    Path("taken/notes.txt").write_text("mine")
    for flags, message in {
        "--output-dir taken": "not an empty folder",
        f"--output-dir {small}/inner": "lies within the dataset",
        "--output-dir merged --max-frames 5": "the first episode alone has",
    }.items():
        ended = call(f"merge {small} {flags}")
        assert (ended.status, message in ended.err) == (2, True), ended.err
    assert call("merge --output-dir merged").status == 2
    assert [path.name for path in Path().rglob("*")] == ["taken", "notes.txt"]


def test_a_stopped_merge_leaves_no_dataset(small, monkeypatch):
    def interrupt(self, description):
        assert not list(Path("merged").rglob("info.json"))  # So neither does a merge that is killed here.
        raise KeyboardInterrupt

    monkeypatch.setattr(merging.DatasetFiles, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        robotrial.merge(small, small, output_dir="merged")
    assert not Path("merged").exists()


@pytest.mark.parametrize("column", ["robotrial_scene", POSE + "block_yellow", "observation.state.table_friction"])
def test_no_default_stands_in_for_a_column_that_was_removed_from_our_dataset(large, column):
    (path,) = layout.data_files(Path(shutil.copytree(large, "edited")))
    pq.write_table(pq.read_table(path).drop_columns([column]), path)
    with pytest.raises(robotrial.InputError, match=f"{column} has been removed"):
        episodes_of("edited")

    edit_info("edited", lambda info: info["features"].pop(column))
    with pytest.raises(robotrial.InputError, match=f"{column} has been removed"):
        robotrial.merge(large, "edited", output_dir="merged")
