"""The `hl_` keys of ToyBlocks' two-level server: what a learned high level is sent, and the commands in its reply."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.core.actor import Turn
from robotrial.core.capabilities import LabelsObjects
from robotrial.core.commands import IMAGE_SIZE, Command, parse_command
from robotrial.core.world import Sensors, World
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import InputError
from robotrial.helpers.nested import KeyPath
from robotrial.policies.model.prompts import SentPrompts
from robotrial.policies.toyblocks import is_exclusive
from robotrial.policies.two_level.molmo import goal_prompt
from robotrial.policies.two_level.options import HighLevelOptions


class HighLevelInputs:
    """Builds the keys of a request that a learned high level reads.

    Args:
        metadata: What the model says about itself.
        config: The run's options.
        control_hz: How many of the world's steps make a second.

    Attributes:
        sent_goals: The goals that each slot's trial has been sent.
    """

    def __init__(self, metadata: dict[str, Any], config: HighLevelOptions, control_hz: float) -> None:
        self._metadata = metadata
        self._fixed_goal = config.hl_prompt
        self._step_ms = 1000 / control_hz
        self._episode_ids: dict[int, int] = {}
        self.sent_goals = SentPrompts()

    def build(self, world: World, turn: Turn, observation: dict[str, Any]) -> dict[str, Any]:
        """The `hl_` keys for a turn's trials, whose untransformed observation is given."""
        # A new id makes the server forget an environment, also when a trial starts again in another worker.
        now_us = time.time_ns() // 1000
        for slot in turn.slots[turn.steps == 0].tolist():
            self._episode_ids[slot] = now_us
        episode_ids = [self._episode_ids[slot] for slot in turn.slots.tolist()]

        goals = self._goals(world, turn, observation["prompt"])
        self.sent_goals.keep(turn, observation["prompt"], goals)

        # Workers share their slots' numbers, so only a server with one client can go by them.
        env_indices = turn.slots if is_exclusive(self._metadata) else turn.trial_ids
        inputs = {
            "hl_goal": goals,
            "hl_sim_time_ms": (turn.steps * self._step_ms).astype(np.float32),
            "hl_episode_id": np.array(episode_ids, dtype=np.int64),
            "hl_env_index": env_indices.astype(np.int64),
        }
        if self._metadata.get("hl_native_frames", True) and "images" in observation:
            inputs |= self._frames(world, turn, observation["images"])
        return inputs

    def reads(self, paths: Sequence[KeyPath]) -> bool:
        """Whether a high level may get any of the values under these keys. It may be told another goal."""
        is_goal_from_pddl = self._metadata.get("hl_prompt_mode") and self._metadata.get("hl_html_v2_variant")
        is_prompt_replaced = bool(self._fixed_goal or is_goal_from_pddl)
        return not (is_prompt_replaced and list(paths) == [("prompt",)])

    def _frames(self, world: World, turn: Turn, views: dict[str, Any]) -> dict[str, np.ndarray]:
        """The cameras' images at the size that commands refer to. `views` are used if they have that size."""
        height, width = views["front_camera"]["rgb"].shape[1:3]
        if (width, height) != IMAGE_SIZE:
            with clock.timing("rendering"):
                views = world.observe(turn.slots, Sensors())["images"]

        frames = {"hl_front_rgb": views["front_camera"]["rgb"]}
        if not self._metadata.get("hl_front_view_only"):
            frames["hl_gripper_rgb"] = views["gripper_camera"]["rgb"]
        return frames

    def _goals(self, world: World, turn: Turn, prompts: list[str]) -> list[str]:
        """Each trial's goal, in the words that the model was trained on."""
        if self._fixed_goal:
            return [self._fixed_goal] * len(prompts)
        mode = self._metadata.get("hl_prompt_mode")
        if not mode:
            return list(prompts)

        if isinstance(world, LabelsObjects):
            pddl_goals = [world.labelled_goal(slot) for slot in turn.slots.tolist()]
        else:
            pddl_goals = world.observe(turn.slots, Sensors(cameras=False, state=True))["goal"]["pddl"]
        # Goals need an extra, and every run imports this module.
        from robotrial.goals.english import to_english
        from robotrial.goals.syntax import parse_goal

        html_v2 = bool(self._metadata.get("hl_html_v2_variant"))
        goals = []
        for prompt, pddl_goal in zip(prompts, pddl_goals, strict=True):
            # As in training, a prompt that the dataset recorded stands, except in the html-v2 format.
            own_prompts = (to_english(parse_goal(pddl_goal), says_bases) for says_bases in (False, True))
            if html_v2 or prompt in own_prompts:
                goals.append(goal_prompt(prompt, pddl_goal, mode, html_v2))
            else:
                goals.append(prompt)
        return goals


def read_commands(replies: list[dict[str, Any]], size: int) -> list[Command]:
    """The command of each of `size` trials, from one batched reply or from one reply for each.

    Raises:
        InputError: If the replies do not hold one text for each trial.
    """
    command_texts = _read_texts(replies, "hl_model_text", size)
    raw_answers = command_texts
    if "hl_raw_text" in replies[0]:
        raw_answers = _read_texts(replies, "hl_raw_text", size)
    return list(map(parse_command, command_texts, raw_answers))


def _read_texts(replies: list[dict[str, Any]], key: str, size: int) -> list[str]:
    rows = size // len(replies)
    texts = []
    try:
        for reply in replies:
            texts += _first_step(reply[key], rows)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The high level must return {key!r}: one text such as 'pick <320, 180>' for each of the {rows} "
            f"environments. It returned {str(replies[0])[:200]}"
        ) from error
    return texts


def _first_step(value: Any, rows: int) -> list[str]:
    """The text of each row. ToyBlocks repeats the texts for every step of the chunk, as (T, rows)."""
    array = np.asarray(value, dtype=str)
    if array.size == 0 or (rows > 1 and array.shape[-1] != rows):
        raise ValueError(f"the shape is {array.shape}")
    return array.ravel()[:rows].tolist()
