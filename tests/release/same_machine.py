"""Holds this clone against each release, installed on this machine, bit for bit. It needs the git history.

./dev test -n0 tests/release/same_machine.py
"""

import json
import shlex
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from release import cases, scenes
from release.installing import Installation
from release.observing import read_run
from release.pinned import SCHEDULING, WORDING, assert_compared_under_a_note, losses, releases
from support.commands import ROBOTRIAL, call, hashes, read_json
from support.environments import ROOT
from support.robocasa_runs import succeed

CONTROL_MODES = [
    "arm_joint_gripper_binary",
    "arm_relative_joint_gripper_binary",
    "arm_relative_joint_target_gripper_binary",
    "arm_raw_relative_joint_gripper_binary",
    "arm_relative_joint_no_gripper",
]
RANDOM = "--problem stack3 --num-episodes 2 --episode-length-s 2 --policy random --policy-seed 1,2 --collision off"
RUNS = {
    **{problem: f"--problem {problem} --num-episodes 4 --seed 7 --policy oracle" for problem in scenes.PROBLEMS},
    **{mode: f"{RANDOM} --control-mode {mode}" for mode in CONTROL_MODES},
    "seed_stride": f"{RANDOM} --seed-stride 1000",
    "latency": (
        f"--problem stack3 --num-episodes 2 --episode-length-s 3 --high-level {cases.CODE}:SteppingPointer "
        f"--policy {cases.CODE}:CommandFollower --hl-update-interval-ms 400 "
        "--hl-update-interval-jitter-ms 120 --estimated-hl-inference-time-ms 80"
    ),
    "captured_set": "--episode-set captured --policy oracle",
    "dataset": "--dataset-path dataset --policy oracle",
    "pictures": f"--problem mix --num-episodes 1 --episode-length-s 0.4 --policy {cases.CODE}:PixelFollower",
}
ONE_WORKER = f"--num-workers 1 {cases.NO_EXTRAS}"


@pytest.fixture(params=releases(), ids=lambda release: release.commit)
def installed(request, tmp_path):
    request.param.unpack(tmp_path)
    return Installation(request.param.commit, ROOT / ".venvs" / f"release-{request.param.commit}")


def run_both(installed, line, old="old", new="new"):
    installed.run(f"robotrial {line} --output-dir {old}", Path.cwd())
    ended = call(f"{line} --output-dir {new}")
    assert ended.status == 0, ended.err


def assert_same_bits(old, new):
    pinned, now = read_run(old), read_run(new)
    assert pinned["rollouts"]
    assert losses(pinned["rollouts"], now["rollouts"]) == []
    records = [read_json(f"{folder}/eval_episodes.json") for folder in (old, new)]
    assert losses(*records, unpinned=[*SCHEDULING, *WORDING]) == []
    assert_compared_under_a_note(old, new)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_the_same_bits(installed, name):
    run_both(installed, f"run {RUNS[name]} {ONE_WORKER}")
    assert_same_bits("old", "new")


def test_every_sensor_gives_the_same_bits(installed):
    installed.run("release.scenes old.npz", Path.cwd())
    now = scenes.all_observations()
    with np.load("old.npz") as pinned:
        for name, array in pinned.items():
            np.testing.assert_array_equal(now[name], array, err_msg=name)


def test_demonstrations_have_the_same_rows(installed):
    run_both(installed, "generate --problem mix --num-episodes 3 --num-workers 1 --no-cameras")
    old, new = (pq.read_table(f"{folder}/data/chunk-000/file-000.parquet") for folder in ("old", "new"))
    # Format 2 has other closing rows, absolute targets in `action`, and absent blocks under the floor.
    old, new = (table.filter(table["action.is_valid"]).to_pydict() for table in (old, new))
    assert new["action.relative_joint_target"] == [action[:7] for action in old.pop("action")]
    for column, cells in old.items():
        if ".object_pose." in column:
            cells = [[0.0, 0.0, -10.0, 1.0, 0.0, 0.0, 0.0] if np.isnan(pose[0]) else pose for pose in cells]
        assert json.dumps(new[column]) == json.dumps(cells), column  # NaN equals NaN.


def test_long_lists_of_episodes_still_compare(installed):
    """Past the first 256 episodes, the protocol hashes a source in another way."""
    options = "--policy zero --episode-length-s 0.04 --num-workers 1 --videos none"
    run_both(installed, f"run --problem stack2 --num-episodes 260 {options}")
    assert_same_bits("old", "new")
    options += " --no-save-lerobot --no-verify-scene"
    run_both(installed, f"run --dataset-path old/lerobot_dataset {options}", "old_rerun", "new_rerun")
    assert_same_bits("old_rerun", "new_rerun")


def test_servers_and_clients_of_both_work_together(installed):
    options = f"--problem stack2 --num-episodes 2 --episode-length-s 0.4 --image-size 160x90 {ONE_WORKER}"
    serve = f"serve {cases.CODE}:PixelFollower --port {{port}}"
    old_server = f"{shlex.quote(str(installed.python()))} -m robotrial {serve}"
    new_server = f"{ROBOTRIAL} {serve}"
    installed.run(f"robotrial run {options} --serve {shlex.quote(new_server)} --output-dir old", Path.cwd())
    old_server = f"PYTHONPATH={shlex.quote(str(ROOT / 'tests'))} {old_server}"
    ended = call(f"run {options} --serve {shlex.quote(old_server)} --output-dir new")
    assert ended.status == 0, ended.err
    assert_same_bits("old", "new")


def test_a_collected_set_replays_bit_for_bit(installed):
    Path("collected").rename("stored")
    assets = installed.write_assets(Path.cwd())
    installed.run_in_kitchen(f"robotrial collect {cases.COLLECTION} --output-dir collected", Path.cwd(), assets)
    succeed(f"robotrial collect {cases.COLLECTION} --stepping stock --output-dir collected_again", assets)
    assert_same_bits("collected", "collected_again")
    assert read_json("collected_again/summary.json")["breakdown"] == read_json("collected/summary.json")["breakdown"]

    replay = f"robotrial run --replay-state-root collected {cases.KITCHEN_POLICY}"
    installed.run_in_kitchen(f"{replay} --output-dir old", Path.cwd(), assets)
    succeed(f"{replay} --output-dir new", assets)
    assert hashes("new") == hashes("collected")
    assert_same_bits("old", "new")
