import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

from robotrial.helpers import nested

groups_of_rows = st.lists(st.lists(st.integers(0, 200), min_size=1, max_size=4), min_size=1, max_size=4)


def observation(rows):
    return {
        "images": {"front": np.tile(np.uint8(rows)[:, None, None], (1, 2, 3))},
        "prompt": [f"goal {row}" for row in rows],
        "names": np.array([str(row) for row in rows]),
        "version": 3,
        "scale": np.asarray(0.5),
    }


def reply(rows, steps):
    actions = np.add.outer(rows, np.arange(3))
    chunk = np.add.outer(1000 * np.arange(steps), actions) if steps else actions
    return {"actions": chunk, "info": {"value": np.array(rows), "ms": 1.5}, "text": [str(row) for row in rows]}


@given(groups_of_rows)
def test_joined_requests_equal_one_request_of_all_rows(groups):
    rows, layouts = np.concatenate(groups), [nested.layout(observation(group), len(group)) for group in groups]
    assert all(layout == layouts[0] for layout in layouts)
    joined = nested.Joiner().join([observation(group) for group in groups], len(groups[0]))
    assert_equal(joined, observation(rows))
    for index, row in enumerate(rows):
        assert_equal(nested.row_of(joined, index, len(rows)), nested.row_of(observation([row]), 0, 1))


@given(groups_of_rows, st.integers(0, 20))
def test_requests_that_are_joined_as_they_arrive_give_the_same_with_any_room(groups, room):
    joiner, observations = nested.Joiner(room), [observation(group) for group in groups]
    counts = sorted(2 * list(range(1, len(groups) + 1)))
    results = [joiner.join(observations[:count], len(groups[0])) for count in counts]
    for count, joined in zip(counts, results, strict=True):
        assert_equal(joined, observation(np.concatenate(groups[:count])))
        assert not joined["images"]["front"].flags.writeable


@given(groups_of_rows, st.integers(0, 5))
def test_each_part_of_a_reply_is_what_that_request_would_get_alone(groups, steps):
    rows, start = np.concatenate(groups), 0
    for group in groups:
        part = nested.rows_of_reply(reply(rows, steps), slice(start, start + len(group)), len(rows))
        assert_equal(part, reply(group, steps))
        start += len(group)


@pytest.mark.parametrize(
    "change", [{"x": np.zeros((2, 3))}, {"x": np.zeros((2, 4), np.float32)}, {"version": 4}, {"extra": 1}]
)
def test_requests_of_another_shape_dtype_constant_or_key_have_another_layout(change):
    first = {"x": np.zeros((2, 4)), "version": 3}
    assert nested.layout(first, 2) != nested.layout(first | change, 2)


@pytest.mark.parametrize("shape", [(5, 1, 8), (2, 5, 8), (8,), (2,)])
def test_actions_without_a_row_for_each_environment_are_not_handed_out(shape):
    with pytest.raises(ValueError, match=r"Return \(T, 2, D\)"):
        nested.rows_of_reply({"actions": np.zeros(shape)}, slice(0, 1), 2)
