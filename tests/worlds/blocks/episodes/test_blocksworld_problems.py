"""Problems in the usual words of the blocksworld domain: their spellings, labels, limits and notes."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from support.blocks import started
from support.blocksworld import FILE, apart, episode_of, facts, numbered, random_towers, text_of, written
from support.scenes import holds_at_start

from robotrial.core.world import Sensors
from robotrial.goals.labels import choose_labels
from robotrial.goals.towers import blocks_to_move, most_moves
from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.worlds.blocks import reach
from robotrial.worlds.blocks.episodes.problem import read_problem
from robotrial.worlds.blocks.scoring.movable import movable_blocks

INIT = "(ontable a) (ontable b) (on c b) (clear a) (clear c) (handempty)"
GOAL = "(on a c) (ontable c)"
PLAIN = text_of("a b c", INIT, GOAL)
IN_TOYBLOCKS_WORDS = PLAIN.replace("ontable", "on_table")
DOMAIN = "(define (domain blocks) (:predicates (on ?x ?y)) (:action pick-up :parameters (?x) :effect (and)))"


def plan_of(text, **options):
    return make_plan(RunConfig(problem=written(text), policy="zero", num_episodes=3, **options))


def with_the_table_as_object(name, declaration, kinds=""):
    text = text_of(f"a b c {declaration}", f"{kinds} {INIT} (clear {name})", GOAL)
    return re.sub(r"\(ontable (\w)\)", rf"(on \1 {name})", text)


SPELLINGS = {
    "hyphens": PLAIN.replace("ontable", "on-table").replace("handempty", "hand-empty"),
    "an arm": IN_TOYBLOCKS_WORDS.replace("handempty", "arm-empty"),
    "capitals": PLAIN.upper(),
    "windows": "\ufeff;; A comment (\r\n" + PLAIN.replace("\n", " ; and another\r\n"),
    "the table by name": with_the_table_as_object("table", "table"),
    "an undeclared table": with_the_table_as_object("table", ""),
    "kinds as facts": with_the_table_as_object("t", "t", "(block a) (block b) (block c) (table t)"),
    "a hand by name": text_of("a b c left", INIT.replace("(handempty)", "(handempty left)"), GOAL),
    "an empty hand in the goal": text_of("a b c", INIT, f"(arm-empty) {GOAL} (forall (?x) (not (holding ?x)))"),
    "an empty hand in an and": text_of("a b c", INIT, f"{GOAL} (forall (?x) (and (not (holding ?x))))"),
    "listed actions": text_of("a b c", f"{INIT} (pickup a) (stack a b)", GOAL),
    "any names": PLAIN.replace("(problem p) (:domain blocks)", "(problem 3.a) (:domain 4ops)"),
    "requirements": PLAIN.replace("(:objects", "(:requirements :strips :timed-initial-literals) (:objects"),
    "costs": PLAIN.replace("(:init", "(:metric minimize (total-cost)) (:init (= (total-cost) 0)"),
    "with its domain": f'(in-package "PDDL") {DOMAIN} {PLAIN}',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_episode(spelling):
    assert episode_of(SPELLINGS[spelling]) == episode_of(PLAIN)


@pytest.mark.parametrize("objects", ["a b c - block", "a - block b c - object", "a b c - block t - table h - hand"])
def test_types_change_no_scene(objects):
    typed = episode_of(text_of(objects, INIT, GOAL))
    assert [(block.position, block.glyph) for block in typed.blocks] == [
        (block.position, block.glyph) for block in episode_of(PLAIN).blocks
    ]


def test_the_scene_and_the_goal_are_as_stated():
    episode = episode_of(PLAIN)
    assert holds_at_start(episode, "(and (on_table a) (on_table b) (on c b))") == [True] * 3
    assert episode.conjuncts == ("(on a c)", "(on_table c)")
    assert episode.prompt == "put the C block on the table, then put the A block on the C block"


def test_blocks_may_have_the_names_of_orientations():
    episode = episode_of(text_of("o1 o2", "(ontable o1) (ontable o2)", "(on o1 o2)"))
    assert episode.prompt == "put the 1 block on the 2 block"


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("b1 b2 b9 b10 b11", "1 2 9 A B"),
        ("block-a blockb block3 cube_04", "A B 3 4"),
        ("mug milk m", "A B M"),
        ("plate fork", "P F"),
        ("a block_a red1", "B - -"),
    ],
)
def test_labels_follow_the_names(names, labels):
    chosen = choose_labels(names.split())
    assert [chosen.get(name, "-") for name in names.split()] == labels.split()


def test_as_many_blocks_as_a_scene_can_have_get_labels_of_their_own():
    assert len(set(choose_labels(numbered(32)).values())) == 32


def test_pictures_and_prompts_tell_the_blocks_apart():
    def front_picture(objects, init, goal):
        world, slots = started([episode_of(text_of(objects, init, goal))])
        return world.observe(slots, Sensors())["images"]["front_camera"]["rgb"], world.labelled_goal(0)

    picture, goal = front_picture("b1 b2", "(ontable b1) (on b2 b1)", "(on b1 b2)")
    swapped, _ = front_picture("b2 b1", "(ontable b2) (on b1 b2)", "(on b2 b1)")
    assert (picture != swapped).any(axis=-1).sum() > 100
    assert goal == "(and (on block_1 block_2))"


def test_a_file_in_toyblocks_words_keeps_its_gray_blocks_and_says_so():
    plan = plan_of(IN_TOYBLOCKS_WORDS)
    assert {(block.color, block.glyph) for block in plan.first_episodes[0].blocks} == {((0.5, 0.5, 0.5), None)}
    (note,) = plan.notes
    assert "cannot tell which block is a or c" in note
    assert "--blocksworld" in note

    labelled = plan_of(IN_TOYBLOCKS_WORDS, blocksworld=True)
    assert (labelled.protocol, labelled.notes) == (plan_of(PLAIN).protocol, [])
    with pytest.raises(InputError, match="--blocksworld says how"):
        make_plan(RunConfig(problem="stack2", policy="zero", blocksworld=True))


@pytest.mark.parametrize(
    ("objects", "init", "goal", "note"),
    [
        ("mug b10", "(ontable mug)", "(on b10 mug)", "show mug as M, b10 as A."),
        ("mug b10", "(ontable mug)", "(on b10 mug)", "graded as cubes: mug."),
        ("red1 red2 a", "(ontable a)", "(on red1 a)", "cannot tell which block is red1, as"),
        ("a b c", "(ontable a)", "(on b a) (on c a)", "No towers satisfy the goal"),
        (" ".join(numbered(12)), facts([numbered(12)]), "(ontable b12)", "the top of a tower starts at or beyond"),
    ],
)
def test_notes(objects, init, goal, note):
    assert note in " ".join(plan_of(text_of(objects, init, goal)).notes)


def test_the_time_limit_fits_a_long_problem_or_the_user_is_told():
    names = [f"block_{letter}" for letter in "abcdef"]
    text = text_of(" ".join(names), facts([names]), facts([names[::-1]]))

    def limit_and_notes(text, **options):
        plan = plan_of(text, **options)
        return plan.protocol["scoring"]["episode_length_s"], " ".join(plan.notes)

    assert limit_and_notes(text) == (100, "")
    assert limit_and_notes(PLAIN) == (30, "")
    for limit, notes in (
        limit_and_notes(text, episode_length_s=30),
        limit_and_notes(text.replace("ontable", "on_table")),
    ):
        assert limit == 30
        assert "up to 10 moves" in notes
        assert "--episode-length-s 100" in notes


def tower(count, edge, section):
    names = numbered(count)
    states = [facts([names]), f"(clear {names[0]})"]
    if section == ":goal":
        states = ["(arm-empty)", facts([names])]
    return text_of(" ".join(names), *states, edge=edge)


@pytest.mark.parametrize("section", [":init", ":goal"])
@pytest.mark.parametrize(("edge", "limit", "mend"), [(0.02, 10, "larger"), (0.05, 12, "smaller"), (0.07, 8, "smaller")])
def test_a_tower_beyond_the_limit_is_refused_with_a_size_that_works(edge, limit, mend, section):
    assert len(episode_of(tower(limit, edge, section)).blocks) == limit

    message = f"{section} has a tower of {limit + 1} blocks. The limit .* is {limit}, .* Use {mend} cubes"
    with pytest.raises(InputError, match=message) as refusal:
        episode_of(tower(limit + 1, edge, section))
    advised_line = str(refusal.value).rpartition("in the file: ")[2]
    assert len(episode_of(f"{advised_line}\n{tower(limit + 1, None, section)}").blocks) == limit + 1


def test_a_raised_table_lowers_the_limit():
    with pytest.raises(InputError, match=r"is 12, as the arm reaches 0\.50 m"):
        plan_of(tower(13, None, ":goal"), eval_table_z_offset=0.1)
    with pytest.raises(InputError, match=r"is 12, as the arm reaches 0\.50 m"):
        plan_of(";table_height_range = [0, 0.1]\n" + tower(13, None, ":goal"))


def spread(count, edge):
    names = numbered(count)
    return text_of(" ".join(names), facts([names[first::4] for first in range(4)]), facts(apart(names)), edge)


BAD = {
    "cubes of no size allow over 14": tower(15, None, ":goal"),
    r"Up to 21 blocks .* holds 20 cubes of 6 cm .* \[0\.058, 0\.058\]": spread(21, 0.06),
    r"cannot depend on \(holding a\)": text_of("a b", "(ontable b)", "(holding a)"),
    r"cannot depend on \(handempty\)": text_of("a b", "(ontable b)", "(on a b) (not (handempty))"),
    r"\(holding a\) contradicts \(holding b\)": text_of("a b", "(holding a) (holding b)", "(on a b)"),
    "about where a stands": text_of("a b", "(holding a) (on b a)", "(on a b)"),
    "Unknown object 'x'": text_of("a b", "(holding x)", "(on a b)"),
    "holds cubes of 1.1 to 8.6 cm": text_of("a b", "(holding a)", "(on a b)", edge=0.1),
    "not the domain's": DOMAIN,
    r"has no \(:goal": PLAIN.replace("(:goal", "(:length"),
    r"has two \(:init": PLAIN.replace("(:init", "(:init) (:init"),
    "cannot be read at line 3": PLAIN.replace("(:init", "(:constraints (always (clear a))) (:init"),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_problem_is_explained(message):
    with pytest.raises(InputError, match=message):
        episode_of(BAD[message])


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_have_fair_scenes(seed):
    rng = np.random.default_rng(seed)
    names = numbered(int(rng.integers(4, 11)))
    start = random_towers(names, rng)
    goal = facts(random_towers(names, rng), on_table=["ontable", None][seed % 2])
    edge = round(rng.uniform(0.03, 0.06), 3)
    episode = episode_of(text_of(" ".join(names), facts(start), goal, edge), index=seed)
    problem = read_problem(Path(FILE))

    positions = np.array([block.position for block in episode.blocks])
    assert all(holds_at_start(episode, f"(and {facts(start, 'on_table')})"))
    assert reach.can_reach(positions, edge).all()
    assert all(np.abs(first - second).max() > 0.999 * edge for first, second in combinations(positions, 2))

    # Whatever has to move may move, without a collision.
    holding = np.array(holds_at_start(episode, episode.pddl_goal))
    to_move = blocks_to_move(problem.below, episode.goal)
    assert to_move <= set(movable_blocks(episode.goal, holding, positions, edge))
    assert (most_moves(problem.below, episode.goal) == 0) == holding.all()


def test_a_lowered_table_makes_room_for_a_taller_tower():
    names = numbered(13)
    text = text_of(" ".join(names), facts(apart(names)), facts([names]), edge=0.05)
    with pytest.raises(InputError, match="a tower of 13 blocks"):
        plan_of(text)
    assert plan_of(text, eval_table_z_offset=-0.1).first_episodes[0].table_top[2] == pytest.approx(-0.09)
