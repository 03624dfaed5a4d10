"""`robotrial export`, and what the real readers of LeRobot v2.1 make of its output."""

import errno
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from release.pinned import Release
from support.commands import call, read_json
from support.datasets import CAMERAS, plain_frame, write_dataset
from support.environments import TESTS, python_of

import robotrial
from robotrial.datasets import exporting, layout, writer
from robotrial.datasets.episode_statistics import measure_episodes, state_figures
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.datasets.modality import describe_modalities
from robotrial.datasets.statistics import Statistics
from robotrial.helpers.video import encode_cameras
from robotrial.worlds.blocks.episodes.dataset import DatasetSource

pytestmark = pytest.mark.xdist_group("export")

FRONT = "observation.images.camera:front_camera"
POINT = "goal.position"
"""The one column that an export changes: NaN becomes zero."""
FIGURES = ("min", "max", "mean", "std")
RUN = "--policy random --policy-seed 1 --episode-length-s 0.48 --num-workers 1 --videos none"
STEPS = 12
FIRST_RELEASE = Release("8b7c1f7")
RELEASED = ("dataset", "served/lerobot_dataset", "gym_seeded/lerobot_dataset", "collected/lerobot_dataset")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Three trials with different blocks, in two data files. A frame's colour tells its episode, step and camera."""
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "_STATE_BYTES_PER_FILE", 5000)
        ended = call(f"run --problem mix --episode-indices 3,4,5 {RUN} --output-dir {folder}")
    assert ended.status == 0, ended.err
    assert len(layout.data_files(folder / layout.IN_RUN)) == 2

    for index in (3, 4, 5):
        images = [{camera: plain_frame(camera, index, step) for camera in CAMERAS} for step in range(STEPS + 1)]
        for camera, clip in encode_cameras(images, 25).items():
            path = folder / layout.RENDERS / layout.clip_path("64x36", index, 1, camera)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(clip)
    assert robotrial.render(folder, image_size="64x36").dataset
    return folder


@pytest.fixture
def source(run):
    return Path(shutil.copytree(run / layout.IN_RUN, "source"))


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def files_of(root):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def pooled(figures_by_episode):
    """The figures of all rows, from those of each episode, by the law of total variance."""
    weights = [figures["count"][0] for figures in figures_by_episode]
    lowest, highest, means, deviations = (np.array([one[name] for one in figures_by_episode]) for name in FIGURES)
    mean = np.average(means, axis=0, weights=weights)
    variance = np.average(deviations**2 + (means - mean) ** 2, axis=0, weights=weights)
    return {"min": lowest.min(axis=0), "max": highest.max(axis=0), "mean": mean, "std": np.sqrt(variance)}


def assert_same_figures(found, expected, name=""):
    for figure in FIGURES:
        np.testing.assert_allclose(found[figure], expected[figure], rtol=1e-6, atol=1e-6, err_msg=f"{name} {figure}")


def assert_is_copy(output, source):
    rows = pq.read_table(layout.data_files(source))
    parts = [pq.read_table(path) for path in layout.data_files(output)]
    assert [set(part["episode_index"].to_pylist()) for part in parts] == [{index} for index in range(len(parts))]
    assert pa.concat_tables(parts).schema == rows.schema
    expected = rows.to_pydict()
    for name in expected:
        if name.startswith(POINT):
            expected[name] = np.nan_to_num(expected[name], posinf=0).tolist()
    np.testing.assert_equal(pa.concat_tables(parts).to_pydict(), expected)

    listed = pq.read_table(layout.episode_list_files(source)).to_pylist()
    for entry, original in zip(lines_of(output / "meta/episodes.jsonl"), listed, strict=True):
        assert entry.items() <= original.items()
        assert {"episode_index", "tasks", "length", "trial/trajectory_sha256"} <= entry.keys()
    assert lines_of(output / "meta/tasks.jsonl") == pq.read_table(source / "meta/tasks.parquet").to_pylist()

    copy, original = (LeRobotDataset(root, bool) for root in (output, source))
    for index in original.episodes:
        assert copy.videos(index).keys() == original.videos(index).keys()
        for camera, clip in original.videos(index).items():
            assert Path(copy.videos(index)[camera].path).read_bytes() == Path(clip.path).read_bytes()

    by_episode = lines_of(output / "meta/episodes_stats.jsonl")
    overall = read_json(output / layout.STATS)
    for name, figures in read_json(source / layout.STATS).items():
        assert_same_figures(pooled([line["stats"][name] for line in by_episode]), figures, name)
        del figures["count"]
        assert overall[name] == figures


