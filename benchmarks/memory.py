"""A worker's peak resident memory on a workload, and at ten times the episodes. It needs Linux.

python benchmarks/memory.py [--num-envs N]
$(./dev env libero-vla-eval)/bin/python benchmarks/memory.py --workload libero [--episode-length-s S]
"""

import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import psutil
import tyro
from launching import NO_CAMERAS, python, run_arguments
from workload import BLOCKS, LIBERO, Workload, gpu_names

from robotrial.runner import machine

_POLL_INTERVAL_S = 0.1
_BLOCKS_ENVS = 50
_LIBERO_EPISODES = 20


@dataclass(frozen=True)
class Arguments:
    """Measure whether a worker's memory grows with the number of episodes."""

    workload: Literal["blocks", "libero"] = "blocks"
    num_envs: int | None = None
    """Unset: 50 in the blocks world, and a run's own default in LIBERO."""
    episodes: int | None = None
    """Those of the short run. Unset: one for each environment in the blocks world, and 20 in LIBERO."""
    episode_length_s: float | None = None
    """Shorter episodes save time. They still show what a trial leaves behind, and less of what a step does."""
    tenfold_cameras: bool = bool(machine.gpus())
    """Without them, the tenfold run is compared with a short run that has none either."""


class Setting(NamedTuple):
    """The size of one measured run, and whether it renders."""

    episodes: int
    cameras: bool


class Peaks(NamedTuple):
    """The peak resident memory of a run's processes."""

    worker_mb: float
    coordinator_mb: float


def _peak_mb(pid: int) -> float:
    """Read the kernel's high-water mark, which misses no spike between two polls. It is 0 once a process has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    match = re.search(r"VmHWM:\s*(\d+)", status)
    if match is None:
        return 0.0

    kibibytes = int(match[1])
    return kibibytes * 1024 / 1e6


def measure_peaks(workload: Workload, **options: Any) -> Peaks:
    """Run a workload with one worker and these options, and watch its processes until it ends."""
    worker_mb = 0.0
    coordinator_mb = 0.0
    with tempfile.TemporaryDirectory() as folder:
        command = run_arguments(Path(folder), workload, num_workers=1, videos="none", **options)
        with python(*command) as run:
            while run.popen.poll() is None:
                with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                    coordinator_mb = max(coordinator_mb, _peak_mb(run.popen.pid))
                    for child in psutil.Process(run.popen.pid).children(recursive=True):
                        if "robotrial.runner.worker" in child.cmdline():
                            worker_mb = max(worker_mb, _peak_mb(child.pid))
                time.sleep(_POLL_INTERVAL_S)
            run.wait()

    if not worker_mb:
        raise RuntimeError("No worker was found among the processes of the run.")
    return Peaks(worker_mb, coordinator_mb)


def main(arguments: Arguments) -> None:
    """Measure a short run and a tenfold one, two runs at a time, and print their peaks."""
    if arguments.workload == "blocks":
        workload = BLOCKS
        num_envs = arguments.num_envs or _BLOCKS_ENVS
        episodes = arguments.episodes or num_envs
    else:
        workload = LIBERO
        num_envs = arguments.num_envs
        episodes = arguments.episodes or _LIBERO_EPISODES
    print(f"One worker, with --num-envs {num_envs or 'unset'}. GPUs: {gpu_names()}", flush=True)

    settings = [Setting(episodes, arguments.tenfold_cameras), Setting(10 * episodes, arguments.tenfold_cameras)]
    if workload is BLOCKS and not arguments.tenfold_cameras:
        settings.insert(0, Setting(episodes, cameras=True))

    options = {"num_envs": num_envs}
    if arguments.episode_length_s is not None:
        options["episode_length_s"] = arguments.episode_length_s

    def measure(setting: Setting) -> Peaks:
        sensors = workload.cameras if setting.cameras else NO_CAMERAS
        return measure_peaks(workload, num_episodes=setting.episodes, **sensors, **options)

    with ThreadPoolExecutor(2) as pool:
        all_peaks = list(pool.map(measure, settings))

    for setting, peaks in zip(settings, all_peaks, strict=True):
        cameras = "with cameras" if setting.cameras else "without cameras"
        memory = f"worker {peaks.worker_mb:,.0f} MB, coordinator {peaks.coordinator_mb:,.0f} MB"
        print(f"{setting.episodes} episodes {cameras}: {memory}")

    short, tenfold = all_peaks[-2:]
    growth = tenfold.worker_mb / short.worker_mb - 1
    print(f"At ten times the episodes, the worker's peak changes by {growth:+.1%}.")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
