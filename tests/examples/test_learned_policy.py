"""The tutorial's network, in the environment that has torch."""

import json
import shlex
import subprocess

import pytest
from support.commands import call
from support.environments import ROOT, python_of

import robotrial


@pytest.fixture
def python(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return str(python_of("torch"))


def evaluate(python, arguments, **options):
    serve = [python, "-m", "robotrial", "serve", "examples.learned_policy.policy:LearnedPolicy"]
    command = shlex.join([*serve, "--policy-args", json.dumps(arguments)]) + " --port {port}"
    return robotrial.run(problem="stack2", seed=1, num_episodes=1, serve=command, videos="none", **options)


def test_the_shipped_weights_stack_two_blocks_from_pixels(python):
    assert evaluate(python, {}, episode_length_s=12).success.rate == 1


def test_it_trains_on_generated_demonstrations_and_serves_the_result(python):
    assert call("generate --problem stack2 --num-episodes 1 --image-size 128x128 --output-dir demos").status == 0
    train = "-m examples.learned_policy.train demos --steps 30 --batch-size 4 --output new.pt"
    said = subprocess.run([python, *train.split()], stdout=subprocess.PIPE, text=True, check=True).stdout
    first, last = (float(line.split()[-1]) for line in said.splitlines())
    assert last < first
    result = evaluate(python, {"checkpoint": "new.pt"}, episode_length_s=0.3)
    assert result.complete
    assert result.header.policy_metadata["checkpoint"] == "new.pt"
