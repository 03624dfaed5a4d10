"""Scored steps per second on the workload, beside the floor: its physics, rendering and inference, each timed alone.

python benchmarks/throughput.py [--parts floor busy gpu] [--episodes N]
"""

import json
import multiprocessing
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro
from workload import CAMERAS, HORIZON, SIDE, STEPS, busy_share, finished_run, serve_command, sway

from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.pool import choose_size
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.physics.cpu import CpuPhysics

Part = Literal["floor", "busy", "gpu"]


@dataclass(frozen=True)
class Arguments:
    parts: tuple[Part, ...] = ("floor", "busy", "gpu") if machine.gpus() else ("floor",)
    """floor: exact physics against the floor. busy: how busy a 200 ms model is kept. gpu: GPU physics, no cameras."""
    episodes: int = 150 * machine.cores() if machine.gpus() else 20 * machine.cores()
    num_workers: int | None = None
    num_envs: int | None = None


def _started(count: int) -> tuple[list[Any], CpuPhysics]:
    episodes, physics = [ProblemSource("stack3").load(index) for index in range(count)], CpuPhysics(count, 1)
    physics.reset(np.arange(count), episodes)
    return episodes, physics


def physics_seconds(count: int) -> float:
    """For one step, on one core."""
    physics, slots = _started(count)[1], np.arange(count)
    controls = np.concatenate([sway(np.full(count, step)) for step in range(0, STEPS, HORIZON)]).astype(float)
    controls[..., 7] = 0.72 * (controls[..., 7] < 0)
    start = time.perf_counter()
    for row in controls:
        physics.step(slots, row)
    return (time.perf_counter() - start) / STEPS / count


def rendering_seconds(count: int) -> float:
    """For one observation: both cameras, resized and in the host's memory."""
    from robotrial.worlds.blocks.cameras.renderer import Renderer

    (episodes, physics), renderer = _started(count), Renderer(workcell.IMAGE_SIZE, False, count, (SIDE, SIDE))
    states = np.hstack([physics.qvel[:, :7], physics.qpos])
    renderer.draw(episodes[:1], states[:1])
    start = time.perf_counter()
    for _ in range(10):
        renderer.draw(episodes, states)
    return (time.perf_counter() - start) / 10 / count


def floor(head_start: float) -> float:
    """Steps per second. Every core runs physics at once, and then every core renders, on the GPU if there is one.

    `head_start` is the share of the observations that a run makes during its start-up. They are left out here too.
    """
    cores = machine.cores()
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        physics = np.mean(pool.map(physics_seconds, [20] * cores, chunksize=1)) / cores
        if machine.gpus():
            rendering = pool.apply(rendering_seconds, [50]) / HORIZON
        else:
            rendering = np.mean(pool.map(rendering_seconds, [4] * cores, chunksize=1)) / cores / HORIZON
    start = time.perf_counter()
    sway(np.zeros(1000))
    inference = (time.perf_counter() - start) / 1000 / HORIZON
    parts = {"physics": physics, "rendering": rendering, "inference": inference}
    print("Alone, in microseconds a step:", ", ".join(f"{name} {1e6 * seconds:.1f}" for name, seconds in parts.items()))
    return float(1 / (physics + (1 - head_start) * (rendering + inference)))


def measure(label: str, **options: Any) -> float:
    with finished_run(**options) as (result, seconds):
        spent, speed = result.worker_seconds, result.steps_per_second or 0
        shares = ", ".join(f"{name} {value / sum(spent.values()):.0%}" for name, value in sorted(spent.items()))
        print(f"{label}: {speed:,.0f} steps/s, {result.steps / seconds:,.0f} with start-up and files. {shares}")
        return speed


def main(arguments: Arguments) -> None:
    print(f"{machine.cores()} cores, GPUs: {', '.join(card.name for card in machine.gpus()) or 'none'}")
    size = {"num_workers": arguments.num_workers, "num_envs": arguments.num_envs}
    if "floor" in arguments.parts:
        workers, num_envs = choose_size(RunConfig(serve=serve_command(), **size), arguments.episodes)
        limit = floor(head_start=min(1, workers * num_envs / arguments.episodes) * HORIZON / STEPS)
        speed = measure("Exact physics", num_episodes=arguments.episodes, **CAMERAS, **size)
        print(f"The floor is {limit:,.0f} steps/s, and the run reaches {speed / limit:.0%} of it.")
    if "busy" in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            serve = serve_command(json.dumps({"delay_s": 0.2, "log": f"{folder}/calls"}))
            measure("A 200 ms model", num_episodes=arguments.episodes * 2 // 3, serve=serve, **CAMERAS, **size)
            print(f"From its first call to its last, it is busy {busy_share(Path(folder) / 'calls'):.1%}.")
    if "gpu" in arguments.parts:
        measure("GPU physics", num_episodes=3 * 4096, physics="gpu", obs_mode="state", **size)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