def test_an_export_has_the_rows_videos_tasks_and_statistics_of_the_source(run, monkeypatch):
    before = files_of(run)
    monkeypatch.setattr(layout, "CHUNK_SIZE", 2)
    ended = call(f"export {run} new/out --format v2.1")
    assert (ended.status, ended.err) == (0, "")
    assert "Episodes: 3. Frames: 39. Cameras: 2." in ended.out

    output = Path("new/out")
    assert_is_copy(output, run / layout.IN_RUN)
    assert files_of(run) == before
    assert sorted(path.name for path in output.iterdir()) == ["data", "meta", "videos"]
    assert (output / f"videos/chunk-001/{FRONT}/episode_000002.mp4").stat().st_nlink == 1

    info = read_json(output / layout.INFO)
    assert (info["codebase_version"], info["total_videos"], info["total_chunks"]) == ("v2.1", 6, 2)
    provenance = read_json(output / layout.PROVENANCE)
    assert (provenance["format"], provenance["format_version"]) == ("robotrial export", 1)
    assert provenance["source"] == read_json(run / layout.IN_RUN / layout.PROVENANCE)


def test_gr00t_is_told_the_groups_the_cameras_and_the_prompt(run):
    robotrial.export(run, "out")
    modality = read_json("out/meta/modality.json")
    assert modality["state"] == {"panda_joint": {"start": 0, "end": 7}, "finger_joint": {"start": 7, "end": 8}}
    assert modality["action"] == {"panda_joint": {"start": 0, "end": 7}, "gripper": {"start": 7, "end": 8}}
    assert modality["video"]["front_camera"] == {"original_key": FRONT}
    assert modality["annotation"]["human.task_description"] == {"original_key": "task_index"}
    assert {len(values) for values in read_json("out/meta/stats.json")["action"].values()} == {8}


@pytest.mark.parametrize("names", [None, ["x1", "y1", "x2"], ["0", "1", "2"], ["x"]])
def test_components_without_telling_names_are_one_group(names):
    features = {"action": {"dtype": "float32", "shape": [3], "names": names}}
    assert describe_modalities(features)["action"] == {"all": {"start": 0, "end": 3}}


def test_an_export_is_a_run_s_episodes_and_render_leaves_it_as_it_is(run):
    Path("out").mkdir()
    robotrial.export(run / layout.IN_RUN, "out")
    ended = call("run --dataset-path out --replay --num-workers 1 --videos none --output-dir again")
    assert ended.status == 0, ended.err
    digests = [record["episode_sha256"] for record in read_json("again/eval_episodes.json")]
    original = DatasetSource(run / layout.IN_RUN, replay=True)
    assert digests == [original.load(index).digest() for index in range(3)]

    for index in range(3):
        shutil.copytree(run / "renders/64x36/episode_000003_seed_1", f"out/renders/64x36/episode_00000{index}_seed_0")
    before = files_of("out/meta") | files_of("out/videos")
    assert robotrial.render("out", image_size="64x36").dataset is None
    assert files_of("out/meta") | files_of("out/videos") == before


