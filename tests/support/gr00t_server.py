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
    """From (B, T, 12) in the environment's order to the `action.` keys."""
    return {key: np.asarray(vectors, np.float32)[..., columns] for key, columns in ACTION_COLUMNS.items()}


def modality_of(key):
    return key.split(".")[0] if key.startswith(("video.", "state.", "action.")) else "language"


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
        self.act, self.keys, self.action_keys, self.horizon, self.offsets = act, keys, action_keys, horizon, offsets
        self.dialect, self.nested, self.takes_seed = dialect, nested, takes_seed
        self.api_token, self.checkpoint = api_token, checkpoint
        self.endpoints, self.last_request = [], None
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
        """`act` may raise SystemExit, to end the server without a reply."""
        try:
            while not self._stop.is_set():
                if self._socket.poll(20):
                    self._socket.send(self.answer(self._socket.recv()))
        except SystemExit:
            pass
        finally:
            self._context.destroy(linger=0)

    def answer(self, frame):
        try:
            self.last_request = request = msgpack.unpackb(frame, object_hook=self._load)
            reply = self._handle(request)
        except Exception as error:
            traceback.print_exc()
            reply = {"error": str(error)}
        return msgpack.packb(reply, default=self._dump)

    def _handle(self, request):
        if self.api_token not in (None, request.get("api_token")):
            return {"error": "Unauthorized: Invalid API token"}
        self.endpoints.append(endpoint := request.get("endpoint", "get_action"))
        if endpoint == "ping":
            added = {"takes_seed": self.takes_seed, "checkpoint": self.checkpoint}
            return {"status": "ok", "message": "up"} | {key: value for key, value in added.items() if value}
        if endpoint == "get_modality_config":
            return {modality: self._config(modality) for modality in ("video", "state", "action", "language")}
        assert endpoint == "get_action", f"Unknown endpoint: {endpoint}"
        data = dict(request["data"])
        if self.dialect == "n1.5":
            seed = data.pop("seed") if self.takes_seed else None
            assert set(data) == set(self.keys), f"unexpected keys in {list(data)}"
            return self.act(self._flat(data), seed)
        assert set(data) == {"observation", "options"}
        actions = self.act(self._flat(data["observation"]), data["options"]["seed"] if self.takes_seed else None)
        return [{self._name(key) if self.nested else key: value for key, value in actions.items()}, {}]

    def _name(self, key):
        return key if self.dialect == "n1.5" or modality_of(key) == "language" else key.split(".", 1)[1]

    def _config(self, modality):
        config = {
            "delta_indices": list(range(self.horizon) if modality == "action" else self.offsets),
            "modality_keys": [self._name(k) for k in (*self.keys, *self.action_keys) if modality_of(k) == modality],
        }
        marker = "__ModalityConfig__" if self.dialect == "n1.7" else "__ModalityConfig_class__"
        return {marker: True, "as_json": json.dumps(config) if self.dialect == "n1.5" else config}

    def _flat(self, observation):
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

    def _load(self, item):
        if self.dialect == "n1.7":
            return np.ndarray(item[b"shape"], item[b"type"], item[b"data"]) if item.get(b"nd") else item
        return np.load(io.BytesIO(item["as_npy"])) if "__ndarray_class__" in item else item

    def _dump(self, array):
        if self.dialect == "n1.7":
            return {
                b"nd": True,
                b"type": array.dtype.str,
                b"kind": b"",
                b"shape": array.shape,
                b"data": array.tobytes(),
            }
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}
