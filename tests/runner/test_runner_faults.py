"""Real workers, servers and signals: whatever happens, every trial ends once and no process stays."""

import os
import re
import shlex
import signal
import threading
from pathlib import Path

import psutil
import pytest
from support.commands import ROBOTRIAL, call, hashes, read_json, started
from support.toy import BAD, SEEKER, TOY, Faulty, Seeker

import robotrial
from robotrial import PolicyServer, RobotrialError

RUN = f"run --task {TOY} --num-episodes 8 --policy-seed 2,1 --videos none --output-dir out --num-envs 2"
SERVE = "--serve " + shlex.quote(f"sleep 600 & {ROBOTRIAL} serve --policy {SEEKER} --port {{port}}")
OPTIONS = {"task": TOY, "num_episodes": 8, "policy_seed": (1, 2), "videos": "none", "output_dir": "out"}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    robotrial.run(**OPTIONS | {"output_dir": folder}, policy=SEEKER, num_envs=1)
    found = hashes(folder)
    assert list(found) == [(index, seed) for index in range(8) for seed in (1, 2)]
    assert len(set(found.values())) == 16
    return found


def held():
    return [int(path.name.partition("_")[2]) for path in Path().glob("held_*")]


def stalled(command):
    command.wait_for(lambda: held() and robotrial.load("out").success.n)


def out_of_memory(actions, rows):
    raise MemoryError("too large")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_stopped_run_leaves_no_process_and_resumes_to_the_same_trajectories(number, expected, monkeypatch):
    Path("hold").touch()
    with started(f"{RUN} --num-workers 2 {SERVE}") as command:
        stalled(command)
        assert "sleep" in [process.name() for process in command.family()]
        assert "Another command is writing" in call("resume out").err
        command.signal(number)
        ended = command.end()
    assert 0 < robotrial.load("out").n_unfinished < 16
    if number != signal.SIGKILL:
        assert ended.status == 1
        assert "robotrial resume out" in ended.out
        assert "Traceback" not in ended.err
        assert read_json("out/summary.json")["stop_reason"] == "The run was interrupted."
        assert hashes("out").items() < expected.items()
    Path("hold").unlink()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with started("resume ../out --num-workers 1 --num-envs 5") as command:
        assert command.end().status == 0
    assert hashes("../out") == expected
    assert read_json("../out/summary.json")["stop_reason"] is None


def test_the_trials_of_a_dead_worker_are_run_again(expected):
    Path("hold").touch()
    with started(f"{RUN} --policy {SEEKER}") as command:
        stalled(command)
        os.kill(held()[0], signal.SIGKILL)
        Path("hold").unlink()
        ended = command.end()
    assert ended.status == 0
    assert "The worker died" in ended.err
    assert hashes("out") == expected


def test_the_workers_die_with_their_fork_server_and_others_finish_the_run(expected):
    Path("hold").touch()
    with started(f"{RUN} --num-workers 2 --policy {SEEKER}") as command:
        stalled(command)
        fork_server = psutil.Process(held()[0]).parent()
        assert fork_server.ppid() == command.process.pid
        fork_server.kill()
        Path("hold").unlink()
        ended = command.end()
    assert ended.status == 0
    assert "The worker died (Killed)" in ended.err
    assert hashes("out") == expected


def test_bad_input_leaves_no_process_and_no_folder():
    before = set(psutil.Process().children(recursive=True))
    assert call(f"{RUN} --policy nowhere:Policy").status == 2
    assert set(psutil.Process().children(recursive=True)) <= before
    assert not Path("out").exists()


def test_an_episode_that_always_crashes_its_worker_is_the_only_error(expected):
    result = robotrial.run(**OPTIONS | {"task": "support.toy:Crashing", "policy_seed": 1}, policy=SEEKER)
    assert hashes("out") == {(index, 1): None if index == BAD else expected[index, 1] for index in range(8)}
    (message,) = result.errors
    assert "The worker died (Killed" in message
    assert (result.success.n, result.bounds) == (7, (7 / 8, 1))


def test_a_server_that_stays_dead_stops_the_run():
    Path("hold").touch()
    with started(f"serve --policy {SEEKER} --port 0") as server:
        url = re.search(r"ws://\S+", server.process.stdout.readline())[0]
        impatient = RUN.replace(TOY, "support.toy:Impatient")
        with started(f"{impatient} --num-workers 1 --policy {url}") as command:
            stalled(command)
            server.signal(signal.SIGKILL)
            server.end()
            Path("hold").unlink()
            ended = command.end()
    assert ended.status == 1
    assert "Cannot reach the policy server" in ended.err
    assert "robotrial resume out" in ended.out
    assert robotrial.load("out").n_errors == 0


