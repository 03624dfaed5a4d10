"""What a release has stored opens whole: every record and key, in Python, in the report and in a comparison."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from release import cases
from release.observing import describe_array, printed_json, read_rollouts, read_run
from release.pinned import WORDING, key_paths, losses, result_files
from support.commands import call, read_json

import robotrial
from robotrial.core.protocol import corrected_since
from robotrial.datasets.attaching import trials_of
from robotrial.datasets.layout import clip_path
from robotrial.worlds.blocks.recordings.states import RecordedStates


@pytest.mark.parametrize("name", cases.RUNS)
def test_a_run_reads_as_it_did(release, name):
    pinned = read_json(f"as_read/{name}.json")
    assert pinned["records"]
    assert losses(pinned, read_run(name), WORDING) == []


@pytest.mark.parametrize("name", cases.RUNS)
def test_a_run_gets_a_report(release, name):
    page = Path(name, "report.html")
    page.unlink(missing_ok=True)
    assert call(f"report {name}").status == 0
    pinned = read_json(f"as_read/{name}.json")["summary"]
    assert f"{pinned['success_rate']:.1%}" in page.read_text()
    assert pinned["protocol_sha256"][:12] in page.read_text()


@pytest.mark.parametrize("name", ["finished", "two_level", "gym_nan", "own_world"])
def test_a_finished_run_writes_its_files_again(release, name):
    pinned = result_files(name)
    for file_name in ("summary.json", "eval_episodes.json", "eval_results.json", "episodes.jsonl"):
        Path(name, file_name).unlink()
    robotrial.resume(name, videos="none")
    unpinned = [*WORDING, "output_dir", "videos", "timing", "elapsed_seconds"]
    written = result_files(name)
    for path in [path for path in pinned if path.startswith("lerobot_dataset/")]:
        # The dataset is written in today's format, which keeps every column.
        assert key_paths(pinned.pop(path)) <= key_paths(written[path])
    assert losses(pinned, written, unpinned) == []


@pytest.mark.parametrize("name", cases.COMPARISONS)
def test_runs_compare_as_they_did(release, name):
    pinned = read_json(f"compare_{name}.json")
    comparison = printed_json(f"compare {cases.COMPARISONS[name]} --json --html page.html")
    # Where missing trials withhold the verdict, no number of episodes would settle it.
    unpinned = [*WORDING, "needed"] if name == "unfinished" else WORDING
    assert losses(pinned | {"verdict": comparison["verdict"]}, comparison, unpinned) == []
    assert pinned["runs"][1]["name"] in Path("page.html").read_text()


def test_a_diagnosis_reads_as_it_did(release):
    path = Path("diagnosis/diagnosis.json")
    pinned = read_json(path)
    path.write_text(json.dumps({key: pinned[key] for key in ("format_version", "folders")}))
    assert call("diagnose diagnosis").status == 0
    diagnosis = read_json(path)
    assert losses(pinned | {"verdict": diagnosis["verdict"]}, diagnosis, WORDING) == []
    assert pinned["trials"][0]["blame"] == "high"
    for rule in corrected_since(read_json("two_level/summary.json")["protocol"]):
        assert any(rule in note for note in diagnosis["notes"])


def test_failures_are_captured_as_they_were(release):
    robotrial.capture("finished", output_dir="again")
    pinned, again = (read_json(f"{folder}/episode_set.json") for folder in ("captured", "again"))
    assert len(pinned["states"]) == 2
    assert losses(pinned, again, unpinned=["run"]) == []


def test_a_captured_set_is_evaluated_from_its_states(release):
    options = f"--policy zero --episode-length-s 0.04 --num-workers 1 {cases.NO_EXTRAS}"
    assert call(f"run --episode-set captured {options} --output-dir new").status == 0
    pinned = [state["episode"] for state in read_json("captured/episode_set.json")["states"]]
    assert losses(pinned, [rollout.episode for rollout in read_rollouts("new")]) == []


def read_saved_episode(folder):
    with np.load(folder / "states.npz") as file:
        arrays = {name: describe_array(file[name]) for name in file if name != "format_version"}
    model = gzip.decompress((folder / "model.xml.gz").read_bytes())
    return arrays | {"model": model, "meta": read_json(folder / "ep_meta.json")}


def test_a_collected_set_keeps_its_episodes_when_it_is_sliced(release):
    assert robotrial.slice_set("collected", "sliced", objects=()) == [0, 1]
    for episode in ("episode_000000", "episode_000001"):
        pinned, copied = (read_saved_episode(Path(folder, episode)) for folder in ("collected/episodes", "sliced"))
        assert any(name.startswith("robotrial/") for name in pinned)
        assert losses(pinned, copied) == []


def test_a_dataset_is_verified_and_replayed(release):
    ended = call(f"run --dataset-path dataset --replay --num-workers 1 {cases.NO_EXTRAS} --output-dir replay")
    assert ended.status == 0, ended.err
    verification = read_json("replay/scene_verification.json")
    assert (verification["ok"], verification["num_soft_failures"]) == (True, 0)
    assert key_paths(read_json("verification/scene_verification.json")) <= key_paths(verification)
    (record,) = read_json("replay/eval_episodes.json")
    assert (record["success"], record["replay_first_divergence_step"]) == (True, None)
    if release.bits_repeat_here:
        assert record["replay_joint_pos_error_max"] == 0


def test_a_dataset_gets_cameras_and_keeps_its_format(release):
    root = Path("finished/lerobot_dataset").rename("alone")
    rows = (root / "data/chunk-000/file-000.parquet").read_bytes()
    for index, seed in trials_of(root):  # Clips that exist are not drawn again, which saves minutes.
        clip = root / "renders" / clip_path("160x90", index, seed, "front_camera")
        clip.parent.mkdir(parents=True)
        shutil.copy("dataset/videos/observation.images.camera:front_camera/chunk-000/file-000.mp4", clip)

    assert robotrial.render(root, cameras=["front_camera"], image_size="160x90").dataset == root.absolute()
    assert (root / "data/chunk-000/file-000.parquet").read_bytes() == rows
    assert read_json(root / "meta/provenance.json")["format_version"] == 1
    episode, states = RecordedStates(root).load(0)
    (pinned, *_) = read_rollouts("finished")
    assert len(episode.blocks) == len(pinned.episode["blocks"])
    np.testing.assert_array_equal(states[:, 7:], pinned.states[:, 7 : states.shape[1]])


def test_a_resume_says_that_it_upgrades_the_dataset(release):
    path = "finished/lerobot_dataset/data/chunk-000/file-000.parquet"
    old = pq.read_table(path).to_pydict()
    assert "written again in format 2" in call("resume finished --videos none").err
    new = pq.read_table(path).to_pydict()
    valid = np.array(old["action.is_valid"])
    assert np.array_equal(np.array(new["action.relative_joint_target"])[valid], np.array(old["action"])[valid, :7])
    assert np.array_equal(np.array(new["action"])[valid, :7], np.array(old["action.joint_target"])[valid])
    assert "written again" not in call("resume finished --videos none").err
