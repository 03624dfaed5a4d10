"""Judging a cluster's nodes: how many workers they hold, and whether they may take part."""

import ipaddress
import math
import socket
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from robotrial.helpers.errors import InputError
from robotrial.policies.choice import is_server
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import replicas
from robotrial.runner.ray.versions import versions

MAX_WORKERS_PER_GPU = 16
"""The most workers that share a GPU without `--ray-worker-gpus`."""

_RAY_UNITS_PER_GPU = 10_000
"""Ray counts resources in whole multiples of one part in this many."""
_ROUNDING_SLACK = 1e-6
_NUMERICAL_PACKAGES = ("numpy", "scipy", "torch")
"""Packages outside the protocol that can change a trajectory."""


class Share(NamedTuple):
    """The cores and the part of a GPU that Ray sets aside for one worker."""

    cpus: int
    gpus: float

    def fits(self, resources: dict[str, float]) -> int:
        """How many workers with this share fit into the resources of a node or a cluster."""
        num_workers = resources.get("CPU", 0) // self.cpus
        if self.gpus:
            num_workers = min(num_workers, resources.get("GPU", 0) * _workers_per_gpu(self.gpus))
        return int(num_workers)

    def __str__(self) -> str:
        if self.gpus:
            return f"{self.cpus} CPU and {self.gpus:g} GPU"
        return f"{self.cpus} CPU"


def choose_share(known: Sequence[dict[str, float]], asked: float | None, whole_gpu: bool) -> Share:
    """Divide a GPU and its cores among its workers. The node with the fewest cores per GPU decides.

    Args:
        known: The resources of each node.
        asked: The value of `--ray-worker-gpus`.
        whole_gpu: Whether each worker gets a GPU of its own, unless another share is `asked` for.
    """
    gpu_nodes = [node for node in known if node.get("GPU")]
    if not gpu_nodes or asked == 0:
        return Share(cpus=1, gpus=asked or 0)
    cores_per_gpu = min(int(node["CPU"] / node["GPU"]) for node in gpu_nodes)

    if asked:
        workers_per_gpu = _workers_per_gpu(asked)
    elif whole_gpu:
        workers_per_gpu = 1
    else:
        workers_per_gpu = max(1, min(cores_per_gpu, MAX_WORKERS_PER_GPU))

    equal_part = math.floor(_RAY_UNITS_PER_GPU / workers_per_gpu) / _RAY_UNITS_PER_GPU
    return Share(cpus=max(1, cores_per_gpu // workers_per_gpu), gpus=asked or equal_part)


class NodeCheck:
    """Compares each worker's node with the coordinator's, whose packages the protocol names.

    Attributes:
        packages: The packages whose versions a node has to report.
    """

    def __init__(self, config: RunConfig, world: dict[str, Any], *other_worlds: dict[str, Any]) -> None:
        """`world` is the world's part of the run's protocol. A run of several tasks has one for each."""
        named_packages = chain.from_iterable(map(_packages_named_by, (world, *other_worlds)))
        self._required_versions = versions(list(dict.fromkeys(named_packages)))
        self._numerical_versions = versions(_NUMERICAL_PACKAGES)
        self.packages = [*self._required_versions, *self._numerical_versions]

        server_urls = replicas(config)
        if config.high_level and is_server(config.high_level):
            server_urls = [*server_urls, config.high_level]
        self._loopback_urls = [url for url in server_urls if _is_loopback(url)]

    def admit(self, facts: dict[str, Any]) -> list[str]:
        """Check a node by the facts that `Host.start` reports.

        Returns:
            Notes for the results, on the differences that can change a trajectory.

        Raises:
            InputError: If the node must not take part.
        """
        self._check_versions(facts["host"], facts["versions"])
        self._check_servers_are_reachable(facts["host"])
        return self._note_differences(facts["versions"], facts["machine"])

    def _check_versions(self, host: str, node_versions: dict[str, str]) -> None:
        for name, required in self._required_versions.items():
            if node_versions.get(name) != required:
                installed = node_versions.get(name, "not installed")
                raise InputError(
                    f"The node {host} has {name} {installed}, and this one has {required}. "
                    "Install the same versions on all nodes."
                )

    def _check_servers_are_reachable(self, host: str) -> None:
        if self._loopback_urls and host != socket.gethostname():
            raise InputError(
                f"The workers on {host} cannot reach {self._loopback_urls[0]}, which is a loopback address. Have the "
                f"server listen on the network, and name it as in --policy ws://{socket.gethostname()}:PORT. With "
                "--serve, write {port} for PORT. For a policy object, start a PolicyServer with a host."
            )

    def _note_differences(self, node_versions: dict[str, str], node_machine: dict[str, Any]) -> list[str]:
        shared_packages = [name for name in self._numerical_versions if name in node_versions]
        here = {name: self._numerical_versions[name] for name in shared_packages} | machine.describe()
        there = {name: node_versions[name] for name in shared_packages} | node_machine

        notes = []
        for key, ours in here.items():
            theirs = there.get(key)
            if theirs != ours:
                notes.append(
                    f"Some workers ran with {key} {theirs or 'none'}, and the coordinator with {ours or 'none'}. "
                    "Trajectories can differ between such nodes."
                )
        return notes


def _workers_per_gpu(gpu_share: float) -> int:
    return int(1 / gpu_share + _ROUNDING_SLACK)


def _packages_named_by(world_protocol: dict[str, Any]) -> list[str]:
    """The packages whose versions a world's protocol lists. A user's world may have other values under these keys."""
    names: list[str] = []
    for key in ("simulator", "packages"):
        listed_versions = world_protocol.get(key)
        if isinstance(listed_versions, dict):
            names += listed_versions.keys()
    return names


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
