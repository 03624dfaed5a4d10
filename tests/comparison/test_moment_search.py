import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chance_curves import collapsing, holds, searched

from robotrial.comparison.moments.model import GRADUALLY, HARD_SCENE, LOST, UNSEARCHED, Moment, Moments, Probe, Sign
from robotrial.comparison.moments.phases import first_sign, phase_of
from robotrial.comparison.moments.search import HARD_SCENE_LOSSES, MAX_BRANCHES


def search_many(steps, num_trials=100, **chances):
    rng = np.random.default_rng(0)
    fatal_steps = rng.integers(2, steps, num_trials)
    return [(step, searched(collapsing(steps, step, **chances), rng)) for step in fatal_steps]


@pytest.mark.parametrize(("steps", "before"), [(120, 0.5), (120, 0.9), (600, 0.5)])
def test_a_collapse_is_bracketed_closely_with_few_branches(steps, before):
    found = search_many(steps, before=before)
    assert np.mean([holds(moment.lost_between, step) for step, moment in found]) >= 0.95
    assert np.mean([moment.n_branches for _, moment in found]) <= 55


@pytest.mark.parametrize("chances", [{"before": 0.5, "after": 0.05}, {"before": 0.3, "early": 0.9}])
def test_a_less_clear_collapse_widens_the_bracket_and_is_still_in_it(chances):
    found = search_many(120, num_trials=60, **chances)
    assert np.mean([holds(moment.lost_between, step, widest=120) for step, moment in found]) >= 0.85


def test_a_trial_that_is_never_won_is_a_hard_scene():
    moment = searched(np.zeros(50), np.random.default_rng(0))
    assert (moment.kind, moment.lost_between) == (HARD_SCENE, None)
    assert moment.probes == (Probe(0, 0, HARD_SCENE_LOSSES),)


@given(st.lists(st.sampled_from([0, 0.1, 0.5, 1]), min_size=1, max_size=30), st.integers(0, 1000))
def test_any_chances_end_in_a_bracket_that_starts_at_a_win(chances, seed):
    moment = searched(chances, np.random.default_rng(seed))
    assert moment.n_branches <= MAX_BRANCHES + 4
    assert (moment.kind == LOST) == any(probe.successes for probe in moment.probes)
    if moment.kind == LOST:
        first, last = moment.lost_between
        assert 0 <= first < last <= len(chances)
        assert any(probe.successes for probe in moment.probes if probe.step == first)


RECORD = {"episode_len": 200, "step_dt_s": 0.04, "drop_step": 96, "collision_step": 20}
REPLAY = {"gripper_steps": [(50, True), (150, False)], "stage_steps": {"reached": 30, "lifted": 70, "placed": None}}


@pytest.mark.parametrize(
    ("bracket", "phase"),
    [
        ((10, 12), "before the stage “reached”"),
        ((34, 36), "after the stage “reached”"),
        ((50, 52), "while the gripper closes"),
        ((100, 103), "after the stage “lifted”"),
        ((148, 150), "while the gripper opens"),
        ((40, 70), GRADUALLY),
    ],
)
def test_a_moment_is_named_by_the_gripper_or_the_last_stage(bracket, phase):
    assert phase_of(bracket, RECORD, REPLAY) == phase


def test_a_bracket_over_most_of_a_short_trial_is_no_moment():
    record = {"episode_len": 100, "step_dt_s": 0.01}
    replay = {"gripper_steps": [], "stage_steps": {}}
    assert phase_of((0, 85), record, replay) == GRADUALLY
    assert phase_of((40, 44), record, replay) == "in the middle third of the trial"


def test_the_first_sign_is_the_first_event_after_the_moment():
    assert first_sign((50, 52), RECORD) == Sign("anything falls", 96, pytest.approx(1.8))
    assert first_sign((100, 102), RECORD).event == "the trial ends"


def test_the_sentence_counts_hard_scenes_among_the_failures():
    common = {"steps": 200, "step_s": 0.04}
    closing = Moment(kind=LOST, phase="while the gripper closes", sign=Sign("anything falls", 96, 1.8), **common)
    moments = [closing] * 3 + [Moment(kind=HARD_SCENE, **common)]
    assert Moments({(index, 0): moment for index, moment in enumerate(moments)}).sentence == (
        "75% of failures (3 of 4, 95% interval 30% to 95%) are decided while the gripper closes, "
        "1.8 s before anything falls. 25% (1 of 4, 95% interval 5% to 70%) are hard scenes, lost from the start."
    )


def test_searches_that_are_cut_short_are_said_to_bias_the_shares():
    common = {"steps": 200, "step_s": 0.04}
    ended = Moment(kind=HARD_SCENE, **common)
    waiting = Moment(kind=UNSEARCHED, **common)
    begun = Moment(kind=UNSEARCHED, probes=(Probe(0, 1, 4),), **common)
    assert "lean" not in Moments({(0, 0): ended, (1, 0): waiting}).notes[0]
    assert "the shares lean" in Moments({(0, 0): ended, (1, 0): begun}).notes[0]
