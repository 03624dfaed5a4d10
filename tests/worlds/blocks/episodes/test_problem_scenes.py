"""Scenes sampled from built-in problems and PDDL files."""

import json
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from support.scenes import holds_at_start

from robotrial.cli.run import main
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import builtin
from robotrial.worlds.blocks.episodes.sampling import ProblemSource

SIZES = ";block_size_range = [0.03, 0.05]\n;table_height_range = [-0.05, 0.05]"


def problem(init="", goal="(on a b)", comments="", objects="a b c d - block"):
    return (
        f"{comments}\n(define (problem mine) (:domain blocks-tamp)\n"
        f"(:objects {objects} robot - gripper workspace_table - table o1 o2 - orientation cw - direction)\n"
        f"(:init (handempty robot) (gripper_at_init) {init})\n(:goal {goal}))\n"
    )


def scenes(text, count=1):
    Path("mine.pddl").write_bytes(text.encode())
    source = ProblemSource("mine.pddl")
    return [source.load(index) for index in range(count)]


def check_scene(episode):
    """Every block is in view, rests on something and cuts no other."""
    cube = episode.edge * np.array(list(product((-0.5, 0.5), repeat=3)))
    corners = np.array([workcell.rotation(b.quaternion).apply(cube) + b.position for b in episode.blocks])
    pixels = episode.cameras[0].project(corners)
    assert ((pixels >= 12) & (pixels <= (628, 348))).all()
    assert holds_at_start(episode, "(forall (?x) (or (on_table ?x) (exists (?y) (on ?x ?y))))") == [True]
    assert corners[..., 2].min() == pytest.approx(episode.table_top[2])
    for first, second in combinations(corners, 2):
        towards = second.mean(axis=0) - first.mean(axis=0)
        axes = np.array([towards, *np.eye(3), *-np.eye(3)]).T
        assert ((second @ axes).min(axis=0) >= (first @ axes).max(axis=0) - 1e-9).any()


@pytest.mark.parametrize("name", [*builtin.FAMILIES, "spell:Robust"])
def test_built_in_scenes_are_sound_and_unsolved(name):
    for episode in map(ProblemSource(name).load, range(20)):
        check_scene(episode)
        assert not all(holds_at_start(episode, episode.pddl_goal))


def test_a_word_reads_from_the_top_down():
    conjuncts = ProblemSource("spell:CAT").load(0).conjuncts
    assert conjuncts[:3] == ("(on_table block_t workspace_table)", "(on block_a block_t)", "(on block_c block_a)")


def test_a_scene_depends_on_its_seed_and_index_alone():
    source = ProblemSource("mix", 1)
    forwards = [source.load(index).digest() for index in range(5)]
    assert [ProblemSource("MIX", 1).load(index).digest() for index in reversed(range(5))] == forwards[::-1]
    others = [ProblemSource("mix", 2).load(index) for index in range(5)]
    assert len({episode.edge for episode in (*others, *map(source.load, range(5)))}) == 10
    assert source.fingerprint() != ProblemSource("mix", 2).fingerprint()


@pytest.mark.parametrize(
    "init",
    [
        "(on a b) (on b c) (on_table c workspace_table) (on_table d) (clear a) (clear d)",
        "(on a b) (ori_of a o7) (ori_of b o18) (ori_of c o2)",
        "(on_left a b) (on_back c b) (on d a)",
        "(on_right a b) (on_left b a) (on_front c d) (on_back d c)",
        "(on_back a b) (on_front b a) (pick_obstructs c d) (pick_obstructs d c)",
        "(next_to a b) (next_to c b) (next_to d b)",
        "(on_front a b) (on c a) (on d b) (next_to c d)",
    ],
)
def test_scenes_satisfy_their_init(init):
    for episode in scenes(problem(init, comments=SIZES), 12):
        check_scene(episode)
        assert all(holds_at_start(episode, f"(and {init})", strict_sides=True))


