"""The short version of benchmarks/chaos.py."""

import sys
from collections import Counter

import pytest
from support.chaos import KINDS, campaign


@pytest.mark.skipif(sys.platform != "linux", reason="It sets the limits of another process.")
def test_one_fault_of_each_kind_changes_no_trial():
    assert campaign(KINDS, seed=1) == Counter(KINDS)
