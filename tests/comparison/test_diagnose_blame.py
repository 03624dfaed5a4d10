import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import RunConfig
from robotrial.comparison.arms import TITLES
from robotrial.comparison.blame import blame
from robotrial.workflows.diagnose.arms import arms_of


@pytest.mark.parametrize(
    ("outcomes", "culprit"),
    [
        ((True, False, None, False), None),
        ((False, True, False, True), "high"),
        ((False, False, True, True), "low"),
        ((False, False, False, True), "both"),
        ((False, True, True, True), "together"),
        ((False, True, None, False), "scene"),
        ((None, True, True, True), "error"),
        ((False, None, True, True), "error"),
        ((False, False, False, None), "error"),
    ],
)
def test_the_blame(outcomes, culprit):
    assert blame(dict(zip(TITLES, outcomes, strict=True))) == culprit


@given(st.fixed_dictionaries(dict.fromkeys(TITLES, st.sampled_from([True, False, None]))))
def test_a_missing_score_never_decides_the_blame(outcomes):
    for guess in (True, False):
        filled = {arm: guess if success is None else success for arm, success in outcomes.items()}
        assert blame(outcomes) in ("error", blame(filled))


@pytest.mark.parametrize(
    ("options", "high", "equal"),
    [
        ({"policy": "oracle"}, "oracle", dict.fromkeys(["high_oracle", "low_oracle", "both_oracles"], "as_is")),
        ({"policy": "a:Low"}, "oracle", {"high_oracle": "as_is", "low_oracle": "both_oracles"}),
        ({"policy": "a:Low", "hl_update_interval_ms": 500}, "oracle", {"low_oracle": "both_oracles"}),
        ({"ll_oracle": True}, "a:High", {"high_oracle": "both_oracles", "low_oracle": "as_is"}),
        ({"policy": "a:Low"}, "a:High", {}),
    ],
)
def test_equal_arms_are_run_once(options, high, equal):
    arms = arms_of(RunConfig(**options), high)
    assert {arm: twin for arm, twin in arms.items() if isinstance(twin, str)} == equal


def test_a_server_is_started_only_for_the_levels_that_it_holds():
    config = RunConfig(serve="serve {port}", server_per_worker=True, policy_seed=(1, 2), wandb=True)
    for high, served in (("server", [False, True, True]), ("a:High", [False, True, False])):
        arms = [arms_of(config, high)[arm] for arm in ("both_oracles", "high_oracle", "low_oracle")]
        assert [bool(arm.serve) for arm in arms] == served
        assert all(arm.policy_seed == (1, 2) and not arm.wandb for arm in arms)
