"""The blocks world as a benchmark of vla-eval."""

from typing import Any

import numpy as np
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.protocol.numpy_codec import set_image_format
from workload import OPTIONS, SIDE, STEPS

from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task

_SLOT = np.arange(1)
_SENSORS = Sensors(image_size=(SIDE, SIDE))


class Blocks(StepBenchmark):
    """The workload in one environment, behind vla-eval's interface.

    Args:
        render_every: The steps from one rendering to the next. The observations between them are empty.
    """

    def __init__(self, render_every: int) -> None:
        super().__init__()
        set_image_format("raw")  # In place of PNG.
        task = open_task(RunConfig(**OPTIONS).with_defaults())
        self._source = task.source()
        self._world = task.make_world(WorldOptions(1))
        self._render_every = render_every
        self._steps = 0

    def get_tasks(self) -> list[dict[str, Any]]:
        """List the workload's one task."""
        return [{"name": OPTIONS["problem"]}]

    def get_metadata(self) -> dict[str, Any]:
        """Tell vla-eval the time limit."""
        return {"max_steps": STEPS}

    def reset(self, task: dict[str, Any]) -> None:
        """Start the episode that vla-eval asks for."""
        self._world.reset(_SLOT, [self._source.load(task["episode_idx"])])
        self._steps = 0

    def step(self, action: dict[str, Any]) -> StepResult:
        """Take one step and score it. `make_obs` renders, so the result holds no observation."""
        faults = self._world.step(_SLOT, action["actions"][None])
        if faults:
            raise RuntimeError(faults[0])

        self._steps += 1
        success = bool(self._world.evaluate().success[0])
        is_over = success or self._steps == STEPS
        return StepResult(None, float(success), is_over, {"success": success})

    def make_obs(self, raw_obs: None, task: dict[str, Any]) -> dict[str, Any]:
        """Return the observation under vla-eval's keys, or an empty one between two renderings."""
        if self._steps % self._render_every != 0:
            return {}

        observation = self._world.observe(_SLOT, _SENSORS)
        return {
            "images": {camera: view["rgb"][0] for camera, view in observation["images"].items()},
            "task_description": observation["prompt"][0],
            "state": observation["agent"]["joint_pos"][0],
        }

    def get_step_result(self, step_result: StepResult) -> dict[str, Any]:
        """Return the success of the episode that has ended."""
        return step_result.info
