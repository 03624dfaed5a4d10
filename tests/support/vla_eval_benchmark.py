"""A small benchmark for vla-eval's own runner. `python -m support.vla_eval_benchmark PORT` serves a model for it.

The model reaches a fixed distance, and succeeds where the target is no further away.
"""

import sys

import numpy as np
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve


class Shelf(StepBenchmark):
    """Two tasks, whose targets follow from the seed and the episode. The simulator crashes in the episode `crash`."""

    def __init__(self, seed, gain=1.0, crash=None):
        super().__init__()
        self._seed = seed
        self._gain = gain
        self._crash = crash

    def get_tasks(self):
        return [{"name": "wipe the tray", "row": 0}, {"name": "open the box", "row": 1}]

    def get_metadata(self):
        return {"max_steps": 2}

    def reset(self, task):
        if [task["row"], task["episode_idx"]] == self._crash:
            raise RuntimeError("The simulator has crashed.")
        self._distance = np.random.RandomState([self._seed, task["row"], task["episode_idx"]]).uniform()

    def step(self, action):
        reached = bool(self._gain * action["actions"][0] >= self._distance)
        return StepResult(None, float(reached), True, {"success": reached})

    def make_obs(self, raw_obs, task):
        return {"images": {}, "task_description": task["name"]}

    def check_done(self, step_result):
        return step_result.done

    def get_step_result(self, step_result):
        return dict(step_result.info)


class Reacher(PredictModelServer):
    def predict(self, obs, ctx):
        return {"actions": np.array([0.5], dtype=np.float32)}


if __name__ == "__main__":
    serve(Reacher(), "127.0.0.1", int(sys.argv[1]))
