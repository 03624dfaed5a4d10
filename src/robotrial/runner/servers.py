"""A run's policy servers: starting those of `--serve`, serving a policy object, and asking for their metadata."""

import logging
import re
import shlex
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from robotrial.core.policy import BasePolicy
from robotrial.helpers.errors import InputError, PolicyUnavailableError, RobotrialError
from robotrial.helpers.formats import strict
from robotrial.policies.choice import fetch_metadata, is_server
from robotrial.policies.server import PolicyServer
from robotrial.runner import children, machine
from robotrial.runner.children import Child
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import worker_folder
from robotrial.runner.plan import replicas
from robotrial.runner.pool import choose_size, serves_model

logger = logging.getLogger(__name__)

NOT_SERVED: dict[str, Any] = {"serve": None, "server_per_worker": False, "server_memory_gb": None}
"""The options of `--serve`, with the values that they have in a run that starts no server."""

_DEFAULT_URL = "ws://127.0.0.1:{port}"
_DEFAULT_PORT = 80
_QUOTED_LOG_LINES = 12
_CONNECT_TIMEOUT_S = 1
_RETRY_INTERVAL_S = 0.02
_REFUSAL = re.compile(
    rf"^Error: (.*)\nThe command ended with status {InputError.exit_status}\.", re.DOTALL | re.MULTILINE
)
"""The end of the log of a `robotrial serve` that has refused its input."""


