"""Saves one kitchen episode as other tools do, with RoboCasa alone: the compiled model's XML, a state and a pickle.

python -m support.robocasa_stock FOLDER     in RoboCasa's environment
"""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
import robocasa  # noqa: F401  It registers its tasks.
import robosuite

if __name__ == "__main__":
    env = robosuite.make(
        "PickPlaceCounterToCabinet",
        robots="PandaOmron",
        controller_configs=robosuite.load_composite_controller_config(robot="PandaOmron"),
        has_renderer=False,
        has_offscreen_renderer=False,
        use_camera_obs=False,
        layout_ids=[2],
        style_ids=[1],
        obj_groups="steak",
        seed=3,
    )
    env.reset()
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    (folder / "model.xml.gz").write_bytes(gzip.compress(env.sim.model.get_xml().encode()))
    (folder / "ep_meta.pkl").write_bytes(pickle.dumps(env.get_ep_meta()))
    np.savez(folder / "state.npz", state=env.sim.get_state().flatten())
