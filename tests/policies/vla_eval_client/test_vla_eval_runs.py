"""Whole runs against vla-eval's own server loop."""

import shlex
import sys

import numpy as np
import pytest
from support.commands import call, hashes, read_json
from support.environments import TESTS
from support.toy import TOY
from support.vla_eval_servers import PATIENCE_S, seek, serving, spec, stand_in

import robotrial
from robotrial import BaseObsTransform, BasePolicy

pytestmark = pytest.mark.xdist_group("vla-eval")

QUICK = {"task": TOY, "num_episodes": 6, "videos": "none", "num_workers": 1, "num_envs": 4}


class Seeker(BasePolicy):
    """The stand-in's model, behind our own server."""

    batched = False

    def infer(self, obs):
        chunk = seek({"states": obs["offset"].astype(np.float32)}, None)
        return {"actions": chunk}


class Renaming(BaseObsTransform):
    def transform(self, obs):
        return {"states": obs["offset"]}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "run"
    robotrial.run(**QUICK, policy=Seeker(), output_dir=folder)
    return hashes(folder)


def test_a_started_server_gives_the_trajectories_of_our_own(expected, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    serve = shlex.quote(f"{shlex.quote(sys.executable)} -m support.vla_eval_servers {{port}}")
    ended = call(
        f"run --task {TOY} --num-episodes 6 --num-workers 1 --num-envs 3 --unbatched --videos none --output-dir out "
        f"--serve {serve} --policy vla-eval://127.0.0.1:{{port}}"
    )
    assert ended.status == 0, ended.err
    assert hashes("out") == expected
    assert read_json("out/summary.json")["success_rate"] == 1


def test_the_server_learns_of_each_episode_and_the_results_of_each_parameter(expected):
    params = {"send_state": True, "max_episode_steps": 3, "success_mode": "truncation", "seed": 5, "wind": [1]}
    model = stand_in(seek, params, chunk_size=2)
    with serving(model) as url:
        result = robotrial.run(**QUICK, policy=url, output_dir="out", save_first_batch_data=True)
        assert all(model.ended.acquire(timeout=PATIENCE_S) for _ in range(6))
    assert hashes("out") == expected

    records = list(result.records())
    starts = model.payloads("start")
    assert [start["task"] for start in starts] == [{"name": TOY}] * 6
    assert len({start["recording"]["eid"] for start in starts}) == 6
    assert len({session for _, session, _ in model.events}) == 4
    outcomes = sorted((end["steps"], end["metrics"]["success"]) for end in model.payloads("end"))
    assert outcomes == sorted((record["episode_len"], record["success"]) for record in records)

    notes = " ".join(read_json("out/summary.json")["notes"])
    for words in (
        "Applied as it asks: send_state=true.",
        "max_episode_steps=3, which is not applied. The run's trials last at most 300 steps.",
        "--episode-length-s 0.3.",
        "--episode-end horizon",
        "--seed 5",
        "wind=[1], which is not applied",
        "(reproducible)",
    ):
        assert words in notes


def test_a_failed_call_restarts_its_trials_on_record_under_the_same_episode_ids():
    faults = [RuntimeError("out of memory")]

    def predict(observation, context):
        if context.step == 2 and faults:
            raise faults.pop()
        return seek(observation, context)

    model = stand_in(predict, {"send_state": True}, chunk_size=2)
    with serving(model) as url:
        result = robotrial.run(**QUICK, policy=url, obs_transform=f"{__name__}:Renaming", output_dir="out")

    restarted = [record for record in result.records() if record["attempts"] == 2]
    assert len(restarted) == 4
    assert all(record["in_doubt"] and record["success"] for record in restarted)
    assert "out of memory" in restarted[0]["earlier_attempts"][0]["reason"]
    episode_ids = [start["recording"]["eid"] for start in model.payloads("start")]
    assert (len(episode_ids), len(set(episode_ids))) == (10, 6)
    assert "The server asks for send_state=true, which is left to the --obs-transform." in result.notes


def test_a_model_for_another_robot_stops_the_run_before_it_is_asked():
    arm = spec(position="POSITION_DELTA", rotation="ROTATION_AA", gripper="GRIPPER_CLOSE_POS")
    model = stand_in(seek, actions=arm)
    with serving(model) as url:
        ended = call(f"run --task {TOY} --num-episodes 1 --policy {url} --output-dir out")
    assert ended.status == 2
    assert "actions have 7 numbers, and this world takes 2" in " ".join(ended.err.split())
    assert model.events == []