def test_the_datasets_of_the_first_release_are_exported_with_a_warning(tmp_path):
    FIRST_RELEASE.unpack(tmp_path)
    for number, name in enumerate(RELEASED):
        ended = call(f"export {name} out_{number}")
        assert (ended.status, "format version 1" in ended.err) == (0, True), ended.err
        assert ("no camera videos" in ended.err) != Path(name, "videos").exists()
        assert_is_copy(Path(f"out_{number}"), Path(name))


@pytest.mark.parametrize("seed", range(20))
def test_the_figures_of_episodes_pool_to_those_of_the_dataset_whatever_is_missing(seed):
    rng = np.random.default_rng(seed)
    episodes = []
    overall = Statistics()
    for length in rng.integers(1, 9, rng.integers(1, 6)):
        values = rng.normal(5, 2, (length, 4)).astype(np.float32)
        values[rng.random(values.shape) < rng.choice([0, 0.5, 1], 4)] = np.nan
        overall.add(values)
        episodes.append(values)

    expected = overall.to_json()
    true_deviation = expected["std"]
    expected["std"] = np.maximum(expected["std"], rng.choice([0, 3], 4)).tolist()  # A world's floor.
    lengths = np.array([len(values) for values in episodes])
    stated = state_figures(measure_episodes(np.concatenate(episodes), lengths), expected, true_deviation)
    figures = []
    for episode, length in enumerate(lengths):
        figures.append({name: values[episode] for name, values in stated.items()} | {"count": [length]})
    assert_same_figures(pooled(figures), expected)


def cut_rows(root):
    path = layout.data_files(root)[-1]
    pq.write_table(pq.read_table(path).slice(1), path)


def rewrite(name, change):
    def damage(root):
        (root / name).write_text(change((root / name).read_text()))

    return damage


LAST_VIDEO = f"videos/{FRONT}/chunk-000/file-002.mp4"
SHORT_VIDEO = {"front_camera": plain_frame("front_camera", 0, 0)}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda root: (root / LAST_VIDEO).unlink(), r"Cannot read .*file-002\.mp4"),
        (lambda root: os.truncate(root / LAST_VIDEO, 100), r"Cannot read .*file-002\.mp4"),
        (lambda root: (root / LAST_VIDEO).write_bytes(*encode_cameras([SHORT_VIDEO], 25).values()), "has 1 frames"),
        (lambda root: layout.data_files(root)[-1].unlink(), r"Cannot read .*file-001\.parquet"),
        (cut_rows, "Episode 2 .* has 12 rows"),
        (lambda root: layout.episode_list_files(root)[-1].unlink(), "does not list the episodes 0 to 2"),
        (lambda root: (root / "meta/tasks.parquet").unlink(), r"Cannot read .*tasks\.parquet"),
        (rewrite(layout.INFO, lambda text: text.replace('"dtype"', '"type"')), "meta is damaged"),
        (rewrite(layout.INFO, lambda text: text.replace(FRONT, "../../front")), "outside the dataset"),
        (rewrite(layout.STATS, lambda text: text[:50]), r"stats\.json is not valid JSON"),
        (rewrite(layout.PROVENANCE, lambda text: '{"robotrial_version": "9", "format_version": 99}'), "newer"),
    ],
)
def test_a_damaged_dataset_is_named_and_leaves_no_output(source, damage, words):
    damage(source)
    with pytest.raises(robotrial.InputError, match=words):
        robotrial.export(source, "out")
    assert not Path("out").exists()


