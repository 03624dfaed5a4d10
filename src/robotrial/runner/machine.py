"""What this job has of its machine, and how many workers and servers fit into that."""

import platform
from collections import Counter
from collections.abc import Sequence
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.gpus import free_gb
from robotrial.helpers.gpus import gpus as gpus
from robotrial.helpers.gpus import placed_on as placed_on
from robotrial.runner.limits import cores as cores
from robotrial.runner.limits import memory_gb as memory_gb

MAX_DEFAULT_WORKERS = 32
_WORKER_GB, _WORKER_GPU_GB = 3, 2
"""Twice what a worker takes, which leaves room for the model."""


def room_for_workers() -> int:
    """One per core, as far as the job's memory and the free memory of its first GPU go."""
    bounds = [cores(), MAX_DEFAULT_WORKERS, memory_gb() / _WORKER_GB]
    for card in gpus()[:1]:
        available = free_gb().get(card.uuid, card.instance_gb)
        if available is not None:
            bounds.append(available / _WORKER_GPU_GB)
    return max(1, int(min(bounds)))


def check_gpus(numbers: tuple[int, ...]) -> None:
    if gpus() and numbers and max(numbers) >= len(gpus()):
        raise InputError(f"--gpus names GPU {max(numbers)}. The GPUs here are 0 to {len(gpus()) - 1}.")


def check_memory(placements: Sequence[int], each_gb: float) -> None:
    """Refuse to start one server on each of these GPUs, unless all of them fit beside what runs there now."""
    free = free_gb()
    for number, count in sorted(Counter(placements).items()):
        available = free.get(gpus()[number].uuid) if gpus() else None
        if available is None:
            raise InputError(f"nvidia-smi gives no free memory for GPU {number}. Leave out --server-memory-gb.")
        if available < count * each_gb:
            raise InputError(
                f"GPU {number} has {available:.1f} GB free, and its servers need {count} x {each_gb:g} GB. "
                "Nothing was started. Free the card, or choose others with --gpus."
            )


def describe() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "processor": platform.machine(),
        "gpus": sorted({card.name for card in gpus()}),
        "python": platform.python_version(),
    }
