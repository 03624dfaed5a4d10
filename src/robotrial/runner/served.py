"""The user's own policy server, as `--serve` starts, awaits and stops it."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from robotrial.config import RunConfig
from robotrial.errors import PolicyUnavailableError
from robotrial.runner import children

logger = logging.getLogger(__name__)

_DEFAULT_URL = "ws://127.0.0.1:{port}"
_LOG_LINES = 12


@contextmanager
def serving(config: RunConfig, log: Path, folder: Path) -> Iterator[tuple[str, Callable[[], None]]]:
    """Runs `config.serve` in `folder`, until it takes connections. Yields its address, and a check that it lives."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = str(config.serve).replace("{port}", port)
    url = (config.policy or _DEFAULT_URL).replace("{port}", port)
    logger.info("Starting the server: %s", command)
    server = children.Child([children.__file__, command, str(folder)], log, {})

    def check() -> None:
        if server.status is not None:
            raise PolicyUnavailableError("The command of --serve has ended. Mend the cause, then resume the run.")

    try:
        _wait_for(server, url, config.serve_timeout_s)
        yield url, check
    except PolicyUnavailableError as error:
        raise PolicyUnavailableError(f"{error} The end of {log}:\n{server.last_words(_LOG_LINES)}") from error
    finally:
        server.stop(children.GRACE_S + 1)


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
