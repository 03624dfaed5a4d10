"""The device that Warp computes on."""

from functools import cache
from typing import Any

import warp as wp


@cache
def best_device() -> Any:
    """The first visible GPU, else the CPU. A worker sees only the GPU that it was placed on."""
    wp.config.log_level = wp.LOG_WARNING
    if wp.is_cuda_available():
        return wp.get_device("cuda:0")
    return wp.get_device("cpu")
