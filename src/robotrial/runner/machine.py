"""What this job has of its machine, and how many workers and servers fit into that."""

import platform
from collections import Counter
from collections.abc import Sequence
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.gpus import free_gb
from robotrial.helpers.gpus import gpus as gpus
from robotrial.helpers.gpus import placed_on as placed_on
from robotrial.helpers.limits import cores as cores
from robotrial.helpers.limits import memory_gb as memory_gb

MAX_DEFAULT_WORKERS = 32
"""The most workers that a run gets without `--num-workers`."""

# Twice what a worker takes, which leaves room for the model.
_MEMORY_PER_WORKER_GB = 3
_GPU_MEMORY_PER_WORKER_GB = 2


def room_for_workers() -> int:
    """How many workers fit here: one per core, as far as the job's memory and the free memory of its first GPU go."""
    limits = [cores(), MAX_DEFAULT_WORKERS, memory_gb() / _MEMORY_PER_WORKER_GB]
    if gpus():
        first_gpu = gpus()[0]
        available_gb = free_gb().get(first_gpu.uuid, first_gpu.instance_gb)
        if available_gb is not None:
            limits.append(available_gb / _GPU_MEMORY_PER_WORKER_GB)
    return max(1, int(min(limits)))


def check_gpus(numbers: tuple[int, ...]) -> None:
    """Refuse `--gpus` if it names a GPU that this job lacks. A job without any GPU takes every number."""
    num_gpus = len(gpus())
    if num_gpus and numbers and max(numbers) >= num_gpus:
        raise InputError(f"--gpus names GPU {max(numbers)}. The GPUs here are 0 to {num_gpus - 1}.")


def check_memory(placements: Sequence[int], each_gb: float) -> None:
    """Refuse to start servers unless all of them fit beside what runs on their GPUs now.

    Args:
        placements: The number of each server's GPU.
        each_gb: The GPU memory that one server needs.
    """
    free_by_uuid = free_gb()
    for number, num_servers in sorted(Counter(placements).items()):
        available_gb = None
        if gpus():
            available_gb = free_by_uuid.get(gpus()[number].uuid)

        if available_gb is None:
            raise InputError(f"nvidia-smi gives no free memory for GPU {number}. Leave out --server-memory-gb.")
        if available_gb < num_servers * each_gb:
            raise InputError(
                f"GPU {number} has {available_gb:.1f} GB free, and its servers need {num_servers} x {each_gb:g} GB. "
                "Nothing was started. Free the card, or choose others with --gpus."
            )


def describe() -> dict[str, Any]:
    """The kind of machine that this is, as JSON values. Trajectories can differ between two kinds."""
    return {
        "system": platform.system(),
        "processor": platform.machine(),
        "gpus": sorted({gpu.name for gpu in gpus()}),
        "python": platform.python_version(),
    }
