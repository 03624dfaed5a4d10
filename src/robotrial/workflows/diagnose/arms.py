"""The options of each arm of a diagnosis, and finding out which high level the policy has."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from robotrial.comparison.arms import AS_IS, BOTH_ORACLES, HIGH_ORACLE, LOW_ORACLE, TITLES
from robotrial.config.options import Topic
from robotrial.core.capabilities import oracle_has_levels
from robotrial.helpers.errors import RobotrialError
from robotrial.policies.two_level.choice import NONE, ORACLE, SERVER
from robotrial.policies.two_level.latency import is_delayed
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import Plan
from robotrial.workflows.run import run

logger = logging.getLogger(__name__)

_PROBED_EPISODES = 3


def _options_under(*topics: Topic) -> set[str]:
    return {name for name, declared in RunConfig.declared().items() if declared.topic in topics}


_LATENCY_OPTIONS = {"hl_update_interval_ms", "hl_update_interval_jitter_ms", "estimated_hl_inference_time_ms"}
_HIGH_LEVEL_OPTIONS = _LATENCY_OPTIONS | {"use_oracle", "hl_prompt", "oracle_comparison"}
"""The options that go when the high level is replaced."""

# The low-level oracle asks for each command when it needs it.
_COMMAND_TIMING_OPTIONS = _LATENCY_OPTIONS | {"async_hl", "async_hl_call_scale"}
_MANIFLOW_OPTIONS = {"obs_transform", "center_crop_ratio", "depth_aug"}
_LOW_LEVEL_OPTIONS = _COMMAND_TIMING_OPTIONS | _MANIFLOW_OPTIONS | {"control_mode", "action_horizon", "post_place_lift"}
"""The options that go when the low level is replaced."""

_POLICY_OPTIONS = _options_under(Topic.POLICY, Topic.SERVER) - {"policy_seed", "seed_stride", "policy_timeout_s"}
"""The options that go when the policy holds neither level. The seeds and the deadline also serve a high level."""

_DEBUGGING_OPTIONS = {"save_first_batch_data", "save_diagnostic_plots", "wandb", "wandb_project"}
_OF_THE_EPISODES = {"num_episodes", "episodes_per_task", "per_object", "expected_episodes", "expert_timeout_scale"}
_REPORTING_OPTIONS = _options_under(Topic.COMPARISON) | _DEBUGGING_OPTIONS
"""The options that only the arm as is keeps."""


def arms_of(config: RunConfig, high: str) -> dict[str, RunConfig | str]:
    """The three arms in which an oracle replaces a level, in the order in which they are run.

    Args:
        config: The options of the arm as is.
        high: The high level that the policy runs with, from `find_high_level`.

    Returns:
        For each arm its options, or else the name of the earlier arm that it equals.
    """
    high_is_oracle = high == ORACLE
    low_is_oracle = config.ll_oracle or config.policy == ORACLE

    base = _reset(config, _REPORTING_OPTIONS)
    high_replaced = _reset(base, _HIGH_LEVEL_OPTIONS, high_level=ORACLE)
    low_replaced = _with_low_oracle(replace(base, high_level=high))
    both_replaced = _with_low_oracle(high_replaced)

    if low_is_oracle and high_is_oracle:
        return {BOTH_ORACLES: AS_IS, HIGH_ORACLE: AS_IS, LOW_ORACLE: AS_IS}
    if low_is_oracle:
        return {BOTH_ORACLES: both_replaced, HIGH_ORACLE: BOTH_ORACLES, LOW_ORACLE: AS_IS}
    if high_is_oracle and not is_delayed(config):
        return {BOTH_ORACLES: both_replaced, HIGH_ORACLE: AS_IS, LOW_ORACLE: BOTH_ORACLES}

    if not config.async_hl:  # Only the arms with the low-level oracle then go home.
        high_replaced = high_replaced.updated({"go_home": False})
    if high_is_oracle:  # The arms still differ in their latency.
        return {BOTH_ORACLES: both_replaced, HIGH_ORACLE: high_replaced, LOW_ORACLE: BOTH_ORACLES}
    return {BOTH_ORACLES: both_replaced, HIGH_ORACLE: high_replaced, LOW_ORACLE: low_replaced}


def owners_of(arms: dict[str, RunConfig | str]) -> dict[str, str]:
    """For each of the four arms, the arm whose run stands for it. `arms` is what `arms_of` gave."""
    owners = {arm: arm for arm in TITLES}
    for arm, config_or_owner in arms.items():
        if isinstance(config_or_owner, str):
            owners[arm] = config_or_owner
    return owners


def find_high_level(plan: Plan, begun: RunResult | None) -> str:
    """The value of `--high-level` that the policy runs with. It is `none` also for a task without such oracles.

    Args:
        plan: The plan of the arm as is.
        begun: That arm's result so far, if it has begun.
    """
    if not oracle_has_levels(plan.task) or plan.config.replay:
        return NONE
    if plan.config.high_level:
        return plan.config.high_level
    if plan.config.policy == ORACLE:
        return ORACLE
    if begun is not None and begun.success.n:
        return _high_level_in(begun)
    return _probe_high_level(plan)


def _with_low_oracle(config: RunConfig) -> RunConfig:
    """Replace the low level. The policy is kept, and its server started, only if it holds the high level."""
    if config.high_level == SERVER:
        return _reset(config, _LOW_LEVEL_OPTIONS, ll_oracle=True)
    return _reset(config, _LOW_LEVEL_OPTIONS | _POLICY_OPTIONS, ll_oracle=True, policy=ORACLE)


def _reset(config: RunConfig, names: set[str], **changes: object) -> RunConfig:
    """A copy in which the options with these `names` have their defaults, apart from the `changes`."""
    defaults = {name: config.declared()[name].default for name in names}
    return config.updated(defaults | changes)


def _probe_high_level(plan: Plan) -> str:
    """Run the policy for one step, as only a loaded policy says which levels it has."""
    logger.info("Running one step to see which levels the policy has. --high-level spares this.")
    config = _reset(plan.config, _REPORTING_OPTIONS | _OF_THE_EPISODES)
    with tempfile.TemporaryDirectory() as folder:
        result = run(
            config,
            episode_indices=plan.episode_indices[:_PROBED_EPISODES],
            policy_seed=config.policy_seed[:1],
            vary=None,
            episode_length_s=1 / plan.task.control_hz,
            num_workers=1,
            videos="none",
            output_dir=Path(folder),
        )
        if not result.success.n:
            raise RobotrialError(f"The first trials all ended in an error. {result.why_unscored}")
        return _high_level_in(result)


def _high_level_in(result: RunResult) -> str:
    """The high level that gave the commands in a run, as its first scored record shows."""
    record = next(record for record in result.records() if record["success"] is not None)
    if "hl_answers" in record:
        return SERVER
    if "hl_calls" in record:
        return ORACLE
    return NONE
