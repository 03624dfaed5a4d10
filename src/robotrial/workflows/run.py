"""Starting a run, or describing the run that would be started."""

import logging
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from robotrial.core.capabilities import DrawsVideos
from robotrial.core.policy import BasePolicy
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.results.store import Header
from robotrial.results.summary import RunResult
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import check_folder, new_store
from robotrial.runner.fork_server import ForkServer
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.pool import choose_size
from robotrial.runner.process import started_fork_server
from robotrial.runner.servers import check_memory, serving_policy_object
from robotrial.runner.stopwatch import Stopwatch
from robotrial.version import __version__
from robotrial.workflows.baseline import conclude, load_baseline
from robotrial.workflows.execution import execute

logger = logging.getLogger(__name__)


def run(
    config: RunConfig | None = None, /, *, progress: bool = False, candidates: int = 1, **options: Any
) -> RunResult:
    """Evaluate a policy, as `robotrial run` does.

    Args:
        config: The options to start from. Unset: the defaults.
        progress: Show the progress bar and the closing table.
        candidates: How many runs share the baseline. `stop_when_decided` tests each at 5% divided by this.
        options: Fields of `RunConfig`. A class or function may stand for its name, as in `metric=[height]`.
            `policy` may also be an instance of `BasePolicy`, which is served from this process.

    Raises:
        InputError: For bad input.
        RobotrialError: If the run cannot go on. Its files are written, and `resume` finishes it.

    Example:
        result = robotrial.run(problem="stack3", num_episodes=20, policy="oracle")
        print(result.success)
    """
    policy = options.get("policy")
    policy_name = type(policy).__name__ if isinstance(policy, BasePolicy) else None
    with serving_policy_object(options) as options:
        config = (config or RunConfig()).updated(options).overriding(options)
        with started_fork_server(config) as fork_server:
            return plan_and_execute(config, fork_server, progress, candidates, policy_name)


def plan_and_execute(
    config: RunConfig,
    fork_server: ForkServer | None,
    progress: bool,
    candidates: int = 1,
    policy_name: str | None = None,
) -> RunResult:
    """Carry out `run`, for a caller that has started the fork server.

    Args:
        config: The run's options.
        fork_server: What `started_fork_server` has yielded for them.
        progress: As for `run`.
        candidates: As for `run`.
        policy_name: What the policy is called in the run's name. Unset: as in the options.
    """
    stopwatch = Stopwatch()
    check_folder(config.output_dir)
    plan = make_plan(config)
    baseline = load_baseline(plan)
    num_workers, _ = choose_size(plan.config, plan.num_trials)
    check_memory(plan.config, num_workers)
    for warning in plan.warnings:
        logger.warning("%s", warning)

    name = plan.name if policy_name is None else plan.name_with(policy_name)
    with new_store(config.output_dir, name) as store:
        store.begin(new_header(plan, name, store.folder, candidates))
        result = execute(plan, store, baseline, stopwatch, progress=progress, resumed=False, fork_server=fork_server)
    return conclude(result, progress)


def describe_plan(config: RunConfig) -> dict[str, Any]:
    """Check a run's input without starting it, as `robotrial run --dry-run` does.

    Returns:
        The run's name, size, protocol, notes and options, as JSON values.

    Raises:
        InputError: For bad input.
    """
    check_folder(config.output_dir)
    plan = make_plan(config)
    load_baseline(plan)  # It refuses a baseline that the run could not be compared with.
    num_workers, num_envs = choose_size(plan.config, plan.num_trials, tasks=plan.tasks)
    return {
        "name": plan.name,
        "trials": plan.num_trials,
        "workers": num_workers,
        "envs_per_worker": num_envs,
        "protocol": plan.protocol,
        "protocol_sha256": digest(plan.protocol),
        "notes": plan.notes,
        "config": plan.config.to_json(),
    }


def new_header(plan: Plan, name: str, folder: Path, candidates: int = 1) -> Header:
    """The header of a run that begins now, in this folder."""
    views = []
    if isinstance(plan.task, DrawsVideos):
        views = list(plan.task.views)

    return Header(
        name=name,
        args=replace(plan.config, output_dir=folder).to_json(),
        protocol=strict(plan.protocol),
        episode_indices=plan.episode_indices,
        provenance=strict(plan.source.provenance()),
        working_directory=str(Path.cwd()),
        robotrial_version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        machine=machine.describe(),
        views=views,
        notes=plan.notes,
        candidates=candidates,
    )
