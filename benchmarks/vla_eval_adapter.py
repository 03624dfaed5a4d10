"""The blocks world as a benchmark of vla-eval. As a script, it serves the workload's policy: PORT LOG"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.model_servers.base import SessionContext
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve
from vla_eval.protocol.numpy_codec import set_image_format
from workload import HORIZON, OPTIONS, SIDE, STEPS, Sway

from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task

_SLOT = np.arange(1)
_SENSORS = Sensors(image_size=(SIDE, SIDE))


class Blocks(StepBenchmark):
    """Each episode's steps are appended to `log`. Between renderings, an observation is empty."""

    def __init__(self, render_every: int, log: str) -> None:
        super().__init__()
        set_image_format("raw")  # In place of PNG.
        task = open_task(RunConfig(**OPTIONS).with_defaults())
        self._source, self._world = task.source(), task.make_world(WorldOptions(1))
        self._render_every, self._log, self._steps = render_every, Path(log), 0

    def get_tasks(self) -> list[dict[str, Any]]:
        return [{"name": OPTIONS["problem"]}]

    def get_metadata(self) -> dict[str, Any]:
        return {"max_steps": STEPS}

    def reset(self, task: dict[str, Any]) -> None:
        self._world.reset(_SLOT, [self._source.load(task["episode_idx"])])
        self._steps = 0

    def step(self, action: dict[str, Any]) -> StepResult:
        if faults := self._world.step(_SLOT, action["actions"][None]):
            raise RuntimeError(faults[0])
        self._steps += 1
        success = bool(self._world.evaluate().success[0])
        return StepResult(None, float(success), success or self._steps == STEPS, {"success": success})

    def make_obs(self, raw_obs: None, task: dict[str, Any]) -> dict[str, Any]:
        if self._steps % self._render_every:
            return {}
        seen = self._world.observe(_SLOT, _SENSORS)
        return {
            "images": {camera: view["rgb"][0] for camera, view in seen["images"].items()},
            "task_description": seen["prompt"][0],
            "state": seen["agent"]["joint_pos"][0],
        }

    def get_step_result(self, step_result: StepResult) -> dict[str, Any]:
        with self._log.open("a") as file:
            print(self._steps, file=file)
        return step_result.info


class SwayServer(PredictModelServer):
    """It buffers the chunks. It does not batch, as a policy that takes no time would only wait for the batch."""

    def __init__(self, log: str) -> None:
        super().__init__(chunk_size=HORIZON)
        self._policy = Sway(log=log)

    def predict(self, obs: dict[str, Any], ctx: SessionContext) -> dict[str, Any]:
        if [image.shape for image in obs["images"].values()] != [(SIDE, SIDE, 3)] * 2:
            raise ValueError("A chunk must begin with both pictures.")
        return {"actions": self._policy.infer({"__step__": np.array([ctx.step])})["actions"][:, 0]}


if __name__ == "__main__":
    serve(SwayServer(sys.argv[2]), "127.0.0.1", int(sys.argv[1]))
