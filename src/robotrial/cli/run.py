"""The command `robotrial run`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig
from robotrial.runner.process import started_fork_server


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
        from robotrial.workflows.run import describe_plan  # --help does without it.

        print(json.dumps(describe_plan(config), indent=2))
        return 0

    with started_fork_server(config) as fork_server:
        from robotrial.workflows.run import plan_and_execute  # Both processes import at the same time.

        return plan_and_execute(config, fork_server, progress=True).exit_status
