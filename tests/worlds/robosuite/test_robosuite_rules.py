"""A task's own step limit, rate, reward, success check and endings, in the real robosuite and RoboCasa."""

import json
from contextlib import chdir

import pytest
from support.robocasa_runs import succeed

from robotrial.core.protocol import corrected_since, protocol_changes

pytestmark = pytest.mark.xdist_group("robosuite")


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("rules")):
        return json.loads(succeed("support.robosuite_rules").out)


@pytest.mark.parametrize(
    ("case", "steps", "note"),
    [
        ("CloseDrawer", 450, ""),
        ("PrepareCoffee", 1800, ""),
        ("PickPlaceCounterToCabinet", 750, ""),
        ("Kitchen", 1000, "get_task_horizon does not know Kitchen"),
        ("Lift", 1000, ""),
        ("asked", 20, ""),
        ("horizon", 30, ""),
        ("new_set", 1000, "to repeat that run, add --episode-length-s 0.5"),
        ("first_set", 752, "An earlier robotrial collected this set"),
    ],
)
def test_the_step_limit(facts, case, steps, note):
    limit = facts["limits"][case]
    assert limit["steps"] == steps
    assert note in limit["notes"]
    assert bool(note) == bool(limit["notes"])


def test_a_policys_horizon_is_played_and_16_if_it_has_none(facts):
    assert [(record["episode_len"], record["policy_steps"]) for record in facts["horizons"]] == [(20, 4), (20, 2)]


def test_the_return_is_that_of_robosuites_own_loop(facts):
    record = facts["shaped"]
    rewards = facts["plain_rewards"]
    assert record["episode_len"] == len(rewards) == 12
    assert len(set(rewards)) == 12
    assert record["env_return"] == pytest.approx(sum(rewards), rel=1e-9)
    assert record["env_max_reward"] == pytest.approx(max(rewards), rel=1e-9)


def test_a_goal_that_holds_from_the_start_is_named(facts):
    assert (facts["Lifted"]["success"], facts["Lifted"]["outcome_at_start"]) == (True, True)
    assert facts["shaped"]["outcome_at_start"] is None


def test_a_check_that_counts_its_calls_is_called_as_in_a_plain_loop(facts):
    assert (facts["Counting"]["success"], facts["Counting"]["episode_len"]) == (True, 4)


def test_a_task_ends_its_episode_unless_the_first_version_collected_it(facts):
    assert (facts["Quitting"]["success"], facts["Quitting"]["episode_len"]) == (False, 3)
    assert facts["first_set"]["episode_len"] == 16


def test_a_task_is_never_timed_at_another_rate_than_its_own(facts):
    assert """Hurried runs at 40 Hz. Add --robosuite-args '{"control_freq": 40}'""" in facts["Hurried"]


def protocol(version, steps):
    scoring = {"version": version, "control_hz": 20.0, "episode_length_s": steps / 20}
    return {"scoring": scoring, "world": {"name": "robosuite", "version": version}}


@pytest.mark.parametrize(
    ("earlier", "later", "is_comparable"),
    [((1, 752), (2, 450), True), ((1, 32), (2, 20), True), ((1, 96), (2, 450), False), ((2, 752), (2, 450), False)],
)
def test_only_the_corrected_limit_is_excused_in_a_comparison(earlier, later, is_comparable):
    pair = protocol(*earlier), protocol(*later)
    assert (not protocol_changes(*pair)) == (not protocol_changes(*pair[::-1])) == is_comparable
    assert ("their own step limits" in " ".join(corrected_since(pair[0]))) == (earlier[0] == 1)
