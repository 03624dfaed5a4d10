"""Scripts that fail in known ways, in the real LIBERO. benchmarks/libero_causes.py plays many more."""

import pytest
from support.commands import read_json
from support.libero_runs import succeed

pytestmark = pytest.mark.xdist_group("libero")

RUN = """robotrial run --task libero_goal --robosuite-args '{"hard_reset": false}' --videos none --num-workers 1"""
CARRYING = ["reached", "grasped", "lifted", "placed"]


def test_tasks_that_share_a_world_each_get_their_own_stages_and_cause():
    policy = "--policy support.libero_scripts:ScriptByTask"
    succeed(f"{RUN} --episode-indices 0,1,7,8 --num-envs 2 --episode-length-s 5 {policy} --output-dir out")
    drawer, solved, knob, bowl = read_json("out/eval_episodes.json")

    assert (drawer["failure_cause"], drawer["wrong_object"]) == ("took the wrong object", "wooden_cabinet_1_top_level")
    assert list(drawer["stages"]) == ["reached_drawer", "opened"]

    assert (solved["success"], solved["partial_progress"], solved["dropped"]) == (True, 1, False)
    assert list(solved["stages"].items()) == [(stage, True) for stage in CARRYING]
    (conjunct,) = solved["goal_progress"]
    assert conjunct["predicate"] == "(on akita_black_bowl_1 flat_stove_1_cook_region)"
    assert conjunct["first_true_step"] == solved["first_success_step"]

    assert (knob["failure_cause"], knob["partial_progress"]) == ("never turned on", 0)
    assert list(knob["stages"].items()) == [("reached_knob", True), ("turned_on", False)]

    assert bowl["failure_cause"] == "dropped"
    assert list(bowl["stages"].items()) == [(stage, stage != "placed") for stage in CARRYING]

    stages = read_json("out/summary.json")["stages"]
    assert [(stages[name]["count"], stages[name]["n"]) for name in ("opened", "lifted", "placed")] == [
        (0, 1),
        (2, 2),
        (1, 2),
    ]


def test_a_users_stages_replace_those_of_the_goal():
    stages = "--stages support.libero_scripts:own_stages"
    succeed(f"{RUN} --episode-indices 3 --episode-length-s 0.1 --policy zero {stages} --output-dir out")
    (record,) = read_json("out/eval_episodes.json")
    assert record["stages"] == {"began": True, "flew": False}
    assert (record["failure_cause"], record["partial_progress"]) == ("never flew", 0)
