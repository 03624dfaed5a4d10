"""Speed and CPU time on one workload: today's robotrial beside the released commit. It needs Linux.

python benchmarks/versus_release.py blocks [--episodes N]
$(./dev env libero)/bin/python benchmarks/versus_release.py libero [--stock]
$(./dev env robocasa-placeholders)/bin/python benchmarks/versus_release.py robosuite
$(./dev env robocasa-placeholders)/bin/python benchmarks/versus_release.py robocasa

The blocks world runs with its cameras, and the others without. `libero_speed.py` has LIBERO with cameras. RoboCasa
plays in the placeholder kitchens of the tests, which have fewer fixtures and simpler objects than the real ones.
"""

import ctypes
import os
import resource
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro
from launching import NO_CAMERAS, python, search_path
from released import COMMIT, release_environment
from timing import Timing, print_rates, time_run, warm_caches
from workload import BLOCKS, LIBERO, ROBOCASA, ROBOSUITE, Workload, gpu_names

from robotrial.runner import machine

_WORKLOADS = {"blocks": BLOCKS, "libero": LIBERO, "robosuite": ROBOSUITE, "robocasa": ROBOCASA}
_BLOCKS_EPISODES = (150 if machine.gpus() else 20) * machine.cores()
_OTHER_EPISODES = 10
_TESTS = Path(__file__).resolve().parents[1] / "tests"
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Arguments:
    """Measure today's robotrial and the release on the same workload."""

    workload: tyro.conf.Positional[Literal["blocks", "libero", "robosuite", "robocasa"]]
    episodes: int | None = None
    """Unset: in the blocks world 150 a core with a GPU and 20 without, and otherwise 10."""
    stock: bool = False
    """Also measure today's with --stepping stock. The blocks world has no such option."""
    release: Path | None = None
    """A checkout of the released commit, for a clone without its history."""
    warm_up: bool = True
    """Start each once before it is timed, so that it finds its compiled code."""


@contextmanager
def placeholder_kitchens() -> Iterator[dict[str, str]]:
    """Write the tests' placeholder assets for RoboCasa, and yield the variable that selects them."""
    with tempfile.TemporaryDirectory() as folder:
        with python("-m", "support.robocasa_assets", folder, environment=search_path(_TESTS)) as writer:
            writer.wait()
        yield {"ROBOCASA_ASSETS_PATH": f"{folder}/placeholders/robocasa/models/assets"}


def adopt_orphans() -> None:
    """Become the parent of each descendant whose own parent ends. Its CPU time would otherwise go uncounted."""
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("This process cannot adopt its orphaned descendants.")


def descendants_cpu_seconds() -> float:
    """Wait for all descendants of this process to end, and return the CPU time that they have used so far."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    workload: Workload, episodes: int, warm_up: bool, environment: Mapping[str, str], **options: Any
) -> tuple[Timing, float]:
    """Return the timing of one run, and the CPU seconds of all its processes, with the policy's server."""
    if warm_up:
        warm_caches(workload, environment, **options)

    cpu_before_s = descendants_cpu_seconds()
    with tempfile.TemporaryDirectory() as folder:
        timing = time_run(Path(folder), workload, episodes, environment, videos="none", **options)
    return timing, descendants_cpu_seconds() - cpu_before_s


def main(arguments: Arguments) -> None:
    """Time today's robotrial, then the release, and then stock stepping if it is asked for."""
    workload = _WORKLOADS[arguments.workload]
    if workload is BLOCKS:
        episodes = arguments.episodes or _BLOCKS_EPISODES
        sensors = workload.cameras
    else:
        episodes = arguments.episodes or _OTHER_EPISODES
        sensors = NO_CAMERAS
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}", flush=True)
    adopt_orphans()

    with ExitStack() as stack:
        release = stack.enter_context(release_environment(arguments.release))
        assets = {}
        if workload is ROBOCASA:
            assets = stack.enter_context(placeholder_kitchens())

        ours, our_cpu_s = measure(workload, episodes, arguments.warm_up, assets, **sensors)
        print_rates("robotrial", ours, ours)
        print(f"  {our_cpu_s:.1f} CPU-seconds with start-up", flush=True)

        others = [(f"The release {COMMIT}", assets | release, sensors)]
        if arguments.stock:
            others.append(("Stock stepping", assets, sensors | {"stepping": "stock"}))
        for label, environment, options in others:
            timing, cpu_s = measure(workload, episodes, arguments.warm_up, environment, **options)
            print_rates(label, timing, ours)
            share = our_cpu_s / cpu_s
            print(f"  {cpu_s:.1f} CPU-seconds with start-up, of which robotrial needs {share:.1%}", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
