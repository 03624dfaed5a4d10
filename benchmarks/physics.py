"""Scored steps per second under each physics engine, and how often the two agree on an oracle trial's outcome.

python benchmarks/physics.py [--episodes 500] [--engines cpu]
"""

import tempfile
from dataclasses import dataclass
from typing import Any

import tyro
from workload import gpu_names

import robotrial
from robotrial.runner import machine

_GPU_ENVS = 4096
_EPISODES_PER_CORE = 100


@dataclass(frozen=True)
class Arguments:
    """Measure each physics engine with the oracle and with a policy that does nothing."""

    episodes: int = 500
    """Of the oracle on stack3."""
    engines: tuple[str, ...] = ("cpu", "gpu") if machine.gpus() else ("cpu",)


def compile_kernels(engine: str) -> None:
    """Make a short run, so that the measured runs find the engine's kernels in the cache."""
    with tempfile.TemporaryDirectory() as folder:
        robotrial.run(problem="stack3", policy="zero", physics=engine, smoke_test=True, output_dir=folder)


def measure(policy: str, engine: str, **options: Any) -> list[bool | None]:
    """Run a policy on stack3, print its row of the table, and return each trial's success."""
    with tempfile.TemporaryDirectory() as folder:
        result = robotrial.run(
            problem="stack3", policy=policy, physics=engine, videos="none", output_dir=folder, **options
        )
        label = f"{policy}, {engine}"
        speed_with_start = result.steps / result.elapsed_seconds
        speeds = f"{result.steps_per_second:>10,.0f}{speed_with_start:>15,.0f}"
        print(f"{label:<24}{speeds}   {result.success}, {result.n_errors} errors", flush=True)
        return [record["success"] for record in result.records()]


def main(arguments: Arguments) -> None:
    """Print the speeds of each engine and, for two engines, how often they agree."""
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}")
    print(f"{'':<24}{'steps/s':>10}{'with start-up':>15}")

    successes_by_engine = []
    for engine in arguments.engines:
        compile_kernels(engine)
        successes = measure("oracle", engine, num_episodes=arguments.episodes)
        successes_by_engine.append(successes)

        if engine == "gpu":
            size = {"num_episodes": _GPU_ENVS, "num_envs": _GPU_ENVS}
        else:
            size = {"num_episodes": _EPISODES_PER_CORE * machine.cores()}
        measure("zero", engine, episode_length_s=10, **size)

    if len(successes_by_engine) == 2:
        pairs = zip(*successes_by_engine, strict=True)
        agreements = sum(first == second for first, second in pairs)
        print(f"The engines agree on {agreements} of {arguments.episodes} oracle trials.")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
