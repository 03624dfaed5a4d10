"""The two physics engines: how far their success rates differ on the same trials, and how fast each is.

python benchmarks/physics.py [--parts difference speed] [--episodes 1000] [--engines cpu]
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import stacker
import tyro
from paired import print_difference
from workload import gpu_names

import robotrial
from robotrial.runner import machine

Part = Literal["difference", "speed"]

_GPU_ENVS = 4096
_GPU_WORKERS = 2
_EPISODES_PER_CORE = 100
_ORACLE_EPISODES = 500


@dataclass(frozen=True)
class Arguments:
    """Compare the physics engines on stack3."""

    parts: tuple[Part, ...] = ("difference", "speed")
    """difference: paired, under a policy near 50%. speed: with the oracle, and with a policy that does nothing."""
    episodes: int = 1000
    """For the difference."""
    engines: tuple[str, ...] = ("cpu", "gpu") if machine.gpus() else ("cpu",)


def run_stacker(engine: str, episodes: int, folder: Path) -> None:
    """Run the policy that fails half of the time, and print its success rate."""
    result = robotrial.run(
        problem="stack3",
        policy=stacker.Stacker,
        physics=engine,
        num_episodes=episodes,
        episode_length_s=stacker.SECONDS,
        num_workers=machine.room_for_workers() if engine == "cpu" else _GPU_WORKERS,
        save_lerobot=False,
        videos="none",
        output_dir=folder,
    )
    print(f"{engine}: {result.success}, {result.n_errors} errors", flush=True)


def measure_difference(engines: tuple[str, ...], episodes: int) -> None:
    """Play the same episodes and seeds under each engine, and print the paired test of the second against the first."""
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, f"{number}-{engine}") for number, engine in enumerate(engines)]
        with ProcessPoolExecutor(len(engines), multiprocessing.get_context("spawn")) as side_by_side:
            list(side_by_side.map(run_stacker, engines, [episodes] * len(engines), folders))
        if len(engines) == 2:
            print_difference(folders, *engines)


def compile_kernels(engine: str) -> None:
    """Make a short run, so that the measured runs find the engine's kernels in the cache."""
    with tempfile.TemporaryDirectory() as folder:
        robotrial.run(problem="stack3", policy="zero", physics=engine, smoke_test=True, output_dir=folder)


def print_speed(policy: str, engine: str, **options: Any) -> None:
    """Run a policy on stack3, and print its row of the table."""
    with tempfile.TemporaryDirectory() as folder:
        result = robotrial.run(
            problem="stack3", policy=policy, physics=engine, videos="none", output_dir=folder, **options
        )
        label = f"{policy}, {engine}"
        speed_with_start = result.steps / result.elapsed_seconds
        speeds = f"{result.steps_per_second:>10,.0f}{speed_with_start:>15,.0f}"
        print(f"{label:<24}{speeds}   {result.success}, {result.n_errors} errors", flush=True)


def measure_speeds(engines: tuple[str, ...]) -> None:
    """Print a table of each engine's speeds."""
    print(f"{'':<24}{'steps/s':>10}{'with start-up':>15}")
    for engine in engines:
        compile_kernels(engine)
        print_speed("oracle", engine, num_episodes=_ORACLE_EPISODES)

        if engine == "gpu":
            size = {"num_episodes": _GPU_ENVS, "num_envs": _GPU_ENVS}
        else:
            size = {"num_episodes": _EPISODES_PER_CORE * machine.cores()}
        print_speed("zero", engine, episode_length_s=10, **size)


def main(arguments: Arguments) -> None:
    """Measure each part that is asked for."""
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}")
    if "difference" in arguments.parts:
        measure_difference(arguments.engines, arguments.episodes)
    if "speed" in arguments.parts:
        measure_speeds(arguments.engines)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
