"""Models as the levels of a policy, with the `hl_` keys of ToyBlocks' two-level server."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.core.actor import Chunk, Turn
from robotrial.core.commands import IMAGE_SIZE, Command, parse_command
from robotrial.core.levels import HighLevel, LowLevel
from robotrial.core.world import Sensors, World
from robotrial.helpers import nested
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import InputError
from robotrial.policies.clients import Client
from robotrial.policies.model import ModelActor, control_keys
from robotrial.policies.molmo import goal_prompt
from robotrial.policies.prompts import SentPrompts
from robotrial.policies.toyblocks import is_exclusive
from robotrial.policies.transforms.maniflow import PREVIOUS_FRAME, ManiFlowTransform
from robotrial.policies.two_level.options import HighLevelOptions

_CAMERAS = {"hl_front_rgb": "front_camera", "hl_gripper_rgb": "gripper_camera"}


def _wants_frames(metadata: dict[str, Any]) -> bool:
    return PREVIOUS_FRAME in (metadata.get("obs_keys") or ())


class _Questions:
    """The keys that a high level reads."""

    def __init__(self, metadata: dict[str, Any], config: HighLevelOptions, control_hz: float) -> None:
        self._metadata, self._prompt, self._step_ms = metadata, config.hl_prompt, 1000 / control_hz
        self._episode_ids: dict[int, int] = {}
        self.sent_goals = SentPrompts()

    def keys(self, world: World, turn: Turn, observation: dict[str, Any]) -> dict[str, Any]:
        # A new id makes the server forget an environment, also when a trial starts again in another worker.
        self._episode_ids |= dict.fromkeys(turn.slots[turn.steps == 0].tolist(), time.time_ns() // 1000)
        goals = self._goals(world, turn, observation["prompt"])
        self.sent_goals.keep(turn, observation["prompt"], goals)
        keys = {
            "hl_goal": goals,
            "hl_sim_time_ms": (turn.steps * self._step_ms).astype(np.float32),
            "hl_episode_id": np.array([self._episode_ids[slot] for slot in turn.slots.tolist()], dtype=np.int64),
            # Workers share their slots' numbers, so only a server with one client can go by them.
            "hl_env_index": (turn.slots if is_exclusive(self._metadata) else turn.trial_ids).astype(np.int64),
        }
        if self._metadata.get("hl_native_frames", True) and "images" in observation:
            names = list(_CAMERAS)[: 1 if self._metadata.get("hl_front_view_only") else 2]
            views = observation["images"]
            if views["front_camera"]["rgb"].shape[2:0:-1] != IMAGE_SIZE:  # The low level's are of another size.
                with clock.timing("rendering"):
                    views = world.observe(turn.slots, Sensors())["images"]
            keys |= {name: views[_CAMERAS[name]]["rgb"] for name in names}
        return keys

    def _goals(self, world: World, turn: Turn, prompts: list[str]) -> list[str]:
        mode, html_v2 = self._metadata.get("hl_prompt_mode"), bool(self._metadata.get("hl_html_v2_variant"))
        if self._prompt or not mode:
            return [self._prompt or prompt for prompt in prompts]
        goals = world.observe(turn.slots, Sensors(cameras=False, state=True))["goal"]["pddl"]
        # Goals need the blocks extra, and every run imports this module.
        from robotrial.goals.english import to_english
        from robotrial.goals.syntax import parse_goal

        # As in training, a prompt that the dataset recorded stands, except in the html-v2 format.
        return [
            goal_prompt(prompt, goal, mode, html_v2) if html_v2 or prompt == to_english(parse_goal(goal)) else prompt
            for prompt, goal in zip(prompts, goals, strict=True)
        ]


def _read_commands(replies: list[dict[str, Any]], size: int) -> list[Command]:
    """From one batched reply, or one per trial. ToyBlocks repeats the texts for every step of the chunk."""

    rows = size // len(replies)

    def first_step(value: Any) -> list[str]:
        array = np.asarray(value, dtype=str)
        if not array.size or (rows > 1 and array.shape[-1] != rows):
            raise ValueError(f"the shape is {array.shape}")
        return array.ravel()[:rows].tolist()

    def texts(key: str) -> list[str]:
        try:
            return [text for reply in replies for text in first_step(reply[key])]
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The high level must return {key!r}: one text such as 'pick <320, 180>' for each of the {rows} "
                f"environments. It returned {str(replies[0])[:200]}"
            ) from error

    commands = texts("hl_model_text")
    return list(map(parse_command, commands, texts("hl_raw_text") if "hl_raw_text" in replies[0] else commands))


class LearnedHighLevel(HighLevel):
    """A policy that returns commands. A two-level server is one too, as it is told to skip its low level."""

    def __init__(self, client: Client, config: HighLevelOptions, control_hz: float) -> None:
        self._client, self.metadata = client, client.metadata
        self._questions = _Questions(client.metadata, config, control_hz)
        mode = client.metadata.get("obs_mode") or "rgb"
        self._sensors = Sensors(cameras="rgb" in mode, state="state" in mode)
        self._previous: dict[int, str] = {}
        # ToyBlocks' server keeps the frame for its low level, even when it is told to skip that.
        self._maniflow = ManiFlowTransform(config, client.metadata) if _wants_frames(client.metadata) else None

    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        with clock.timing("rendering"):
            slots, observation = turn.slots.tolist(), world.observe(turn.slots, self._sensors)
        self._previous |= dict.fromkeys(turn.slots[turn.steps == 0].tolist(), "")
        request = {key: value for key, value in observation.items() if key != "images"}
        request |= self._questions.keys(world, turn, observation) | control_keys(turn)
        if self._maniflow:
            request["front_rgb"] = self._maniflow.picture(observation["images"]["front_camera"]["rgb"])
        request["agent_pos"] = observation["agent"]["joint_pos"][:, None]
        request |= {"hl_only": True, "hl_prev_action": [self._previous[slot] for slot in slots]}
        if self._client.metadata.get("supports_batched_obs", True):
            replies = [self._client.infer(request)]
        else:
            replies = [self._client.infer(nested.row_of(request, row, len(slots))) for row in range(len(slots))]
        commands = _read_commands(replies, len(slots))
        self._previous |= {slot: command.answer for slot, command in zip(slots, commands, strict=True)}
        return commands

    def report(self, slot: int) -> dict[str, Any]:
        return self._questions.sent_goals.report(slot)

    def close(self) -> None:
        self._client.close()


class LearnedLowLevel(LowLevel):
    paces = False

    def __init__(self, model: ModelActor, config: HighLevelOptions, control_hz: float) -> None:
        self._model, self.metadata, self.control_mode = model, model.metadata, model.control_mode
        self._questions = _Questions(model.metadata, config, control_hz)
        self._language_mode = model.metadata.get("language_mode")
        self._delay_steps = config.estimated_hl_inference_time_ms * control_hz / 1000
        self._frames: dict[int, dict[int, np.ndarray]] = {}

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        observation = self._model.observe(world, turn)
        observation["command"] = {
            "skill": [command.task_name(None) for command in commands],
            "point": np.array([command.point or (np.nan, np.nan) for command in commands], dtype=np.float32),
            "goal": observation["prompt"],
        }
        if _wants_frames(self._model.metadata) and "images" in observation:
            frames = observation["images"]["front_camera"]["rgb"]
            observation["command"]["front_rgb"] = self._frames_when_asked(turn, commands, frames)
        observation["prompt"] = [command.task_name(self._language_mode) for command in commands]
        return self._model.answer(world, turn, observation)[0]

    def execute_own(self, world: World, turn: Turn, refresh: np.ndarray | None) -> tuple[Chunk, list[Command]]:
        """The server runs both levels. With `refresh`, its high level runs only for these trials."""
        observation = self._model.observe(world, turn)
        keys = self._questions.keys(world, turn, observation) | ({} if refresh is None else {"hl_refresh": refresh})
        chunk, replies = self._model.answer(world, turn, observation, keys)
        return chunk, _read_commands(replies, len(turn.slots))

    def report(self, slot: int) -> dict[str, Any]:
        return self._model.report(slot) | self._questions.sent_goals.report(slot)

    def close(self) -> None:
        self._model.close()

    def _frames_when_asked(self, turn: Turn, commands: Sequence[Command], frames: np.ndarray) -> np.ndarray:
        """What the high level saw. Only the frames of commands that are in force or on their way are kept."""
        for slot, now, command, frame in zip(turn.slots.tolist(), turn.steps.tolist(), commands, frames, strict=True):
            seen = (self._frames[slot] if now else {}) | {now: frame.copy()}
            self._frames[slot] = {
                step: kept for step, kept in seen.items() if step == command.step or step + self._delay_steps >= now
            }
        pairs = zip(turn.slots.tolist(), commands, strict=True)
        return np.stack([self._frames[slot][command.step] for slot, command in pairs])
