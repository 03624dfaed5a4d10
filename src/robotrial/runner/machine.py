"""This machine's cores and GPUs."""

import os
import platform
import subprocess
from dataclasses import dataclass
from functools import cache
from typing import Any

from robotrial.errors import InputError

_VISIBLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def gpus() -> tuple[Gpu, ...]:
    """NVIDIA's cards, numbered as by `nvidia-smi`, or as in CUDA_VISIBLE_DEVICES where that is set."""
    try:
        query = ["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"]
        lines = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ()
    rows = [line.split(", ", 2) for line in lines.splitlines()]
    cards = {index: Gpu(uuid, name) for index, uuid, name in rows}
    if _VISIBLE not in os.environ:
        return tuple(cards.values())
    known = cards | {card.uuid: card for card in cards.values()}
    entries = [entry.strip() for entry in os.environ[_VISIBLE].split(",")]
    return tuple(known.get(entry, Gpu(entry, entry)) for entry in entries if entry not in ("", "-1"))


def check_gpus(numbers: tuple[int, ...]) -> None:
    if gpus() and numbers and max(numbers) >= len(gpus()):
        raise InputError(f"--gpus names GPU {max(numbers)}. The GPUs here are 0 to {len(gpus()) - 1}.")


def placed_on(number: int) -> dict[str, str]:
    """The environment in which a process sees only this GPU."""
    return {_VISIBLE: gpus()[number].uuid if gpus() else str(number)}


def describe() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "processor": platform.machine(),
        "gpus": sorted({card.name for card in gpus()}),
        "python": platform.python_version(),
    }
