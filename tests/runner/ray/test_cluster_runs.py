"""Runs on one real cluster: a head and a second node, with one core each."""

import signal
import socket
from dataclasses import replace
from pathlib import Path

import av
import pytest
from support import cluster as clusters
from support.commands import call, hashes, read_json, started, wait_for
from support.toy import SEEKER, TOY, Seeker

import robotrial
from robotrial import InputError, PolicyServer, RunConfig
from robotrial.workflows.series import open_series

OWN_TASK = """
import os, time
from pathlib import Path
from support.toy import Toy

TEST = Path({folder!r})

class Held(Toy):
    def on_reset(self, episode):
        self._resets += 1
        print("sees", sorted(os.listdir()), "GPU", repr(os.environ.get("CUDA_VISIBLE_DEVICES")))
        while self._resets == 3 and (TEST / "hold").exists():
            (TEST / f"held_{{os.getpid()}}").touch()
            time.sleep(0.1)
"""
SIZE = "--num-episodes 16 --num-envs 2 --videos none --no-save-lerobot"
HELD = f"run --task own_task:Held --policy {SEEKER} {SIZE}"


@pytest.fixture(scope="module")
def shared_cluster():
    with clusters.cluster() as made:
        made.add_node()
        yield made


@pytest.fixture
def cluster(shared_cluster, tmp_path):
    Path("own_task.py").write_text(OWN_TASK.format(folder=str(tmp_path)))
    yield shared_cluster
    wait_for(lambda: not shared_cluster.workers(), 60)


@pytest.fixture(scope="module")
def local_hashes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    assert call(f"run --task {TOY} --policy {SEEKER} {SIZE} --output-dir {folder}").status == 0
    return hashes(folder)


def held():
    return len(list(Path().glob("held_*")))


def logs(folder):
    return [path.read_text() for path in sorted(Path(folder).glob("workers/*/worker.log"))]


def test_two_nodes_give_the_hashes_and_videos_of_a_local_run(cluster):
    line = "run --problem stack2 --policy oracle --num-episodes 2 --episode-length-s 0.5 --no-save-lerobot"
    assert call(f"{line} --videos none --num-workers 1 --output-dir local").status == 0
    ended = call(f"{line} --videos all --video-height 18 --ray-address {cluster.address} --output-dir ray")
    assert ended.status == 0, ended.err
    assert hashes("ray") == hashes("local")
    assert len(logs("ray")) == 2
    assert "Episode 1, seed 0" in "".join(logs("ray"))
    videos = list(Path("ray").rglob("*.mp4"))
    assert len(videos) == 2
    with av.open(videos[0]) as video:
        assert next(video.decode(video=0)).to_ndarray(format="rgb24").std() > 1


def test_the_nodes_play_the_tasks_of_a_benchmark(cluster):
    Path("two.toml").write_text(f'task = "{TOY}"\n[tasks]\nnear.max_steps = 6\nfar = {{ seed = 1, max_steps = 9 }}')
    command = f"run --task two.toml --policy {SEEKER} {SIZE}"
    assert call(f"{command} --output-dir local").status == 0
    with started(f"{command} --output-dir spread --ray-address {cluster.address}") as spread:
        assert spread.end().status == 0
    assert hashes("spread") == hashes("local")


def test_a_series_keeps_its_actors_from_call_to_call(cluster, local_hashes):
    config = RunConfig(task=TOY, policy=SEEKER, num_episodes=16, num_workers=1, ray_address=cluster.address)
    with open_series(config, Path("series")) as series:
        series.finish([replace(config, output_dir=Path(name)) for name in ("a", "b")])
        series.finish([replace(config, output_dir=Path("c"))])
    assert [hashes(name) for name in "abc"] == [local_hashes] * 3
    assert [log.count("Started on") for log in logs("series")] == [1]


def test_nodes_that_leave_and_join_change_nothing(cluster, local_hashes):
    Path("hold").touch()
    with started(f"{HELD} --ray-address {cluster.address} --output-dir run") as command:
        command.wait_for(lambda: held() == 2)
        cluster.kill_node(cluster.nodes[1])
        new = [cluster.add_node(cpus=2), cluster.add_node()]  # A node loads this policy once, whatever its cores.
        command.wait_for(lambda: held() == 4)  # One worker more than the run began with.
        assert sum(len(cluster.workers(node)) for node in new) == 4
        Path("hold").unlink()
        ended = command.end()
    assert ended.status == 0, ended.err
    assert "Ray lost the worker" in ended.err
    assert hashes("run") == local_hashes
    assert all("sees ['own_task.py', 'py.typed']" in log.replace("'__pycache__', ", "") for log in logs("run"))


def test_a_killed_coordinator_leaves_no_actor_and_resumes_without_ray(cluster, local_hashes):
    Path("hold").touch()
    with started(f"{HELD} --ray-address {cluster.address} --num-workers 1 --output-dir run") as command:
        command.wait_for(held)
        assert cluster.workers()
        command.signal(signal.SIGKILL)
        wait_for(lambda: not cluster.workers(), 60)
    Path("hold").unlink()
    assert call("resume run --ray-address none").status == 0
    assert hashes("run") == local_hashes
    assert read_json("run/eval_results.json")["args"]["ray_address"] is None


def test_a_run_without_room_says_so_and_starts_when_a_gpu_joins(cluster, local_hashes, monkeypatch):
    from robotrial.runner.ray import pool as ray_pool

    said = []
    warn = ray_pool.logger.warning

    def add_a_card(text, *values):
        warn(text, *values)
        said.append(cluster.add_node(cpus=2, gpus=1))

    monkeypatch.setattr(ray_pool, "PATIENCE_S", 0)
    monkeypatch.setattr(ray_pool.logger, "warning", add_a_card)
    with PolicyServer(Seeker(), port=0) as one, PolicyServer(Seeker(), port=0) as other:
        ended = call(
            f"run --task own_task:Held --policy {one.url},{other.url} {SIZE} --save-first-batch-data "
            f"--ray-address {cluster.address} --ray-worker-gpus 0.5 --output-dir run"
        )
    cluster.kill_node(*said)
    assert ended.status == 0, ended.err
    assert "needs 1 CPU and 0.5 GPU" in " ".join(ended.err.split())
    assert hashes("run") == local_hashes
    assert "GPU '0'" in "".join(logs("run"))
    assert list(Path("run").rglob("*.np[yz]"))


def test_a_policy_object_is_refused_when_workers_are_elsewhere(cluster, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "login")
    with pytest.raises(InputError, match=r"cannot reach ws://127.*ws://login:PORT"):
        robotrial.run(task=TOY, policy=Seeker(), num_episodes=1, ray_address=cluster.address, ray_worker_gpus=0)


def test_an_absent_cluster_is_named(cluster):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ended = call(f"{HELD} --ray-address 127.0.0.1:{unused.getsockname()[1]}")
    assert ended.status == 1
    assert "Cannot join the Ray cluster" in ended.err
