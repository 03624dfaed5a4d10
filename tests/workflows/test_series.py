"""Many runs from one queue: each folder is that of a run on its own, whatever happens on the way."""

import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, call, hashes, read_json
from support.mixed_toys import ANY_WIDTH, WIDE
from support.series_toys import FARTHER
from support.toy import BAD, SEEKER, TOY

import robotrial
from robotrial import InputError, RunConfig
from robotrial.workflows.series import open_series

TOYS = "support.series_toys"
LEVELS = (0, 0.5, 1, 2.4)
"""At the last one, some scenes are left out."""
SHARED = RunConfig(task=TOY, policy=SEEKER, num_episodes=6, num_workers=1, videos="none", save_lerobot=False)
KILLED_SERIES = f"""
import os, sys
from pathlib import Path
from test_series import SHARED, finish, replace

Path("victim").write_text(f"{{os.getpid()}} {{sys.argv[1]}}")
finish(replace(SHARED, policy="{TOYS}:Fatal", num_envs=4))
"""


def runs_of(config, levels=LEVELS, parent="series"):
    return [replace(config, vary=f"{FARTHER}={level}", output_dir=Path(parent, str(level))) for level in levels]


def finish(config, levels=LEVELS, **options):
    with open_series(config, Path("series")) as series:
        return series.finish(runs_of(config, levels), **options)


def lines(name):
    return Path(name).read_text().splitlines()


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if path.parts[0] != "workers"}


def records_without_slots(result):
    return [record | {"sim_env_idx": None, "episode_idx_for_sim_env": None} for record in result.records()]


def all_hashes(parent, levels=LEVELS):
    return [hashes(Path(parent, str(level))) for level in levels]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    parent = tmp_path_factory.mktemp("undisturbed")
    with open_series(SHARED, parent) as series:
        series.finish(runs_of(SHARED, parent=parent))
    return all_hashes(parent)


@pytest.mark.parametrize(
    "options",
    [
        {"policy_seed": (0, 1), "videos": "sample", "save_lerobot": True, "num_workers": 2},
        {"policy": f"{TOYS}:SeededById"},
        {"policy": f"{TOYS}:RememberingById"},
        {"task": f"{TOY},{WIDE}", "policy": ANY_WIDTH},
    ],
    ids=["all files", "seeded by id", "remembering by id", "mix"],
)
def test_each_folder_is_that_of_a_run_alone(options):
    config = replace(SHARED, **options)
    *_, in_series = finish(config)
    alone = robotrial.run(runs_of(config, parent="alone")[-1])

    assert 0 < in_series.n_left_out < in_series.header.num_trials
    assert records_without_slots(in_series) == records_without_slots(alone)
    assert files_in(in_series.folder) == files_in(alone.folder)
    args = in_series.header.args | {"output_dir": alone.header.args["output_dir"]}
    assert replace(in_series.header, args=args, created=alone.header.created) == alone.header


def test_one_model_and_one_world_serve_all_calls_and_runs_share_batches(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    serve = f"{ROBOTRIAL} serve {TOYS}:Logged --port {{port}}"
    config = replace(SHARED, task=f"{TOYS}:Counted", policy=None, serve=serve, overlap=False)
    with open_series(config, Path("series")) as series:
        assert not Path("models").exists()
        results = series.finish(runs_of(config))
        assert len(lines("sources")) == 1
        other_episodes = replace(config, num_episodes=None, episode_indices="7,9", output_dir=Path("later"))
        (later,) = series.finish([other_episodes], notes=["These were chosen."])

    assert (len(lines("models")), len(lines("worlds"))) == (1, 1)
    assert max(len(batch.split()) for batch in lines("batches")) > config.num_episodes
    assert (later.header.episode_indices, later.success.count) == ([7, 9], 2)
    assert "These were chosen." in later.notes
    assert later.header.policy_metadata == results[0].header.policy_metadata
    assert (later.header.args["serve"], later.header.args["policy"]) == (serve, None)
    assert all(result.timing["trials"] > 0 for result in [*results, later])

    written = Path("series/1/summary.json").stat().st_mtime_ns
    assert [result.success for result in finish(config)] == [result.success for result in results]
    assert len(lines("models")) == 1
    assert Path("series/1/summary.json").stat().st_mtime_ns == written

    with pytest.raises(InputError, match="checkpoint was a and is now b"):
        finish(replace(config, serve=f"""{serve} --policy-args '{{"checkpoint": "b"}}'"""))


def test_new_runs_refuse_another_model_than_the_complete_ones_had():
    config = replace(SHARED, policy=f"{TOYS}:Logged")
    finish(config, [0])
    Path("checkpoint").write_text("b")
    with open_series(config, Path("series")) as series:
        series.finish(runs_of(config, [0]))
        with pytest.raises(InputError, match="checkpoint was a and is now b"):
            series.finish(runs_of(config, [1]))
    assert robotrial.load("series/1").success.n == 0

    with pytest.raises(InputError, match=r"series/0 holds an earlier run\. --seed was 0 and is now 1"):
        finish(replace(config, seed=1))


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_series_goes_on_to_the_same_result(name, undisturbed):
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    stopped = subprocess.run(
        [sys.executable, "-c", KILLED_SERIES, name], env=os.environ | {"PYTHONPATH": path}, capture_output=True
    )
    assert stopped.returncode == -signal.Signals[name], stopped.stderr
    if name == "SIGINT":
        assert read_json("series/2.4/summary.json")["stop_reason"] == "The run was interrupted."

    assert call("resume series/2.4").status == 0
    results = finish(replace(SHARED, policy=f"{TOYS}:Fatal", num_envs=4))
    assert all_hashes("series") == undisturbed
    assert sum(result.n_restarted for result in results) > 0
    assert {read_json(result.folder / "summary.json")["stop_reason"] for result in results} == {None}


def test_a_lost_workers_trials_start_again_in_their_own_runs(undisturbed):
    Path("victim").write_text("worker SIGKILL")
    results = finish(replace(SHARED, policy=f"{TOYS}:Fatal", num_envs=8))
    assert all_hashes("series") == undisturbed
    assert sum(result.n_restarted > 0 for result in results) > 1


def test_errors_stay_in_their_runs_and_can_be_retried():
    results = finish(replace(SHARED, task="support.toy:Unstable", policy="zero", episode_length_s=1), [0, 1])
    again = finish(RunConfig(**results[0].header.args), [0, 1], retry_errors=True)
    for result in again:
        (error,) = [record for record in result.records() if record["error"]]
        assert (error["episode_index"], error["attempts"]) == (BAD, 2)


def test_more_runs_than_files_may_be_open():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    open_now = len(list(Path("/dev/fd").iterdir()))
    num_runs = open_now // 2 + 20
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * open_now + 80, limits[1]))
    try:
        results = finish(replace(SHARED, num_episodes=1), [number / 1000 for number in range(num_runs)])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [result.success.count for result in results] == [1] * num_runs


def test_chosen_videos_are_drawn_later_without_a_model():
    config = replace(SHARED, policy=f"{TOYS}:Logged")
    plain, varied = finish(config, [0, 1])
    with open_series(config, Path("series")) as series:
        series.draw({plain.folder: [(2, 0)], varied.folder: [(2, 0), (4, 0)]})

    assert [len(result.videos) for result in (plain, varied)] == [1, 2]
    assert read_json("series/1/eval_episodes.json")[4]["video_path"] == "videos/episode_000004_seed_0.mp4"
    assert len(lines("models")) == 1
