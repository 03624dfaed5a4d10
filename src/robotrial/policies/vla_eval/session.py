"""One connection to a vla-eval server, which plays one episode at a time."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from websockets.sync.client import ClientConnection

from robotrial.helpers.errors import InputError, PolicyCallError
from robotrial.policies.sockets import Dialer
from robotrial.policies.vla_eval import messages
from robotrial.version import __version__

_QUOTED_CHARACTERS = 500


class ModelError(PolicyCallError):
    """The server has reported an error. Its connection can still be used."""


class Session:
    """A connection, with the episode that runs on it. The server keeps the chunk and the step by connection.

    The methods raise what the socket raises.

    Args:
        dialer: It opens the connection.
        timeout_s: The deadline for the server's `hello`.
        read_hello: It is called with the payload of that `hello`.

    Attributes:
        connection: The WebSocket.
        trial_id: The trial whose episode runs, or `None` between episodes.
    """

    def __init__(self, dialer: Dialer, timeout_s: float, read_hello: Callable[[dict[str, Any]], None]) -> None:
        self._timeout_s = timeout_s
        self._read_hello = read_hello
        self._seq = 0
        self._start_seq: int | None = None
        self._steps = 0
        self._start_time = 0.0
        self.trial_id: int | None = None

        self._exit_stack = ExitStack()
        self.connection = dialer.connect(self._exit_stack, timeout_s, self._greet)

    def start_episode(self, trial_id: int, task: dict[str, Any], episode_id: str) -> None:
        """Start an episode, after ending one that has been abandoned. The server answers only if this fails."""
        self.end_episode()
        # A `sid` is left out. The server then gives each connection its own, and keys its memory by that.
        self._send(messages.EPISODE_START, {"task": task, "recording": {"eid": episode_id}})
        self._start_seq = self._seq
        self._steps = 0
        self._start_time = time.monotonic()
        self.trial_id = trial_id

    def send_observation(self, observation: dict[str, Any]) -> None:
        """Send one environment's observation, without waiting for the reply."""
        self._send(messages.OBSERVATION, observation)
        self._steps += 1

    def receive_action(self) -> dict[str, Any]:
        """The payload of the reply to the last observation.

        Raises:
            ModelError: If the server reports that the observation, or the start of its episode, has failed.
            PolicyCallError: If it sends anything else.
        """
        reply = self._receive()
        failure = None
        if reply.type == messages.ERROR and reply.seq == self._start_seq:
            failure = reply
            reply = self._receive()  # The server goes on to answer the observation.
        self._start_seq = None

        if reply.seq != self._seq or reply.type not in (messages.ACTION, messages.ERROR):
            raise PolicyCallError(
                f"The policy server answered message {self._seq} with the {reply.type[:20]} for message {reply.seq}."
            )
        if failure is None and reply.type == messages.ERROR:
            failure = reply
        if failure is not None:
            text = str(failure.payload.get("error"))
            raise ModelError(f"The policy server reported {text[:_QUOTED_CHARACTERS]}")
        return reply.payload

    def end_episode(self, success: bool | None = None) -> None:
        """End the episode, if one runs. Without an outcome, the server gets what it gets when a client is lost."""
        if self.trial_id is None:
            return
        self.trial_id = None

        outcome: dict[str, Any] = {}
        if success is not None:
            elapsed_s = round(time.monotonic() - self._start_time, 3)
            outcome = {"metrics": {"success": success}, "steps": self._steps, "elapsed_sec": elapsed_s}
        self._send(messages.EPISODE_END, outcome)

    def close(self) -> None:
        """Close the connection. The server ends its episode."""
        self._exit_stack.close()

    def _greet(self, connection: ClientConnection) -> None:
        self.connection = connection
        self._seq = 0
        hello = {"harness_version": f"robotrial {__version__}", "protocol_version": messages.PROTOCOL_VERSION}
        self._send(messages.HELLO, hello)
        frame = connection.recv(self._timeout_s)

        advice = "For a server of robotrial or openpi, write ws://HOST:PORT."
        try:
            reply = messages.decode(frame)
        except ValueError as error:
            raise InputError(f"The server does not speak vla-eval's protocol. {advice}") from error
        if reply.type != messages.HELLO:
            raise InputError(f"The server answered hello with {reply.type[:20]}. Serve it with vla-eval 0.8.")

        version = reply.payload.get("protocol_version")
        if version != messages.PROTOCOL_VERSION:
            raise InputError(
                f"The server speaks version {version} of vla-eval's protocol, and robotrial speaks version "
                f"{messages.PROTOCOL_VERSION}. Serve it with vla-eval 0.8."
            )
        self._read_hello(reply.payload)

    def _send(self, kind: str, payload: dict[str, Any]) -> None:
        self._seq += 1
        try:
            frame = messages.encode(kind, payload, self._seq)
        except TypeError as error:
            raise InputError(f"The observation cannot be sent. {error}") from error
        self.connection.send(frame)

    def _receive(self) -> messages.Message:
        frame = self.connection.recv()
        try:
            return messages.decode(frame)
        except ValueError as error:
            raise PolicyCallError(f"The policy server's reply cannot be read: {error}.") from error
