import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import ToyWorld

from robotrial import InputError
from robotrial.config.common import MAX_SEED
from robotrial.rollout.metrics import UserMetrics, summarize
from robotrial.rollout.seeds import request_seeds
from robotrial.rollout.tape import NamedTape, Tape


@given(st.lists(st.tuples(st.integers(0, MAX_SEED), st.integers(0, 10**7), st.integers(0, 90_000)), min_size=1))
def test_a_seed_depends_on_its_own_row_alone(rows):
    together = request_seeds(*np.transpose(rows))
    assert together.tolist() == [request_seeds(*np.transpose([row]))[0] for row in rows]
    assert 0 <= together.min() <= together.max() < 2**31
    assert request_seeds(*np.transpose(rows), 1000).tolist() == [a + 1000 * b + c for a, b, c in rows]


def test_neighbouring_seeds_episodes_and_steps_share_no_noise():
    assert len(set(request_seeds(*np.indices((4, 20, 50)).reshape(3, -1)))) == 4000


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 150), st.integers(1, 6)), min_size=1, max_size=6))
def test_a_tape_gives_back_each_slots_latest_trial(trials):
    tape, latest, random = Tape(3), {}, np.random.default_rng(0)
    for slot, length, width in trials:
        latest[slot] = random.normal(size=(length, width))
        for step, row in enumerate(latest[slot]):
            tape.write(np.array([slot]), np.array([step]), row[None])
    for slot, rows in latest.items():
        np.testing.assert_array_equal(tape.read(slot, len(rows))[0], rows)


def test_named_columns_come_and_go():
    tape, slot = NamedTape(1), np.array([0])
    tape.write(slot, np.array([0]), {"a": [1], "never": [np.nan]})
    tape.write(slot, np.array([1]), {"b": [2]})
    np.testing.assert_equal(tape.read(0, 2), {"a": [1, np.nan], "b": [np.nan, 2]})


def test_a_summary_leaves_out_the_start_and_the_gaps():
    summary = summarize({"x": np.array([100, 1, np.nan, 5, 3])})
    assert summary == {"stats/x/mean": 3, "stats/x/min": 1, "stats/x/max": 5, "stats/x/final": 3}


@pytest.mark.parametrize(
    ("name", "message"),
    [("one_number", "one value per environment"), ("taken_name", "already is a metric"), ("STEP", "failed with")],
)
def test_a_bad_metric_is_explained(name, message):
    world = ToyWorld(2, None)
    with pytest.raises(InputError, match=message):
        UserMetrics([f"support.toy:{name}"]).add_to(world.evaluate().stats, world)
