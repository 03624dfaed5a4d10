"""Finding out what works on this machine, by trying it."""

import io
import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version

import numpy as np

from robotrial.core.installation import ChecksInstallation, InstallationCheck
from robotrial.core.simulator import simulators
from robotrial.helpers import extras, video
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.gpus import VISIBLE, gpus
from robotrial.policies.baselines import ZeroPolicy
from robotrial.policies.clients import Client
from robotrial.policies.connecting import client_class, connect
from robotrial.policies.server import PolicyServer
from robotrial.policies.websocket import WebSocketClient
from robotrial.runner import machine
from robotrial.version import __version__

OK = "ok"
ABSENT = "absent"
"""The status of a part that is not installed, and that a sound installation may lack."""
FAILED = "FAILED"

_SERVER_TIMEOUT_S = 10


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's table."""

    part: str
    status: str
    """`OK`, `ABSENT` or `FAILED`."""
    detail: str
    """What worked, or what went wrong."""


def examine(server: str | None = None) -> Iterator[Finding]:
    """Try each part of robotrial and of its simulators, and yield each finding as soon as it is known.

    The first time on a machine this is slow, because a simulator may compile kernels.

    Args:
        server: The address of a policy server to connect to as well.
    """
    resources = f"{machine.cores()} cores, {machine.memory_gb():.0f} GB"
    yield Finding("robotrial", OK, f"{__version__} on Python {platform.python_version()}, {resources}")
    for check in _list_checks(server):
        yield _run(check)


def _list_checks(server: str | None) -> list[InstallationCheck]:
    checks = [
        InstallationCheck("policy server", _check_serving),
        InstallationCheck("video", _check_video),
        InstallationCheck("datasets", _check_parquet),
        InstallationCheck("statistics", _check_statistics),
        InstallationCheck("viewer", _check_viewer, is_optional=True),
        InstallationCheck("GPU", _check_gpus, is_optional=True),
    ]
    for simulator in simulators():
        if isinstance(simulator, ChecksInstallation):
            checks.extend(simulator.installation_checks())
    if server is not None:
        checks.append(InstallationCheck("your server", partial(_check_server_at, server)))
    return checks


def _run(check: InstallationCheck) -> Finding:
    try:
        if check.needs_gpu:
            _check_gpus()
        return Finding(check.part, OK, check.run())
    except Exception as error:
        if check.is_optional and isinstance(error, InputError):
            return Finding(check.part, ABSENT, describe(error))
        return Finding(check.part, FAILED, describe(error))


def _check_serving() -> str:
    with PolicyServer(ZeroPolicy(), port=0) as server:
        client = WebSocketClient(server.url, timeout_s=_SERVER_TIMEOUT_S)
        client.infer({"agent": {"joint_pos": np.zeros((1, 8))}})
        client.close()
    return "answers on loopback"


def _check_server_at(url: str) -> str:
    client: Client
    if client_class(url) is WebSocketClient:  # A run would wait for the server to come back.
        client = WebSocketClient(url, timeout_s=_SERVER_TIMEOUT_S, reconnect_waits_s=())
    else:
        client = connect(url, _SERVER_TIMEOUT_S)
    client.close()
    return f"its metadata is {client.metadata}"


def _check_video() -> str:
    frames = np.zeros((2, 64, 64, 3), dtype=np.uint8)
    video.encode(frames, fps=25)
    return "encodes H.264"


def _check_parquet() -> str:
    from robotrial.helpers.arrow import pa, pq  # An import that fails is this check's finding.

    table = pa.table({"step": np.arange(2)})
    pq.write_table(table, io.BytesIO())
    return f"pyarrow {pa.__version__} writes Parquet beside NumPy {np.__version__}"


def _check_statistics() -> str:
    import_module("scipy.stats")
    return f"SciPy {version('scipy')} loads"


def _check_viewer() -> str:
    extras.require("view")
    import_module("robotrial.workflows.view.app")
    import_module("uvicorn")
    return f"Starlette {version('starlette')} and uvicorn {version('uvicorn')} load"


def _check_gpus() -> str:
    if gpus():
        return ", ".join(f"{number}: {gpu.name}" for number, gpu in enumerate(gpus()))

    listed = os.environ.get(VISIBLE)
    cause = "nvidia-smi lists none"
    if listed is not None:
        cause = f"{VISIBLE} is {listed!r}, which names none here"
    raise InputError(f"{cause}. Everything but --physics gpu works well without one.")
