"""The command `robotrial stress`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig


@dataclass(frozen=True)
class Arguments:
    """Find the variations that break a policy, and how much of each it takes. Repeat it to go on, or to add axes."""

    checkpoints: Annotated[list[str], tyro.conf.Positional] = field(default_factory=list)
    """Two policies to compare. Each takes the place of {checkpoint} in --serve, or else is a value of --policy."""
    axes: str | None = None
    """The axes, each with its own levels or with yours, as in light,camera=0.02,0.05,prompt=FILE. Unset: all."""
    refine: int = 4
    """The most levels that each axis adds around its breaking point."""
    search: int | None = None
    """Then spend this many trials on a search for the region of starts and variations where the policy fails most."""
    config: Path | None = None
    """A TOML file of the options of `robotrial run`. Flags override it."""
    retry_errors: bool = False
    """Also run the trials again that ended in an error."""
    dry_run: bool = False
    """Check the input, print the plan as JSON and stop."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    parsed, config = parse_run("stress", Arguments, arguments, RunConfig(save_lerobot=False))
    if parsed.dry_run:
        from robotrial.workflows.stress.planning import plan_stress  # --help does without it.

        plan = plan_stress(config, parsed.checkpoints, parsed.axes, parsed.refine, parsed.search)
        print(json.dumps(plan.describe(), indent=2))
        return 0

    result = robotrial.stress(
        config,
        checkpoints=parsed.checkpoints,
        axes=parsed.axes,
        refine=parsed.refine,
        search=parsed.search,
        retry_errors=parsed.retry_errors,
        progress=True,
        save_lerobot=config.save_lerobot,
    )
    return result.exit_status
