"""How much longer a run takes under each axis of `--vary` than without it.

python benchmarks/variations.py [--world libero] [--axes blur light=2 ...] [--image-size 640x360]

Each process is a run's worker, and plays the same episodes of the workload for every axis, against a trivial policy
over a WebSocket. An axis is timed at the second highest of its levels, from drawing the variations to the last
record. Start-up and the result files are left out, as they would hide a slow axis. Plain rounds come in between.
"""

import json
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Barrier
from typing import Any, Literal

import tyro
from launching import free_port, listens, python
from workload import BLOCKS, LIBERO, gpu_names

from robotrial import RunConfig
from robotrial.runner import machine
from robotrial.runner.messages import Setup
from robotrial.runner.plan import make_plan
from robotrial.runner.worker import Worker
from robotrial.variations.registry import axes_of
from robotrial.variations.settings import read_settings

_WORKLOADS = {"blocks": BLOCKS, "libero": LIBERO}
_AXES_PER_PLAIN_ROUND = 3
_PLAIN = ""


@dataclass(frozen=True)
class Arguments:
    """Time the workload without a variation, and under each axis."""

    world: Literal["blocks", "libero"] = "blocks"
    axes: tuple[str, ...] = ()
    """Each as AXIS or AXIS=LEVEL. Unset: all that the task has."""
    image_size: str | None = None
    """Unset: the workload's."""
    workers: int = machine.cores()
    episodes: int = 8
    """How many each worker plays at once, in each round."""
    episode_length_s: float | None = None
    """Unset: the workload's."""
    check_solvable: bool = True
    """Have the oracle play each physically varied scene first, as a run does."""
    warm_up: bool = True
    """Play one other episode under each axis first, so that no round pays for loading kernels."""


_player: "Player | None" = None


class Player:
    """A worker, and the jobs that it plays in each round."""

    def __init__(self, config: RunConfig, episodes: int, barrier: Barrier) -> None:
        self._plan = make_plan(config)
        self._worker = Worker(Setup(self._plan.config, episodes, threads=1), send=lambda message: None)
        self._barrier = barrier
        self._other_job, *self._jobs = [self._plan.job(trial_id) for trial_id in range(episodes + 1)]

    def play(self, vary: str, is_warm_up: bool) -> tuple[float, int]:
        """Play the jobs when all workers are ready. Return the seconds, and the steps that were scored."""
        settings = read_settings(vary, self._plan.task)
        jobs = [self._other_job] if is_warm_up else self._jobs
        self._barrier.wait()
        start = time.perf_counter()
        entries = self._worker.work([replace(job, vary=settings) for job in jobs]).trials
        while len(entries) < len(jobs):
            entries += self._worker.work([]).trials
        seconds = time.perf_counter() - start
        return seconds, sum(json.loads(entry.record)["episode_len"] for entry in entries)


def _start_player(*arguments: Any) -> None:
    global _player
    _player = Player(*arguments)


def _play(vary: str, is_warm_up: bool) -> tuple[float, int]:
    assert _player is not None
    return _player.play(vary, is_warm_up)


def settings_to_time(config: RunConfig, named: tuple[str, ...]) -> list[str]:
    """Return AXIS=LEVEL for each axis."""
    axes = axes_of(make_plan(config).task)
    return [name if "=" in name else f"{name}={axes[name].levels[-2:][0]}" for name in named or axes]


def main(arguments: Arguments) -> None:
    """Print each axis's time for a step, and its ratio to the median of the plain rounds."""
    workload = _WORKLOADS[arguments.world]
    port = free_port()
    first_task = range(0, (arguments.episodes + 1) * workload.num_tasks, workload.num_tasks)
    options = workload.options | workload.cameras | {"policy": f"ws://127.0.0.1:{port}", "episode_indices": first_task}
    options["check_solvable"] = arguments.check_solvable
    given = {"image_size": arguments.image_size, "episode_length_s": arguments.episode_length_s}
    config = RunConfig(**options | {name: value for name, value in given.items() if value is not None})
    print(f"{arguments.world} at {config.image_size}, {arguments.workers} workers, GPU: {gpu_names()}", flush=True)

    context = multiprocessing.get_context("spawn")
    start_arguments = (config, arguments.episodes, context.Barrier(arguments.workers))
    serve = ("-m", "robotrial", "serve", f"workload:{workload.policy}", "--port", port)
    with (
        python(*serve, folder=Path(__file__).parent) as server,
        ProcessPoolExecutor(arguments.workers, context, _start_player, start_arguments) as pool,
    ):

        def step_ms(vary: str, is_warm_up: bool = False) -> float:
            rounds = pool.map(_play, [vary] * arguments.workers, [is_warm_up] * arguments.workers)
            seconds, steps = zip(*rounds, strict=True)
            return 1000 * sum(seconds) / max(1, sum(steps))

        server.wait_until(lambda: listens(port))
        step_ms(_PLAIN)  # It loads the kernels.
        plain_ms = []
        varied_ms = {}
        for number, vary in enumerate(settings_to_time(config, arguments.axes)):
            if number % _AXES_PER_PLAIN_ROUND == 0:
                plain_ms.append(step_ms(_PLAIN))
            if arguments.warm_up:
                step_ms(vary, is_warm_up=True)
            varied_ms[vary] = step_ms(vary)
            print(f"{vary}: {varied_ms[vary]:.3f} ms a step, plain {plain_ms[-1]:.3f}", file=sys.stderr, flush=True)
        plain_ms.append(step_ms(_PLAIN))

    median_ms = statistics.median(plain_ms)
    print(f"Plain: {median_ms:.3f} ms a step in each worker, from {min(plain_ms):.3f} to {max(plain_ms):.3f}")
    for vary, milliseconds in varied_ms.items():
        print(f"  {vary}: {milliseconds / median_ms - 1:+.0%}")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
