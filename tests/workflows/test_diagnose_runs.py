import sqlite3
from contextlib import closing

import pytest
from support.commands import call, hashes, read_json
from support.faulty_levels import Still, planted

import robotrial
from robotrial.results.store import FILE_NAME

HIGH = "support.faulty_levels:WrongBlock"
LOW = "support.faulty_levels:Dropping"
SMALL = {"problem": "stack2", "num_episodes": 1, "num_workers": 1, "videos": "none"}


def test_planted_faults_are_blamed_and_the_command_goes_on(tmp_path):
    line = f"diagnose --problem stack2 --num-episodes 8 --episode-length-s 15 --policy {LOW} --high-level {HIGH}"
    line += f" --num-workers 1 --budget 12 --output-dir {tmp_path}"
    ended = call(line)
    assert ended.status == 0, ended.err
    found = read_json(tmp_path / "diagnosis.json")
    assert [trial["blame"] for trial in found["trials"]] == [planted(index) for index in range(8)]
    assert found["verdict"].startswith("Of 6 failures, 2 fall on the high level, 2 on the low level, and 2 on both")
    assert found["verdict"] in ended.out
    assert [trial["moment"]["repeats"] for trial in found["trials"] if trial["moment"]].count(True) >= 4
    assert found["shares"]["high"]["ci95"] == pytest.approx([0.0968, 0.7000], abs=1e-3)

    before = hashes(tmp_path / "low_oracle")
    written = (tmp_path / "as_is/summary.json").stat().st_mtime_ns
    with closing(sqlite3.connect(tmp_path / "low_oracle" / FILE_NAME)) as store, store:  # As after an interruption.
        store.executescript("DELETE FROM trials WHERE id = 7; DELETE FROM rollouts WHERE id = 7")
    assert call(line).status == call(f"diagnose {tmp_path}").status == 0
    assert hashes(tmp_path / "low_oracle") == before
    assert (tmp_path / "as_is/summary.json").stat().st_mtime_ns == written
    assert read_json(tmp_path / "diagnosis.json") == found

    changed = call(f"{line} --seed 1")
    assert changed.status == 2
    assert "--seed was 0 and is now 1" in changed.err


def test_a_run_of_a_two_level_server_is_diagnosed_with_its_own_model(tmp_path):
    flags = {"async_hl": True, "episode_end": "ll_done", "episode_length_s": 15}
    robotrial.run(policy=Still(), output_dir=tmp_path, **flags, **SMALL)
    with pytest.raises(robotrial.InputError, match="another policy"):
        robotrial.diagnose(tmp_path, policy=Still("second"))
    result = robotrial.diagnose(tmp_path, policy=Still(), budget=2)
    assert [case.blame for case in result.trials] == ["both"]
    assert result.trials[0].moment.repeats
    assert result.runs["as_is"].folder == tmp_path
    assert {run.protocol_sha256 for run in result.runs.values()} == {robotrial.load(tmp_path).protocol_sha256}
    assert [run.header.args["async_hl"] for run in result.runs.values()] == [True, True, False, False]


def test_a_flat_policy_has_one_arm_and_no_level_to_blame(tmp_path):
    result = robotrial.diagnose(policy="zero", episode_length_s=0.2, output_dir=tmp_path, budget=0, **SMALL)
    assert list(result.runs) == ["as_is"]
    assert [case.blame for case in result.trials] == ["policy"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(robotrial.InputError, match="neither empty nor"):
        robotrial.diagnose(policy="oracle", output_dir=tmp_path, **SMALL)
    assert (tmp_path / "report.html").read_text() == "mine"
