"""The client of a GR00T server. It calls `ping`, `get_modality_config` and `get_action`, and nothing else."""

import os
from typing import Any

import numpy as np

from robotrial.core.policy import SEED
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError
from robotrial.policies.clients import Client
from robotrial.policies.gr00t import dialects
from robotrial.policies.gr00t.address import endpoint_of
from robotrial.policies.gr00t.link import Link
from robotrial.policies.websocket import API_KEY_VARIABLE

CONNECT_TIMEOUT_S = 15.0
NO_SEEDS = (
    "The GR00T server does not take seeds, so --policy-seed has no effect and its noise depends on the order of "
    "requests. docs/gr00t.md shows how to make it take them."
)
_SENDS = 3


class Gr00tClient(Client):
    """Takes GR00T's flat keys, and returns its `action.` keys time-major, as any policy's actions are."""

    def __init__(self, url: str, timeout_s: float = 600.0, connect_timeout_s: float = CONNECT_TIMEOUT_S) -> None:
        self._url, self._endpoint = url, endpoint_of(url)
        self.timeout_s, self._connect_timeout_s = timeout_s, connect_timeout_s
        self._link: Link | None = None
        self._modalities, self.metadata = self._connect()
        self._seeded = "reproducible" in self.metadata
        if self._link is not None and self._link.had_to_wait:  # It has been away since the run greeted it.
            self.reconnections += 1

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        keys, seeds = self._modalities.observation_keys, observation[SEED]
        if missing := [key for key in keys if key not in observation]:
            raise InputError(f"The GR00T server needs {', '.join(missing)}. Make the --obs-transform return them.")
        listed = {key: observation[key] for key in keys}
        if np.ndim(seeds) == 0:
            return {key: chunk[:, 0] for key, chunk in self._act_alone(listed, seeds).items()}
        if not self._seeded:
            return self._act(listed, len(seeds), None)
        # A request has one seed, so in a batch a row's noise would depend on its place.
        rows = [self._act_alone(nested.row_of(listed, row, len(seeds)), seed) for row, seed in enumerate(seeds)]
        return {key: np.concatenate([row[key] for row in rows], axis=1) for key in rows[0]}

    def close(self) -> None:
        if self._link is not None:
            self._link.close()
            self._link = None

    def _act_alone(self, row: dict[str, Any], seed: int) -> dict[str, np.ndarray]:
        batch = {key: [value] if isinstance(value, str) else np.asarray(value)[None] for key, value in row.items()}
        return self._act(batch, 1, int(seed) if self._seeded else None)

    def _act(self, batch: dict[str, Any], size: int, seed: int | None) -> dict[str, np.ndarray]:
        for attempt in range(_SENDS):
            if self._link is None or self._link.has_lost_peer():
                self._reconnect()
            if attempt:
                self.repeated_calls += 1
            try:
                return self._chunks(self._call("get_action", self._request(batch, seed)), size)
            except ConnectionError:
                self.close()
            except TimeoutError as error:
                self.close()
                raise PolicyCallError(
                    f"The GR00T server did not answer within {self.timeout_s:g} s. "
                    "If it needs longer, raise --policy-timeout-s."
                ) from error
        raise PolicyCallError(f"The GR00T server at {self._url} dropped the connection.")

    def _reconnect(self) -> None:
        self.close()
        if self._connect()[1] != self.metadata:
            self.close()
            raise PolicyUnavailableError(f"Another policy now answers at {self._url}. Start the first one again.")
        self.reconnections += 1

    def _request(self, batch: dict[str, Any], seed: int | None) -> dict[str, Any]:
        options = {} if seed is None else {"seed": seed}
        if self._modalities.dialect == "n1.5":
            return batch | options
        # The modality config is the same for both layouts. Until a reply has shown which is read, both are sent.
        keys = self._modalities.keys
        observation: dict[str, Any] = {}
        if self._flat is not False:
            observation |= batch
        if self._flat is not True:
            for modality in ("video", "state"):
                observation[modality] = {key.removeprefix(f"{modality}."): batch[key] for key in keys[modality]}
            observation["language"] = {key: [[text] for text in batch[key]] for key in keys["language"]}
        return {"observation": observation, "options": options or None}

    def _chunks(self, reply: Any, size: int) -> dict[str, np.ndarray]:
        """From (B, T, n) to (T, B, n)."""
        actions = reply[0] if isinstance(reply, list) and reply else reply
        if not isinstance(actions, dict):
            raise PolicyCallError(f"The GR00T server replied {str(reply)[:200]}, which holds no actions.")
        chunks = {}
        for key in self._modalities.keys["action"]:
            chunk = actions.get(key, actions.get(key.removeprefix("action.")))
            if not isinstance(chunk, np.ndarray) or chunk.ndim not in (2, 3) or len(chunk) != size:
                found = f"shape {chunk.shape}" if isinstance(chunk, np.ndarray) else str(chunk)[:80]
                raise InputError(f"The GR00T server's {key} is {found}. It must be an array of shape ({size}, T, n).")
            chunks[key] = np.atleast_3d(chunk).swapaxes(0, 1)
        self._flat: bool | None = chunks.keys() <= actions.keys()
        return chunks

    def _call(self, endpoint: str, data: dict[str, Any] | None = None) -> Any:
        assert self._link is not None
        request: dict[str, Any] = {"endpoint": endpoint} if data is None else {"endpoint": endpoint, "data": data}
        if token := os.environ.get(API_KEY_VARIABLE, "").strip():
            request["api_token"] = token
        try:
            encoded = dialects.encode(request, None if data is None else self._modalities.dialect)
        except TypeError as error:
            raise InputError(f"The observation cannot be sent. {error}") from error
        frame = self._link.exchange(encoded, self.timeout_s)
        if dialects.is_pickled(frame) or (frame == b"ERROR" and endpoint == "ping"):
            raise InputError(
                f"{self._url} speaks GR00T's early pickle protocol (N1, early N1.5), which is refused because a pickle "
                "can run any code. Serve the checkpoint with a later gr00t/eval/service.py, which uses msgpack."
            )
        return self._read(frame)

    def _read(self, frame: bytes) -> Any:
        try:
            reply = {"error": "an error; see its log"} if frame == b"ERROR" else dialects.decode(frame)
        except ValueError as error:
            raise PolicyCallError(f"The GR00T server's reply cannot be read: {error}.") from error
        if isinstance(reply, dict) and "error" in reply:
            if str(reply["error"]).startswith("Unauthorized: Invalid API token"):
                raise InputError(f"{self._url} refused us. Put its API token in {API_KEY_VARIABLE}.")
            raise PolicyCallError(f"The GR00T server reported {str(reply['error'])[:500]}")
        return reply

    def _connect(self) -> tuple[dialects.Modalities, dict[str, Any]]:
        self._link, self._flat = Link(self._endpoint), None
        try:
            if not self._link.wait_for_peer(self._connect_timeout_s):
                raise ValueError(f"no ZeroMQ server took the connection within {self._connect_timeout_s:g} s")
            greeting = self._call("ping")
            modalities = dialects.read_modalities(self._call("get_modality_config"))
            _refuse_history(modalities)
        except (OSError, PolicyCallError, ValueError) as error:
            self.close()
            silent = f"no answer within {self.timeout_s:g} s" if isinstance(error, TimeoutError) else "it hung up"
            raise PolicyUnavailableError(
                f"Cannot reach a GR00T server at {self._url} ({str(error) or silent}). "
                "Start it, or correct the address."
            ) from error
        except BaseException:
            self.close()
            raise
        return modalities, _metadata(modalities, greeting if isinstance(greeting, dict) else {})


def _refuse_history(modalities: dialects.Modalities) -> None:
    for modality in ("video", "state"):
        if modalities.keys[modality] and modalities.offsets[modality] != [0]:
            raise InputError(
                f"The GR00T server wants {modality} from the steps {modalities.offsets[modality]}, and only the "
                "present step is observed. Use a checkpoint whose delta_indices are [0]."
            )


def _metadata(modalities: dialects.Modalities, greeting: dict[str, Any]) -> dict[str, Any]:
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
    return metadata | ({"reproducible": True} if greeting.get("takes_seed") is True else {"notes": [NO_SEEDS]})
