"""The four arms of a diagnosis, and the options of each."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.config.options import Topic
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.policies.two_level.choice import NONE, ORACLE, SERVER
from robotrial.policies.two_level.latency import is_delayed
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.runner.options import ComparisonOptions
from robotrial.runner.plan import Plan
from robotrial.workflows.run import run

logger = logging.getLogger(__name__)

AS_IS, HIGH_ORACLE, LOW_ORACLE, BOTH_ORACLES = "as_is", "high_oracle", "low_oracle", "both_oracles"
TITLES = {
    AS_IS: "As is",
    HIGH_ORACLE: "High level replaced",
    LOW_ORACLE: "Low level replaced",
    BOTH_ORACLES: "Both replaced",
}

_LATENCY = ("hl_update_interval_ms", "hl_update_interval_jitter_ms", "estimated_hl_inference_time_ms")
_OF_A_HIGH_LEVEL = (*_LATENCY, "use_oracle", "hl_prompt", "oracle_comparison")
_OF_A_LOW_LEVEL = (
    *(*_LATENCY, "async_hl", "async_hl_call_scale"),  # The low-level oracle asks for each command when it needs it.
    *("control_mode", "action_horizon", "obs_transform", "center_crop_ratio"),
)
_OF_A_POLICY = [
    name
    for name, declared in RunConfig.declared().items()
    if declared.topic in (Topic.POLICY, Topic.SERVER) and name not in ("policy_seed", "seed_stride", "policy_timeout_s")
]
_REPORTING = [*ComparisonOptions.declared(), "save_first_batch_data", "save_diagnostic_plots", "wandb", "wandb_project"]
_PROBED_EPISODES = 3


def arms_of(config: RunConfig, high: str) -> dict[str, RunConfig | str]:
    """The options of each arm that differs from `config`, or else the name of the earlier arm that it equals."""
    low_is_oracle = config.ll_oracle or config.policy == ORACLE
    base = replace(config, **_defaults(*_REPORTING))
    with_high = replace(base, **_defaults(*_OF_A_HIGH_LEVEL), high_level=ORACLE)
    with_low = _over_oracle(replace(base, high_level=high))
    with_both = _over_oracle(with_high)
    if low_is_oracle and high == ORACLE:
        return dict.fromkeys((BOTH_ORACLES, HIGH_ORACLE, LOW_ORACLE), AS_IS)
    if low_is_oracle:
        return {BOTH_ORACLES: with_both, HIGH_ORACLE: BOTH_ORACLES, LOW_ORACLE: AS_IS}
    return {
        BOTH_ORACLES: with_both,
        HIGH_ORACLE: AS_IS if high == ORACLE and not is_delayed(config) else replace(with_high, go_home=False),
        LOW_ORACLE: BOTH_ORACLES if high == ORACLE else with_low,
    }


def _over_oracle(config: RunConfig) -> RunConfig:
    """The policy is kept, and its server started, only if it holds the high level."""
    changes: dict[str, Any] = _defaults(*_OF_A_LOW_LEVEL) | {"ll_oracle": True}
    if config.high_level != SERVER:
        changes |= _defaults(*_OF_A_POLICY) | {"policy": ORACLE}
    return replace(config, **changes)


def _defaults(*names: str) -> dict[str, Any]:
    defaults = RunConfig()
    return {name: getattr(defaults, name) for name in names}


def find_high_level(plan: Plan, begun: RunResult | None) -> str:
    """The value of `--high-level` that the policy runs with. A flat policy is refused."""
    if not plan.task.has_levels:
        raise InputError(
            "diagnose needs a high-level and a low-level oracle, and this task has none. "
            "The report of `robotrial run` shows at which stage its trials fail."
        )
    high = plan.config.high_level or (ORACLE if plan.config.policy == ORACLE else None)
    if high is None:
        high = _shown_by(begun) if begun and begun.success.n else _probe(plan)
    if high == NONE:
        raise InputError(
            "This policy is flat: no high level gives it commands, so there is no level to replace. "
            "If it takes commands, name a --high-level. If not, the report of `robotrial run` shows how it fails."
        )
    return high


def _probe(plan: Plan) -> str:
    """Only a loaded policy says which levels it has, so it is run for one step."""
    logger.info("Running one step to see which levels the policy has. --high-level spares this.")
    with tempfile.TemporaryDirectory() as folder:
        result = run(
            replace(plan.config, **_defaults(*_REPORTING, "num_episodes", "per_object", "expert_timeout_scale")),
            episode_indices=plan.episode_indices[:_PROBED_EPISODES],
            policy_seed=plan.config.policy_seed[:1],
            episode_length_s=1 / plan.task.control_hz,
            num_workers=1,
            videos="none",
            output_dir=Path(folder),
        )
        if not result.success.n:
            raise RobotrialError(f"The first trials all ended in an error. {next(iter(result.errors))}")
        return _shown_by(result)


def _shown_by(result: RunResult) -> str:
    record = next(record for record in result.records() if record["success"] is not None)
    return SERVER if "hl_answers" in record else ORACLE if "hl_calls" in record else NONE
