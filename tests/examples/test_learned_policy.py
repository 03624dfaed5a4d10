"""The learned policy example, in the environment that has torch."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.environments import ROOT, python_of

import robotrial


@pytest.fixture
def python(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return str(python_of("torch"))


def serving(python, arguments):
    """Return the `--serve` command for the learned policy with these arguments."""
    serve = [python, "-m", "robotrial", "serve", "examples.learned_policy.policy:LearnedPolicy"]
    return shlex.join([*serve, "--policy-args", json.dumps(arguments)]) + " --port {port}"


def test_the_shipped_weights_stack_two_blocks_from_pixels(python):
    """As in the learned policy example, one environment holds both the simulator and the network."""
    options = "--problem stack2 --seed 1 --num-episodes 1 --episode-length-s 12 --videos none --output-dir out"
    subprocess.run([python, "-m", "robotrial", "run", *options.split(), "--serve", serving(python, {})], check=True)
    assert [record["success"] for record in read_json("out/eval_episodes.json")] == [1]


@pytest.mark.slow
def test_it_trains_on_generated_demonstrations_and_serves_the_result(python):
    assert call("generate --problem stack2 --num-episodes 1 --image-size 128x128 --output-dir demos").status == 0
    train = "-m examples.learned_policy.train demos --steps 30 --batch-size 4 --output new.pt"
    output = subprocess.run([python, *train.split()], stdout=subprocess.PIPE, text=True, check=True).stdout
    first, last = (float(line.split()[-1]) for line in output.splitlines())
    assert last < first
    serve = serving(python, {"checkpoint": "new.pt"})
    result = robotrial.run(problem="stack2", num_episodes=1, episode_length_s=0.3, serve=serve, videos="none")
    assert result.complete
    assert result.header.policy_metadata["checkpoint"] == "new.pt"


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_loop_ends_in_a_table_with_a_control_of_as_many_frames(python, tmp_path):
    sizes = {"DEMOS": "1", "STEPS": "2", "SEARCH_SCENES": "1", "TEST_SCENES": "1", "BATCH": "2"}
    path = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    command = ["sh", ROOT / "examples/learned_policy/loop.sh", tmp_path]
    ended = subprocess.run(command, env=os.environ | sizes | {"PATH": path}, stdout=subprocess.PIPE, text=True)
    assert ended.returncode == 0

    table = [line.split("|")[1].strip() for line in ended.stdout.splitlines() if line.startswith("| ")]
    assert table[-3:] == ["before", "after", "control"]

    baseline, after, control = (
        read_json(tmp_path / name / "meta/info.json") for name in ("baseline", "with_recoveries", "with_ordinary")
    )
    assert after["total_episodes"] == baseline["total_episodes"] + 1
    assert baseline["total_frames"] <= control["total_frames"] <= after["total_frames"]
