"""Each option says whether it can change a score, and the protocol follows what it says."""

import json
from dataclasses import fields
from importlib.machinery import ModuleSpec
from pathlib import Path

import pytest
from support.datasets import demonstrated
from support.toy import TOY

from robotrial import RunConfig
from robotrial.config.options import Role, Traits
from robotrial.runner.config import roles
from robotrial.runner.plan import make_plan

TOY_TASK = {"task": TOY}
PROBLEM = {"problem": "stack2"}
DATASET = {"dataset_path": "data"}
REPLAY = DATASET | {"replay": True}
GYM = {"task": "support.gym_envs:Reach-v0"}
ROBOSUITE = {"task": "Lift", "episode_length_s": 10}
RULES = {
    "task_args": (GYM, {"only_at_end": True}),
    "success_key": (GYM, "solved"),
    "prompt": (GYM, "go"),
    "init_after_hl_action": (DATASET, "flip"),
    "robot_id": (DATASET, "droid_franka"),
    "replay": (DATASET, True),
    "replay_clip_stats": (REPLAY, "stats.json"),
    "replay_gripper_close_target": (PROBLEM, 0.7),
    "expert_timeout_scale": (DATASET, 2),
    "episode_length_s": (PROBLEM, 7),
    "episode_end": (PROBLEM, "horizon"),
    "min_goal_steps": (PROBLEM, 3),
    "collision": (PROBLEM, "off"),
    "goal_ori_yaw_tol_deg": (PROBLEM, 10),
    "strict_sides": (PROBLEM, True),
    "symmetric_glyphs": (PROBLEM, True),
    "use_calibrated_cameras": (PROBLEM, True),
    "use_render_params": (PROBLEM, False),
    "eval_table_z_offset": (PROBLEM, -0.02),
    "physics": (PROBLEM, "gpu"),
    "check_solvable": (PROBLEM | {"vary": "mass=1"}, False),
    "vary": (PROBLEM, "blur=1"),
    "robosuite_args": (ROBOSUITE, '{"robots": "Sawyer"}'),
    "stepping": (ROBOSUITE, "stock"),
    "repair_masses": (ROBOSUITE, True),
    "stages": (ROBOSUITE, "support.toy:height"),
    # The blocks world has one scene, so only a task of a user's can have another.
    "scene_preset": (TOY_TASK, "kitchen"),
}
"""For each rule: a task that heeds it, and another value than its default."""


def protocol(**options):
    policy = None if options.get("replay") else "zero"
    return make_plan(RunConfig(policy=policy, num_episodes=1, **options)).protocol


def test_every_option_states_one_role():
    for option in fields(RunConfig):
        assert Traits in option.metadata, f"Declare {option.name} with option(), and say whether it can change a score."


def test_every_rule_is_tried_below():
    assert RULES.keys() == {name for name, role in roles().items() if role is Role.RULES}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_changes_the_protocol(name, monkeypatch):
    task, value = RULES[name]
    if task is REPLAY:
        Path("stats.json").write_text(json.dumps({"action.joint_target": {"q01": [-1] * 7, "q99": [1] * 7}}))
    if "dataset_path" in task:
        demonstrated(Path("data"), [("reorient", "left_flip"), ("move_to", ""), ("move_to", "")])
    if task is ROBOSUITE:  # With a time limit, a plan asks only whether it is installed.
        monkeypatch.setattr("robotrial.worlds.robosuite.task.find_spec", lambda module: ModuleSpec(module, None))
    assert protocol(**task, **{name: value}) != protocol(**task)


@pytest.mark.parametrize("name", [name for name, (task, _) in RULES.items() if "dataset_path" not in task])
def test_a_task_of_a_user_s_cannot_leave_a_rule_out_of_its_protocol(name):
    _, value = RULES[name]
    assert protocol(**TOY_TASK, **{name: value}) != protocol(**TOY_TASK)