@contextmanager
def serving_policy_object(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Serve `options["policy"]` from this process if it is a policy object.

    Yields:
        The options, with the address of that server in place of the object.
    """
    policy = options.get("policy")
    if not isinstance(policy, BasePolicy):
        yield options
        return

    with PolicyServer(policy, port=0) as server:
        yield options | {"policy": server.url}


def replacing_server(old: RunConfig, options: dict[str, Any]) -> dict[str, Any]:
    """Complete a resume's options, so that a new `--serve` replaces an old `--policy`, or the other way round."""
    if options.get("serve") and old.serve is None:
        return {"policy": None} | options
    if "policy" in options and "{port}" not in str(options["policy"]):
        return NOT_SERVED | options
    return options


def replica_metadata(config: RunConfig) -> Iterator[dict[str, Any]]:
    """Ask each server that `--policy` names for its metadata, one after the other."""
    for url in replicas(config):
        yield strict(fetch_metadata(config, url))


def high_level_metadata(config: RunConfig) -> dict[str, Any] | None:
    """Ask the server that `--high-level` names for its metadata. Returns `None` if it names no server."""
    if not is_server(config.high_level or ""):
        return None
    return strict(fetch_metadata(config, config.high_level))


def placements(config: RunConfig, workers: int) -> list[tuple[int, ...]]:
    """The numbers of the GPUs that each server of `--serve` sees. An empty tuple stands for all."""
    if not config.server_per_worker:
        return [config.gpus]
    if not config.gpus:
        return [()] * workers
    return [(config.gpus[number % len(config.gpus)],) for number in range(workers)]


def check_memory(config: RunConfig, workers: int) -> None:
    """Refuse servers that do not fit into the free GPU memory. Each is taken to load its model on its first GPU."""
    if config.server_memory_gb is None:
        return
    first_gpus = [gpus[0] if gpus else 0 for gpus in placements(config, workers)]
    machine.check_memory(first_gpus, config.server_memory_gb)


@contextmanager
def started_servers(
    config: RunConfig, num_trials: int, run: Path, home: Path
) -> Iterator[tuple[RunConfig, Callable[[], None] | None]]:
    """Start the servers of `--serve`, or the one that holds a lerobot checkpoint for all workers.

    Args:
        config: The run's options.
        num_trials: How many trials are to run.
        run: The folder that gets the servers' logs.
        home: The directory in which the servers run.

    Yields:
        The options for the workers, in which `policy` has the servers' addresses, and a check that the servers live.
    """
    is_own_server = serves_model(config)
    if is_own_server:
        config = _with_serve_command(config)
    if config.serve is None:
        yield config, None
        return

    num_workers, _ = choose_size(config, num_trials)
    with serving(config, num_workers, run, home, is_own_server) as (urls, check_servers):
        if config.server_per_worker:
            config = replace(config, num_workers=len(urls))
        yield replace(config, policy=",".join(urls), **NOT_SERVED), check_servers


def _with_serve_command(config: RunConfig) -> RunConfig:
    """The options with a `--serve` that builds the model of `--policy`."""
    arguments = [str(config.policy), "--policy-args", config.policy_args]
    if config.pad_batches is not None:
        arguments += ["--pad-batches", str(config.pad_batches)]
    command = shlex.join([sys.executable, "-m", "robotrial", "serve", *arguments])
    command = command.replace("{port}", "{po''rt}")  # The user's text stays text. The shell joins the halves again.
    return replace(config, serve=f"{command} --port {{port}}", policy=None, policy_args="{}", pad_batches=None)


@contextmanager
def serving(
    config: RunConfig, workers: int, run: Path, home: Path, is_own_server: bool = False
) -> Iterator[tuple[list[str], Callable[[], None]]]:
    """Start the servers of `--serve`, wait until they take connections, and stop them at the end.

    Args:
        config: The run's options.
        workers: How many workers the run has.
        run: The run's folder, which gets the servers' logs.
        home: The directory in which the command runs.
        is_own_server: Whether the run has written the command itself, so that the messages must not blame `--serve`.

    Yields:
        The servers' addresses, and a function that raises `PolicyUnavailableError` if a server has ended.

    Raises:
        PolicyUnavailableError: If a server does not start or is lost. The message quotes the end of its log.
    """
    check_memory(config, workers)
    server_gpus = placements(config, workers)
    servers: dict[str, Child] = {}

    def check_servers() -> None:
        if any(server.status is not None for server in servers.values()):
            raise PolicyUnavailableError("The command of --serve has ended. Mend the cause, then resume the run.")

    with ExitStack() as stack:
        for number, port in enumerate(_free_ports(len(server_gpus))):
            command = str(config.serve).replace("{port}", port)
            server = _start(command, home, _log_path(config, run, number), server_gpus[number])
            stack.callback(server.stop, children.GRACE_S + 1)
            url = (config.policy or _DEFAULT_URL).replace("{port}", port)
            servers[url] = server

        try:
            for url, server in servers.items():
                _wait_until_listening(server, url, config.serve_timeout_s)
            yield list(servers), check_servers
        except PolicyUnavailableError as error:
            # Quote a server that has ended, or else the last one that was waited for.
            ended = [candidate for candidate in servers.values() if candidate.status is not None]
            suspect = ended[0] if ended else server
            log_tail = suspect.last_words(_QUOTED_LOG_LINES)
            if is_own_server and ended:
                raise _own_server_error(suspect, log_tail) from error
            raise PolicyUnavailableError(f"{error} The end of {suspect.log}:\n{log_tail}") from error


def _own_server_error(server: Child, log_tail: str) -> RobotrialError:
    """Why the `robotrial serve` that a run has started for itself has ended."""
    refusal = _REFUSAL.search(log_tail)
    if refusal is not None:
        return InputError(refusal[1])
    return PolicyUnavailableError(f"The model's process has ended. The end of {server.log}:\n{log_tail}")


def _start(command: str, directory: Path, log: Path, gpus: tuple[int, ...]) -> Child:
    logger.info("Starting the server: %s", command)
    return Child([children.__file__, command, str(directory)], log, machine.placed_on(*gpus))


def _log_path(config: RunConfig, run_folder: Path, number: int) -> Path:
    folder = worker_folder(run_folder, number, config.seed)
    if config.server_per_worker:
        return folder / "server.log"
    return folder.parent / "server.log"


def _free_ports(count: int) -> list[str]:
    """Distinct ports that are free now."""
    ports = []
    with ExitStack() as stack:
        for _ in range(count):
            probe = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            _, port = probe.getsockname()
            ports.append(str(port))
    return ports


def _wait_until_listening(server: Child, url: str, timeout_s: float) -> None:
    address = urlsplit(url)
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        if server.status is not None:
            raise PolicyUnavailableError("The command of --serve ended before it listened. Mend the command.")
        try:
            socket.create_connection((address.hostname, address.port or _DEFAULT_PORT), _CONNECT_TIMEOUT_S).close()
        except OSError:
            time.sleep(_RETRY_INTERVAL_S)
        else:
            return
    raise PolicyUnavailableError(
        f"Nothing listened at {url} within {timeout_s:g} s. Check the command, or raise --serve-timeout-s."
    )
