"""Commands in the environment that has the real LIBERO, and the states that a run has recorded."""

import os
import shlex
import subprocess

import numpy as np
import pyarrow.parquet as pq

from support.environments import OSMESA, ROOT, TESTS, python_of


def module(line):
    """Run `python -m LINE` there, and return how it ended."""
    variables = {"PYTHONPATH": f"{TESTS}:{ROOT}", **OSMESA}
    command = [python_of("libero"), "-m", *shlex.split(line)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def succeed(line):
    """Run `python -m LINE` there, and fail unless its status is 0."""
    done = module(line)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def states_of(folder, record):
    """(steps + 1, size) float32: the states of one trial in a run's dataset."""
    of_trial = [("episode_index", "=", record["output_lerobot_episode_index"])]
    table = pq.read_table(f"{folder}/lerobot_dataset/data", filters=of_trial)
    return np.float32(table["observation.state"].to_pylist())
