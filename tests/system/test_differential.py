"""The short version of benchmarks/differential.py."""

from collections import Counter

import pytest
from support.differential.checks import check_loop, check_run

from robotrial.worlds.gym.simulation import Simulation


def test_the_loop_equals_a_plain_one():
    seen = sum(map(check_loop, range(30)), Counter())
    assert set(seen) == {"success", "failure", "invalid action", "error"}


@pytest.mark.parametrize(("seed", "place"), [(3, "served"), (34, "in workers"), (47, "in workers")])
def test_a_run_that_is_restarted_and_resumed_equals_a_plain_loop(seed, place):
    seen = check_run(seed)
    assert all(seen[kind] for kind in (place, "restarted", "resumes")), seen


def test_a_planted_fault_is_found(monkeypatch):
    step = Simulation.step

    def drop_the_last_reward(simulation, action):
        step(simulation, action)
        if simulation.is_over:
            simulation.reward = 0.0

    monkeypatch.setattr(Simulation, "step", drop_the_last_reward)
    with pytest.raises(AssertionError, match="The plain loop"):
        list(map(check_loop, range(30)))
