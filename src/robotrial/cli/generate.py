"""The command `robotrial generate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig

_SHOWN_REASONS = 5


@dataclass(frozen=True)
class Arguments:
    """Write the oracle's successful demonstrations as a LeRobot dataset in --output-dir. Repeat the command to go on.

    It takes the options of `robotrial run`. --image-size is the size of the videos.
    """

    config: Path | None = None
    """A TOML file of these options. Flags override it."""
    cameras: bool = True
    """Draw the camera videos. `robotrial render` can add them later."""
    encode_prompt: bool = False
    """Write the prompt as numbers in observation.environment_state, which tells a policy such as ACT the goal."""
    lean: bool = False
    """Write only the columns that lerobot's policies read. It loads them faster, but no run can start from them."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    parsed, config = parse_run("generate", Arguments, arguments, RunConfig())
    demonstrations = robotrial.generate(
        config, cameras=parsed.cameras, encode_prompt=parsed.encode_prompt, lean=parsed.lean, progress=True
    )

    from robotrial.results.causes import failure_cause

    print(
        f"Demonstrations: {demonstrations.num_episodes}, with {demonstrations.num_frames} frames. "
        f"Scenes dropped: {len(demonstrations.dropped)}."
    )
    reasons = Counter(record["error"] or failure_cause(record) for record in demonstrations.dropped)
    for reason, count in reasons.most_common(_SHOWN_REASONS):
        print(f"  {count} x {reason}")
    if demonstrations.num_episodes:
        print(f"Dataset: {demonstrations.folder}")
    else:
        print("No dataset was written.")
    return demonstrations.exit_status
