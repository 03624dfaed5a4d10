"""Episodes per hour on libero_spatial: beside the release, beside vla-eval, and under a model that takes its time.

$(./dev env libero-vla-eval)/bin/python benchmarks/libero_speed.py [--parts release slow-model ...] [--episodes N]

Two cameras of 256 x 256 go to a trivial policy over a WebSocket, which answers with chunks of 5 steps. Each episode
runs all 220 steps. All else is at its default. Today's robotrial runs first, and each part is compared with that run.
A slower tool plays fewer episodes, and its rate with start-up is scaled to the size of that run.
"""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from typing import Any, Literal, get_args

import tyro
from released import COMMIT, release_environment
from timing import Timing, print_rates, time_run, warm_caches
from vla_eval_shards import ONE_THREAD, time_shards, warm_imports
from workload import LIBERO, busy_share, gpu_names

import robotrial
from robotrial.runner import machine

Part = Literal["release", "vla-eval", "slow-model", "vla-eval-best", "stock"]

_SUITE_EPISODES = 500
_SLOW_MODEL_S = 0.1
_VLA_EVAL = Path(__file__).resolve().parent / "vla_eval_libero.py"


@dataclass(frozen=True)
class Arguments:
    """Measure today's robotrial on libero_spatial, and compare others with it."""

    parts: tuple[Part, ...] = get_args(Part)
    """release: the released commit. vla-eval: its own adapter at its defaults. vla-eval-best: the same with raw
    images, no recording of steps and one thread a shard. slow-model: a model of 100 ms a batch. stock: today's with
    --stepping stock."""
    episodes: int = _SUITE_EPISODES if machine.gpus() else machine.cores()
    """For today's robotrial, with the trivial policy and with the slow model."""
    release_episodes: int = (5 if machine.gpus() else 1) * machine.cores()
    """For the release and for stock stepping. A multiple of the cores leaves no worker idle."""
    vla_eval_episodes: int = (2 if machine.gpus() else 1) * machine.cores()
    """A multiple of the cores leaves no shard idle."""
    release: Path | None = None
    """A checkout of the released commit, for a clone without its history."""
    warm_up: bool = True
    """Start each tool once before it is timed, so that it finds its compiled code."""


def time_robotrial(
    episodes: int, warm_up: bool, environment: Mapping[str, str] | None = None, **options: Any
) -> Timing:
    """Time a run with the trivial policy. `environment` and `options` are those of `time_run`."""
    if warm_up:
        warm_caches(LIBERO, environment, **options)
    with tempfile.TemporaryDirectory() as folder:
        return time_run(Path(folder), LIBERO, episodes, environment, **options)


def time_vla_eval(episodes: int, warm_up: bool, is_tuned: bool) -> Timing:
    """Time vla-eval's own adapter with one shard a core, at its defaults or at its best settings.

    It plays equally many episodes of each task, so it gets as many of the tasks as divide the episodes.
    """
    if warm_up:
        warm_caches(LIBERO, stepping="stock")  # This compiles the functions of robosuite that vla-eval calls.
        warm_imports()

    num_tasks = max(count for count in range(1, LIBERO.num_tasks + 1) if episodes % count == 0)
    benchmark = {
        "benchmark": "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark",
        "max_tasks": num_tasks,
        "episodes_per_task": episodes // num_tasks,
        "params": {"suite": LIBERO.options["task"], "send_wrist_image": True, "send_state": True},
    }
    image_format = "png"
    environment = {}
    if is_tuned:
        # --no-save would also turn off the queue that keeps a shard on its task.
        benchmark["recording"] = {"record_step": False}
        image_format = "raw"
        environment = ONE_THREAD

    num_shards = min(machine.cores(), episodes)
    return time_shards("LIBERO", benchmark, episodes, num_shards, [_VLA_EVAL, image_format, "run"], environment)


def inference_alone_seconds(episodes: int) -> float:
    """Return the least time that the slow model needs for these episodes, however a run forms its batches.

    The server limits the size of a batch, and the calls of one episode must follow each other.
    """
    largest_batch = signature(robotrial.PolicyServer).parameters["max_batch_size"].default
    calls_of_episode = math.ceil(LIBERO.steps / LIBERO.horizon)
    full_batches = math.ceil(episodes * calls_of_episode / largest_batch)
    return max(calls_of_episode, full_batches) * _SLOW_MODEL_S


def measure_slow_model(trivial: Timing) -> None:
    """Repeat the trivial policy's run with the slow model, and print how well it overlaps with the simulation."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        slow = time_run(folder, LIBERO, trivial.episodes, delay_s=_SLOW_MODEL_S)
        busy = busy_share(folder / "calls")

    inference_s = inference_alone_seconds(trivial.episodes)
    ratio = slow.running_s / max(trivial.running_s, inference_s)
    print_rates("A model of 100 ms a batch", slow, trivial)
    print(f"  Alone, simulation takes {trivial.running_s:.1f} s and inference at least {inference_s:.1f} s")
    print(f"  The run takes {ratio:.2f} times the longer. The model is busy {busy:.0%} of the time", flush=True)


def compare(part: Part, ours: Timing, arguments: Arguments) -> None:
    """Measure one part, and print it beside today's run with the trivial policy."""
    match part:
        case "release":
            with release_environment(arguments.release) as release:
                timing = time_robotrial(arguments.release_episodes, arguments.warm_up, release)
            print_rates(f"The release {COMMIT}", timing, ours)
        case "stock":
            timing = time_robotrial(arguments.release_episodes, arguments.warm_up, stepping="stock")
            print_rates("Stock stepping", timing, ours)
        case "vla-eval":
            timing = time_vla_eval(arguments.vla_eval_episodes, arguments.warm_up, is_tuned=False)
            print_rates(f"vla-eval {version('vla-eval')} at its defaults", timing, ours)
        case "vla-eval-best":
            timing = time_vla_eval(arguments.vla_eval_episodes, arguments.warm_up, is_tuned=True)
            print_rates(f"vla-eval {version('vla-eval')} at its best", timing, ours)
        case "slow-model":
            measure_slow_model(ours)


def main(arguments: Arguments) -> None:
    """Time today's robotrial, and then each part in the order given."""
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}", flush=True)
    ours = time_robotrial(arguments.episodes, arguments.warm_up)
    print_rates("robotrial", ours, ours)
    for part in arguments.parts:
        compare(part, ours, arguments)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
