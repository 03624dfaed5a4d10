"""The wire format `vla-eval://`."""

from typing import Any
from urllib.parse import urlsplit

import numpy as np
from websockets.exceptions import InvalidURI, WebSocketException
from websockets.uri import parse_uri

from robotrial.core.policy import RESET, SEED, SLOT, TRIAL_ID
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError, PolicyCallError, describe
from robotrial.policies.clients import Client
from robotrial.policies.sockets import RECONNECT_WAITS_S, Dialer, check_idle, deadline
from robotrial.policies.vla_eval import hello
from robotrial.policies.vla_eval.session import ModelError, Session

TASK = "__task__"
"""In a request, for each environment: the task that `episode_start` names."""
_CONNECTION_ERRORS = (OSError, WebSocketException)


def websocket_url(url: str) -> str:
    """The `ws://` address for `vla-eval://HOST:PORT`. Raises `InputError` for any other text."""
    _, _, place = url.strip().partition("://")
    address = f"ws://{place}"
    mistake = InputError(f"{url!r} is not a server's address. Write it as vla-eval://HOST:PORT, often with port 8000.")
    try:
        parse_uri(address)
        port = urlsplit(address).port
    except (InvalidURI, ValueError) as error:
        raise mistake from error
    if not port:
        raise mistake
    return address


