"""Samples scenes and draws their default pictures with the robotrial that is installed.

python -m release.scenes FILE     saves what every sensor sees at the start of each problem
"""

import sys

import numpy as np
from robotrial.worlds.base import Sensors, WorldOptions

from robotrial import RunConfig
from robotrial.worlds import open_task

PROBLEMS = ["stack2", "stack3", "unstack", "mix", "spell", "spell:CAT", "spell_turned"]
PICTURED_PROBLEMS = ["stack2", "spell_turned"]
SEEDS = [0, 1, 2**32 - 1]
EPISODE_INDICES = [0, 1, 2, 300]


def episode_hashes(problem):
    """By seed."""
    hashes = {}
    for seed in SEEDS:
        source = open_task(RunConfig(problem=problem, seed=seed)).source()
        hashes[str(seed)] = [source.load(index).digest() for index in EPISODE_INDICES]
    return hashes


def first_observation(problem, sensors):
    """What a policy gets at the start of a problem's first episode. Each array has one row."""
    task = open_task(RunConfig(problem=problem))
    world = task.make_world(WorldOptions(num_envs=1))
    slots = np.arange(1)
    world.reset(slots, [task.source().load(0)])
    return world.observe(slots, sensors)


def default_pictures(problem):
    images = first_observation(problem, Sensors())["images"]
    return {camera: view["rgb"][0] for camera, view in images.items()}


def full_observation(problem):
    """The arrays of every sensor, by their path."""
    return _flatten(first_observation(problem, Sensors(state=True, depth=True)))


def all_observations():
    return {f"{problem}{path}": array for problem in PROBLEMS for path, array in full_observation(problem).items()}


def observation_layout():
    """The type and the shape of each array."""
    layout = {}
    for path, array in full_observation("stack2").items():
        layout[path] = ["text" if array.dtype.kind == "U" else array.dtype.name, *array.shape]
    return layout


def _flatten(value, path=""):
    if not isinstance(value, dict):
        return {path: np.asarray(value)}
    return {name: array for key, item in value.items() for name, array in _flatten(item, f"{path}/{key}").items()}


if __name__ == "__main__":
    np.savez(sys.argv[1], **all_observations())
