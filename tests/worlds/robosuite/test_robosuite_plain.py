"""robosuite's own tasks, which need no assets."""

import pytest
from support.commands import call, hashes
from support.robocasa_runs import module, records, succeed, words

pytestmark = pytest.mark.xdist_group("robosuite")

STAGES = "--stages support.robocasa_policy:lift_stages,support.robocasa_policy:thrown"


def test_lift_is_collected_and_replayed_with_a_users_stages():
    both = f"--policy support.robocasa_policy:Lifter {STAGES} --videos none"
    ended = succeed(f"robotrial collect --task Lift --num-episodes 1 {both} --seed 42 --output-dir live")
    (record,) = records("live")
    assert (record["success"], record["stages"]) == (True, {"held": True, "raised": True, "thrown": False})
    assert (record["env_return"], record["env_max_reward"]) == (1, 1)
    assert "raised" in words(ended)
    succeed(f"robotrial run --replay-state-root live {both} --seed 43 --output-dir replay")
    assert hashes("replay") == hashes("live")


@pytest.mark.slow
def test_a_failure_runs_out_the_tasks_own_limit():
    ended = succeed("robotrial run --task Lift --num-episodes 1 --policy zero --videos none --output-dir out")
    (record,) = records("out")
    assert (record["success"], record["episode_len"], record["env_return"]) == (False, 1000, 0)
    assert "robosuite WARNING" not in words(ended)


def test_a_misspelt_task_is_refused():
    ended = module("robotrial run --task Lfit --num-episodes 1 --policy zero")
    assert ended.status == 2
    assert "Lift" in words(ended)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --task Lift --policy zero", "./dev env robocasa"),
        ("run --task Lift --policy zero --robosuite-args robots=Panda", "is not JSON"),
        ("""run --task Lift --policy zero --robosuite-args '{"control_freq": 0}'""", "between 1 and 500"),
        ("""run --task Lift --policy zero --robosuite-args '{"horizon": 0}'""", "from 1 up"),
        ("collect --problem stack2 --policy zero", "one RoboCasa or robosuite task"),
    ],
)
def test_bad_input_is_refused_without_the_simulator(line, message):
    ended = call(line)
    assert ended.status == 2
    assert message in words(ended)
