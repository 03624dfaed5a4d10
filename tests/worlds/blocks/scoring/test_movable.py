import numpy as np
import pytest
from support.scenes import conjunct_values

from robotrial.goals.goal import load_goal
from robotrial.worlds.blocks.scoring.movable import movable_blocks


@pytest.mark.parametrize(
    ("towers", "goal", "expected"),
    [
        ("a b c", "(and (on_table a) (on b a))", "b"),
        ("acd b e", "(on b a)", "bcd"),
        ("abc d", "(on b d)", "bc"),
        ("ab c d", "(and (on b a) (on c b))", "c"),
        ("ab c d", "(and (on b a) (on a c))", "ab"),
        ("ab c", "(on a b)", "ab"),
        ("abc d", "(clear a)", "bc"),
        ("ab c", "(not (on b a))", "b"),
        ("a b c", "(not (clear a))", "bc"),
        ("a b c", "(next_to a b)", "ab"),
        ("a b c d", "(or (on a c) (on b c))", "ab"),
        ("ab c", "(on b a)", ""),
    ],
)
def test_which_blocks_may_move(towers, goal, expected):
    places = {
        name: (0, 0.1 * column, 0.02 + 0.04 * level)
        for column, tower in enumerate(towers.split())
        for level, name in enumerate(tower)
    }
    names = sorted(places)
    positions = np.array([places[name] for name in names])
    holding = np.array(conjunct_values(goal, names, positions))
    free = movable_blocks(load_goal(goal, tuple((name, ()) for name in names)), holding, positions, 0.04)
    assert "".join(names[index] for index in free) == expected
