"""The client of a GR00T server. It calls `ping`, `get_modality_config` and `get_action`, and nothing else."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.policy import SEED
from robotrial.helpers import extras, nested
from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError
from robotrial.policies.clients import Client
from robotrial.policies.gr00t import dialects
from robotrial.policies.gr00t.address import endpoint_of
from robotrial.policies.sockets import API_KEY_VARIABLE

if TYPE_CHECKING:
    from robotrial.policies.gr00t.link import Link

CONNECT_TIMEOUT_S = 15.0
NO_SEEDS = (
    "The GR00T server does not take seeds, so --policy-seed has no effect and its noise depends on the order of "
    "requests. docs/reference/servers.md shows how to make it take them."
)
_MAX_SENDS = 3
"""How often a request is sent if the connection keeps dropping."""
_BARE_ERROR = b"ERROR"
"""The whole reply of an early server whose call has failed."""


class Gr00tClient(Client):
    """The wire format `gr00t://`. It takes GR00T's flat keys, and returns its `action.` keys time-major.

    Args:
        url: `gr00t://HOST:PORT`.
        timeout_s: The deadline for each call.
        connect_timeout_s: How long to wait for a server to take the connection.
    """

    def __init__(self, url: str, timeout_s: float = 600.0, connect_timeout_s: float = CONNECT_TIMEOUT_S) -> None:
        self._url = url
        self._endpoint = endpoint_of(url)
        self.timeout_s = timeout_s
        self._connect_timeout_s = connect_timeout_s
        self._link: Link | None = None
        self._reads_flat_keys: bool | None = None
        """Whether the server reads flat keys or nested ones. Unset until a reply has shown it."""

        self._modalities, self.metadata = self._connect()
        self._takes_seeds = "reproducible" in self.metadata
        if self._link is not None and self._link.had_to_wait:  # The server has been away since the run greeted it.
            self.reconnections += 1

    @classmethod
    def check_address(cls, url: str) -> None:
        """Raise `InputError` unless the address is `gr00t://HOST:PORT` and the gr00t extra is installed."""
        endpoint_of(url)
        extras.require("gr00t")

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Ask for the chunk of each `action.` key: (T, B, n) for a batch, and (T, n) for one environment."""
        keys = self._modalities.observation_keys
        seeds = observation[SEED]
        missing = [key for key in keys if key not in observation]
        if missing:
            raise InputError(f"The GR00T server needs {', '.join(missing)}. Make the --obs-transform return them.")
        inputs = {key: observation[key] for key in keys}

        if np.ndim(seeds) == 0:
            chunks = self._infer_row(inputs, seeds)
            return {key: chunk[:, 0] for key, chunk in chunks.items()}
        if not self._takes_seeds:
            return self._infer_batch(inputs, len(seeds), None)

        # A request has one seed, so in a batch a row's noise would depend on its place.
        replies = []
        for row, seed in enumerate(seeds):
            replies.append(self._infer_row(nested.row_of(inputs, row, len(seeds)), seed))
        joined = {}
        for key in replies[0]:
            joined[key] = np.concatenate([reply[key] for reply in replies], axis=1)
        return joined

    def close(self) -> None:
        """Close the connection. The next call opens another."""
        if self._link is not None:
            self._link.close()
            self._link = None

    def _infer_row(self, row: dict[str, Any], seed: int) -> dict[str, np.ndarray]:
        """Send one environment's inputs as a batch of one."""
        batch = {key: _with_batch_axis(value) for key, value in row.items()}
        sent_seed = int(seed) if self._takes_seeds else None
        return self._infer_batch(batch, 1, sent_seed)

    def _infer_batch(self, batch: dict[str, Any], size: int, seed: int | None) -> dict[str, np.ndarray]:
        """Call `get_action`, and call it again if the connection drops."""
        for attempt in range(_MAX_SENDS):
            if self._link is None or self._link.has_lost_peer():
                self._reconnect()
            if attempt > 0:
                self.repeated_calls += 1

            try:
                reply = self._call("get_action", self._action_request(batch, seed))
            except ConnectionError:
                self.close()
            except TimeoutError as error:
                self.close()
                raise PolicyCallError(
                    f"The GR00T server did not answer within {self.timeout_s:g} s. "
                    "If it needs longer, raise --policy-timeout-s."
                ) from error
            else:
                return self._read_chunks(reply, size)
        raise PolicyCallError(f"The GR00T server at {self._url} dropped the connection.")

    def _action_request(self, batch: dict[str, Any], seed: int | None) -> dict[str, Any]:
        """The data of a `get_action` call, in the server's dialect."""
        options = {}
        if seed is not None:
            options["seed"] = seed
        if self._modalities.dialect == "n1.5":
            return batch | options

        # The modality config is the same for both layouts. Until a reply has shown which is read, both are sent.
        is_layout_unknown = self._reads_flat_keys is None
        observation: dict[str, Any] = {}
        if is_layout_unknown or self._reads_flat_keys:
            observation |= batch
        if is_layout_unknown or not self._reads_flat_keys:
            observation |= _nested_by_modality(batch, self._modalities)
        return {"observation": observation, "options": options or None}

    def _read_chunks(self, reply: Any, size: int) -> dict[str, np.ndarray]:
        """The (T, B, n) chunk of each action key, from the (B, T, n) arrays of a reply."""
        actions = reply
        if isinstance(reply, list) and reply:  # The later dialects reply with the actions and further information.
            actions = reply[0]
        if not isinstance(actions, dict):
            raise PolicyCallError(f"The GR00T server replied {str(reply)[:200]}, which holds no actions.")

        chunks = {}
        for key in self._modalities.keys["action"]:
            chunk: Any = actions.get(key, actions.get(key.removeprefix("action.")))
            _check_chunk(key, chunk, size)
            chunks[key] = np.atleast_3d(chunk).swapaxes(0, 1)
        self._reads_flat_keys = chunks.keys() <= actions.keys()
        return chunks

    def _call(self, endpoint: str, data: dict[str, Any] | None = None) -> Any:
        """Call one of the server's endpoints, and return its decoded reply."""
        assert self._link is not None
        request: dict[str, Any] = {"endpoint": endpoint}
        dialect = None
        if data is not None:
            request["data"] = data
            dialect = self._modalities.dialect
        token = os.environ.get(API_KEY_VARIABLE, "").strip()
        if token:
            request["api_token"] = token

        try:
            encoded = dialects.encode(request, dialect)
        except TypeError as error:
            raise InputError(f"The observation cannot be sent. {error}") from error

        frame = self._link.exchange(encoded, self.timeout_s)
        cannot_read_msgpack = frame == _BARE_ERROR and endpoint == "ping"
        if dialects.is_pickled(frame) or cannot_read_msgpack:
            raise InputError(
                f"{self._url} speaks GR00T's early pickle protocol (N1, early N1.5), which is refused because a pickle "
                "can run any code. Serve the checkpoint with a later gr00t/eval/service.py, which uses msgpack."
            )
        return self._read_reply(frame)

    def _read_reply(self, frame: bytes) -> Any:
        """Decode a reply, and raise the error that it reports, if any."""
        if frame == _BARE_ERROR:
            raise PolicyCallError("The GR00T server reported an error; see its log")
        try:
            reply = dialects.decode(frame)
        except ValueError as error:
            raise PolicyCallError(f"The GR00T server's reply cannot be read: {error}.") from error

        if isinstance(reply, dict) and "error" in reply:
            message = str(reply["error"])
            if message.startswith("Unauthorized: Invalid API token"):
                raise InputError(f"{self._url} refused us. Put its API token in {API_KEY_VARIABLE}.")
            raise PolicyCallError(f"The GR00T server reported {message[:500]}")
        return reply

    def _reconnect(self) -> None:
        self.close()
        _, metadata = self._connect()
        if metadata != self.metadata:
            self.close()
            raise PolicyUnavailableError(f"Another policy now answers at {self._url}. Start the first one again.")
        self.reconnections += 1

    def _connect(self) -> tuple[dialects.Modalities, dict[str, Any]]:
        """Open a connection. Returns the server's modalities and the metadata that describes it."""
        from robotrial.policies.gr00t.link import Link  # It needs the gr00t extra, which `check_address` asks for.

        self._link = Link(self._endpoint)
        self._reads_flat_keys = None
        try:
            if not self._link.wait_for_peer(self._connect_timeout_s):
                raise ValueError(f"no ZeroMQ server took the connection within {self._connect_timeout_s:g} s")
            greeting = self._call("ping")
            modalities = dialects.read_modalities(self._call("get_modality_config"))
            _refuse_history(modalities)
        except (OSError, PolicyCallError, ValueError) as error:
            self.close()
            raise PolicyUnavailableError(
                f"Cannot reach a GR00T server at {self._url} ({self._cause_of(error)}). "
                "Start it, or correct the address."
            ) from error
        except BaseException:
            self.close()
            raise
        return modalities, _metadata(modalities, greeting)

    def _cause_of(self, error: Exception) -> str:
        """Why a connection failed, in words. The link's own errors have no message."""
        if str(error):
            return str(error)
        if isinstance(error, TimeoutError):
            return f"no answer within {self.timeout_s:g} s"
        return "it hung up"


