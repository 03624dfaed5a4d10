"""Predicates mean the same for every size of cube that a problem may ask for."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.scenes import conjunct_values, holds_at_start

from robotrial.worlds.blocks import sizes, workcell
from robotrial.worlds.blocks.episodes.episode import EDGE_RANGE
from robotrial.worlds.blocks.episodes.sampling import ProblemSource

EDGES = st.floats(*np.log(EDGE_RANGE)).map(lambda power: float(np.exp(power).clip(*EDGE_RANGE)))
SEEDS = st.integers(0, 10**6)
SIDES = ("on_left", "on_right", "on_front", "on_back")
BESIDE = (*SIDES, "next_to", "pick_obstructs")


def level_turn(random):
    """Any face up, at any yaw."""
    face_up = workcell.rotation(workcell.ORIENTATION_QUATERNIONS[random.integers(24)])
    return workcell.quaternion_of(Rotation.from_euler("z", random.uniform(-np.pi, np.pi)) * face_up)


def facts_that_hold(facts, positions, edge, quaternions=None, **options):
    names = "abcd"[: len(positions)]
    values = conjunct_values(f"(and {' '.join(facts)})", names, positions, quaternions, edge, **options)
    return {fact for fact, holds in zip(facts, values, strict=True) if holds}


@settings(max_examples=200)
@given(edge=EDGES, seed=SEEDS)
@example(edge=EDGE_RANGE[0], seed=0)
@example(edge=0.02, seed=0)
@example(edge=EDGE_RANGE[1], seed=0)
def test_in_a_tower_only_the_true_facts_hold(edge, seed):
    random = np.random.default_rng(seed)
    leans = random.uniform(-0.2, 0.2, (4, 2)).cumsum(axis=0) * edge
    heights = (np.arange(4) + 0.5 + random.uniform(-0.01, 0.01, 4)) * edge
    positions = np.column_stack([leans, heights])
    quaternions = [level_turn(random) for _ in positions]

    pairs = [f"{first} {second}" for first in "abcd" for second in "abcd" if first != second]
    facts = [f"({name} {pair})" for name in ("on", *BESIDE) for pair in pairs]
    facts += [f"({name} {block})" for name in ("on_table", "clear") for block in "abcd"]
    true = {"(on_table a)", "(on b a)", "(on c b)", "(on d c)", "(clear d)"}
    assert facts_that_hold(facts, positions, edge, quaternions) == true


@settings(max_examples=200)
@given(edge=EDGES, seed=SEEDS)
def test_cubes_side_by_side_are_neighbours_and_not_stacked(edge, seed):
    random = np.random.default_rng(seed)
    along = random.choice([-1, 1]) * random.uniform(1, 1.3)
    offset = np.append(random.permutation([along, random.uniform(-0.4, 0.4)]), random.uniform(-0.01, 0.01)) * edge
    first = np.array([0, 0, edge / 2])
    true = {"(next_to a b)", "(next_to b a)", "(on_table a)", "(on_table b)", "(clear a)", "(clear b)"}
    assert facts_that_hold([*true, "(on a b)", "(on b a)"], [first, first + offset], edge) == true


@given(edge=EDGES, angle=st.floats(0, 2 * np.pi), distance=st.floats(3.1, 10))
def test_cubes_with_room_for_two_others_between_them_are_no_neighbours(edge, angle, distance):
    offset = np.array([np.cos(angle), np.sin(angle), 0]) * distance * edge
    assert not facts_that_hold([f"({name} a b)" for name in (*SIDES, "next_to", "on")], [offset, (0, 0, 0)], edge)


@given(edge=EDGES, seed=SEEDS, height=st.floats(0.7, 3))
def test_a_cube_is_on_the_table_at_any_tilt_but_not_in_the_air(edge, seed, height):
    turn = Rotation.random(rng=np.random.default_rng(seed))
    touching = edge / 2 * np.abs(turn.as_matrix()[2]).sum()
    positions = [(0, 0, touching), (0.2, 0, touching + height * edge)]
    quaternions = [workcell.quaternion_of(turn)] * 2
    assert facts_that_hold(["(on_table a)", "(on_table b)"], positions, edge, quaternions) == {"(on_table a)"}


@given(edge=EDGES, name=st.sampled_from((*SIDES, "next_to")))
@example(edge=EDGE_RANGE[1], name="on_front")
def test_every_side_can_be_taken_by_a_cube_that_does_not_overlap(edge, name):
    place = workcell.side_offsets(name, edge, float(sizes.scale(edge)))[0]
    assert np.abs(place).max() >= edge
    assert facts_that_hold([f"({name} a b)"], [place, (0, 0, 0)], edge, strict_sides=True)


@given(edge=st.floats(EDGE_RANGE[0], 0.1), name=st.sampled_from(BESIDE))
def test_the_start_of_a_problem_satisfies_its_init(edge, name):
    init = f"({name} block_a block_b) (on block_c block_b)"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sized.pddl")
        path.write_text(
            f";block_size_range = [{edge}, {edge}]\n(define (problem sized) (:domain blocks-tamp) "
            f"(:objects block_a block_b block_c - block) (:init {init}) (:goal (on block_a block_c)))"
        )
        episode = ProblemSource(str(path)).load(0)
    assert all(holds_at_start(episode, f"(and {init} (not (on_table block_c)))", strict_sides=True))


@given(edge=st.floats(0.03, 0.05))
@example(edge=0.03)
@example(edge=0.05)
def test_the_sizes_of_toyblocks_keep_its_tolerances_also_as_float32(edge):
    edges = np.array([edge, np.float32(edge)])
    assert sizes.is_usual(edges).all()
    assert sizes.scale(edges).tolist() == sizes.shrink(edges).tolist() == [1, 1]
