import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.goals.progress import goal_record, partial_progress, trace


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((4, 0, 4), 1), ((4, 2, 3), 0.5), ((4, 2, 2), 0), ((3, 1, 0), -0.5), ((4, 3, 0), -1), ((2, 2, 1), None)],
)
def test_partial_progress(counts, expected):
    assert partial_progress(*counts) == expected


@given(st.lists(st.sampled_from([0.0, 1.0]), min_size=1))
def test_a_trace_gives_back_its_series(values):
    changes = trace(np.array(values))
    assert [[v for at, v in changes if at <= step][-1] for step in range(1, len(values) + 1)] == values
    assert len(changes) == 1 + np.count_nonzero(np.diff(values))


def test_the_record_of_a_trial():
    series = {"goal_conj_0": [1, 1, 1, 1, 1], "goal_conj_1": [0, 0, 1, 1, 0], "goal_conj_2": [0, 0, 0, 0, 1]}
    series |= {"goal_conj_3": [0] * 5, "goal_success": [0] * 5}
    record = goal_record(list("pqrs"), {name: np.array(values, dtype=np.float32) for name, values in series.items()})
    assert [record[f"num_goal_conjuncts{end}"] for end in ("", "_initial", "_final", "_ever")] == [4, 1, 2, 3]
    assert record["partial_progress"] == pytest.approx(1 / 3)
    assert record["goal_success_trace"] == [[1, 0]]
    assert [part["first_true_step"] for part in record["goal_progress"]] == [1, 2, 4, None]
    expected = {"predicate": "q", "initial": 0, "final": 0, "max": 1, "mean": 0.5, "trace": [[1, 0], [2, 1], [4, 0]]}
    assert {key: record["goal_progress"][1][key] for key in expected} == expected
