import pytest

from robotrial.goals.english import to_english
from robotrial.goals.goal import load_goal
from robotrial.goals.syntax import MAX_CHARACTERS, MAX_DEPTH, parse_goal
from robotrial.helpers.errors import InputError

BLOCKS = tuple((name, ()) for name in ("block_a", "block_b", "block_red", "block_red2"))


@pytest.mark.parametrize(
    "text",
    [
        "(:goal (and (on block_a block_b) (clear block_a)))",
        "(AND (On Block_A BLOCK_B)\r\n\t(clear block_a)) ; a comment (",
        "(and (and (on block_a block_b)) (and (and (clear block_a))))",
        "(and (on block_a block_b) (not (= block_a block_b)) (clear block_a) (and))",
    ],
)
def test_spellings_of_one_goal(text):
    assert load_goal(text, BLOCKS).texts == ("(on block_a block_b)", "(clear block_a)")


def test_a_quantified_form_is_one_conjunct_over_the_blocks_of_its_type():
    goal = load_goal("(forall (?b - block_red) (and (clear ?b) (on_table ?b)))", BLOCKS)
    assert (len(goal.conjuncts), goal.blocks) == (1, (2, 3))


def test_the_table_may_be_left_out():
    forms = ("(on_table block_a)", "(on_table block_a table)", "(exists (?t - table) (on_table block_a ?t))")
    assert len({load_goal(form, BLOCKS).conjuncts for form in forms}) == 1


def test_a_goal_at_the_nesting_limit_is_read():
    text = "(not " * (MAX_DEPTH - 1) + "(clear block_a)" + ")" * (MAX_DEPTH - 1)
    assert load_goal(text, BLOCKS).conjuncts == load_goal("(not (clear block_a))", BLOCKS).conjuncts
    assert to_english(parse_goal(text)).endswith("the A block is clear")


BAD = {
    "Unknown predicate 'ontable'. Did you mean 'on_table'": "(ontable block_a)",
    "Unknown predicate 'shiny'": "(and (clear block_a) (forall (?b - block_blue) (shiny ?b)))",
    "Unknown object 'block_rod'. Did you mean 'block_red'": "(on block_a block_rod)",
    "Unknown object 'floor'": "(on_table block_a floor)",
    "Unknown object 'nothing'": "(= block_a nothing)",
    "Unknown type 'blok'": "(exists (?b - blok) (clear ?b))",
    r"Write \(on block block\)": "(on block_a)",
    r"\?b in \(clear \?b\) is not declared": "(clear ?b)",
    "holds in any state": "(and)",
    "cannot compare numbers": "(> (height block_a) 2)",
    "line 2": "(and\n(clear block_a)",
    "is empty": "; ()",
    "nested over the limit": "(not " * 50_000 + "(clear block_a)" + ")" * 50_000,
    "characters": " " * MAX_CHARACTERS + "(clear block_a)",
    "expands to over": f"(exists ({' '.join(f'?v{i}' for i in range(1000))}) (clear ?v0))",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_goal_is_explained(message):
    with pytest.raises(InputError, match=message):
        load_goal(BAD[message], BLOCKS)


@pytest.mark.parametrize(
    ("goal", "sentence"),
    [
        (
            "(and (on block_c block_b) (on block_b block_a) (on_table block_a table))",
            "put the B block on the A block, then put the C block on the B block",
        ),
        (
            "(and (ori_of block_a o2) (on_table block_red))",
            "put the red block on the table, then have the A block upright",
        ),
        ("(forall (?b - block_red) (clear ?b))", "make sure that for every red block B, B is clear"),
        (
            "(and (on block_a block_b) (on block_b block_a))",
            "put the A block on the B block, then put the B block on the A block",
        ),
    ],
)
def test_english(goal, sentence):
    assert to_english(parse_goal(goal)) == sentence
