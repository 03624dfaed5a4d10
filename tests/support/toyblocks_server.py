"""Stand-ins for ToyBlocks' ManiFlow server and its two-level server, which refuse any other key, shape or dtype.

Their actions follow from every picture of their own row, so a row that gets another's input changes a trajectory.
"""

import threading
import traceback
from contextlib import contextmanager, suppress

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.policy_servers import stock_pack, stock_unpack

PICTURE = (1, 3, 224, 224)
FRAME = (360, 640, 3)
STEPS = 10
_STAMPS = {"hl_sim_time_ms": np.float32, "hl_episode_id": np.int64, "hl_env_index": np.int64}
_DROPPED = {"__seed__", "__reset__", "__trial_id__", "__step__", "__episode_seed__", *_STAMPS}


def check_array(obs, key, shape, dtype):
    """Fail unless `obs[key]` is a finite array of this shape and dtype."""
    assert isinstance(obs[key], np.ndarray), key
    assert (obs[key].shape, obs[key].dtype) == (shape, dtype), f"{key} is {obs[key].dtype}{obs[key].shape}"
    assert np.isfinite(obs[key]).all(), key


def check_texts(obs, key, size):
    """Fail unless `obs[key]` is a list of `size` strings."""
    assert isinstance(obs[key], list), f"{key} must be a list, as an array of texts cannot become a tensor"
    assert [type(text) for text in obs[key]] == [str] * size, key


class ManiFlow:
    """The low-level policy. `modes` is the ninth column of every chunk."""

    exclusive = False

    def __init__(self, modes=(1,) * STEPS, pictures=(), **metadata):
        self.modes = modes
        self.requests = []
        self.metadata = {
            "policy_class": "ManiFlowMultiModalPolicy",
            "supports_batched_obs": True,
            "has_action_stats": True,
            "action_mode": "absolute",
            "obs_keys": sorted(["agent_pos", "front_rgb", "gripper_rgb", *pictures]),
            "language_mode": "action_only",
            "state_dim": 19,
            "state_norm": {},
            "use_target_front_crop": -1,
            "action_dim8": "pd_mode",
        } | metadata

    def reset(self):
        pass

    def infer(self, obs):
        self.requests.append(obs)
        size = len(obs["agent_pos"])
        metadata = self.metadata
        pictures = {"target_heatmap", *metadata["obs_keys"]} - {"agent_pos"}
        if metadata["use_target_front_crop"] >= 0:
            pictures.add("target_front_crop_rgb")

        assert set(obs) - _DROPPED == {"agent_pos", "task_name", *pictures}, sorted(obs)
        assert np.ndim(obs.get("__episode_seed__", 0)) == 0
        check_array(obs, "agent_pos", (size, 1, metadata["state_dim"]), np.float32)
        check_texts(obs, "task_name", size)
        assert set(obs["agent_pos"][:, 0, -1]) <= {0, 1}
        for key in pictures:
            check_array(obs, key, (size, *PICTURE), np.float32)
            assert 0 <= obs[key].min() <= obs[key].max() <= 1, key
        actions = np.ones((STEPS, size, 9), dtype=np.float32)
        for row in range(size):
            brightness = sum(obs[key][row].mean(dtype=float) for key in sorted(pictures))
            turn = 0.02 * brightness + 0.001 * len(obs["task_name"][row])
            actions[:, row, :7] = obs["agent_pos"][row, 0, :7]
            actions[:, row, 0] += np.linspace(0, turn, STEPS)
            actions[:, row, 8] = self.modes
        return {"actions": actions}


