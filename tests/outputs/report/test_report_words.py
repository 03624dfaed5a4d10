"""The names and the looks that the pages give to goals, events and causes."""

import pytest

from robotrial.outputs.report.course import events_of
from robotrial.outputs.report.goal_words import goal_part_in_words
from robotrial.outputs.report.looks import look_of


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("(on block_red block_blue)", "red block on blue block"),
        ("(on_table block_a workspace_table)", "A block on table"),
        ("(not (on_left block_z_2 block_7))", "Z block not left of 7 block"),
        ("(in akita_black_bowl_1 basket_1_contain_region)", "akita black bowl 1 in basket 1 contain region"),
        ("(Turnon flat_stove_1)", "flat stove 1 turned on"),
        ("(forall (?b - block) (clear ?b))", "(forall (?b - block) (clear ?b))"),
        ("(not (or (clear block_a) (clear block_b)))", "(not (or (clear block_a) (clear block_b)))"),
        ("the door is open", "the door is open"),
    ],
)
def test_a_fact_is_put_into_words_and_any_other_formula_stays(part, words):
    assert goal_part_in_words(part) == words


def test_a_topple_is_not_also_shown_as_a_drop():
    assert events_of({"drop_step": 9, "topple_step": 9, "collision_step": None}) == {"topple": 9}
    assert events_of({"drop_step": 4, "topple_step": 9}) == {"drop": 4, "topple": 9}


def test_the_causes_of_the_blocks_world_differ_in_colour():
    causes = ["dropped", "toppled", "timed out", "never grasped", "never lifted", "knocked another block"]
    assert len({look_of(cause).colour for cause in causes}) == len(causes)
