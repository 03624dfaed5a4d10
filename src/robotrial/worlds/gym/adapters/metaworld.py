"""The tasks of Meta-World, from the package metaworld."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robotrial.config.common import MAX_SEED
from robotrial.config.text import flag
from robotrial.core.features import ENVIRONMENT_STATE, IMAGE, STATE
from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.helpers.files import read_text
from robotrial.worlds.gym.adapters.base import Adapter, Pixels, import_simulator
from robotrial.worlds.gym.frames import resized
from robotrial.worlds.gym.options import GymTaskOptions

_PREFIX = "metaworld-"
_PROMPT = "prompt"
_SENTENCES = "sentences"
_GOALS = "goals"
_GOAL_SEED = "goal_seed"
_GOAL_SETS = ("MT10", "MT50")
_NUM_GOALS = 50
"""How many goals Meta-World draws for each task of a set."""
_LEROBOT_TABLE = "envs/metaworld_config.json"
"""The file of the package lerobot that has the sentence for each task."""
_TABLE_LIMIT_MB = 1


class MetaWorld(Adapter):
    """One task of a Sawyer arm, as in metaworld-push-v3.

    The reset seed places its objects and its goal, as in LeRobot. With the arguments `goals` and `goal_seed`, it is
    the number of one of the 50 goals that Meta-World's own MT10 or MT50 draws under that seed.
    """

    env_id = "metaworld:Meta-World/MT1"
    success_key = "success"
    has_common_facts = True

    def __init__(self, config: GymTaskOptions) -> None:
        super().__init__(config)
        known_names = [_PREFIX + env_name for env_name in _env_names("MT50")]
        if self.name not in known_names:
            raise unknown("task of Meta-World", self.name, known_names)
        self._env_name = self.name.removeprefix(_PREFIX)

        for argument in self.arguments:
            if argument not in (_SENTENCES, _GOALS, _GOAL_SEED):
                raise InputError(
                    f"--task {self.name} takes only {_SENTENCES}, {_GOALS} and {_GOAL_SEED} in --task-args. A prompt "
                    f"goes in --prompt. For {argument}, name an id such as metaworld:Meta-World/goal_observable."
                )
        if _GOALS in self.arguments or _GOAL_SEED in self.arguments:
            self._check_goals(config)
            self.num_starts = _NUM_GOALS

        table = self.arguments.pop(_SENTENCES, None)  # The protocol has the sentence, and not where it was read.
        self.arguments[_PROMPT] = self._own_prompt(table) if config.prompt is None else config.prompt

    def make(self, arguments: dict[str, Any]) -> Any:
        """Build the task's environment."""
        from robotrial.worlds.gym.adapters.metaworld_env import ListedGoals, SeededTask

        env = SeededTask(self._env_name, arguments[_PROMPT], arguments.get("max_episode_steps"))
        if _GOALS not in arguments:
            return env
        return ListedGoals(env, self._env_name, arguments[_GOALS], arguments[_GOAL_SEED])

    def pixels(self, env: Any, size: tuple[int, int] | None) -> Pixels:
        """The frame of `render()`. The camera draws one size, so any other is resized from that."""
        return resized(env.render(), size)

    def feature_sources(self) -> dict[str, str]:
        """Where in Meta-World each feature comes from."""
        return {
            IMAGE: "the camera corner2, moved closer and turned by 180°",
            STATE: "the hand's position and the gripper's opening",
            ENVIRONMENT_STATE: "Meta-World's whole observation, with the goal",
        }

    def _check_goals(self, config: GymTaskOptions) -> None:
        """Raise `InputError` unless the arguments name a set that has the task, and a seed for its goals."""
        goal_set = self.arguments.get(_GOALS)
        goal_seed = self.arguments.get(_GOAL_SEED)
        is_seed = type(goal_seed) is int and 0 <= goal_seed <= MAX_SEED
        if goal_set not in _GOAL_SETS or not is_seed:
            raise InputError(
                f"In --task-args, {_GOALS} is {' or '.join(_GOAL_SETS)}, and comes with a {_GOAL_SEED} from 0 to "
                f"""{MAX_SEED}, as in '{{"{_GOALS}": "MT10", "{_GOAL_SEED}": 42}}'."""
            )
        if self._env_name not in _env_names(goal_set):
            raise InputError(f"{self._env_name} is no task of {goal_set}. Take the {_GOALS} of MT50.")
        for name in ("seed", "first_seed"):
            if config.is_given(name):
                raise InputError(
                    f"The episodes are the {_NUM_GOALS} goals of {goal_set}. Leave out {flag(name)}, and draw other "
                    f"""goals with --task-args '{{"{_GOAL_SEED}": N}}'."""
                )

    def _own_prompt(self, table: Any) -> str:
        """The task's sentence in the user's `table` or else in lerobot's. Without either, its name, with a note."""
        if table is not None:
            return _read_sentence(Path(str(table)).expanduser(), self._env_name)
        installed_table = _installed_table()
        if installed_table is not None:
            return _read_sentence(installed_table, self._env_name)

        self.notes.append(
            "Meta-World has no sentences for its tasks, and lerobot, which has, is not installed here. So each prompt "
            "is the task's name, as in push-v3. For a policy that was trained on lerobot's sentences, add "
            f"""--task-args '{{"{_SENTENCES}": "PATH/lerobot/{_LEROBOT_TABLE}"}}'."""
        )
        return self._env_name


def _env_names(goal_set: str) -> list[str]:
    """The names of the tasks in MT10 or MT50. Raises `InputError` if Meta-World cannot be imported."""
    tables = import_simulator("metaworld.env_dict", "'metaworld>=3' 'mujoco<4'")
    return list(getattr(tables, f"{goal_set}_V3"))


def _installed_table() -> Path | None:
    """The installed lerobot's table of sentences. It is found by its path, as importing lerobot would load torch."""
    lerobot = find_spec("lerobot")
    if lerobot is None:
        return None
    tables = [Path(folder, _LEROBOT_TABLE) for folder in lerobot.submodule_search_locations or ()]
    return next(filter(Path.is_file, tables), None)


def _read_sentence(table: Path, env_name: str) -> str:
    """A task's sentence in a file that is laid out like lerobot's. Raises `InputError` if it has none."""
    text = read_text(table, _TABLE_LIMIT_MB)
    try:
        sentence = json.loads(text)["TASK_DESCRIPTIONS"][env_name]
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{table} is not JSON ({describe(error)}). Name a copy of lerobot/{_LEROBOT_TABLE}."
        ) from error
    except (LookupError, TypeError):
        sentence = None
    if not isinstance(sentence, str) or not sentence.strip():
        raise InputError(
            f"{table} has no sentence for {env_name}. It must be JSON like lerobot/{_LEROBOT_TABLE}: "
            f"""{{"TASK_DESCRIPTIONS": {{"{env_name}": "SENTENCE"}}}}. Or give the sentence with --prompt."""
        )
    return sentence