class TwoLevel:
    """Its high level gives each episode the `answers` in turn, and then repeats the last."""

    exclusive = True

    def __init__(self, low, answers, **metadata):
        self.low = low
        self.answers = answers
        self.requests = []
        self._calls = {}
        self.metadata = low.metadata | {
            "policy_class": "HLLLInferAdapter",
            "ll_policy_class": low.metadata["policy_class"],
            "hl_policy_class": "Molmo2HLPolicy",
            "hl_native_frames": True,
            "hl_front_view_only": False,
            "hl_prompt_mode": None,
            "hl_html_v2_variant": None,
            **metadata,
        }

    def reset(self):
        self._calls.clear()

    def infer(self, obs):
        self.requests.append(obs)
        if "target_heatmap" in obs:
            return self.low.infer(obs)

        size = len(obs["agent_pos"])
        texts = self._ask(obs)
        if obs.get("hl_only", False):
            assert obs["hl_only"] is True
            reply = {"actions": np.zeros((1, size, 8), dtype=np.float32)}
        else:
            passed = {key: value for key, value in obs.items() if key in _STAMPS or not key.startswith("hl_")}
            passed |= {"task_name": texts, "target_heatmap": np.zeros((size, *PICTURE), dtype=np.float32)}
            if self.metadata["use_target_front_crop"] >= 0:
                check_array(obs, "native_front_rgb", (size, *FRAME), np.uint8)
                window = passed.pop("native_front_rgb")[:, None, :224, :224].transpose(0, 1, 4, 2, 3)
                passed["target_front_crop_rgb"] = window / np.float32(255)
            reply = self.low.infer(passed)
        further = {
            "hl_model_text": texts,
            "hl_done": [text == "done" for text in texts],
            "hl_model_heatmap": np.zeros((size, 56, 56), dtype=np.float32),
            "hl_input_prompt": obs["hl_goal"],
        }
        return reply | {key: np.stack([rows] * len(reply["actions"])) for key, rows in further.items()}

    def _ask(self, obs):
        """Check the high level's inputs, and return its text for each row."""
        size = len(obs["agent_pos"])
        assert obs["agent_pos"].ndim == 3
        for key, dtype in _STAMPS.items():
            check_array(obs, key, (size,), dtype)
        check_texts(obs, "hl_goal", size)
        assert all(obs["hl_goal"]), "an empty goal marks an environment that is not scored"
        assert obs["hl_env_index"].max() < 128
        assert ("hl_gripper_rgb" in obs) != self.metadata["hl_front_view_only"]
        check_array(obs, "hl_front_rgb", (size, *FRAME), np.uint8)
        if "hl_gripper_rgb" in obs:
            check_array(obs, "hl_gripper_rgb", (size, *FRAME), np.uint8)
        if "hl_refresh" in obs:
            check_array(obs, "hl_refresh", (size,), bool)

        texts = []
        episodes = zip(obs["hl_env_index"].tolist(), obs["hl_episode_id"].tolist(), strict=True)
        for row, episode in enumerate(episodes):
            asked = "hl_refresh" not in obs or obs["hl_refresh"][row] or episode not in self._calls
            if asked:
                self._calls[episode] = self._calls.get(episode, 0) + 1
            answer_number = min(self._calls[episode], len(self.answers))
            texts.append(self.answers[answer_number - 1])
        return texts


@contextmanager
def toyblocks_server(policy, port=0):
    """Serve a stand-in, and yield the address. As in ToyBlocks, the greeting does not say that it is exclusive."""
    seat = threading.Semaphore(1 if policy.exclusive else 100)

    def handle(connection):
        if not seat.acquire(timeout=1):
            connection.send("busy")
            connection.close(1013)
            return
        try:
            with suppress(ConnectionClosed):
                connection.send(stock_pack(policy.metadata))
                for message in connection:
                    try:
                        reply = policy.infer(stock_unpack(message)) | {"server_timing": {"infer_ms": 1.0}}
                    except Exception:
                        connection.send(traceback.format_exc())
                        connection.close(1011)
                    else:
                        connection.send(stock_pack(reply))
        finally:
            policy.reset()
            seat.release()

    with serve(handle, "127.0.0.1", port, compression=None, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
