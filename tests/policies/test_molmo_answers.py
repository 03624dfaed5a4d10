import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import InputError
from robotrial.core.commands import DONE, SKILLS, UNPARSED, parse_command
from robotrial.policies.two_level.molmo import command_text, goal_prompt, question

TARGET = 'block A <points coords="1 1 500 500">block A</points> pick'
PLANNED = f'<points coords="1 1 100 100 2 900 900">blocks</points> place B on C, then done. {TARGET}'


@pytest.mark.parametrize(
    ("answer", "command"),
    [
        (TARGET, "pick <320, 175>"),
        (PLANNED, "pick <320, 175>"),
        ('table <points coords="1 1 250 750">table</points> place on table', "place on table <160, 265>"),
        ('Rotate CCW <points coords="1 100 005"/>', "rotate ccw <64, 0>"),
        ('<point x="50.0" y="25" alt="the block">the block</point> flip left.', "flip left <320, 85>"),
        ('<points x1="10" y1="50" x2="70" y2="70" alt="b">b</points> place', "place <64, 175>"),
        ('<points coords="1 1 100 100">blocks</points> done', DONE),
        ("Done.", DONE),
        ("The tower stands. Next command: **done**", DONE),
        ("place on table", "place on table"),
        ("1. `Pick (320, 180)`\n2. `place <100, 100>`", "pick <320, 180>"),
        ("I am not done", UNPARSED),
        ("pick the red block", UNPARSED),
        ("pick <700, 180>", UNPARSED),
        ("pick <x, y>", UNPARSED),
        ('<points coords="1 1 500 500">block A</points>', UNPARSED),
        ('<points coords="1 1 1500 500">block A</points> pick', UNPARSED),
        ('<points coords="2 1 500 500">in the gripper view</points> pick', UNPARSED),
        ('<points coords="1 1 50', UNPARSED),
        ("", UNPARSED),
    ],
)
def test_answers_become_commands(answer, command):
    assert command_text(answer) == command


@given(st.sampled_from(SKILLS[:-1]), st.integers(0, 640), st.integers(0, 355))
def test_a_pixel_survives_the_way_through_a_tag(skill, u, v):
    tag = f'<points coords="1 1 {round(u / 0.64):03d} {round((v + 5) / 0.36):03d}">it</points>'
    assert command_text(f"block A {tag} {skill}") == f"{skill} <{u}, {v}>"


PIECES = ('<points coords="', '<point x="', '" y="', '">', "</points>", "1 ", "9" * 400, "500 ", ",", "pick ", "done")


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=20).map("".join))
def test_any_answer_gives_a_command_or_unparsed(answer):
    text = command_text(answer)
    assert str(parse_command(text)) == text
    assert question("stack A B", answer).endswith("stack A B. point to target. predict action.")


def test_the_question_repeats_only_the_last_target():
    asked = "stack A B. point to target. predict action."
    assert question("stack A B") == question("stack A B", "no idea") == asked
    assert question("stack A B", PLANNED) == f"previous action: {TARGET}. {asked}"
    assert question("stack A B", "done") == f"previous action: done. {asked}"


def test_goals_are_phrased_as_towers_from_the_top():
    goal = "(and (on_table block_3_2 table) (ON block_t block_teal1)\n(on block_teal1 block_3_2) (clear block_t))"
    assert goal_prompt("own", goal, "stack_extract") == "Stack T TEAL 3"
    assert goal_prompt("own", goal, "stack_extract", html_v2=True) == "stack T teal 3"
    assert goal_prompt("own", "(and (on block_a block_b) (on block_c block_10))", "stack_extract") == (
        "Stack A B\nStack C 10"
    )
    assert goal_prompt("own", goal, "stack_ai2") == "Stack Ai2"
    assert goal_prompt("own", goal, None) == "own"
    with pytest.raises(InputError, match="stack_extract"):
        goal_prompt("own", goal, "stack")


@pytest.mark.parametrize("goal", [None, "(not (on a b))", "(and (on a b) (on b a))", "(and (on a c) (on b c))"])
def test_a_goal_without_towers_keeps_its_prompt(goal):
    assert goal_prompt("own", goal, "stack_extract") == "own"
