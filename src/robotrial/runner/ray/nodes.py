"""Judging a cluster's nodes: how many workers they hold, and whether they may take part."""

import ipaddress
import math
import socket
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from robotrial.helpers.errors import InputError
from robotrial.policies.choice import is_server
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import replicas
from robotrial.runner.ray.versions import versions

MAX_WORKERS_PER_GPU = 16
_ARITHMETIC = ("numpy", "scipy", "torch")
"""Packages outside the protocol that can change a trajectory."""


class Share(NamedTuple):
    """What Ray sets aside for one worker."""

    cpus: int
    gpus: float

    def fits(self, resources: dict[str, float]) -> int:
        by_gpus = resources.get("GPU", 0) * int(1 / self.gpus + 1e-6) if self.gpus else math.inf
        return int(min(resources.get("CPU", 0) // self.cpus, by_gpus))

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")


def choose_share(known: Sequence[dict[str, float]], asked: float | None, whole_gpu: bool) -> Share:
    """A card's workers divide it and its cores. The node with the fewest cores per card decides."""
    cores = min((int(node["CPU"] / node["GPU"]) for node in known if node.get("GPU")), default=None)
    if cores is None or asked == 0:
        return Share(1, asked or 0)
    sharing = int(1 / asked + 1e-6) if asked else 1 if whole_gpu else max(1, min(cores, MAX_WORKERS_PER_GPU))
    return Share(max(1, cores // sharing), asked or math.floor(10_000 / sharing) / 10_000)  # Ray counts in 1/10,000.


class Gate:
    """Compares each worker's node with this one, whose packages the protocol names."""

    def __init__(self, config: RunConfig, world: dict[str, Any]) -> None:
        self._binding = versions({**_table(world.get("simulator")), **_table(world.get("packages"))})
        self._others = versions(_ARITHMETIC)
        self.packages = [*self._binding, *self._others]
        servers = [*replicas(config), *filter(is_server, [config.high_level or ""])]
        self._local_servers = [url for url in servers if _is_loopback(urlsplit(url).hostname or "")]

    def admit(self, facts: dict[str, Any]) -> list[str]:
        """Returns notes for the result. Raises `InputError` if the node must not take part."""
        host, theirs = facts["host"], facts["versions"]
        for name, ours in self._binding.items():
            if theirs.get(name) != ours:
                raise InputError(
                    f"The node {host} has {name} {theirs.get(name, 'not installed')}, and this one has {ours}. "
                    "Install the same versions on all nodes."
                )
        if self._local_servers and host != socket.gethostname():
            raise InputError(
                f"The workers on {host} cannot reach {self._local_servers[0]}, which is a loopback address. Have the "
                f"server listen on the network, and name it as in --policy ws://{socket.gethostname()}:PORT. With "
                "--serve, write {port} for PORT. For a policy object, start a PolicyServer with a host."
            )
        here = {name: ours for name, ours in self._others.items() if name in theirs} | machine.describe()
        there = {name: theirs[name] for name in self._others if name in theirs} | facts["machine"]
        return [
            f"Some workers ran with {key} {there.get(key) or 'none'}, and the coordinator with {ours or 'none'}. "
            "Trajectories can differ between such nodes."
            for key, ours in here.items()
            if there.get(key) != ours
        ]


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
