import os
from pathlib import Path

import numpy as np
import pytest
from support.commands import call, hashes, read_json, started
from support.toy import SEEKER, TOY, Faulty, Seeker

import robotrial
from robotrial import InputError, RunConfig
from robotrial.runner import machine
from robotrial.runner.pool import choose_size


def test_a_policy_object_is_evaluated_like_its_class():
    result = robotrial.run(task=TOY, policy=Seeker(), num_episodes=6, num_workers=2, videos="none")
    other = robotrial.run(RunConfig(task=TOY, policy=SEEKER), num_episodes=6, videos="none")
    assert (result.success.count, result.complete, result.notes) == (6, True, [])
    assert result.header.name == "Seeker on toy"
    assert result.folder.parent.name == "runs"
    assert hashes(result.folder) == hashes(other.folder)
    assert list(result.records()) == read_json(result.folder / "eval_episodes.json")
    assert robotrial.load(result.folder).success == result.success


def test_a_world_that_breaks_down_is_an_error_of_that_trial():
    policy = Faulty(lambda actions, rows: np.copyto(actions, -1, where=rows[:, None]))
    result = robotrial.run(task=TOY, policy=policy, num_episodes=5, collision="off", num_workers=1, videos="none")
    assert (result.success.count, result.errors) == (4, {"The point left the table.": 1})


def test_a_change_of_protocol_is_refused_and_changes_nothing():
    robotrial.run(task=TOY, policy="zero", num_episodes=1, videos="none", output_dir="out")
    before = robotrial.load("out").header
    for flag in ("--episode-length-s 5", "--collision off", "--policy random", "--policy-seed 4", "--seed 1"):
        ended = call(f"resume out {flag}")
        assert ended.status == 2
        assert f"{flag.split()[0]} was" in ended.err
    for switch, change in (("other_world", "world.version was 1 and is now 2"), ("other_scenes", "episodes.sha256")):
        Path(switch).touch()
        with pytest.raises(InputError, match=change):
            robotrial.resume("out")
        Path(switch).unlink()
    with pytest.raises(InputError, match="stays in its folder"):
        robotrial.resume("out", output_dir="other")
    assert robotrial.load("out").header == before
    Path("out").rename("moved")
    assert robotrial.resume("moved", num_envs=3, output_dir="moved").complete
    assert read_json("moved/summary.json")["config"]["output_dir"] == str(Path("moved").absolute())


def test_workers_take_the_gpus_in_turn(monkeypatch):
    Path("nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-a, Card'\necho '1, GPU-b, Card'\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    run = "run --task support.toy:Placed --policy zero --num-episodes 3 --videos none --num-workers 3"
    with started(f"{run} --gpus 1,0") as command:
        assert command.end().status == 0
    assert sorted(path.read_text() for path in Path().glob("gpu_*")) == ["", "GPU-a", "GPU-b", "GPU-b"]
    with started(f"{run} --gpus 2") as command:
        assert "The GPUs here are 0 to 1" in command.end().err


@pytest.mark.parametrize(
    ("options", "trials", "size"),
    [
        ({"policy": "oracle"}, 4800, (32, 50)),
        ({"policy": "oracle"}, 3, (3, 1)),
        ({"policy": "ws://127.0.0.1:1"}, 100, (32, 4)),
        ({"policy": SEEKER}, 100, (1, 50)),
        ({"policy": "oracle", "physics": "gpu"}, 24576, (6, 2048)),
        ({"policy": "oracle", "physics": "gpu"}, 5000, (5, 1000)),
        ({"policy": "oracle", "physics": "gpu"}, 500, (1, 500)),
        ({"policy": "oracle", "gpus": "2,3,2"}, 4500, (3, 50)),
        ({"policy": "oracle", "num_workers": 2, "num_envs": 7}, 100, (2, 7)),
    ],
)
def test_the_number_of_workers_and_environments(options, trials, size, monkeypatch):
    monkeypatch.setattr(machine, "room_for_workers", lambda: 32)
    assert choose_size(RunConfig(**options), trials) == size