def test_the_end_of_the_runs_own_server_stops_it_and_resume_starts_another(expected):
    Path("hold").touch()
    with started(f"{RUN} --num-workers 1 {SERVE}") as command:
        stalled(command)
        for process in command.family():
            if "serve" in process.cmdline():
                process.kill()
        ended = command.end()
    Path("hold").unlink()
    assert ended.status == 1
    assert "The command of --serve has ended" in ended.err
    assert "server.log" in ended.err
    summary = read_json("out/summary.json")
    assert (summary["n_errors"], summary["n_unfinished"] > 0) == (0, True)

    with PolicyServer(Seeker("b"), port=0) as server:
        refused = call(f"resume out --policy {server.url}")
    assert refused.status == 2
    assert "checkpoint was a and is now b" in refused.err
    with started("resume out") as command:  # The refused address has not taken the place of --serve.
        assert command.end().status == 0
    assert hashes("out") == expected


def test_a_server_that_fails_to_start_is_quoted_and_its_folder_can_be_used_again():
    ended = call(f"{RUN} --serve 'echo no weights for {{port}}; exit 3'")
    assert ended.status == 1
    assert "no weights for" in ended.err
    assert "status 3" in ended.err
    before = set(psutil.Process().children(recursive=True))
    ended = call(f"{RUN} --serve 'sleep 600 # {{port}}' --serve-timeout-s 0.3")
    assert "--serve-timeout-s" in ended.err
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_call_that_times_out_once_is_made_again(expected):
    hung = threading.Event()

    def hang_once(actions, rows):
        if not hung.is_set():
            hung.set()
            threading.Event().wait(2.3)

    result = robotrial.run(**OPTIONS, policy=Faulty(hang_once), num_workers=1, policy_timeout_s=2)
    assert "did not answer within 2 s" in Path("out/workers/worker_00_seed_0/worker.log").read_text()
    assert result.complete
    assert hashes("out") == expected


def test_errors_stay_until_they_are_retried(expected):
    result = robotrial.run(**OPTIONS, policy=Faulty(out_of_memory), num_workers=1)
    assert result.errors == {"The policy server reported MemoryError: too large": 2}
    assert call("resume out").status == 1
    assert robotrial.resume("out", policy=Faulty(out_of_memory, ()), retry_errors=True).complete
    assert hashes("out") == expected


def test_a_policy_that_always_raises_stops_the_run_and_costs_no_trial():
    with pytest.raises(RobotrialError, match=r"No trial gets through.*too large"):
        robotrial.run(**OPTIONS, policy=Faulty(out_of_memory, range(8)), num_workers=1)
    assert robotrial.load("out").n_unfinished == 16


def test_resumes_get_past_many_episodes_that_always_fail():
    policy = Faulty(out_of_memory, range(1, 8))
    with pytest.raises(RobotrialError, match="No trial gets through"):
        robotrial.run(**OPTIONS, policy=policy, num_workers=1)
    for _ in range(4):
        try:
            result = robotrial.resume("out", policy=policy)
            break
        except RobotrialError:
            result = robotrial.load("out")
    assert (result.success.n, result.n_errors, result.n_unfinished) == (2, 14, 0)


def test_a_world_that_cannot_be_built_stops_the_run():
    ended = call("run --task support.toy:Unbuildable --policy zero --num-workers 1")
    assert ended.status == 1
    assert "could not start" in ended.err
    assert "RuntimeError: no licence" in ended.err


def test_a_late_episode_that_cannot_be_read_is_an_error_of_its_own():
    Path("unreadable_257").touch()
    result = robotrial.run(task=TOY, policy="zero", num_episodes=260, episode_length_s=0.1, videos="none")
    assert (result.success.n, result.errors) == (259, {"Episode 257 is damaged.": 1})


def test_a_video_that_fails_costs_no_result_and_resume_draws_it():
    Path("no_paint").touch()
    ended = call(f"run --task {TOY} --policy {SEEKER} --num-episodes 3 --videos all --output-dir out")
    assert ended.status == 0
    assert "out of paint" in ended.err
    Path("no_paint").unlink()
    assert len(robotrial.resume("out").videos) == 3
