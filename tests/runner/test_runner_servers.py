import os
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, call, hashes, started
from support.toy import SEEKER, TOY, Seeker

import robotrial

SERVE = f"echo $CUDA_VISIBLE_DEVICES > server_{{port}}; {ROBOTRIAL} serve {SEEKER} --port {{port}}"
RUN = f"run --task {TOY} --num-episodes 8 --videos none --serve '{SERVE}' --output-dir out"


@pytest.fixture
def _two_cards(monkeypatch):
    """With 50 and 30 GiB free."""
    lines = "case $1 in *free) echo 'GPU-a, 51200\nGPU-b, 30720';; *) echo '0, GPU-a, Card\n1, GPU-b, Card';; esac"
    Path("nvidia-smi").write_text(f"#!/bin/sh\n{lines}\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def cards_seen():
    return sorted(path.read_text().strip() for path in Path().glob("server_*"))


@pytest.mark.usefixtures("_two_cards")
def test_each_worker_gets_a_server_on_its_card():
    with started(f"{RUN} --gpus 0,1,0 --server-per-worker --server-memory-gb 20") as command:
        assert command.end().status == 0
    assert cards_seen() == ["GPU-a", "GPU-a", "GPU-b"]
    assert len(list(Path("out/workers").glob("worker_0?_seed_0/server.log"))) == 3
    logs = "".join(path.read_text() for path in Path("out/workers").glob("*/worker.log"))
    assert logs.count("seed 0: success") == 8


@pytest.mark.usefixtures("_two_cards")
def test_servers_that_do_not_fit_are_refused_before_anything_starts():
    with started(f"{RUN} --gpus 0,1,0,1 --server-per-worker --server-memory-gb 20") as command:
        ended = command.end()
    assert (ended.status, cards_seen(), Path("out").exists()) == (2, [], False)
    assert "GPU 1 has 30.0 GB free, and its servers need 2 x 20 GB" in ended.err


def test_the_server_flags_need_serve():
    assert "Add --serve" in call(f"run --task {TOY} --policy zero --server-memory-gb 20").err


def test_replicas_share_the_load_and_change_nothing():
    class Counting(Seeker):
        calls = 0

        def infer(self, obs):
            self.calls += 1
            return super().infer(obs)

    policies = [Counting(), Counting()]
    options = {"task": TOY, "num_episodes": 200, "num_envs": 1, "videos": "none"}
    with robotrial.PolicyServer(policies[0], port=0) as one, robotrial.PolicyServer(policies[1], port=0) as two:
        robotrial.run(policy=f"{one.url},{two.url}", num_workers=2, output_dir="two", **options)
        assert min(policy.calls for policy in policies) > 0
        robotrial.run(policy=one.url, num_workers=1, output_dir="one", **options)
    assert hashes("one") == hashes("two")


def test_replicas_must_serve_one_checkpoint():
    with robotrial.PolicyServer(Seeker("a"), port=0) as one, robotrial.PolicyServer(Seeker("b"), port=0) as two:
        ended = call(f"run --task {TOY} --policy {one.url},{two.url}")
    assert (ended.status, "checkpoint was a and is now b" in ended.err) == (2, True)
