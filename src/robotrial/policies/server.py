"""Serving a policy over openpi's WebSocket protocol, which is also ToyBlocks'."""

import hmac
import logging
import math
import threading
import time
import traceback
import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from robotrial.core.policy import BasePolicy, announce
from robotrial.helpers.errors import InputError
from robotrial.policies import codec
from robotrial.policies.frames import RequestConnection
from robotrial.policies.inference import InferenceThread
from robotrial.policies.padding import PAD_BATCHES, padded
from robotrial.policies.websocket import INSTANCE_HEADER, authorization
from robotrial.version import __version__

logger = logging.getLogger(__name__)
_transport_logger = logging.getLogger(f"{__name__}.transport")
_transport_logger.setLevel(logging.CRITICAL)  # It reports every port probe and health check as a failure.

_MAX_BATCH_WAIT_MS = 60_000
_BYTES_PER_MB = 2**20
_MAX_REQUEST_MB = codec.MAX_MESSAGE_BYTES // _BYTES_PER_MB


class PolicyServer:
    """A WebSocket server for one policy. It merges the requests of several clients into one batch.

    Call `serve_forever`, or serve in the background inside a `with` block. If `ROBOTRIAL_API_KEY` is set, clients must
    send that key.

    Example:
        with PolicyServer(policy, port=0) as server:
            robotrial.run(task="my_package:MyTask", policy=server.url)

    Args:
        policy: The policy to serve. Only one thread calls it.
        host: The address to listen on. 0.0.0.0 lets other machines connect.
        port: 0 picks a free one; read it from `port` or `url`.
        metadata: Added to the policy's own.
        max_batch_size: Requests are merged up to this many environments. A larger one is not split.
        batch_wait_ms: How long a request waits for those of the other clients.
        max_request_mb: A larger request, in MiB, is refused unread, and its connection is closed.
        pad_batches: The policy gets batches of exactly this many rows, so that a network's trials repeat whatever
            the number of workers and environments. 0 turns that off. `None` leaves it to the policy's metadata.

    Raises:
        InputError: If a limit is out of range, the metadata cannot be sent, or the port cannot be listened on.
    """

    def __init__(
        self,
        policy: BasePolicy,
        host: str = "127.0.0.1",
        port: int = 8000,
        metadata: dict[str, Any] | None = None,
        max_batch_size: int = 256,
        batch_wait_ms: float = 2.0,
        max_request_mb: float = _MAX_REQUEST_MB,
        pad_batches: int | None = None,
    ) -> None:
        _check_limits(max_batch_size, batch_wait_ms, max_request_mb)
        policy = padded(policy, pad_batches)
        merge_limit = _merge_limit(max_batch_size, policy.metadata.get(PAD_BATCHES))
        self._authorization = authorization()
        self._instance = uuid.uuid4().hex
        self._greeting = _encode_greeting(policy, metadata or {})
        max_size = math.ceil(max_request_mb * _BYTES_PER_MB)
        create_connection: Any = partial(RequestConnection, max_size=max_size)

        try:
            self._server = serve(
                self._handle_client,
                host,
                port,
                process_request=self._check_request,
                process_response=self._add_instance_header,
                compression=None,
                max_size=max_size,
                ping_interval=None,  # A model that holds the interpreter for minutes would miss its pongs.
                logger=_transport_logger,
                create_connection=create_connection,
            )
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port.") from error

        self.port: int = self._server.socket.getsockname()[1]
        self.url = f"ws://{host}:{self.port}"
        self._inference = InferenceThread(policy, merge_limit, batch_wait_ms / 1000)
        self._listener = threading.Thread(target=self._server.serve_forever, name="policy server", daemon=True)

    def serve_forever(self) -> None:
        """Serve until `shutdown` is called or Ctrl-C is pressed."""
        with self:
            self._listener.join()

    def shutdown(self) -> None:
        """Stop serving, and cancel the requests that wait. A running call of the policy is not waited for."""
        self._inference.close()
        if self._listener.ident is None:  # The library's shutdown would wait for a loop that never ran.
            self._server.socket.close()
        else:
            self._server.shutdown()

    def __enter__(self) -> "PolicyServer":
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def _check_request(self, connection: ServerConnection, request: Request) -> Response | None:
        """Answer a health check or a client without the key. `None` lets the WebSocket handshake go on."""
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if self._authorization is None:
            return None

        sent = ",".join(request.headers.get_all("Authorization"))
        if hmac.compare_digest(sent.encode(errors="replace"), self._authorization.encode()):
            return None
        return connection.respond(HTTPStatus.UNAUTHORIZED, "Send the header Authorization: Api-Key KEY.\n")

    def _add_instance_header(self, connection: ServerConnection, request: Request, response: Response) -> None:
        """Let a client that connects again see whether it has reached the same process."""
        response.headers[INSTANCE_HEADER] = self._instance

    def _handle_client(self, connection: ServerConnection) -> None:
        assert isinstance(connection, RequestConnection)
        with suppress(ConnectionClosed):
            if not self._inference.admit():
                connection.send("This policy serves one client at a time, and it has one.")
                connection.close(CloseCode.TRY_AGAIN_LATER)
                return
            try:
                self._answer_requests(connection)
            finally:
                self._inference.leave()

    def _answer_requests(self, connection: RequestConnection) -> None:
        """Send the metadata, and then a reply to each request. A failure sends its traceback, and hangs up."""
        connection.send(self._greeting)
        previous_timing: dict[str, float] = {}
        while True:
            message = connection.receive_request()
            start = time.perf_counter()
            try:
                reply = self._inference.infer(codec.decode(message))
                reply["server_timing"] |= previous_timing
                data = codec.encode(reply)
            except CancelledError:
                connection.close(CloseCode.GOING_AWAY)
                return
            except BaseException:
                logger.exception("A request failed")
                connection.send(traceback.format_exc())
                connection.close(CloseCode.INTERNAL_ERROR, "The traceback is in the previous frame.")
                return

            del message  # It is large, and is not to be kept while the next one arrives.
            connection.send(data)
            previous_timing = {"prev_total_ms": (time.perf_counter() - start) * 1000}


def _check_limits(max_batch_size: int, batch_wait_ms: float, max_request_mb: float) -> None:
    if not 0 < max_request_mb <= _MAX_REQUEST_MB:
        raise InputError(f"--max-request-mb is {max_request_mb}. It must be above 0 and at most {_MAX_REQUEST_MB}.")
    if max_batch_size < 1:
        raise InputError(f"--max-batch-size is {max_batch_size}. It must be at least 1.")
    if not 0 <= batch_wait_ms <= _MAX_BATCH_WAIT_MS:
        raise InputError(f"--batch-wait-ms is {batch_wait_ms}. It must lie between 0 and {_MAX_BATCH_WAIT_MS}.")


def _merge_limit(max_batch_size: int, pad_batches: int | None) -> int:
    """Up to how many environments requests are merged. Under padding, that is a number of whole padded batches."""
    if pad_batches is None:
        return max_batch_size
    if pad_batches == 1:  # Merging would save no call, and would make each client wait for the others' rows.
        return 1
    return math.ceil(max_batch_size / pad_batches) * pad_batches


def _encode_greeting(policy: BasePolicy, further_metadata: dict[str, Any]) -> bytes:
    """The first message to each client, which holds the policy's metadata."""
    try:
        return codec.encode({"robotrial": __version__, **announce(policy), **further_metadata})
    except TypeError as error:
        raise InputError(f"The policy's metadata cannot be sent. {error}") from error
