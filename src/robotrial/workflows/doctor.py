"""Finding out what works on this machine, by trying it."""

import io
import os
import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version

import numpy as np

from robotrial.core.world import Sensors, World, WorldOptions
from robotrial.helpers import video
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.gpus import VISIBLE
from robotrial.policies.baselines import ZeroPolicy
from robotrial.policies.connecting import connect
from robotrial.policies.gr00t.address import is_gr00t
from robotrial.policies.server import PolicyServer
from robotrial.policies.websocket import WebSocketClient
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.version import __version__
from robotrial.worlds.registry import open_task

OK, ABSENT, FAILED = "ok", "absent", "FAILED"

_OPTIONAL = ("GPU", "CPU physics", "cameras", "GPU physics")
"""The parts that a sound installation may lack."""
_SLOT = np.array([0])


@dataclass(frozen=True)
class Finding:
    part: str
    status: str
    detail: str


def examine(server: str | None = None) -> Iterator[Finding]:
    """The first drawing on a machine compiles kernels, and so does the first GPU physics."""
    resources = f"{machine.cores()} cores, {machine.memory_gb():.0f} GB"
    yield Finding("robotrial", OK, f"{__version__} on Python {platform.python_version()}, {resources}")
    checks: dict[str, Callable[[], str]] = {"policy server": _serve, "video": _encode, "datasets": _write_table}
    checks |= {"statistics": _import_statistics, "GPU": _gpus}
    checks |= {"CPU physics": _cpu_physics, "cameras": _cameras, "GPU physics": _gpu_physics}
    if server is not None:
        checks["your server"] = partial(_greet, server)
    for part, check in checks.items():
        try:
            yield Finding(part, OK, check())
        except Exception as error:
            absent = isinstance(error, InputError) and part in _OPTIONAL
            yield Finding(part, ABSENT if absent else FAILED, describe(error))


def _serve() -> str:
    with PolicyServer(ZeroPolicy(), port=0) as server:
        client = WebSocketClient(server.url, timeout_s=10)
        client.infer({"agent": {"joint_pos": np.zeros((1, 8))}})
        client.close()
    return "answers on loopback"


def _greet(url: str) -> str:
    client = connect(url, 10) if is_gr00t(url) else WebSocketClient(url, timeout_s=10, reconnect_waits_s=())
    client.close()
    return f"its metadata is {client.metadata}"


def _encode() -> str:
    video.encode(np.zeros((2, 64, 64, 3), dtype=np.uint8), 25)
    return "encodes H.264"


def _write_table() -> str:
    from robotrial.helpers.arrow import pa, pq

    pq.write_table(pa.table({"step": np.arange(2)}), io.BytesIO())
    return f"pyarrow {pa.__version__} writes Parquet beside NumPy {np.__version__}"


def _import_statistics() -> str:
    import_module("scipy.stats")
    return f"SciPy {version('scipy')} loads"


def _gpus() -> str:
    if not machine.gpus():
        listed = os.environ.get(VISIBLE)
        cause = "nvidia-smi lists none" if listed is None else f"{VISIBLE} is {listed!r}, which names none here"
        raise InputError(f"{cause}. Everything but --physics gpu works well without one.")
    return ", ".join(f"{number}: {card.name}" for number, card in enumerate(machine.gpus()))


def _stepped_world(**options: str) -> World:
    task = open_task(RunConfig(problem="stack3").updated(options))
    world = task.make_world(WorldOptions(num_envs=1))
    world.reset(_SLOT, [task.source().load(0)])
    if faults := world.step(_SLOT, world.hold(_SLOT)):
        raise RuntimeError(faults[0])
    return world


def _cpu_physics() -> str:
    _stepped_world()
    return "steps the blocks world"


def _gpu_physics() -> str:
    _gpus()
    _stepped_world(physics="gpu")
    return "steps the blocks world"


def _cameras() -> str:
    world = _stepped_world()
    world.observe(_SLOT, Sensors())
    start = time.perf_counter()
    images = world.observe(_SLOT, Sensors())["images"]
    milliseconds = 1000 * (time.perf_counter() - start)
    if any(view["rgb"].std() < 1 for view in images.values()):
        raise RuntimeError("an image is blank")

    from robotrial.worlds.blocks.device import best_device

    return f"both are drawn in {milliseconds:.0f} ms on the {'GPU' if best_device().is_cuda else 'CPU'}"
