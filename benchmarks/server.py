"""How busy the policy server keeps a slow model, with sleeping clients in place of workers. It needs few cores.

python benchmarks/server.py [--clients 16] [--pause-s 0.8]

Each client sends the workload's images for 50 environments, and then pauses for about as long as a worker would take to
play the chunk and render.
"""

import json
import multiprocessing
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from launching import free_port, listens, python
from workload import SIDE, busy_share

from robotrial.policies.websocket import WebSocketClient

_ENVS = 50


@dataclass(frozen=True)
class Arguments:
    """Measure how busy the policy server keeps a slow model."""

    clients: int = 16
    calls: int = 20
    """Of each client."""
    pause_s: float = 0.8
    model_s: float = 0.2


def large_request() -> dict[str, Any]:
    """Return a request as large as a worker's: both cameras' images for every environment."""
    images = {}
    for camera in ("front_camera", "gripper_camera"):
        images[camera] = {"rgb": np.ones((_ENVS, SIDE, SIDE, 3), np.uint8)}

    zeros = np.zeros(_ENVS, np.int64)
    return {"images": images, "__seed__": zeros, "__step__": zeros}


def run_client(port: int, seed: int, arguments: Arguments) -> None:
    """Call the server again and again. Each pause varies by up to a fifth, so that the clients drift apart."""
    random = np.random.default_rng(seed)
    request = large_request()
    with closing(WebSocketClient(f"ws://127.0.0.1:{port}")) as client:
        for _ in range(arguments.calls):
            time.sleep(arguments.pause_s * random.uniform(0.8, 1.2))
            client.infer(request)


def main(arguments: Arguments) -> None:
    """Serve the slow model to all clients at once, and print the share of the time that it is busy."""
    port = free_port()
    clients = [(port, seed, arguments) for seed in range(arguments.clients)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls")
        policy_args = json.dumps({"delay_s": arguments.model_s, "log": str(log)})
        serve = ["-m", "robotrial", "serve", "workload:Sway", "--policy-args", policy_args, "--port", port]
        with (
            python(*serve, folder=Path(__file__).parent) as server,
            multiprocessing.Pool(arguments.clients) as pool,
        ):
            server.wait_until(lambda: listens(port))
            pool.starmap(run_client, clients, chunksize=1)
        print(f"From its first call to its last, the model is busy {busy_share(log):.1%}.")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
