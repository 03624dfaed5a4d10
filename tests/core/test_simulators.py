"""Which simulator answers for each way to name episodes."""

import pytest

from robotrial import InputError, RunConfig
from robotrial.worlds.registry import find_simulator


@pytest.mark.parametrize(
    ("options", "simulator"),
    [
        ({"problem": "stack2"}, "BlocksSimulator"),
        ({"problem": "stack2", "task": ""}, "BlocksSimulator"),
        ({"dataset_path": "data"}, "BlocksSimulator"),
        ({"task": "CartPole-v1"}, "GymSimulator"),
        ({"task": "Lift"}, "RobosuiteSimulator"),
        ({"task": "libero_spatial:3"}, "RobosuiteSimulator"),
        ({"task": "Lift", "replay_state_root": "set"}, "RobosuiteSimulator"),
    ],
)
def test_a_source_has_one_simulator(options, simulator):
    assert type(find_simulator(RunConfig(**options))).__name__ == simulator


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"task": ""},
        {"problem": "stack2", "dataset_path": "data"},
        {"problem": "stack2", "task": "Unknown-v0"},
        {"dataset_path": "data", "task": "libero_spatial"},
        {"dataset_path": "data", "task": "CartPole-v1"},
    ],
)
def test_no_source_or_two_are_refused(options):
    with pytest.raises(InputError, match="Give exactly one of"):
        find_simulator(RunConfig(**options))
