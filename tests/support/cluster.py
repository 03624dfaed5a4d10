"""A real Ray cluster on loopback, whose nodes come and go.

Its workers do not share the test's working directory. Run as a script, this file is one node.
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import psutil

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Else Ray swaps loopback for the address of its route to the outside.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
    "RAY_enable_worker_prestart": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_failure_threshold": "3",
}


class Cluster:
    """The nodes of a cluster, each a process. `address` is for `--ray-address`."""

    def __init__(self, folder):
        with socket.create_server((_LOOPBACK, 0)) as probe:
            self.address = f"{_LOOPBACK}:{probe.getsockname()[1]}"
        self.nodes = []
        self._folder = folder

    @property
    def head(self):
        """The first node, which must live as long as a run does."""
        return self.nodes[0]

    def add_node(self, cpus=1, gpus=0):
        """Start a node, and return it once it has joined. Its GPUs need not exist."""
        role = "node" if self.nodes else "head"
        node = subprocess.Popen(
            [sys.executable, "-P", __file__, role, self.address, self._folder, str(cpus), str(gpus)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=self._folder,
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
            start_new_session=True,
        )
        self.nodes.append(node)
        assert "joined\n" in node.stdout, "The node did not start."
        return node

    def kill_node(self, node):
        """Kill all of a node's processes at once, as a power cut would."""
        self.nodes.remove(node)
        for process in _family(node):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.communicate()

    def workers(self, node=None):
        """Return the processes of robotrial's actors and their workers, on one node or on all."""
        nodes = [node] if node else self.nodes
        workers = []
        for process in chain.from_iterable(map(_family, nodes)):
            with suppress(psutil.Error):
                line = " ".join(process.cmdline())
                if "ray::Host" in line or "robotrial.runner.worker" in line:
                    workers.append(process)
        return workers


def _family(node):
    """Return a node's process and all its descendants."""
    leader = psutil.Process(node.pid)
    return [leader, *leader.children(recursive=True)]


@contextmanager
def cluster(cpus=1):
    """Yield a cluster whose head has `cpus` cores. Runs must start inside the block, to inherit its settings."""
    with (
        tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder,  # Short sockets.
        patch.dict(os.environ, _SETTINGS | {"RAY_TMPDIR": folder}),
    ):
        constants = sys.modules.get("ray._private.ray_constants")
        if constants:
            assert not constants.ENABLE_RAY_CLUSTER, "Ray was imported before it could be kept to loopback."
        made = Cluster(folder)
        try:
            made.add_node(cpus)
            yield made
        finally:
            for node in made.nodes[::-1]:
                made.kill_node(node)


def _be_node(role, address, folder, cpus, gpus):
    """Run the head, or another node, in this process until its input closes."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class QuietNode(Node):
        def start_api_server(self, **_):
            """It asks the clouds' metadata addresses where it runs, even without dashboard and usage statistics."""

    head = role == "head"
    if head:
        _, port = address.split(":")
        place = {"gcs_server_port": int(port), "temp_dir": folder}
    else:
        place = {"gcs_address": address}
    parameters = RayParams(
        node_ip_address=_LOOPBACK,
        num_cpus=int(cpus),
        num_gpus=int(gpus),
        object_store_memory=80 * 2**20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
        **place,
    )
    QuietNode(parameters, head=head)
    print("joined", flush=True)
    sys.stdin.read()  # So it ends with the test.


if __name__ == "__main__":
    _be_node(*sys.argv[1:])
