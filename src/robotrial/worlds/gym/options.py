"""The options of Gymnasium environments."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, option

_ELSEWHERE = "is for a Gymnasium id, as in --task Env-v0. Leave it out."


def _read_arguments(value: Any) -> Any:
    """A dict from Python or TOML as JSON text. Any other value is left for the check of its type."""
    if isinstance(value, Mapping):
        with suppress(TypeError, ValueError):
            return json.dumps(dict(value))
    return value


@dataclass(frozen=True, kw_only=True)
class GymOptions(CommonOptions):
    """Gymnasium and Isaac Lab: a task such as CartPole-v1 or module:Env-v0."""

    topic = "Gymnasium"

    task_args: str = option("{}", Role.RULES, read=_read_arguments, elsewhere=_ELSEWHERE)
    """Further arguments of the environment, as in '{"reward_type": "sparse"}'."""
    success_key: str = option("success", Role.RULES, elsewhere=_ELSEWHERE)
    """The key of success in the environment's evaluate() or info."""
