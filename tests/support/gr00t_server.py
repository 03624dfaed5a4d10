"""A stand-in for GR00T's ZeroMQ server in each msgpack dialect. It needs only numpy, msgpack and pyzmq.

    with Gr00tServer(act, takes_seed=True) as server:  # In a thread, at server.url.
        ...
    Gr00tServer(act, port=5555).serve_forever()  # Or blocking.

`act(obs, seed)` gets flat keys in every dialect: `video.X` (B, 1, H, W, 3), `state.X` (B, 1, n) and B strings under the
language key. `seed` is an int, or None unless `takes_seed`. It returns each of the `action.` keys as (B, T, n).
"""

import io
import json
import threading
import traceback

import msgpack
import numpy as np
import zmq

FORK_KEYS = (
    *("video.robot0_agentview_left", "video.robot0_agentview_right", "video.robot0_eye_in_hand"),
    *("state.end_effector_position_relative", "state.end_effector_rotation_relative", "state.gripper_qpos"),
    *("state.base_position", "state.base_rotation", "annotation.human.task_description"),
)
NVIDIA_KEYS = (
    *("video.res256_image_side_0", "video.res256_image_side_1", "video.res256_image_wrist_0"),
    *(key for key in FORK_KEYS if key.startswith("state.")),
    "annotation.human.action.task_description",
)
ACTION_COLUMNS = {
    "action.gripper_close": slice(6, 7),
    "action.end_effector_position": slice(0, 3),
    "action.end_effector_rotation": slice(3, 6),
    "action.control_mode": slice(11, 12),
    "action.base_motion": slice(7, 11),
}


def split_actions(vectors):
    """Split (B, T, 12) actions, in the environment's order, into the `action.` keys."""
    return {key: np.asarray(vectors, np.float32)[..., columns] for key, columns in ACTION_COLUMNS.items()}


def modality_of(key):
    """Return a flat key's modality: video, state, action or language."""
    if key.startswith(("video.", "state.", "action.")):
        return key.split(".")[0]
    return "language"


class Gr00tServer:
    """`dialect` is n1.5, n1.6 or n1.7, and the last two can be `nested`. `endpoints` lists what was called."""

    def __init__(
        self,
        act,
        keys=FORK_KEYS,
        *,
        dialect="n1.7",
        nested=False,
        takes_seed=False,
        port=0,
        horizon=16,
        action_keys=tuple(ACTION_COLUMNS),
        offsets=(0,),
        api_token=None,
        checkpoint=None,
    ):
        self.act = act
        self.keys = keys
        self.action_keys = action_keys
        self.horizon = horizon
        self.offsets = offsets
        self.dialect = dialect
        self.nested = nested
        self.takes_seed = takes_seed
        self.api_token = api_token
        self.checkpoint = checkpoint
        self.endpoints = []
        self.last_request = None

        self._stop = threading.Event()
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.REP)
        self._socket.bind(f"tcp://127.0.0.1:{port or '*'}")
        self.port = int(self._socket.last_endpoint.rsplit(b":", 1)[1])
        self.url = f"gr00t://127.0.0.1:{self.port}"

    def __enter__(self):
        self._thread = threading.Thread(target=self.serve_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def serve_forever(self):
        """Answer requests until stopped. `act` may raise SystemExit, to end the server without a reply."""
        try:
            while not self._stop.is_set():
                if self._socket.poll(20):
                    self._socket.send(self.answer(self._socket.recv()))
        except SystemExit:
            pass
        finally:
            self._context.destroy(linger=0)

    def answer(self, frame):
        """Return the reply to one frame. An exception becomes a reply with an error."""
        try:
            self.last_request = msgpack.unpackb(frame, object_hook=self._load)
            reply = self._handle(self.last_request)
        except Exception as error:
            traceback.print_exc()
            reply = {"error": str(error)}
        return msgpack.packb(reply, default=self._dump)

    def _handle(self, request):
        if self.api_token not in (None, request.get("api_token")):
            return {"error": "Unauthorized: Invalid API token"}

        endpoint = request.get("endpoint", "get_action")
        self.endpoints.append(endpoint)
        if endpoint == "ping":
            added = {"takes_seed": self.takes_seed, "checkpoint": self.checkpoint}
            return {"status": "ok", "message": "up"} | {key: value for key, value in added.items() if value}
        if endpoint == "get_modality_config":
            return {modality: self._config(modality) for modality in ("video", "state", "action", "language")}
        assert endpoint == "get_action", f"Unknown endpoint: {endpoint}"
        return self._get_action(dict(request["data"]))

    def _get_action(self, data):
        if self.dialect == "n1.5":
            seed = data.pop("seed") if self.takes_seed else None
            assert set(data) == set(self.keys), f"unexpected keys in {list(data)}"
            return self.act(self._flat(data), seed)

        assert set(data) == {"observation", "options"}
        observation = self._flat(data["observation"])
        seed = data["options"]["seed"] if self.takes_seed else None
        actions = self.act(observation, seed)
        if self.nested:
            actions = {self._name(key): value for key, value in actions.items()}
        return [actions, {}]

    def _name(self, key):
        """Return a flat key as this dialect's modality config spells it."""
        if self.dialect == "n1.5" or modality_of(key) == "language":
            return key
        return key.split(".", 1)[1]

    def _config(self, modality):
        offsets = range(self.horizon) if modality == "action" else self.offsets
        keys = [key for key in (*self.keys, *self.action_keys) if modality_of(key) == modality]
        config = {"delta_indices": list(offsets), "modality_keys": [self._name(key) for key in keys]}
        if self.dialect == "n1.5":
            config = json.dumps(config)

        marker = "__ModalityConfig__" if self.dialect == "n1.7" else "__ModalityConfig_class__"
        return {marker: True, "as_json": config}

    def _flat(self, observation):
        """Return an observation under flat keys, and check the type and shape of each value."""
        flat = {}
        for key in self.keys:
            modality = modality_of(key)
            value = observation[modality][self._name(key)] if self.nested else observation[key]
            if modality == "language":
                value = [text for (text,) in value] if self.nested else value
                assert isinstance(value, list), key
                assert all(isinstance(text, str) for text in value), key
            else:
                wanted = (np.uint8, 5, 1) if modality == "video" else (np.float32, 3, 1)
                assert (value.dtype, value.ndim, value.shape[1]) == wanted, f"{key} is {value.dtype} {value.shape}"
            flat[key] = value
        return flat

    def _load(self, mapping):
        """Decode a map that stands for an array in this dialect, and return any other as it is."""
        if self.dialect == "n1.7" and mapping.get(b"nd"):
            return np.ndarray(mapping[b"shape"], mapping[b"type"], mapping[b"data"])
        if self.dialect != "n1.7" and "__ndarray_class__" in mapping:
            return np.load(io.BytesIO(mapping["as_npy"]))
        return mapping

    def _dump(self, array):
        """Encode an array in this dialect."""
        if self.dialect == "n1.7":
            return {
                b"nd": True,
                b"type": array.dtype.str,
                b"kind": b"",
                b"shape": array.shape,
                b"data": array.tobytes(),
            }
        file = io.BytesIO()
        np.save(file, array, allow_pickle=False)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}
