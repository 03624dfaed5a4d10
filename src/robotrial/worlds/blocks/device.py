"""The device that Warp computes on."""

import os
from functools import cache
from typing import Any

import warp as wp


@cache
def best_device() -> Any:
    """The first visible GPU, else the CPU. A worker sees only the GPU that it was placed on."""
    # All work goes into one stream. With CUDA's eight queues, a context takes three times as long to make, one worker
    # after the other, and 50 MB more.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    wp.config.log_level = wp.LOG_WARNING
    if wp.is_cuda_available():
        return wp.get_device("cuda:0")
    return wp.get_device("cpu")
