"""Prints the factors of a robosuite task's first starts beside their observations. It runs where the simulator is."""

import json
import sys
from contextlib import closing

import numpy as np

from robotrial.runner.config import RunConfig
from robotrial.variations.drawing import draw_variation
from robotrial.variations.settings import read_settings
from robotrial.worlds.registry import open_task


def main(name, options, position_key):
    task = open_task(RunConfig(task=name, **json.loads(options)))
    from robotrial.worlds.robosuite.simulation import Simulation

    source = task.source()
    episode = source.load(source.indices[0] if source.indices else 0)
    moved = draw_variation(read_settings("object_place=0.02", task), episode, task).scene
    starts = []
    for scene in (episode, moved):
        factors = {factor.name: value for factor, value in task.describe_start(scene).items()}
        with closing(Simulation(scene, repair_masses=False, is_fast=True)) as simulation:
            seen = {key: np.ravel(value).tolist() for key, value in simulation.start.items() if "robot0_base" in key}
            starts.append({"factors": factors, "position": simulation.start[position_key].tolist(), **seen})
    print(json.dumps(starts))


if __name__ == "__main__":
    main(*sys.argv[1:])
