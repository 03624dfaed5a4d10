"""A comparison names every setting in which its runs differ."""

import json
from pathlib import Path

import numpy as np
from support.commands import call
from support.toy import SEEKER, TOY, Seeker

import robotrial
from robotrial.comparison.settings import settings_of

OPTIONS = {"task": TOY, "num_episodes": 4, "episode_length_s": 2, "videos": "none", "num_workers": 1}


class AsksForOneStep(Seeker):
    @property
    def metadata(self):
        return {"action_horizon": 1}


class BothLevels(robotrial.BasePolicy):
    """It holds still, and as a high level says done."""

    reproducible = True

    @property
    def metadata(self):
        return {"obs_mode": "state", "hl_policy_class": "BothLevels"}

    def infer(self, obs):
        rows = len(obs["__step__"])
        return {"actions": np.zeros((1, rows, 8)), "hl_model_text": ["done"] * rows}


def test_the_action_horizon_is_named_whoever_sets_it():
    robotrial.run(policy=SEEKER, action_horizon=2, output_dir="long", **OPTIONS)
    robotrial.run(policy=SEEKER, action_horizon=1, num_envs=3, output_dir="short", **OPTIONS)
    robotrial.run(policy=AsksForOneStep, output_dir="asked", **OPTIONS)

    comparison = robotrial.compare(["long", "short"])
    assert comparison.to_json()["settings"] == {
        "action_horizon": {"long": 2, "short": 1},
        "num_envs": {"long": None, "short": 3},
    }
    (warning,) = (text for text in comparison.warnings if "runs differ in" in text)
    assert "--action-horizon (long: 2; short: 1)" in warning
    assert robotrial.compare(["long", "asked"]).settings["action_horizon"] == {"long": 2, "asked": 1}

    assert "--num-envs" in call("compare long short").out
    assert "--num-envs" in call("compare long short --markdown --html page.html").out
    assert "--num-envs" in Path("page.html").read_text()


def test_each_high_level_s_rule_of_success_is_named():
    options = {"problem": "stack2", "num_episodes": 1, "episode_length_s": 0.2, "videos": "none", "save_lerobot": False}
    levels = ("none", "oracle", "server")
    for level in levels:
        robotrial.run(policy=BothLevels(), high_level=level, output_dir=level, **options)
    comparison = robotrial.compare(levels)
    assert len(set(comparison.settings["rule of success"].values())) == 3
    assert any("--high-level (none: none; oracle: oracle; server: server)" in text for text in comparison.warnings)


def test_an_option_that_an_older_run_lacks_counts_as_having_its_default():
    args = json.loads(json.dumps(robotrial.RunConfig().to_json()))
    declared = robotrial.RunConfig.declared()
    assert settings_of({}, None, {}, declared) == settings_of(args, None, {}, declared)
