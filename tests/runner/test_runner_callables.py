"""Classes and functions in place of their names, and a metric that fails."""

from pathlib import Path

import numpy as np
import pytest
from support.commands import call
from support.toy import BAD, SEEKER, TOY, Seeker, Toy, height

import robotrial

OPTIONS = {"task": TOY, "num_episodes": 8, "videos": "none", "num_workers": 1, "num_envs": 1, "output_dir": "out"}


def fragile(world):
    if BAD in world.index and not Path("mended").exists():
        raise ZeroDivisionError("no contacts")
    return world.index


def test_classes_and_functions_are_stored_by_their_names():
    result = robotrial.run(**OPTIONS | {"task": Toy}, policy=Seeker, metric=[height])
    assert [result.header.args[key] for key in ("task", "policy", "metric")] == [TOY, SEEKER, ["support.toy:height"]]
    assert result.success.rate == 1


def test_those_that_no_worker_could_import_are_sent_to_it():
    class Idle(Seeker):
        def infer(self, obs):
            return {"actions": np.zeros_like(obs["offset"])}

    def scaled(world):
        return world.index * factor

    factor = 10
    result = robotrial.run(**OPTIONS, policy=Idle, metric=[scaled], episode_length_s=0.3)
    assert result.success.rate == 0
    assert [record["stats/scaled/final"] for record in result.records()] == list(range(0, 80, 10))


@pytest.mark.parametrize("flags", ["--metric ''", ""], ids=["dropped", "mended"])
def test_a_run_whose_metric_raises_can_be_finished(flags):
    with pytest.raises(robotrial.InputError, match=r"no contacts.*--metric ''"):
        robotrial.run(**OPTIONS, policy=SEEKER, metric=[fragile])
    if not flags:
        Path("mended").touch()
    assert call(f"resume out {flags}").status == 0
    assert robotrial.load("out").bounds == (1, 1)
