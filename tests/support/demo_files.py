"""Files of demonstrations that the real simulators record, with the paths of another machine in their models.

python -m support.demo_files lift FILE                  in RoboCasa's environment, with robosuite's own collector
python -m support.demo_files libero FILE                in LIBERO's, laid out as its published files are
python -m support.demo_files old-lift FILE              in LIBERO's, whose robosuite is 1.4
"""

import json
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from robotrial.core.policy import RESET, STEP, BasePolicy

_FOREIGN_FOLDERS = {
    r'file="[^"]*/robosuite/models/assets/': 'file="/Users/someone/robosuite-master/robosuite/models/assets/',
    r'file="(?!/Users/someone)[^"]*/assets/': 'file="/Users/someone/libero-dev/chiliocosm/assets/',
}


class Recorded(BasePolicy):
    """Plays the actions of the demonstration that starts with an object where it is, and then stands still."""

    batched = False
    stateful = True
    reproducible = True

    def __init__(self, file, position):
        with h5py.File(file) as demos:
            self._demos = [(demo["states"][0], demo["actions"][:]) for demo in demos["data"].values()]
        self._position = position

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        if obs[RESET]:
            x = obs["objects"][self._position][0]
            _, self._actions = min(self._demos, key=lambda demo: np.abs(demo[0] - x).min())
        if obs[STEP] < len(self._actions):
            return {"actions": self._actions[obs[STEP]]}
        return {"actions": np.zeros(self._actions.shape[1])}


def from_another_machine(xml):
    for pattern, folder in _FOREIGN_FOLDERS.items():
        xml = re.sub(pattern, folder, xml)
    return xml


def write_lift(path):
    """Two demonstrations of Lift, under a controller with other gains than the default."""
    import robosuite
    from robosuite.scripts.collect_human_demonstrations import gather_demonstrations_as_hdf5
    from robosuite.wrappers import DataCollectionWrapper

    from support.robocasa_policy import Lifter

    controller = robosuite.load_composite_controller_config(robot="Panda")
    controller["body_parts"]["right"]["kp"] = 170
    config = {"env_name": "Lift", "robots": ["Panda"], "controller_configs": controller}
    env_info = json.dumps(config)
    env = robosuite.make(**config, has_offscreen_renderer=False, use_camera_obs=False, ignore_done=True, seed=3)

    with TemporaryDirectory() as folder:
        collector = DataCollectionWrapper(env, f"{folder}/raw")
        for _ in range(2):
            collector.reset()
            raw = env._get_observations(force_update=True)
            while not env._check_success():
                agent = {name: raw[f"robot0_{name}"] for name in ("eef_pos", "gripper_qpos")}
                for action in Lifter().infer({"agent": agent, "objects": raw})["actions"]:
                    raw, *_ = collector.step(action)
        collector.close()
        gather_demonstrations_as_hdf5(f"{folder}/raw", folder, env_info)
        shutil.move(f"{folder}/demo.hdf5", path)

    with h5py.File(path, "a") as file:
        for demo in file["data"].values():
            demo.attrs["model_file"] = from_another_machine(demo.attrs["model_file"])


def write_old_lift(path):
    """One step of Lift, in robomimic's layout."""
    import robosuite

    controller = robosuite.load_controller_config(default_controller="OSC_POSE")
    arguments = {"robots": ["Panda"], "controller_configs": controller, "has_offscreen_renderer": False}
    env_args = json.dumps({"env_name": "Lift", "type": 1, "env_kwargs": arguments})
    env = robosuite.make("Lift", **arguments, use_camera_obs=False)

    with h5py.File(path, "w") as file:
        file["data/demo_0/states"] = [env.sim.get_state().flatten()]
        file["data/demo_0"].attrs["model_file"] = env.sim.model.get_xml()
        file["data"].attrs["env_args"] = env_args


def write_libero(path):
    """A demonstration of libero_goal:7, which turns the stove on, under other gains than the default."""
    import robosuite
    from libero.libero import benchmark
    from libero.libero.envs import TASK_MAPPING

    suite = benchmark.get_benchmark_dict()["libero_goal"]()
    definition = Path(suite.get_task_bddl_file_path(7))
    arguments = {
        "robots": ["Panda"],
        "controller_configs": robosuite.load_controller_config(default_controller="OSC_POSE") | {"kp": 170},
        "has_offscreen_renderer": False,
        "use_camera_obs": False,
        "ignore_done": True,
        "control_freq": 20,
        "camera_heights": 128,
        "camera_widths": 128,
    }
    problem = "libero_tabletop_manipulation"
    old_definition = "chiliocosm/bddl_files/libero_goal/an_earlier_name.bddl"
    env_args = {
        "type": 1,
        "env_name": "Libero_Tabletop_Manipulation",
        "problem_name": problem,
        "bddl_file": old_definition,
        "env_kwargs": arguments | {"bddl_file_name": old_definition},
    }
    env_args = json.dumps(env_args)
    env = TASK_MAPPING[problem](str(definition), **arguments)
    env.seed(11)

    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = env_args
        data.attrs["bddl_file_name"] = f"libero/libero/bddl_files/libero_goal/{definition.name}"
        data.attrs["problem_info"] = json.dumps({"problem_name": problem, "language_instruction": "Another wording"})
        _record_libero(env, data.create_group("demo_10"))


def _record_libero(env, demo):
    from examples.libero.policy import Expert
    from support.libero_loops import as_request

    env.reset()
    xml = env.sim.model.get_xml()
    start = env.sim.get_state().flatten()
    env.reset_from_xml_string(xml)  # As the collector does, so that the actions can be played again.
    env.sim.reset()
    env.sim.set_state_from_flattened(start)
    env.sim.forward()

    expert = Expert()
    raw = env._get_observations(force_update=True)
    states = []
    actions = []
    while not env._check_success():
        assert len(actions) < 300
        states.append(env.sim.get_state().flatten())
        actions.append(np.float32(expert.infer(as_request(env, raw, "", len(actions)))["actions"]).astype(float))
        raw, *_ = env.step(actions[-1])

    demo.attrs["model_file"] = from_another_machine(xml)
    demo["states"] = states
    demo["actions"] = actions


if __name__ == "__main__":
    {"lift": write_lift, "old-lift": write_old_lift, "libero": write_libero}[sys.argv[1]](sys.argv[2])
