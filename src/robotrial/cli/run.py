"""The command `robotrial run`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig


@dataclass(frozen=True)
class Arguments:
    """Evaluate a policy."""

    config: Path | None = None
    """A TOML file of these options, as in num-episodes = 20, or the name of a shipped one. Flags override it."""
    dry_run: bool = False
    """Check the input, print the plan as JSON and stop."""


def main(arguments: Sequence[str], command: str = "run", base: RunConfig | None = None) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    parsed, config = parse_run(command, Arguments, arguments, base or RunConfig())
    if parsed.dry_run:
        _print_plan(config)
        return 0
    return robotrial.run(config, progress=True).exit_status


def _print_plan(config: RunConfig) -> None:
    from robotrial.helpers.hashing import digest
    from robotrial.runner.folder import check_folder
    from robotrial.runner.plan import make_plan
    from robotrial.runner.pool import choose_size
    from robotrial.workflows.baseline import load_baseline

    check_folder(config.output_dir)
    plan = make_plan(config)
    load_baseline(plan)
    workers, num_envs = choose_size(plan.config, plan.num_trials)
    summary = {"name": plan.name, "trials": plan.num_trials, "workers": workers, "envs_per_worker": num_envs}
    summary |= {"protocol": plan.protocol, "protocol_sha256": digest(plan.protocol), "notes": plan.notes}
    print(json.dumps(summary | {"config": plan.config.to_json()}, indent=2))
