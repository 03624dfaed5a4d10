"""The checks by which `robotrial doctor` finds out whether the blocks world works on this machine.

This module is also imported where MuJoCo and Warp are not installed.
"""

import time
from typing import Literal

import numpy as np

from robotrial.core.installation import InstallationCheck
from robotrial.core.world import Sensors, World, WorldOptions
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.registry import open_task

_SLOTS = np.array([0])
_BLANK_BELOW = 1
"""The standard deviation of an image's values, of 0 to 255, below which it shows nothing."""


def _step_world(physics: Literal["cpu", "gpu"]) -> World:
    """Build a world of one slot, and hold still in it for one step."""
    task = open_task(BlocksOptions(problem="stack3", physics=physics))
    world = task.make_world(WorldOptions(num_envs=1))
    world.reset(_SLOTS, [task.source().load(0)])

    faults = world.step(_SLOTS, world.hold(_SLOTS))
    if faults:
        raise RuntimeError(faults[0])
    return world


def _check_cpu_physics() -> str:
    _step_world("cpu")
    return "steps the blocks world"


def _check_gpu_physics() -> str:
    _step_world("gpu")
    return "steps the blocks world"


def _check_cameras() -> str:
    world = _step_world("cpu")
    world.observe(_SLOTS, Sensors())  # The first drawing compiles or loads kernels, so the second is timed.

    start = time.perf_counter()
    images = world.observe(_SLOTS, Sensors())["images"]
    milliseconds = 1000 * (time.perf_counter() - start)
    if any(view["rgb"].std() < _BLANK_BELOW for view in images.values()):
        raise RuntimeError("an image is blank")

    from robotrial.worlds.blocks.device import best_device

    device = "GPU" if best_device().is_cuda else "CPU"
    return f"both are drawn in {milliseconds:.0f} ms on the {device}"


CHECKS = (
    InstallationCheck("CPU physics", _check_cpu_physics, is_optional=True),
    InstallationCheck("cameras", _check_cameras, is_optional=True),
    InstallationCheck("GPU physics", _check_gpu_physics, is_optional=True, needs_gpu=True),
)
