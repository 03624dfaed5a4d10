"""The tasks of Meta-World, from the package metaworld."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.features import ENVIRONMENT_STATE, IMAGE, STATE
from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.helpers.gpus import choose_opengl_backend
from robotrial.helpers.images import resize
from robotrial.worlds.gym.benchmarks.base import Benchmark

_PREFIX = "metaworld-"
_PROMPT = "prompt"
_LEROBOT_TABLE = "envs/metaworld_config.json"
"""The file of the package lerobot that has the sentence for each task."""


class MetaWorld(Benchmark):
    """One task of a Sawyer arm, as in metaworld-push-v3. The reset seed places its objects and its goal."""

    env_id = "metaworld:Meta-World/MT1"
    success_key = "success"
    image_size = (480, 480)

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        known_names = [_PREFIX + env_name for env_name in _env_names()]
        if name not in known_names:
            raise unknown("task of Meta-World", name, known_names)
        for argument in arguments:
            if argument != _PROMPT:
                raise InputError(
                    f"--task {name} is set up as in lerobot-eval, and takes only {_PROMPT} in --task-args. For "
                    f"{argument}, name an id such as metaworld:Meta-World/goal_observable."
                )

        self._env_name = name.removeprefix(_PREFIX)
        prompt = arguments[_PROMPT] if _PROMPT in arguments else _lerobot_prompt(self._env_name)
        if not isinstance(prompt, str):
            raise InputError(f"The {_PROMPT} in --task-args is {json.dumps(prompt)}. Write a text.")
        super().__init__(name, {_PROMPT: prompt})

    def make(self, arguments: dict[str, Any]) -> Any:
        """Build the task's environment."""
        from robotrial.worlds.gym.benchmarks.metaworld_env import SeededTask

        return SeededTask(self._env_name, arguments[_PROMPT], arguments.get("max_episode_steps"))

    def picture(self, env: Any, size: tuple[int, int]) -> np.ndarray:
        """The frame of `render()`. The camera draws one size, so any other is resized from that."""
        frame: np.ndarray = env.render()
        if size == self.image_size:
            return frame
        return resize(frame[None], *size)[0]

    def feature_sources(self) -> dict[str, str]:
        """Where in Meta-World each feature comes from."""
        return {
            IMAGE: "the camera corner2, moved closer and turned by 180°",
            STATE: "the hand's position and the gripper's opening",
            ENVIRONMENT_STATE: "Meta-World's whole observation, with the goal",
        }


def _env_names() -> list[str]:
    """The names of Meta-World's tasks. Raises `InputError` if it cannot be imported."""
    if find_spec("metaworld") is None:
        raise InputError("This needs Meta-World. Install it with: pip install metaworld")
    choose_opengl_backend()
    try:
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS  # type: ignore[import-not-found]
    except Exception as error:
        raise InputError(
            f"Meta-World cannot be imported ({describe(error)}). It takes metaworld 3, and OpenGL: install "
            "libosmesa6, or set MUJOCO_GL to a backend that works."
        ) from error
    return list(ALL_V3_ENVIRONMENTS)


def _lerobot_prompt(env_name: str) -> Any:
    """The sentence that lerobot gives a task. It is read from lerobot's files, as importing them would load torch."""
    lerobot = find_spec("lerobot")
    folders = [] if lerobot is None else list(lerobot.submodule_search_locations or ())
    for folder in folders:
        table = Path(folder, _LEROBOT_TABLE)
        if not table.is_file():
            continue
        sentences = json.loads(table.read_text(encoding="utf-8")).get("TASK_DESCRIPTIONS", {})
        if env_name in sentences:
            return sentences[env_name]

    raise InputError(
        f"Meta-World has no prompts of its own, and no lerobot with one for {env_name} is installed here. Pass the "
        f"""sentence that the policy was trained with, as in --task-args '{{"{_PROMPT}": "SENTENCE"}}', or "" for a """
        f"policy that reads none. lerobot's are in lerobot/{_LEROBOT_TABLE}."
    )
