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
from workload import CAMERAS

import robotrial
from robotrial.datasets import layout
from robotrial.runner import machine

_SCENES, _EPISODES_PER_FILE = 10, 1000


@dataclass(frozen=True)
class Arguments:
    parts: tuple[Literal["help", "workload", "dataset"], ...] = ("help", "workload", "dataset")
    dataset_episodes: int = 85_000
    num_workers: int = machine.cores()
    num_envs: int = 50


def help_seconds(*command: str) -> float:
    start = time.monotonic()
    with python("-m", "robotrial", *command, "--help") as process:
        process.wait()
    return time.monotonic() - start


def first_step_seconds(**options: Any) -> float:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, start = Path(name), time.monotonic()
        with python(*run_arguments(folder, **options)) as run:
            run.wait_until(lambda: first_reply(folder) is not None)
        return first_reply(folder) - start


def build_dataset(folder: Path, episodes: int) -> Path:
    """Copies of a few recorded trials of 21 rows, with all their columns."""
    short = {"num_episodes": _SCENES, "episode_length_s": 0.8, "num_workers": 1, "videos": "none"}
    robotrial.run(problem="stack3", policy="zero", save_lerobot=True, output_dir=folder, **short)
    root = folder / layout.IN_RUN
    recorded = pq.read_table(root / layout.DATA_PATH.format(**layout.place(0)))
    length = len(recorded) // _SCENES
    full = recorded.take(np.arange(_EPISODES_PER_FILE * length) % len(recorded))
    for number, first in enumerate(range(0, episodes, _EPISODES_PER_FILE)):
        indices, place = np.arange(first, min(first + _EPISODES_PER_FILE, episodes)), layout.place(number)
        rows = np.arange(first * length, (indices[-1] + 1) * length)
        table = full.slice(0, len(rows))
        for name, values in {"episode_index": rows // length, "index": rows}.items():
            table = table.set_column(table.column_names.index(name), name, pa.array(values))
        same = {"length": length, **{f"data/{key}": value for key, value in place.items()}}
        listed = {"episode_index": indices, **{name: np.full(len(indices), value) for name, value in same.items()}}
        pq.write_table(table, root / layout.DATA_PATH.format(**place))
        pq.write_table(pa.table(listed), root / layout.EPISODES_PATH.format(**place))
    info = json.loads((root / layout.INFO).read_text())
    layout.write_json(root / layout.INFO, info | {"total_episodes": episodes, "total_frames": episodes * length})
    return root


def measure(label: str, arguments: Arguments, **options: Any) -> None:
    """Every environment is drawn before the first step, which takes long on a CPU."""
    for setting, num_envs, sensors in (
        (f"{arguments.num_envs} environments a worker", arguments.num_envs, CAMERAS),
        ("1 environment a worker", 1, CAMERAS),
        (f"{arguments.num_envs} environments a worker, no cameras", arguments.num_envs, NO_CAMERAS),
    ):
        seconds = first_step_seconds(num_workers=arguments.num_workers, num_envs=num_envs, **sensors, **options)
        print(f"{label}, {setting}: first step after {seconds:.1f} s", flush=True)


def main(arguments: Arguments) -> None:
    gpus = ", ".join(card.name for card in machine.gpus()) or "none"
    print(f"{machine.cores()} cores, {arguments.num_workers} workers, GPUs: {gpus}")
    if "help" in arguments.parts:
        for command in ((), ("run",)):
            seconds = statistics.median(help_seconds(*command) for _ in range(5))
            print(f"{' '.join(['robotrial', *command])} --help: {seconds:.2f} s (median of 5)")
    if {"workload", "dataset"} & set(arguments.parts):
        first_step_seconds(num_episodes=1, **CAMERAS)  # Warms the caches.
    if "workload" in arguments.parts:
        measure("The workload", arguments, num_episodes=arguments.num_workers * arguments.num_envs)
    if "dataset" in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            root, count = build_dataset(Path(folder), arguments.dataset_episodes), arguments.dataset_episodes
            measure(f"A dataset of {count:,} episodes", arguments, problem=None, dataset_path=root, num_episodes=count)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
