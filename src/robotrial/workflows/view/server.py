"""Serving the pages of runs over HTTP, from a thread of its own."""

import errno
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from robotrial.helpers import extras
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.workflows.view.library import Library
from robotrial.workflows.view.subjects import main_subject

_HIGHEST_PORT = 65535
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_EVERY_INTERFACE = ("0.0.0.0", "::")
_LAST_ANSWERS_S = 1
"""How long an answer that is under way may take when the viewer ends."""


def view(
    *folders: str | Path,
    host: str = "127.0.0.1",
    port: int = 8400,
    allow_hosts: Sequence[str] = (),
    force: bool = False,
    unpaired: bool = False,
) -> "Viewer":
    """Start serving the pages of a folder, as `robotrial view` does. It returns, and serves until `close`.

    Args:
        folders: The folder of a run, a sweep, a diagnosis or a stress test. Several runs are compared.
        host: The address to listen on. With any but loopback, whoever can reach it can read the folder.
        port: 0 picks a free one.
        allow_hosts: Further names or addresses under which the viewer may be asked, such as that of a proxy.
        force: As for `compare`.
        unpaired: As for `compare`.

    Raises:
        InputError: If the folders cannot be viewed, the address cannot be used, or the `view` extra is missing.

    Example:
        with robotrial.view("runs/base", port=0) as viewer:
            print(viewer.url)
            viewer.wait()
    """
    extras.require("view")
    paths = [Path(folder).expanduser().resolve() for folder in folders]
    subject = main_subject(paths, force, unpaired)
    for name in allow_hosts:
        if not name or "*" in name or "/" in name or name.count(":") == 1:
            raise InputError(f"--allow-hosts takes names such as gpu1.example.com, without a port, and not {name!r}.")

    own_name = socket.gethostname() if host in _EVERY_INTERFACE else host
    with ExitStack() as until_started:
        listener = until_started.enter_context(_listen(host, port))
        library = until_started.enter_context(closing(Library(paths, subject)))
        library.prepare()
        viewer = Viewer(library, listener, [own_name, *allow_hosts])
        until_started.pop_all()
    return viewer


class Viewer:
    """A running `robotrial view`. As a context manager, it is closed at the end.

    Attributes:
        url: The address of its first page.
        baseline_url: That of the comparison with its run's `--baseline`, if it has one.
    """

    def __init__(self, library: Library, listener: socket.socket, names: Sequence[str]) -> None:
        """It answers under `names` and those of loopback. Any other may be a foreign site's, whose DNS points here."""
        import uvicorn  # These need the extra, whose absence `view` explains.

        from robotrial.workflows.view.app import make_app

        hosts = [f"[{name}]" if ":" in name else name.lower() for name in names]
        self.url = f"http://{hosts[0]}:{listener.getsockname()[1]}/"
        self.baseline_url = library.baseline_address and self.url + library.baseline_address

        config = uvicorn.Config(
            make_app(library, [*hosts, *_LOOPBACK_NAMES]),
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_LAST_ANSWERS_S,
        )
        self._library = library
        self._server = uvicorn.Server(config)
        self._ended = threading.Event()
        threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self) -> None:
        """Wait until another thread closes the viewer, or until an interrupt. Raises an error if its server fails."""
        self._ended.wait()
        if not self._server.should_exit:
            raise RobotrialError("The viewer's server has stopped. Start it again.")

    def close(self) -> None:
        """Stop serving, and end the workers."""
        self._server.should_exit = True
        self._library.close()
        self._ended.wait()

    def _serve(self, listener: socket.socket) -> None:
        try:
            with listener:
                self._server.run([listener])
        finally:
            self._ended.set()


def _listen(host: str, port: int) -> socket.socket:
    """A socket that listens, so that a request may come as soon as its address is known."""
    if not host:
        raise InputError("--host is empty. Name an address of this machine, as in 127.0.0.1.")
    if not 0 <= port <= _HIGHEST_PORT:
        raise InputError(f"--port is {port}. Choose one from 0 to {_HIGHEST_PORT}.")

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"The port {port} is taken. Choose another --port, or 0 for any that is free.") from error
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port.") from error
