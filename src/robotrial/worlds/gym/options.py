"""The options of Gymnasium environments."""

from dataclasses import dataclass

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, option
from robotrial.config.text import as_json_text

_ELSEWHERE = "is for a Gymnasium id, as in --task Env-v0. Leave it out."
_ELSEWHERE_OR_ISAAC = "is for a Gymnasium environment that is not Isaac Lab's. Leave it out."
SEED_MODULUS = 2**31 - 1
"""Every reset seed is below this, and so fits a signed 32-bit integer."""


@dataclass(frozen=True, kw_only=True)
class GymOptions(CommonOptions):
    """Gymnasium and Isaac Lab: a task such as CartPole-v1 or module:Env-v0."""

    topic = "Gymnasium"

    task_args: str = option("{}", Role.RULES, read=as_json_text, elsewhere=_ELSEWHERE)
    """Further arguments of the environment, as in '{"reward_type": "sparse"}'."""
    success_key: str = option("success", Role.RULES, elsewhere=_ELSEWHERE)
    """The key of success in the environment's evaluate() or info."""


@dataclass(frozen=True, kw_only=True)
class GymTaskOptions(GymOptions):
    """Gymnasium, without Isaac Lab."""

    first_seed: int = option(0, Role.EPISODES, between=(0, SEED_MODULUS - 1), elsewhere=_ELSEWHERE_OR_ISAAC)
    """The reset seed of episode 0. lerobot-eval starts at 1000."""
    prompt: str | None = option(None, Role.RULES, elsewhere=_ELSEWHERE_OR_ISAAC)
    """The instruction to the policy. Unset: the environment's own, if it has one."""
