"""The short version of benchmarks/chaos.py."""

import sys
from collections import Counter

import pytest
from support.chaos import GAMBLE, KINDS, campaign


@pytest.mark.skipif(sys.platform != "linux", reason="It sets the limits of another process.")
def test_one_fault_of_each_kind_changes_no_trial():
    assert campaign(KINDS, seed=1) == Counter(KINDS)


@pytest.mark.skipif(sys.platform != "linux", reason="It freezes another process.")
def test_no_fault_lifts_the_lower_bound_of_an_unseeded_policy_above_its_true_rate():
    faults = ("raise_in_policy", "nan_in_policy") * 2 + ("exit_in_policy", "kill_worker", "kill_coordinator")
    assert campaign(faults, seed=1, world=GAMBLE) == Counter(faults)
