"""The user's own policy servers: those that `--serve` starts, awaits and stops, and that of a policy object."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from robotrial.core.policy import BasePolicy
from robotrial.helpers.errors import PolicyUnavailableError
from robotrial.policies.server import PolicyServer
from robotrial.runner import children, machine
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import worker_folder

logger = logging.getLogger(__name__)

_DEFAULT_URL = "ws://127.0.0.1:{port}"
_LOG_LINES = 12
NOT_SERVED: dict[str, Any] = {"serve": None, "server_per_worker": False, "server_memory_gb": None}


@contextmanager
def hosting(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options, with the address of a server in place of a policy object."""
    if isinstance(options.get("policy"), BasePolicy):
        with PolicyServer(options["policy"], port=0) as server:
            yield options | {"policy": server.url}
    else:
        yield options


def replacing_server(old: RunConfig, options: dict[str, Any]) -> dict[str, Any]:
    """The options, completed so that a new `--serve` takes the place of an old `--policy`, or the other way round."""
    if options.get("serve") and old.serve is None:
        return {"policy": None} | options
    if "policy" in options and "{port}" not in str(options["policy"]):
        return NOT_SERVED | options
    return options


def placements(config: RunConfig, workers: int) -> list[tuple[int, ...]]:
    """The GPUs that each server sees. None stands for all."""
    if not config.server_per_worker:
        return [config.gpus]
    return [(config.gpus[number % len(config.gpus)],) if config.gpus else () for number in range(workers)]


def check_memory(config: RunConfig, workers: int) -> None:
    """A server is taken to load its model on the first GPU that it sees."""
    if config.server_memory_gb is not None:
        machine.check_memory([(*seen, 0)[0] for seen in placements(config, workers)], config.server_memory_gb)


@contextmanager
def serving(config: RunConfig, workers: int, run: Path, home: Path) -> Iterator[tuple[list[str], Callable[[], None]]]:
    """Runs `config.serve` in `home`, until it takes connections. Yields the addresses, and a check that all live."""
    check_memory(config, workers)
    seen, servers = placements(config, workers), dict[str, children.Child]()

    def check() -> None:
        if any(server.status is not None for server in servers.values()):
            raise PolicyUnavailableError("The command of --serve has ended. Mend the cause, then resume the run.")

    with ExitStack() as stack:
        for number, port in enumerate(_free_ports(len(seen))):
            command = str(config.serve).replace("{port}", port)
            folder = worker_folder(run, number, config.seed)
            log = (folder if config.server_per_worker else folder.parent) / "server.log"
            logger.info("Starting the server: %s", command)
            server = children.Child([children.__file__, command, str(home)], log, machine.placed_on(*seen[number]))
            stack.callback(server.stop, children.GRACE_S + 1)
            servers[(config.policy or _DEFAULT_URL).replace("{port}", port)] = server
        try:
            for url, server in servers.items():
                _wait_for(server, url, config.serve_timeout_s)
            yield list(servers), check
        except PolicyUnavailableError as error:
            server = next((item for item in servers.values() if item.status is not None), server)
            raise PolicyUnavailableError(
                f"{error} The end of {server.log}:\n{server.last_words(_LOG_LINES)}"
            ) from error


def _free_ports(count: int) -> list[str]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(probe.getsockname()[1]) for probe in probes]


def _wait_for(server: children.Child, url: str, timeout_s: float) -> None:
    address, deadline = urlsplit(url), time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        if server.status is not None:
            raise PolicyUnavailableError("The command of --serve ended before it listened. Mend the command.")
        try:
            socket.create_connection((address.hostname, address.port or 80), timeout=1).close()
        except OSError:
            time.sleep(0.1)
        else:
            return
    raise PolicyUnavailableError(
        f"Nothing listened at {url} within {timeout_s:g} s. Check the command, or raise --serve-timeout-s."
    )
