"""The options of Gymnasium environments."""

from dataclasses import dataclass

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, option
from robotrial.config.text import as_json_text

_ELSEWHERE = "is for a Gymnasium id, as in --task Env-v0. Leave it out."


@dataclass(frozen=True, kw_only=True)
class GymOptions(CommonOptions):
    """Gymnasium and Isaac Lab: a task such as CartPole-v1 or module:Env-v0."""

    topic = "Gymnasium"

    task_args: str = option("{}", Role.RULES, read=as_json_text, elsewhere=_ELSEWHERE)
    """Further arguments of the environment, as in '{"reward_type": "sparse"}'."""
    success_key: str = option("success", Role.RULES, elsewhere=_ELSEWHERE)
    """The key of success in the environment's evaluate() or info."""