class VlaEvalClient(Client):
    """The client of a vla-eval model server. It keeps one connection for each slot.

    All observations of a batch are sent before the first reply is read, so that the server can batch them. None is
    ever sent twice, as the server counts the steps of each episode.

    Args:
        url: The server's address.
        timeout_s: The deadline for the replies to one batch.
        reconnect_waits_s: The pause before each further attempt to connect.
    """

    def __init__(
        self, url: str, timeout_s: float = 600.0, reconnect_waits_s: tuple[float, ...] = RECONNECT_WAITS_S
    ) -> None:
        self._url = url
        self._timeout_s = timeout_s
        self._dialer = Dialer(websocket_url(url), url, reconnect_waits_s)
        self._sessions: dict[int, Session] = {}
        self._has_lost_server = False
        # It is kept for the first slot. As long as one connection is open, no other server can take the port unseen.
        self._spare_session: Session | None = self._connect()

    @classmethod
    def check_address(cls, url: str) -> None:
        """Raise `InputError` unless the address is `vla-eval://HOST:PORT`."""
        websocket_url(url)

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Send each environment's observation over its own connection, and join the replies."""
        if np.ndim(observation[SLOT]) == 0:
            (reply,) = self._ask([observation])
            return reply

        size = len(observation[SLOT])
        rows = [nested.row_of(observation, row, size) for row in range(size)]
        return _join_replies(self._ask(rows))

    def end_trial(self, trial_id: int, success: bool) -> None:
        """Tell the server how a trial has ended. The trial is complete, so a failure here costs it nothing."""
        for session in list(self._sessions.values()):  # A call for other slots may be adding to them.
            if session.trial_id != trial_id:
                continue
            try:
                with deadline([session.connection], self._timeout_s):
                    session.end_episode(success)
            except (*_CONNECTION_ERRORS, PolicyCallError):
                session.close()  # The next call notices.

    def close(self) -> None:
        """Close all connections. The next call opens others."""
        if self._spare_session is not None:
            self._spare_session.close()
            self._spare_session = None
        for session in self._sessions.values():
            session.close()
        self._sessions = {}

    def _ask(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The reply to each environment's request."""
        try:
            sessions = [self._session_for(row) for row in rows]
            with deadline([session.connection for session in sessions], self._timeout_s):
                for session, row in zip(sessions, rows, strict=True):
                    _send_row(session, row)
                return _receive_all(sessions)
        except ModelError:
            raise
        except _CONNECTION_ERRORS as error:
            self._drop_connections()
            raise PolicyCallError(
                f"The policy server at {self._url} dropped the connection ({describe(error)})."
            ) from error
        except BaseException:
            self._drop_connections()  # A late reply must never be taken for the next one.
            raise

    def _drop_connections(self) -> None:
        self.close()
        self._has_lost_server = True

    def _session_for(self, row: dict[str, Any]) -> Session:
        """The open session of a row's slot. Only a trial that is about to start can take a new one."""
        slot = int(row[SLOT])
        session = self._sessions.get(slot)
        if not row[RESET]:
            if session is None or session.trial_id != row[TRIAL_ID]:
                raise PolicyCallError(f"The connection to {self._url} was lost in the midst of an episode.")
            check_idle(session.connection)
            return session

        if session is None:
            session = self._spare_session
            self._spare_session = None
        if session is None or not self._is_usable(session):
            session = self._connect()
        self._sessions[slot] = session
        return session

    def _is_usable(self, session: Session) -> bool:
        """Whether a session can start an episode. One that cannot is closed."""
        try:
            check_idle(session.connection)
        except (*_CONNECTION_ERRORS, PolicyCallError):
            session.close()
            self._has_lost_server = True
            return False
        return True

    def _connect(self) -> Session:
        session = Session(self._dialer, self._timeout_s, self._read_hello)
        if self._has_lost_server or self._dialer.missed_server:
            self.reconnections += 1
        self._has_lost_server = False
        self._dialer.missed_server = False
        return session

    def _read_hello(self, payload: dict[str, Any]) -> None:
        metadata: dict[str, Any] = {hello.KEY: payload}
        declared = hello.Hello.of(metadata)
        self._dialer.check_same_model({name: payload.get(name) for name in hello.Hello.__struct_fields__})

        metadata |= {
            "policy_class": declared.model_server,
            "supports_batched_obs": True,
            "stateful": True,
            "reproducible": False,
            "obs_transform": "vla_eval",
        }
        if declared.cameras:  # Some worlds render only for a policy that asks.
            metadata["obs_mode"] = "rgb"
        self.metadata = metadata


def _send_row(session: Session, row: dict[str, Any]) -> None:
    """Send one environment's observation without the control keys, and first the start of its episode if due."""
    if row[RESET]:
        task = row.get(TASK) or {"name": row.get("task_description", "")}
        episode_id = f"{int(row[SEED]):08x}"  # The first seed follows from the episode and the policy seed.
        session.start_episode(int(row[TRIAL_ID]), task, episode_id)

    observation = {key: value for key, value in row.items() if not str(key).startswith("__")}
    session.send_observation(observation)


def _receive_all(sessions: list[Session]) -> list[dict[str, Any]]:
    """Each session's reply. An error is raised only once all have been read, so that the connections stay in step."""
    replies = []
    errors = []
    for session in sessions:
        try:
            replies.append(session.receive_action())
        except ModelError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return replies


def _join_replies(replies: list[dict[str, Any]]) -> dict[str, Any]:
    """One reply for a batch. Vectors become (B, D) and chunks (T, B, D). Other values become lists."""
    joined: dict[str, Any] = {}
    for key in replies[0]:
        if not all(key in reply for reply in replies):  # Only a step at which the model is asked has its other keys.
            continue
        values = [reply[key] for reply in replies]
        arrays = _as_numbers(values)
        if arrays is None:
            joined[key] = values
        elif len({array.shape for array in arrays}) == 1:
            joined[key] = np.stack(arrays, axis=-2)
        elif key in ("actions", "action"):
            shapes = sorted({array.shape for array in arrays})
            raise InputError(
                f"The actions for one batch have the shapes {shapes}. Give the server a chunk_size, or add --unbatched."
            )
    return joined


def _as_numbers(values: list[Any]) -> list[np.ndarray] | None:
    """Each value as an array with at least one axis, or `None` if one is not made of numbers."""
    try:
        arrays = [np.atleast_1d(value) for value in values]
    except ValueError:
        return None
    if all(array.dtype.kind in "biuf" for array in arrays):
        return arrays
    return None
