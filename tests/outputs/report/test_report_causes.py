import pytest

from robotrial.results.causes import failure_cause

BLOCKS = {"success": False, "pddl_goal": "(on a b)", "timed_out": True, "stages": {"grasped": True, "lifted": True}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"success": True, "dropped": True}, None),
        ({"success": None}, None),
        ({}, "timed out"),
        ({"timed_out": False}, "stopped short"),
        ({"success_once": True}, "lost the goal again"),
        ({"stages": {"grasped": False, "lifted": False}}, "never grasped"),
        ({"stages": {"grasped": True, "lifted": False}}, "never lifted"),
        ({"dropped": True, "drop_step": 9}, "dropped"),
        ({"collision": True, "stages": {"grasped": False}}, "knocked another block"),
        ({"collision": True, "collision_step": 8, "dropped": True, "drop_step": 9}, "knocked another block"),
        ({"collision": True, "collision_step": 9, "dropped": True, "drop_step": 9}, "dropped"),
    ],
)
def test_a_blocks_trial_gets_the_first_cause_that_applies(changes, cause):
    assert failure_cause(BLOCKS | changes) == cause


def test_another_world_gets_its_causes_from_its_own_stages():
    stages = {"touched": False, "opened": True, "put_inside": False}
    assert failure_cause({"success": False, "stages": stages}) == "never put inside"
    assert failure_cause({"success": False, "stages": stages, "collision": True}) == "collided"
    assert failure_cause({"success": False, "stages": {}, "timed_out": True}) == "timed out"
