"""A worker's peak resident memory on the workload, and at ten times the episodes. It needs Linux.

python benchmarks/memory.py [--num-envs N]
"""

import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import tyro
from launching import NO_CAMERAS, python, run_arguments
from workload import CAMERAS

from robotrial.runner import machine


@dataclass(frozen=True)
class Arguments:
    num_envs: int = 50
    tenfold_cameras: bool = bool(machine.gpus())
    """Without them, the tenfold run is compared with a short run that has none either."""


def _peak_mb(pid: int) -> float:
    """The kernel's own high-water mark, which misses no spike between two looks. 0 for a process that has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def peaks(**options: Any) -> tuple[float, float]:
    """Of the one worker and of the coordinator, in MB."""
    worker = coordinator = 0.0
    with tempfile.TemporaryDirectory() as folder, python(*run_arguments(Path(folder), num_workers=1, **options)) as run:
        while run.popen.poll() is None:
            with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                coordinator = max(coordinator, _peak_mb(run.popen.pid))
                for child in psutil.Process(run.popen.pid).children():
                    if "robotrial.runner.worker" in child.cmdline():
                        worker = max(worker, _peak_mb(child.pid))
            time.sleep(0.1)
        run.wait()
    if not worker:
        raise RuntimeError("No worker was found among the processes of the run.")
    return worker, coordinator


def main(arguments: Arguments) -> None:
    count, gpus = arguments.num_envs, ", ".join(card.name for card in machine.gpus()) or "none"
    print(f"One worker with {count} environments. GPUs: {gpus}")
    runs = [(count, CAMERAS)]
    runs += [(10 * count, CAMERAS)] if arguments.tenfold_cameras else [(count, NO_CAMERAS), (10 * count, NO_CAMERAS)]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda run: peaks(num_envs=count, num_episodes=run[0], **run[1]), runs))
    for (episodes, sensors), (worker, coordinator) in zip(runs, found, strict=True):
        label = f"{episodes} episodes {'with' if sensors is CAMERAS else 'without'} cameras"
        print(f"{label}: worker {worker:,.0f} MB, coordinator {coordinator:,.0f} MB")
    print(f"At ten times the episodes, the worker's peak changes by {found[-1][0] / found[-2][0] - 1:+.1%}.")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