def test_twelve_blocks_fit():
    for episode in scenes(problem(objects=" ".join("abcdefghijkl") + " - block", comments=SIZES), 3):
        assert len(episode.blocks) == 12
        check_scene(episode)


def test_range_comments():
    (plain,) = scenes(problem())
    assert (plain.edge, plain.block_friction, plain.table_top[2]) == (0.04, 0.3, 0.01)
    episodes = scenes(problem(comments=f"{SIZES}\n;; friction_range: (.6 7e-1) # grippy\n;block_y_range [0, 0.4]"), 10)
    assert len({episode.edge for episode in episodes}) == 10
    for episode in episodes:
        assert 0.6 <= episode.block_friction <= 0.7
        assert all(0 <= block.position[1] <= 0.4 - episode.edge / 2 for block in episode.blocks)


def test_a_file_as_windows_saves_it():
    text = problem("(on c d) (not (on a b))", comments=SIZES)
    assert scenes("\ufeff" + text.upper().replace("\n", " \r\n\r\n").replace(" ", "\t")) == scenes(text)


def test_declared_types_can_be_quantified_over():
    (episode,) = scenes(problem(objects="a b - small c - large", goal="(forall (?x - small) (clear ?x))"))
    assert episode.details()["goal_objects"] == ["a", "b"]


BAD = {
    "Unknown object 'e'": problem(goal="(on a e)"),
    "Unknown predicate 'ontabel'": problem("(ontabel a)"),
    r"\(on a c\) contradicts": problem("(on a b) (on a c)"),
    r"\(on c b\) contradicts": problem("(on a b) (on c b)"),
    r"\(clear b\) contradicts": problem("(on a b) (clear b)"),
    "in a circle": problem("(on a b) (on b a)"),
    "relates a block to itself": problem("(on a a)"),
    "the robot has one hand": problem("(holding robot a)"),
    "single orientation": problem("(ori_of a o1) (ori_of a o2)"),
    r"\(next_to c a\) cannot be arranged": problem("(on a b) (next_to c a)"),
    "no room for": problem("(on_left a b) (on_front a b)"),
    "do not fit": problem(comments=";block_x_range = [0, 0]\n;block_y_range = [0, 0]"),
    "Did you mean 'block_size_range'": problem(comments=";blocksize_range = [0.03, 0.05]"),
    "block_size_range is": problem(comments=";block_size_range = [3, 5]"),
    "friction_range is": problem(comments=";friction_range = [0,3, 0,5]"),
    "table_height_range is": problem(comments=";table_height_range = [\u22120.05, 0.05]"),
    "set twice": problem(comments=f"{SIZES}\n;block_size_range = [0.04, 0.04]"),
    "33 blocks": problem(objects=" ".join(f"b{n}" for n in range(33)) + " - block"),
    "line 4": problem("(on a b]"),
    "over the limit of 1 MB": problem(comments=";" * 2**20),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_explained(message):
    with pytest.raises(InputError, match=message):
        scenes(BAD[message])


@pytest.mark.parametrize(
    ("name", "message"), [("stak3", "Did you mean 'stack3'"), ("spell:BOOK", "different"), ("no.pddl", "Cannot read")]
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        ProblemSource(name)


def test_a_problem_file_from_the_command_line(capsys):
    Path("mine.pddl").write_text(problem(goal="(exists (?x - block) (and (on_left ?x a) (not (= ?x b))))"))
    plans = []
    for extra in ([], ["--strict-sides"], ["--seed", "1"]):
        assert (
            main(["--problem", "mine.pddl", "--policy", "zero", "--episode-indices", "0,5-6", "--dry-run", *extra]) == 0
        )
        plans.append(json.loads(capsys.readouterr().out))
    assert (plans[0]["name"], plans[0]["trials"]) == ("zero on mine", 3)
    assert ["--strict-sides" in str(plan["notes"]) for plan in plans] == [True, False, True]
    assert len({plan["protocol_sha256"] for plan in plans}) == 3
