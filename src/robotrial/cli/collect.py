"""The flags of `robotrial collect`, which saves sampled scenes as a replay set."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig


@dataclass(frozen=True)
class Arguments:
    """Run a policy on sampled RoboCasa or robosuite scenes, and keep their starts as a replay set."""

    objects: tuple[str, ...] = ()
    """RoboCasa objects, as donut/donut_5,jar. Each gets --per-object episodes."""
    config: Path | None = None
    """A TOML file of the options of `robotrial run`. Flags override it."""


def main(arguments: Sequence[str]) -> int:
    """Collect a replay set, say how to replay it, and return the run's exit status."""
    parsed, config = parse_run("collect", Arguments, arguments, RunConfig())

    from robotrial.workflows.collect import collect

    result = collect(config, objects=parsed.objects, progress=True)
    folder = result.folder / "episodes"
    if folder.is_dir():
        print(f"Replay the set with: robotrial run --replay-state-root {shlex.quote(str(folder))} --policy ...")
    return result.exit_status
