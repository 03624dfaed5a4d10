"""Episodes per hour on the workload: robotrial beside vla-eval, which drives the same world with the same policy.

$(./dev env vla-eval)/bin/python benchmarks/versus_vla_eval.py [--episodes N] [--shards N]

vla-eval runs in shards, without Docker or recording, and sends raw images. Its loop asks for an observation at every
step. An adapter that is told the server's chunk size can leave the cameras out inside a chunk, as its own adapter for
RoboTwin does with `render_every`. Both ways are measured, and the adapter's is its best.
"""

import tempfile
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import tyro
from timing import Timing, print_rates, time_run, warm_caches
from vla_eval_shards import ONE_THREAD, time_shards, warm_imports
from workload import BLOCKS, CAMERAS, HORIZON, STEPS, gpu_names

from robotrial.runner import machine


@dataclass(frozen=True)
class Arguments:
    """Measure robotrial and vla-eval on the same world and policy."""

    episodes: int = (50 if machine.gpus() else 6) * machine.cores()
    every_step_episodes: int = (5 if machine.gpus() else 1) * machine.cores()
    """For vla-eval when it renders at every step, which is slow. 0 leaves that out."""
    shards: int = machine.cores()
    """vla-eval's processes."""
    num_workers: int = machine.cores()
    num_envs: int = 50


def time_robotrial(episodes: int, workers: int, num_envs: int) -> Timing:
    """Time the workload as one `robotrial run`. Its first observation in each slot counts as drawn in start-up."""
    with tempfile.TemporaryDirectory() as folder:
        timing = time_run(Path(folder), BLOCKS, episodes, num_workers=workers, num_envs=num_envs, **CAMERAS)

    first_observations = min(episodes, workers * num_envs)
    all_observations = episodes * STEPS / HORIZON
    return replace(timing, head_start=first_observations / all_observations)


def time_vla_eval(episodes: int, num_shards: int, render_every: int) -> Timing:
    """Time the workload in vla-eval. What its shards draw before their first steps does not count as running."""
    num_shards = min(num_shards, episodes)
    benchmark = {
        "benchmark": "vla_eval_adapter:Blocks",
        "episodes_per_task": episodes,
        "params": {"render_every": render_every},
    }
    command = ["-m", "vla_eval.cli.main", "run", "--no-save"]
    timing = time_shards("BLOCKS", benchmark, episodes, num_shards, command, ONE_THREAD)

    all_observations = episodes * STEPS / render_every
    return replace(timing, head_start=num_shards / all_observations)


def main(arguments: Arguments) -> None:
    """Time robotrial, and then vla-eval in both of its ways to render."""
    name = f"vla-eval {version('vla-eval')}"
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}. {arguments.shards} shards.", flush=True)
    warm_caches(BLOCKS, **CAMERAS)
    warm_imports()

    ours = time_robotrial(arguments.episodes, arguments.num_workers, arguments.num_envs)
    print_rates("robotrial", ours, ours)

    settings = (
        (f"{name}, adapter with render_every={HORIZON}", arguments.episodes, HORIZON),
        (f"{name}, rendering at every step", arguments.every_step_episodes, 1),
    )
    for label, episodes, render_every in settings:
        if episodes:
            print_rates(label, time_vla_eval(episodes, arguments.shards, render_every), ours)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
