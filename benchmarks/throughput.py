"""Scored steps per second on the workload, beside the floor: its physics, rendering and inference, each timed alone.

python benchmarks/throughput.py [--parts floor busy gpu] [--episodes N]
"""

import json
import multiprocessing
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Barrier
from typing import Any, Literal

import numpy as np
import tyro
from timing import shares_of
from workload import CAMERAS, HORIZON, SIDE, STEPS, busy_share, finished_run, gpu_names, serve_command, sway

from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.pool import choose_size
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.physics.cpu import CpuPhysics

Part = Literal["floor", "busy", "gpu"]

_ARM_JOINTS = 7
_GRIPPER_COLUMN = 7
_CLOSED_FINGER_RAD = 0.72

# The batch sizes at which each part of the floor is timed.
_PHYSICS_ENVS = 20
_GPU_RENDERING_ENVS = 50
_CPU_RENDERING_ENVS = 4
_INFERENCE_ENVS = 1000

_RENDERING_REPEATS = 10
_SLOW_MODEL_S = 0.2
_GPU_PHYSICS_EPISODES = 3 * 4096


@dataclass(frozen=True)
class Arguments:
    """Measure the scored steps per second on the workload."""

    parts: tuple[Part, ...] = ("floor", "busy", "gpu") if machine.gpus() else ("floor",)
    """floor: exact physics against the floor. busy: how busy a 200 ms model is kept. gpu: GPU physics, no cameras."""
    episodes: int = 150 * machine.cores() if machine.gpus() else 20 * machine.cores()
    num_workers: int | None = None
    num_envs: int | None = None


@dataclass(frozen=True)
class Floor:
    """The steps per second that the parts of a step allow, each timed alone."""

    in_turn: float
    """With the times of physics, rendering and inference added up. A run can pass this if a GPU renders."""
    physics_alone: float
    """With physics on every core, and all else for free. No run can pass this."""


def _start_physics(num_envs: int) -> tuple[list[BlocksEpisode], CpuPhysics]:
    """Return the workload's first episodes, and physics on one thread with one of them in each slot."""
    episodes = [ProblemSource("stack3").load(index) for index in range(num_envs)]
    physics = CpuPhysics(num_envs, 1)
    physics.reset(np.arange(num_envs), episodes)
    return episodes, physics


def physics_seconds(num_envs: int, all_ready: Barrier) -> float:
    """Return the seconds that one step of one environment takes on one core, while all the others step too."""
    _, physics = _start_physics(num_envs)
    slots = np.arange(num_envs)

    chunks = [sway(np.full(num_envs, step)) for step in range(0, STEPS, HORIZON)]
    controls = np.concatenate(chunks).astype(float)
    is_closing = controls[..., _GRIPPER_COLUMN] < 0
    controls[..., _GRIPPER_COLUMN] = np.where(is_closing, _CLOSED_FINGER_RAD, 0.0)

    all_ready.wait()
    start = time.perf_counter()
    for control in controls:
        physics.step(slots, control)
    return (time.perf_counter() - start) / STEPS / num_envs


def rendering_seconds(num_envs: int) -> float:
    """Return the seconds that one observation takes: both cameras, resized and in the host's memory."""
    from robotrial.worlds.blocks.cameras.renderer import Renderer

    episodes, physics = _start_physics(num_envs)
    renderer = Renderer(workcell.IMAGE_SIZE, False, num_envs, (SIDE, SIDE))
    states = np.hstack([physics.qvel[:, :_ARM_JOINTS], physics.qpos])
    renderer.draw(episodes[:1], states[:1])  # Loads the kernels.

    start = time.perf_counter()
    for _ in range(_RENDERING_REPEATS):
        renderer.draw(episodes, states)
    return (time.perf_counter() - start) / _RENDERING_REPEATS / num_envs


def inference_seconds() -> float:
    """Return the seconds that the policy takes for one environment's chunk."""
    start = time.perf_counter()
    sway(np.zeros(_INFERENCE_ENVS))
    return (time.perf_counter() - start) / _INFERENCE_ENVS


def measure_floor(head_start: float) -> Floor:
    """Print what physics, rendering and inference cost alone, and return the steps per second that they allow.

    Every core runs physics at once, and then every core renders, unless there is a GPU to do that.

    Args:
        head_start: The share of the observations that a run makes during its start-up. They are left out here too.
    """
    cores = machine.cores()
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(cores) as pool:
        all_ready = manager.Barrier(cores)
        physics_s_by_core = pool.starmap(physics_seconds, [(_PHYSICS_ENVS, all_ready)] * cores, chunksize=1)
        if machine.gpus():
            observation_s = pool.apply(rendering_seconds, [_GPU_RENDERING_ENVS])
        else:
            observation_s_by_core = pool.map(rendering_seconds, [_CPU_RENDERING_ENVS] * cores, chunksize=1)
            observation_s = np.mean(observation_s_by_core) / cores

    # Seconds per step. There is one observation and one inference in each chunk.
    physics = np.mean(physics_s_by_core) / cores
    rendering = observation_s / HORIZON
    inference = inference_seconds() / HORIZON
    costs = f"physics {1e6 * physics:.1f}, rendering {1e6 * rendering:.1f}, inference {1e6 * inference:.1f}"
    print(f"Alone, in microseconds a step: {costs}")

    step_s = physics + (1 - head_start) * (rendering + inference)
    return Floor(in_turn=float(1 / step_s), physics_alone=float(1 / physics))


def measure_run(label: str, **options: Any) -> float:
    """Run the workload, print its speed and where the workers' time went, and return its steps per second."""
    with finished_run(**options) as (result, seconds):
        speed = result.steps_per_second or 0
        speed_with_start = result.steps / seconds

        shares = shares_of(result.worker_seconds)
        print(f"{label}: {speed:,.0f} steps/s, {speed_with_start:,.0f} with start-up and files. {shares}")
        return speed


def compare_with_floor(episodes: int, size: dict[str, int | None]) -> None:
    """Print how near a run with exact physics comes to the floor. `size` holds `num_workers` and `num_envs`."""
    num_workers, num_envs = choose_size(RunConfig(serve=serve_command(), **size), episodes)
    share_started_at_once = min(1, num_workers * num_envs / episodes)
    floor = measure_floor(head_start=share_started_at_once * HORIZON / STEPS)
    speed = measure_run("Exact physics", num_episodes=episodes, **CAMERAS, **size)
    for label, allowed in (("The three in turn", floor.in_turn), ("Physics alone", floor.physics_alone)):
        print(f"{label} would allow {allowed:,.0f} steps/s, and the run reaches {speed / allowed:.0%} of that.")


def measure_slow_model(episodes: int, size: dict[str, int | None]) -> None:
    """Print how busy a run keeps a slow model. `size` holds `num_workers` and `num_envs`."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls")
        serve = serve_command(json.dumps({"delay_s": _SLOW_MODEL_S, "log": str(log)}))
        measure_run("A 200 ms model", num_episodes=episodes, serve=serve, **CAMERAS, **size)
        print(f"From its first call to its last, it is busy {busy_share(log):.1%}.")


def main(arguments: Arguments) -> None:
    """Measure each part that is asked for."""
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}")
    size = {"num_workers": arguments.num_workers, "num_envs": arguments.num_envs}
    if "floor" in arguments.parts:
        compare_with_floor(arguments.episodes, size)
    if "busy" in arguments.parts:
        measure_slow_model(arguments.episodes * 2 // 3, size)
    if "gpu" in arguments.parts:
        measure_run("GPU physics", num_episodes=_GPU_PHYSICS_EPISODES, physics="gpu", obs_mode="state", **size)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
