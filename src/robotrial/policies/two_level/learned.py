"""Models as the levels of a policy, with the `hl_` keys of ToyBlocks' two-level server."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.config import RunConfig
from robotrial.errors import InputError
from robotrial.policies import batching
from robotrial.policies.actor import Chunk, Turn
from robotrial.policies.clients import Client
from robotrial.policies.commands import Command, parse_command
from robotrial.policies.model import ModelActor, control_keys
from robotrial.policies.two_level.levels import HighLevel, LowLevel
from robotrial.worlds.base import Sensors, World

_CAMERAS = {"hl_front_rgb": "front_camera", "hl_gripper_rgb": "gripper_camera"}


def has_high_level(metadata: dict[str, Any]) -> bool:
    return bool(metadata.get("hl_policy_class"))


class _Questions:
    """The keys that a high level reads."""

    def __init__(self, metadata: dict[str, Any], config: RunConfig, control_hz: float) -> None:
        self._metadata, self._prompt, self._step_ms = metadata, config.hl_prompt, 1000 / control_hz
        self._episode_ids: dict[int, int] = {}

    def keys(self, turn: Turn, observation: dict[str, Any]) -> dict[str, Any]:
        # A new id makes the server forget an environment, also when a trial starts again in another worker.
        self._episode_ids |= dict.fromkeys(turn.slots[turn.steps == 0].tolist(), time.time_ns() // 1000)
        keys = {
            "hl_goal": [self._prompt or prompt for prompt in observation["prompt"]],
            "hl_sim_time_ms": (turn.steps * self._step_ms).astype(np.float32),
            "hl_episode_id": np.array([self._episode_ids[slot] for slot in turn.slots.tolist()], dtype=np.int64),
            # Workers share their slots' numbers, so only a server with one client can go by them.
            "hl_env_index": (turn.slots if self._metadata.get("exclusive") else turn.trial_ids).astype(np.int64),
        }
        if self._metadata.get("hl_native_frames", True) and "images" in observation:
            names = list(_CAMERAS)[: 1 if self._metadata.get("hl_front_view_only") else 2]
            keys |= {name: observation["images"][_CAMERAS[name]]["rgb"] for name in names}
        return keys


def _read_commands(replies: list[dict[str, Any]], size: int) -> list[Command]:
    """From one batched reply, or one per trial. ToyBlocks repeats the texts for every step of the chunk."""

    def texts(key: str) -> list[str]:
        rows = size // len(replies)
        try:
            return [str(text) for reply in replies for text in np.reshape(reply[key], (-1, rows))[0]]
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The high level must return {key!r}: one text such as 'pick <320, 180>' for each of the {rows} "
                f"environments. It returned {str(replies[0])[:200]}"
            ) from error

    commands = texts("hl_model_text")
    return list(map(parse_command, commands, texts("hl_raw_text") if "hl_raw_text" in replies[0] else commands))


class LearnedHighLevel(HighLevel):
    """A policy that returns commands. A two-level server is one too, as it is told to skip its low level."""

    def __init__(self, client: Client, config: RunConfig, control_hz: float) -> None:
        self._client, self.metadata = client, client.metadata
        self._questions = _Questions(client.metadata, config, control_hz)
        mode = client.metadata.get("obs_mode") or "rgb"
        self._sensors = Sensors(cameras="rgb" in mode, state="state" in mode)
        self._previous: dict[int, str] = {}

    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        slots, observation = turn.slots.tolist(), world.observe(turn.slots, self._sensors)
        self._previous |= dict.fromkeys(turn.slots[turn.steps == 0].tolist(), "")
        request = {key: value for key, value in observation.items() if key != "images"}
        request |= self._questions.keys(turn, observation) | control_keys(turn)
        request["agent_pos"] = observation["agent"]["joint_pos"][:, None]
        request |= {"hl_only": True, "hl_prev_action": [self._previous[slot] for slot in slots]}
        if self._client.metadata.get("supports_batched_obs", True):
            replies = [self._client.infer(request)]
        else:
            replies = [self._client.infer(batching.row_of(request, row, len(slots))) for row in range(len(slots))]
        commands = _read_commands(replies, len(slots))
        self._previous |= {slot: command.answer for slot, command in zip(slots, commands, strict=True)}
        return commands

    def close(self) -> None:
        self._client.close()


class LearnedLowLevel(LowLevel):
    paces = False

    def __init__(self, model: ModelActor, config: RunConfig, control_hz: float) -> None:
        self._model, self.metadata, self.control_mode = model, model.metadata, model.control_mode
        self._questions = _Questions(model.metadata, config, control_hz)
        self._language_mode = model.metadata.get("language_mode")

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        observation = self._model.observe(world, turn)
        observation["command"] = {
            "skill": [command.task_name(None) for command in commands],
            "point": np.array([command.point or (np.nan, np.nan) for command in commands], dtype=np.float32),
            "goal": observation["prompt"],
        }
        observation["prompt"] = [command.task_name(self._language_mode) for command in commands]
        return self._model.answer(world, turn, observation)[0]

    def execute_own(self, world: World, turn: Turn, refresh: np.ndarray | None) -> tuple[Chunk, list[Command]]:
        """The server runs both levels. With `refresh`, its high level runs only for these trials."""
        observation = self._model.observe(world, turn)
        keys = self._questions.keys(turn, observation) | ({} if refresh is None else {"hl_refresh": refresh})
        chunk, replies = self._model.answer(world, turn, observation, keys)
        return chunk, _read_commands(replies, len(turn.slots))

    def report(self, slot: int) -> dict[str, Any]:
        return self._model.report(slot)

    def close(self) -> None:
        self._model.close()
