import multiprocessing
import os
import pickle
import time
from pathlib import Path

import pytest
from support.chaos import measure_patience
from support.commands import call, hashes
from support.policy_servers import PATIENCE_S
from support.toy import SEEKER, TOY

from robotrial import RunConfig
from robotrial.runner import watchdog
from robotrial.runner.messages import Progress
from robotrial.runner.worker_channel import WorkerChannel

RUN = "run --num-episodes 2 --num-workers 1"


def test_a_worker_that_hangs_in_its_policy_or_while_drawing_is_replaced():
    assert call(f"{RUN} --task {TOY} --policy {SEEKER} --videos none --output-dir undisturbed").status == 0
    Path("hang_in_policy").touch()
    Path("hang_in_drawing").touch()
    ended = call(
        f"{RUN} --task support.chaos_parts:Hanging --policy support.chaos_parts:HangingSeeker --videos all "
        f"--worker-timeout-s {measure_patience()} --output-dir out"
    )
    assert ended.status == 0
    assert "trials again: The worker made no progress" in ended.err
    assert "videos again: The worker made no progress" in ended.err
    assert hashes("out") == hashes("undisturbed")
    assert len(list(Path("out/videos").glob("*.mp4"))) == 2


def test_the_loss_of_a_worker_is_told_also_before_it_has_any_trial(monkeypatch):
    die_once = "lambda: (os.remove(__file__), os.kill(os.getpid(), 9))"
    Path("sitecustomize.py").write_text(f"import os; os.register_at_fork(after_in_child={die_once})")
    monkeypatch.syspath_prepend(Path.cwd())
    ended = call(f"{RUN} --task {TOY} --policy {SEEKER} --videos none --output-dir out")
    assert ended.status == 0
    assert "A worker was lost while it had no trials: The worker died (Killed)" in ended.err


def test_a_worker_that_freezes_in_mid_message_blocks_nothing():
    ours, theirs = multiprocessing.Pipe()
    channel = WorkerChannel(ours)
    theirs.send("whole")
    os.write(theirs.fileno(), b"\0\0\1\0" + pickle.dumps("half"))
    channel.send(bytes(20_000_000))
    assert channel.poll(PATIENCE_S)
    assert channel.recv() == "whole"
    assert not channel.poll(0.05)
    channel.close()


def test_a_worker_s_last_message_comes_before_its_end():
    ours, theirs = multiprocessing.Pipe()
    channel = WorkerChannel(ours)
    theirs.send("last")
    theirs.close()
    assert channel.recv() == "last"
    with pytest.raises(EOFError):
        channel.recv()
    channel.close()


class ScriptedPool:
    """Worker 0 waits for an answer, 1 works, and 2 is silent."""

    size = 3
    waiting = {0}
    now = 0.0

    def __init__(self):
        self.killed = []
        self.outbox = []

    def receive(self, timeout_s):
        self.now += timeout_s
        while self.outbox:
            yield 1, self.outbox.pop()

    def kill(self, number, reason):
        self.killed.append(number)


def test_only_silence_at_work_counts_and_progress_is_reported_once_a_second(monkeypatch):
    pool = ScriptedPool()
    sent = []
    monkeypatch.setattr(time, "monotonic", lambda: pool.now)
    dog = watchdog.Watchdog(pool, RunConfig(worker_timeout_s=10))
    heartbeat = watchdog.Heartbeat(sent.append)
    for seconds in (1, 3600):  # The job was suspended.
        assert not list(dog.receive(seconds))
    assert not pool.killed
    for _ in range(40):
        before = len(sent)
        heartbeat.beat()
        pool.outbox += sent[before:]
        assert not list(dog.receive(0.25))
    assert (pool.killed, sent) == ([2], [Progress()] * 10)
