"""This machine's cores and GPUs."""

import os
import platform
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from robotrial.errors import InputError

MAX_DEFAULT_WORKERS = 32
_WORKER_GB, _WORKER_GPU_GB = 3, 2
"""Twice what a worker takes, which leaves room for the model."""
_VISIBLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _query(fields: str) -> list[list[str]]:
    try:
        query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
        lines = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ", fields.count(",")) for line in lines.splitlines()]


@cache
def gpus() -> tuple[Gpu, ...]:
    """NVIDIA's cards, numbered as by `nvidia-smi`, or as in CUDA_VISIBLE_DEVICES where that is set."""
    cards = {index: Gpu(uuid, name) for index, uuid, name in _query("index,uuid,name")}
    if not cards:
        return ()
    if _VISIBLE not in os.environ:
        return tuple(cards.values())
    known = cards | {card.uuid: card for card in cards.values()}
    entries = [entry.strip() for entry in os.environ[_VISIBLE].split(",")]
    return tuple(known.get(entry, Gpu(entry, entry)) for entry in entries if entry not in ("", "-1"))


def room_for_workers() -> int:
    """One per core, as far as the memory of the host and the free memory of the first GPU go."""
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    free = _free_gb()
    on_gpu = [free[card.uuid] / _WORKER_GPU_GB for card in gpus()[:1] if card.uuid in free]
    return max(1, int(min(cores(), MAX_DEFAULT_WORKERS, memory_gb / _WORKER_GB, *on_gpu)))


def _free_gb() -> dict[str, float]:
    return {uuid: int(mib) / 1024 for uuid, mib in _query("uuid,memory.free") if mib.isdigit()}


def check_gpus(numbers: tuple[int, ...]) -> None:
    if gpus() and numbers and max(numbers) >= len(gpus()):
        raise InputError(f"--gpus names GPU {max(numbers)}. The GPUs here are 0 to {len(gpus()) - 1}.")


def check_memory(placements: Sequence[int], each_gb: float) -> None:
    """Refuse to start one server on each of these GPUs, unless all of them fit beside what runs there now."""
    free = _free_gb()
    for number, count in sorted(Counter(placements).items()):
        available = free.get(gpus()[number].uuid) if gpus() else None
        if available is None:
            raise InputError(f"nvidia-smi gives no free memory for GPU {number}. Leave out --server-memory-gb.")
        if available < count * each_gb:
            raise InputError(
                f"GPU {number} has {available:.1f} GB free, and its servers need {count} x {each_gb:g} GB. "
                "Nothing was started. Free the card, or choose others with --gpus."
            )


def placed_on(*numbers: int) -> dict[str, str]:
    """The environment in which a process sees only these GPUs, or all if none is given."""
    names = [gpus()[number].uuid if gpus() else str(number) for number in dict.fromkeys(numbers)]
    return {_VISIBLE: ",".join(names)} if names else {}


def describe() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "processor": platform.machine(),
        "gpus": sorted({card.name for card in gpus()}),
        "python": platform.python_version(),
    }