def _with_batch_axis(value: Any) -> Any:
    if isinstance(value, str):
        return [value]
    return np.asarray(value)[None]


def _nested_by_modality(batch: dict[str, Any], modalities: dialects.Modalities) -> dict[str, Any]:
    """A batch with `{"video": {"X": ...}}` in place of the flat `video.X`. Each text gains a time axis."""
    observation: dict[str, Any] = {}
    for modality in ("video", "state"):
        prefix = f"{modality}."
        observation[modality] = {key.removeprefix(prefix): batch[key] for key in modalities.keys[modality]}

    observation["language"] = {}
    for key in modalities.keys["language"]:
        observation["language"][key] = [[text] for text in batch[key]]
    return observation


def _check_chunk(key: str, chunk: Any, size: int) -> None:
    """Raise `InputError` unless the value of an action key is a (size, T, n) or (size, T) array."""
    if not isinstance(chunk, np.ndarray):
        received = str(chunk)[:80]
    elif chunk.ndim not in (2, 3) or len(chunk) != size:
        received = f"shape {chunk.shape}"
    else:
        return
    raise InputError(f"The GR00T server's {key} is {received}. It must be an array of shape ({size}, T, n).")


def _refuse_history(modalities: dialects.Modalities) -> None:
    for modality in ("video", "state"):
        if modalities.keys[modality] and modalities.offsets[modality] != [0]:
            raise InputError(
                f"The GR00T server wants {modality} from the steps {modalities.offsets[modality]}, and only the "
                "present step is observed. Use a checkpoint whose delta_indices are [0]."
            )


def _metadata(modalities: dialects.Modalities, greeting: Any) -> dict[str, Any]:
    """The metadata of a server, which sends none itself, from its modalities and its reply to `ping`."""
    if not isinstance(greeting, dict):
        greeting = {}

    metadata = {
        "policy_class": "GR00T",
        "dialect": modalities.dialect,
        "supports_batched_obs": False,
        "obs_transform": "gr00t",
        "obs_keys": modalities.observation_keys,
        "action_keys": modalities.keys["action"],
    }
    if "checkpoint" in greeting:
        metadata["checkpoint"] = str(greeting["checkpoint"])
    if greeting.get("takes_seed") is True:
        metadata["reproducible"] = True
    else:
        metadata["notes"] = [NO_SEEDS]
    return metadata