def test_bad_input_is_refused_and_no_file_is_touched(source):
    robotrial.export(source, "exported")
    write_dataset("foreign")
    for name in ("mine/data/notes.txt", "file", "killed/.partial/half", "bare/run.sqlite"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    before = files_of(".")

    refusals = {
        "nowhere out": "neither a run nor a dataset",
        "bare out": "--save-lerobot",
        "foreign out": "Name a dataset that robotrial wrote",
        "exported out": "is an export already",
        "source mine": "not an empty folder",
        "source file": "not an empty folder",
        "source file/out": "Cannot write",
        "source killed": "under way or was killed",
        "source source/videos/out": "within the dataset",
        "source out --format v1": "v2.1",
    }
    for arguments, words in refusals.items():
        ended = call(f"export {arguments}")
        assert (ended.status, words in ended.err) == (2, True), ended.err
    with pytest.raises(robotrial.InputError, match="Unknown format"):
        robotrial.export(source, "out", format="v1")
    assert files_of(".") == before


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def add_own_file():
    Path("out/data").mkdir()
    Path("out/data/notes.txt").write_text("mine")


@pytest.mark.parametrize(
    ("event", "words", "left"),
    [
        (fill_disk, "No space left", []),
        (lambda: layout.write_json(Path("source", layout.INFO), {}), "written anew during the export", []),
        (add_own_file, "Other files have appeared", ["out/data/notes.txt"]),
    ],
)
def test_an_export_that_is_disturbed_does_not_appear(source, monkeypatch, event, words, left):
    monkeypatch.setattr(exporting, "describe_modalities", lambda features: event() or {})
    with pytest.raises(robotrial.InputError, match=words):
        robotrial.export(source, "out")
    assert list(map(str, files_of("out"))) == left


def in_lerobot(*arguments, before=()):
    """Run Python in the lerobot environment, offline, with these folders before its own packages."""
    python = python_of("lerobot")

    # torchcodec, the decoder that openpi uses, needs FFmpeg's libraries under their plain names. PyAV has them.
    [bundled] = python.parents[1].glob("lib/*/site-packages/av.libs")
    links = Path("ffmpeg").absolute()
    if not links.exists():
        links.mkdir()
        for library in [*bundled.glob("libav*"), *bundled.glob("libsw*")]:
            (links / re.sub(r"-\w+(\.so\.\d+).*", r"\1", library.name)).symlink_to(library)

    variables = {
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_OFFLINE": "1",
        "HF_HOME": str(Path("cache").absolute()),
        "LD_LIBRARY_PATH": f"{links}:{bundled}",
        "PYTHONPATH": os.pathsep.join(map(str, before)),
    }
    ended = subprocess.run([python, "-P", *arguments], env=os.environ | variables, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def assert_read_alike(found_path, expected_path):
    found = np.load(found_path)
    expected = np.load(expected_path)
    assert set(found) == set(expected)
    for key, values in expected.items():
        if key.startswith(POINT):
            np.testing.assert_array_equal(found[key], np.nan_to_num(values, posinf=0), strict=True)
        elif key.startswith("stats/"):
            np.testing.assert_allclose(found[key], values, rtol=1e-6, atol=1e-6, err_msg=key)
        else:
            np.testing.assert_array_equal(found[key], values, err_msg=key, strict=True)


@pytest.mark.slow
def test_the_old_lerobot_and_the_new_one_s_converter_read_what_the_new_one_reads_from_the_source(source, tmp_path):
    FIRST_RELEASE.unpack(tmp_path / "released")
    sources = [source, *(Path("released", name) for name in RELEASED)]
    exports = [robotrial.export(root, f"out_{number}").folder for number, root in enumerate(sources)]
    reader = TESTS / "support/lerobot_rows.py"
    in_lerobot(reader, *sources)
    assert len(np.unique(np.load("source.npz")[FRONT], axis=0)) == 3 * (STEPS + 1)

    in_lerobot(reader, *exports, before=python_of("old-lerobot").parents[1].glob("lib/*/site-packages"))
    for root, export in zip(sources, exports, strict=True):
        assert_read_alike(f"{export}.npz", f"{root}.npz")

    converter = "lerobot.scripts.convert_dataset_v21_to_v30"
    in_lerobot("-m", converter, "--repo-id=local/ours", f"--root={exports[0]}", "--push-to-hub=false")
    assert read_json(exports[0] / layout.INFO)["codebase_version"] == "v3.0"
    in_lerobot(reader, exports[0])
    assert_read_alike(f"{exports[0]}.npz", "source.npz")
