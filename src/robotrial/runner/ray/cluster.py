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

_CONNECT_TIMEOUT_S = 10


@contextmanager
def connected(config: RunConfig, home: Path) -> Iterator[None]:
    """Connect to the cluster of `--ray-address`, and send it the user's modules from the directory `home`.

    The actors belong to this connection. Ray ends them with it, also if this process is killed.

    Raises:
        InputError: If this process is connected to Ray already, or the modules are too large.
        RobotrialError: If the cluster cannot be joined.
    """
    if ray.is_initialized():
        raise InputError("This process is already connected to Ray. Call ray.shutdown() before the run.")
    try:
        with tempfile.TemporaryDirectory() as upload_folder:
            copy_modules(home, config, Path(upload_folder, MODULES))
            with _keeping_sigterm_handler():
                _connect(str(config.ray_address), upload_folder)
        yield
    finally:
        ray.shutdown()


def nodes() -> list[dict[str, float]]:
    """The resources of each living node that can hold a worker, as in {"CPU": 8, "GPU": 1}."""
    living_nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [resources for resources in living_nodes if resources.get("CPU", 0) >= 1]


def shared_variables() -> dict[str, str]:
    """robotrial's own environment variables, such as the servers' API key, which the workers need too.

    They go to each actor alone, as Ray displays a `runtime_env`.
    """
    return {name: value for name, value in os.environ.items() if name.startswith("ROBOTRIAL_")}


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """Put the handler of SIGTERM back afterwards, as Ray installs its own. Only the main thread can."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _connect(address: str, upload_folder: str) -> None:
    try:
        if address != "auto":  # Probe the port first. Ray itself would keep trying for minutes.
            head = urlsplit(f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), timeout=_CONNECT_TIMEOUT_S).close()
        ray.init(address, runtime_env={"working_dir": upload_folder}, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise RobotrialError(
            f"Cannot join the Ray cluster at {address} ({describe(error)}). Run robotrial on one of its nodes, "
            "and check --ray-address. --ray-address none runs the workers on this machine."
        ) from error
