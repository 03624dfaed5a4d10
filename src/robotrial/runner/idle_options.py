"""Notes on the options that a run was given and cannot use.

Released commands may have these options, so they are not refused. Newer ones are, where they are declared.
"""

from collections.abc import Iterator

from robotrial.config.common import CommonOptions
from robotrial.config.text import no_effect
from robotrial.core.task import Task
from robotrial.helpers.plugins import is_users
from robotrial.policies.connecting import is_server
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.two_level.options import BUILT_IN_HIGH_LEVELS, ORACLE
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import find_simulator

_OF_A_MODEL_THAT_ACTS = (
    "action_horizon",
    "action_key",
    "center_crop_ratio",
    "depth",
    "feature_map",
    "obs_mode",
    "obs_transform",
)
_OF_ANY_MODEL = ("batched", "unbatched", "policy_timeout_s")


def idle_in_mode(config: RunConfig) -> list[str]:
    """A note for each option that does nothing beside the run's others."""
    return [no_effect(name, reason) for names, reason in _idle(config) for name in names if config.is_given(name)]


def idle_in_world(config: RunConfig, task: Task) -> list[str]:
    """A note for each option that a task's world does not read. A task of the user's own may read any."""
    if is_users(type(task)):
        return []
    of_worlds = [name for name, option in RunConfig.declared().items() if option.is_of_a_world]
    simulator = find_simulator(config)
    unread = [name for name in of_worlds if name not in simulator.options.declared()]
    unread += simulator.unread_options
    return [no_effect(name, "this world does not read it") for name in unread if config.is_given(name)]


def _idle(config: RunConfig) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield groups of options that this run cannot use, each with the reason."""
    is_built_in = config.policy in BUILT_IN_POLICIES
    has_low_oracle = config.ll_oracle or config.policy == ORACLE
    if is_built_in or config.ll_oracle:
        yield _OF_A_MODEL_THAT_ACTS, "no model gives the actions"
    if is_built_in and config.high_level in (None, *BUILT_IN_HIGH_LEVELS):
        yield _OF_ANY_MODEL, f"the policy {config.policy} has no model"

    if has_low_oracle:
        yield ("async_hl", "async_hl_call_scale"), "the low-level oracle always asks between its skills"
    elif not config.async_hl:
        yield ("async_hl_call_scale",), "it needs --async-hl"
        yield ("go_home",), "it needs --async-hl or --ll-oracle"
    if not has_low_oracle and (is_built_in or is_server(config.policy or "") or config.serve):
        yield ("ll_oracle_hl_call_scale",), "it needs --ll-oracle"  # A user's class may be a scripted low level.

    usual_limit_s = CommonOptions(smoke_test=config.smoke_test).with_defaults().episode_length_s
    if config.expert_timeout_scale and config.episode_length_s != usual_limit_s:
        yield ("episode_length_s",), "--expert-timeout-scale sets each time limit"
    if config.serve is None:
        yield ("serve_timeout_s",), "it needs --serve"
    if config.ray_address is None:
        yield ("ray_worker_gpus",), "it needs --ray-address"
