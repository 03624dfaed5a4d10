"""`robotrial generate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import configured, parse
from robotrial.config import RunConfig

_SHOWN_REASONS = 5


@dataclass(frozen=True)
class Arguments:
    """Write the oracle's successful demonstrations as a LeRobot dataset in --output-dir. Repeat the command to go on.

    It takes the options of `robotrial run`. --image-size is the size of the videos.
    """

    run: Annotated[RunConfig, tyro.conf.arg(name="")]
    config: Path | None = None
    """A TOML file of these options. Flags override it."""
    cameras: bool = True
    """Draw the camera videos. `robotrial render` can add them later."""


def main(arguments: Sequence[str]) -> int:
    parsed = parse("generate", Arguments, arguments, Arguments(configured(arguments, RunConfig())))
    made = robotrial.generate(parsed.run, cameras=parsed.cameras, progress=True)

    from robotrial.results.causes import failure_cause

    print(f"Demonstrations: {made.num_episodes}, with {made.num_frames} frames. Scenes dropped: {len(made.dropped)}.")
    reasons = Counter(record["error"] or failure_cause(record) for record in made.dropped)
    for reason, count in reasons.most_common(_SHOWN_REASONS):
        print(f"  {count} x {reason}")
    print(f"Dataset: {made.folder}" if made.num_episodes else "No dataset was written.")
    return made.exit_status
