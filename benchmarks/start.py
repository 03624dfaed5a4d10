"""Seconds from the command to the first step, with warm caches, and to the end of --help.

python benchmarks/start.py [--parts help workload dataset] [--dataset-episodes N]

The first step follows the policy's first reply, which is what is timed.
"""

import json
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tyro
from launching import NO_CAMERAS, first_reply, python, run_arguments
from workload import CAMERAS, gpu_names

import robotrial
from robotrial.datasets import layout
from robotrial.runner import machine

_RECORDED_TRIALS = 10
_EPISODES_PER_FILE = 1000
_HELP_REPEATS = 5


@dataclass(frozen=True)
class Arguments:
    """Measure how long robotrial takes to start."""

    parts: tuple[Literal["help", "workload", "dataset"], ...] = ("help", "workload", "dataset")
    dataset_episodes: int = 85_000
    num_workers: int = machine.cores()
    num_envs: int = 50


def help_seconds(*command: str) -> float:
    """Return how long a command's --help takes, in a new process."""
    start = time.monotonic()
    with python("-m", "robotrial", *command, "--help") as process:
        process.wait()
    return time.monotonic() - start


def first_step_seconds(**options: Any) -> float:
    """Start the workload with these options, and return the seconds until the policy's first reply."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        start = time.monotonic()
        with python(*run_arguments(folder, **options)) as run:
            run.wait_until(lambda: first_reply(folder) is not None)
        return first_reply(folder) - start


def build_dataset(folder: Path, episodes: int) -> Path:
    """Write a dataset from copies of a few recorded trials of 21 rows, with all their columns. Return its root."""
    robotrial.run(
        problem="stack3",
        policy="zero",
        num_episodes=_RECORDED_TRIALS,
        episode_length_s=0.8,
        num_workers=1,
        videos="none",
        save_lerobot=True,
        output_dir=folder,
    )
    root = folder / layout.IN_RUN
    recorded = pq.read_table(root / layout.DATA_PATH.format(**layout.place(0)))
    length = len(recorded) // _RECORDED_TRIALS
    copies = recorded.take(np.arange(_EPISODES_PER_FILE * length) % len(recorded))

    for file_number, first in enumerate(range(0, episodes, _EPISODES_PER_FILE)):
        end = min(first + _EPISODES_PER_FILE, episodes)
        _write_files(root, file_number, range(first, end), copies, length)

    info = json.loads((root / layout.INFO).read_text())
    info["total_episodes"] = episodes
    info["total_frames"] = episodes * length
    layout.write_json(root / layout.INFO, info)
    return root


def _write_files(root: Path, file_number: int, episodes: range, copies: pa.Table, length: int) -> None:
    """Write one data file, whose episodes take `length` rows each from `copies`, and the file that lists them."""
    place = layout.place(file_number)

    row_indices = np.arange(episodes.start * length, episodes.stop * length)
    table = copies.slice(0, len(row_indices))
    for name, values in {"episode_index": row_indices // length, "index": row_indices}.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    pq.write_table(table, root / layout.DATA_PATH.format(**place))

    listing = {"episode_index": np.array(episodes), "length": np.full(len(episodes), length)}
    for name, value in place.items():
        listing[f"data/{name}"] = np.full(len(episodes), value)
    pq.write_table(pa.table(listing), root / layout.EPISODES_PATH.format(**place))


def measure_help() -> None:
    """Print the median time of `robotrial --help` and of `robotrial run --help`."""
    for command in ((), ("run",)):
        seconds = statistics.median(help_seconds(*command) for _ in range(_HELP_REPEATS))
        name = " ".join(["robotrial", *command])
        print(f"{name} --help: {seconds:.2f} s (median of {_HELP_REPEATS})")


def measure_first_step(label: str, arguments: Arguments, **options: Any) -> None:
    """Print the time to the first step in three settings.

    Every environment is drawn before the first step, which takes long on a CPU. Two of the settings draw less.
    """
    settings = (
        (f"{arguments.num_envs} environments a worker", arguments.num_envs, CAMERAS),
        ("1 environment a worker", 1, CAMERAS),
        (f"{arguments.num_envs} environments a worker, no cameras", arguments.num_envs, NO_CAMERAS),
    )
    for setting, num_envs, sensors in settings:
        seconds = first_step_seconds(num_workers=arguments.num_workers, num_envs=num_envs, **sensors, **options)
        print(f"{label}, {setting}: first step after {seconds:.1f} s", flush=True)


def main(arguments: Arguments) -> None:
    """Measure each part that is asked for."""
    print(f"{machine.cores()} cores, {arguments.num_workers} workers, GPUs: {gpu_names()}")
    if "help" in arguments.parts:
        measure_help()

    if "workload" in arguments.parts or "dataset" in arguments.parts:
        first_step_seconds(num_episodes=1, **CAMERAS)  # Warms the caches.

    if "workload" in arguments.parts:
        measure_first_step("The workload", arguments, num_episodes=arguments.num_workers * arguments.num_envs)

    if "dataset" in arguments.parts:
        episodes = arguments.dataset_episodes
        with tempfile.TemporaryDirectory() as folder:
            root = build_dataset(Path(folder), episodes)
            label = f"A dataset of {episodes:,} episodes"
            measure_first_step(label, arguments, problem=None, dataset_path=root, num_episodes=episodes)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
