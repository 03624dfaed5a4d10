"""Timing the policy, and saying what that means for the length of the planned run."""

import math
import time
from dataclasses import dataclass

import numpy as np

from robotrial.core.rules import Rules
from robotrial.helpers.errors import InputError, PolicyCallError
from robotrial.runner.plan import Plan
from robotrial.workflows.check_policy.bench import Bench, OutOfTimeError
from robotrial.workflows.check_policy.findings import Finding
from robotrial.workflows.check_policy.rehearsal import Rehearsal

_NIGHT_S = 12 * 3600
_TIMED_CALLS = 2
"""The faster counts, as the first call with a new size may compile kernels."""


@dataclass(frozen=True)
class Layout:
    """How the planned run would spread its trials."""

    num_workers: int
    num_envs: int
    num_models: int
    """How many copies of the policy would work at the same time."""


def check_latency(plan: Plan, layout: Layout, rehearsal: Rehearsal, bench: Bench | None) -> Finding:
    """Time a round of the run's size, or scale up the rehearsal's rounds if that cannot be done."""
    rounds = rehearsal.policy_seconds[1:] or rehearsal.policy_seconds
    per_env_s = float(np.median([seconds / size for seconds, size in rounds]))
    round_s = per_env_s * layout.num_envs
    verb = "should take up to"

    has_full_batches = rehearsal.world.num_envs == layout.num_envs
    if has_full_batches:
        verb = "takes"
    elif bench is not None and bench.model.is_batched:
        try:
            timed_s = _time_batch(bench, layout.num_envs, round_s)
        except (InputError, PolicyCallError) as error:
            return Finding("fault", f"A batch of {layout.num_envs} failed. {error} Lower --num-envs.")
        if timed_s is not None:
            round_s = timed_s
            verb = "takes"

    steps = plan.num_trials * _mean_step_limit(plan)
    steps_per_call = max(1.0, float(np.mean([len(played.actions) for played in rehearsal.played])))
    policy_s = math.ceil(steps / steps_per_call / layout.num_envs) * round_s / layout.num_models
    world_s = steps * rehearsal.world_seconds / max(1, rehearsal.timed_steps) / layout.num_workers

    text = (
        f"A round for a batch of {layout.num_envs} {verb} {_duration(round_s)}. If all {plan.num_trials} trials last "
        f"to their time limit, the policy needs about {_duration(policy_s)}"
    )
    text += f", and the world {_duration(world_s)}." if rehearsal.timed_steps else "."
    if policy_s + world_s > _NIGHT_S:
        return Finding("warning", f"{text} Use a GPU, a longer --action-horizon, more servers or fewer episodes.")
    return Finding("passed", text)


def _time_batch(bench: Bench, size: int, expected_s: float) -> float | None:
    """How many seconds a call with so many rows takes, or `None` if there is no time to try."""
    timings: list[float] = []
    for _ in range(_TIMED_CALLS):
        start = time.monotonic()
        if start + min([expected_s, *timings]) > bench.deadline:
            break
        try:
            bench.prober.start(bench.first, copies=size)
        except OutOfTimeError:
            break
        timings.append(time.monotonic() - start)
    return min(timings, default=None)


def _mean_step_limit(plan: Plan) -> float:
    rules = Rules.of(plan.config, plan.task.control_hz)
    return float(np.mean([rules.step_limit(episode) for episode in plan.first_episodes.values()]))


def _duration(seconds: float) -> str:
    for unit, unit_s in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= unit_s:
            return f"{seconds / unit_s:.1f} {unit}"
    return f"{seconds * 1000:.3g} ms"
