"""The search for failures over the first observations of a Gymnasium environment."""

import numpy as np
import pytest
from support.commands import call, read_json
from support.gym_runs import ENVS

import robotrial


def test_the_search_finds_the_targets_at_which_a_policy_object_gives_up():
    class Timid(robotrial.BasePolicy):
        def infer(self, obs):
            position, target = np.hsplit(obs["observation"], 2)
            return {"actions": (5 * (target - position) * (target[:, 1:] < 0.85))[None]}

    options = {"num_episodes": 4, "num_workers": 1, "videos": "none", "axes": "none", "output_dir": "out"}
    found = robotrial.stress(task=f"{ENVS}:Reach-v0", policy=Timid(), search=50, **options).policies[0].search
    assert found.factors == ("observation[2]", "observation[3]")
    (condition,) = found.confirmed.region.conditions
    assert (condition.factor.name, condition.high) == ("observation[3]", None)
    assert condition.low == pytest.approx(0.85, abs=0.03)
    assert found.commands["run"].endswith("test.toml --policy POLICY")
    assert "generate" not in found.commands

    flags = f"--policy {ENVS}:Seeker --num-episodes 3 --num-workers 1 --videos none --output-dir again"
    assert call(f"run --config out/search/test.toml {flags}").status == 0
    assert all(record["reset_seed"] >= 1_000_000 for record in read_json("again/eval_episodes.json"))
