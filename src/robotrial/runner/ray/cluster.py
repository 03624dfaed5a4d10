"""The connection to a Ray cluster."""

import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import ray

from robotrial.helpers.errors import InputError, RobotrialError, describe
from robotrial.runner.config import RunConfig
from robotrial.runner.ray.host import MODULES
from robotrial.runner.ray.modules import copy_modules


@contextmanager
def joined(config: RunConfig, home: Path) -> Iterator[None]:
    """The actors belong to this connection. Ray ends them with it, also if this process is killed."""
    if ray.is_initialized():
        raise InputError("This process is already connected to Ray. Call ray.shutdown() before the run.")
    on_term = signal.getsignal(signal.SIGTERM)
    try:
        with tempfile.TemporaryDirectory() as upload:
            copy_modules(home, config, Path(upload, MODULES))
            try:
                _connect(str(config.ray_address), upload)
            finally:
                if on_term is not None and threading.current_thread() is threading.main_thread():
                    signal.signal(signal.SIGTERM, on_term)  # Ray puts its own in place.
        yield
    finally:
        ray.shutdown()


def _connect(address: str, upload: str) -> None:
    try:
        if address != "auto":  # Ray itself would keep trying for minutes.
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), timeout=10).close()
        ray.init(address, runtime_env={"working_dir": upload}, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise RobotrialError(
            f"Cannot join the Ray cluster at {address} ({describe(error)}). Run robotrial on one of its nodes, "
            "and check --ray-address. --ray-address none runs the workers on this machine."
        ) from error


def nodes() -> list[dict[str, float]]:
    """The resources of each living node that can hold a worker."""
    return [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]


def shared_variables() -> dict[str, str]:
    """Such as the servers' API key. They go to each actor alone, as Ray displays a `runtime_env`."""
    return {name: value for name, value in os.environ.items() if name.startswith("ROBOTRIAL_")}
