"""Saves a running trial's model as a user's metric would, and prints as JSON what the XML has kept.

python -m support.saved_model TASK     in an environment that has robosuite
"""

import json
import sys
from contextlib import closing

import mujoco
import numpy as np

from robotrial.worlds.robosuite.simulation import Simulation
from support.fast_stepping import episode_of


def main(task):
    with closing(Simulation(episode_of(task), False, is_fast=True)) as simulation:
        model = simulation.env.sim.model
        saved = mujoco.MjModel.from_xml_string(model.get_xml())
        has_textures = saved.ntexdata > model.ntexdata
        has_present_places = np.allclose(saved.body_pos, model.body_pos, atol=1e-5)
    print(json.dumps({"has_textures": has_textures, "has_present_places": has_present_places}))


if __name__ == "__main__":
    main(*sys.argv[1:])
