"""Pushes as a user meets them: in commands' texts, over the wire, in a dataset and in a diagnosis."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pushers import Listening, SaysAct

import robotrial
from robotrial.core.commands import PUSH, PUSHES, UNPARSED, Command, parse_command
from robotrial.policies.two_level.molmo import command_text
from robotrial.worlds.blocks.workcell import FRONT_CAMERA

QUIET = {"num_workers": 1, "videos": "none"}
PIXELS = st.tuples(st.integers(0, 640), st.integers(0, 360))


@given(st.sampled_from([PUSH, *PUSHES]), PIXELS, st.none() | PIXELS)
def test_a_push_is_read_back_from_all_of_its_forms(skill, point, target):
    command = Command(skill, point, target=target)
    assert Command.from_json(json.loads(json.dumps(command.to_json()))) == command
    for text in (str(command), command.task_name("action_goal")):
        assert parse_command(f" {text.upper()}\r\n") == command
        assert command_text(f"I will now {text}, and then stop.") == str(command)


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ("act 320,180", "push <320, 180>"),
        ("Align front (320, 180) (300, 170).", "push front <320, 180> <300, 170>"),
        ("push left <320, 180> next to <400, 180>", "push left <320, 180> <400, 180>"),
        ('block A <points coords="1 1 500 514">block A</points> align left', "push left <320, 180>"),
        ("pick <320, 180> then place <400, 180>", "pick <320, 180>"),
        ("push left <320, 180> then pick <400, 180>", "push left <320, 180>"),
        ("push left <320, 180> <641, 180>", UNPARSED),
        ("push left", UNPARSED),
    ],
)
def test_a_push_is_found_in_a_models_answer(answer, text):
    assert command_text(answer) == text


def test_only_a_push_has_a_second_point_and_it_must_be_finite():
    assert parse_command("pick <320, 180> <400, 180>").skill == UNPARSED
    assert Command(PUSH, (1, 2), target=(np.nan, 2)).checked().skill == UNPARSED


def test_two_pushes_agree_unless_they_differ_in_what_both_say():
    push = Command("push left", (100, 100), target=(200, 100))
    assert push.matches(Command("push", (110, 100)))
    assert not push.matches(Command("push right", (100, 100), target=(200, 100)))
    assert not push.matches(Command("push left", (100, 100), target=(230, 100)))
    assert not push.matches(Command("pick", (100, 100)))


def test_the_low_level_oracle_carries_out_the_act_of_a_served_high_level():
    with robotrial.PolicyServer(SaysAct(), port=0) as server:
        options = {"high_level": server.url, "ll_oracle": True, "oracle_comparison": True}
        result = robotrial.run(problem="push", num_episodes=3, **options, **QUIET)

    assert [(record["success"], record["hl_oracle_agreement"]) for record in result.records()] == [(True, 1)] * 3
    row = json.loads((result.folder / "skill_success.json").read_text())["aggregate"]["push"]
    assert (row["attempts"], row["success"]) == (3, 3)


def test_a_served_low_level_is_told_both_blocks_of_a_push():
    policy = Listening()
    with robotrial.PolicyServer(policy, port=0) as server:
        result = robotrial.run(problem="push", num_episodes=1, policy=server.url, episode_length_s=0.2, **QUIET)

    request = policy.requests[0]
    point, target, _ = FRONT_CAMERA.project(request["objects"]["pose"][0, :3, :3])
    np.testing.assert_allclose([request["command"]["point"][0], request["command"]["target"][0]], [point, target], 1e-5)
    assert list(request["prompt"]) == [f"push right {point[0]:.0f},{point[1]:.0f} {target[0]:.0f},{target[1]:.0f}"]
    assert [record["failure_cause"] for record in result.records()] == ["never reached"]


def test_a_dataset_of_pushes_has_toyblocks_columns_and_replays_exactly(tmp_path):
    root = tmp_path / "pushes"
    robotrial.generate(problem="push", num_episodes=3, cameras=False, num_workers=1, output_dir=root)
    rows = pq.read_table(next(root.glob("data/*/*.parquet"))).to_pylist()

    for row in rows:
        relation, block, neighbour = row["pddl_goal"].removeprefix("(and ").strip("()").split()
        action = {"on_right": "push_to_right", "next_to": "push_next_to"}[relation]
        assert row["action.high_level_action"] == action
        assert json.loads(row["action.high_level_args"]) == ["robot", block, neighbour, "workspace_table"]

        pixels = np.full((2, 2), np.inf)
        if row["goal.action"] != "done":
            assert row["goal.action"] in PUSHES
            centres = [row[f"observation.state.object_pose.{name}"][:3] for name in (block, neighbour)]
            pixels = FRONT_CAMERA.project(np.array(centres))
        np.testing.assert_allclose([row["goal.position"], row["goal.position_target"]], pixels, atol=0.01)

    replayed = robotrial.run(dataset_path=root, replay=True, **QUIET)
    assert [record["replay_joint_pos_error_max"] for record in replayed.records()] == [0] * 3
    detailed = json.loads((replayed.folder / "skill_success.json").read_text())["detailed"]
    successes = {label: row["success_at_end"] for label, row in detailed.items()}
    assert successes == {"push_next_to": 2, "push_to_right": 1, "all": 3}


def test_a_diagnosis_blames_the_level_that_spoils_a_push():
    levels = {"high_level": "support.pushers:WrongNeighbour", "policy": "support.pushers:TooHigh"}
    diagnosis = robotrial.diagnose(problem="push", num_episodes=4, episode_length_s=20, budget=0, **levels, **QUIET)
    assert [case.blame for case in diagnosis.trials] == ["high", "low", "both", None]
    assert diagnosis.trials[1].arms["as_is"].outcome == "never reached"
