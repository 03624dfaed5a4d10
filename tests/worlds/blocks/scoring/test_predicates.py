import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.scenes import conjunct_values

from robotrial.worlds.blocks import workcell

HAIR = 1e-5
SIDES = {"on_left": (0, 0.065, 0), "on_right": (0, -0.045, 0), "on_front": (0.05, 0, 0), "on_back": (-0.065, 0, 0)}


def holds(goal, position, turn=None, **options):
    """With block `a` at `position` and `b` at the origin."""
    quaternions = [(1, 0, 0, 0) if turn is None else workcell.quaternion_of(turn), (1, 0, 0, 0)]
    return conjunct_values(goal, ["a", "b"], [position, (0, 0, 0)], quaternions, **options)[0]


def about(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True)


@pytest.mark.parametrize(
    ("goal", "edge", "box"),
    [
        ("(on a b)", 0.04, [(-0.02, 0.02), (-0.02, 0.02), (0, 0.06)]),
        ("(on a b)", 0.03, [(-0.02, 0.02), (-0.02, 0.02), (0, 0.045)]),
        ("(not (clear b))", 0.04, [(-0.02, 0.02), (-0.02, 0.02), (0, 0.06)]),
        ("(on_table a)", 0.05, [(-0.32, 0.32), (-0.42, 0.42), (0.005, 0.045)]),
        ("(on_left a b)", 0.04, [(-0.04, 0.04), (0.055, 0.075), (-0.01, 0.01)]),
        ("(on_right a b)", 0.05, [(-0.04, 0.04), (-0.085, -0.025), (-0.02, 0.02)]),
        ("(on_front a b)", 0.04, [(0.04, 0.06), (-0.04, 0.04), (-0.01, 0.01)]),
        ("(on_back a b)", 0.04, [(-0.075, -0.055), (-0.04, 0.04), (-0.01, 0.01)]),
        ("(next_to a b)", 0.05, [(0.02, 0.08), (-0.04, 0.04), (-0.02, 0.02)]),
        ("(next_to a b)", 0.05, [(-0.04, 0.04), (-0.08, -0.02), (-0.02, 0.02)]),
    ],
)
def test_a_predicate_holds_up_to_each_face_of_its_box(goal, edge, box):
    for axis, limits in enumerate(box):
        for limit, inwards in zip(limits, (HAIR, -HAIR), strict=True):
            position = np.mean(box, axis=1)
            if goal == "(next_to a b)":  # Its boxes along x and y overlap, so stay in the far part of this one.
                position *= 1.5
            for nudge, expected in ((inwards, True), (-inwards, False)):
                position[axis] = limit + nudge
                assert holds(goal, position, edge=edge) == expected, position


def test_pick_obstructs_holds_in_a_disc():
    positions = [(0.06, -0.08 + HAIR, 0.02 - HAIR), (0.06, -0.08 - HAIR, 0), (0.05, 0, -0.02 - HAIR)]
    assert [holds("(pick_obstructs a b)", position) for position in positions] == [True, False, False]


def test_on_table_measures_the_lowest_corner_from_this_table():
    corner = 0.1 + 0.02 * np.sqrt(2)
    heights = (corner + 0.02 - HAIR, corner + 0.02 + HAIR)
    found = [holds("(on_table a)", (1, 0, z), about("x", 45), table_top=(1, 0, 0.1)) for z in heights]
    assert found == [True, False]


@pytest.mark.parametrize("name", SIDES)
def test_the_side_counts_only_when_strict(name):
    goal = f"({name} a b)"
    right = np.array(SIDES[name])
    wrong = -right
    assert (holds(goal, right), holds(goal, wrong)) == (True, True)
    assert (holds(goal, right, strict_sides=True), holds(goal, wrong, strict_sides=True)) == (True, False)


@pytest.mark.parametrize("number", range(1, 25))
def test_ori_of_allows_a_tip_of_5_and_a_turn_of_40_degrees(number):
    target = workcell.rotation(workcell.ORIENTATION_QUATERNIONS[number - 1])
    errors = [about("x", 4.9), about("y", -5.1), about("z", -39.9), about("z", 40.1)]
    assert [holds(f"(ori_of a o{number})", (0, 0, 0), error * target) for error in errors] == [True, False] * 2
    every = f"(and {' '.join(f'(ori_of a o{other})' for other in range(1, 25))})"
    found = conjunct_values(every, ["a"], [(0, 0, 0)], [tuple(-target.as_quat(scalar_first=True))])
    assert np.flatnonzero(found).tolist() == [number - 1]


def test_the_yaw_tolerance_can_be_set():
    assert [holds("(ori_of a o1)", (0, 0, 0), about("z", 20), yaw_tolerance_deg=d) for d in (21, 19)] == [True, False]


def test_no_block_has_an_unknown_orientation():
    assert not holds("(ori_of a o25)", (0, 0, 0), workcell.rotation(workcell.ORIENTATION_QUATERNIONS[-1]))


def test_the_padding_of_a_smaller_scene_covers_nothing():
    assert conjunct_values("(clear a)", ["a", "b"], [(0, 0, 0), (np.nan,) * 3]) == [True]
