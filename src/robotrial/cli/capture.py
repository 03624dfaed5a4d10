"""`robotrial capture`: keep the states of a run's failed trials as an episode set."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse
from robotrial.core.recovery import Skipped

_MAX_TRIALS_LISTED = 10


@dataclass(frozen=True)
class Arguments:
    """Keep one state of each failed trial of a run as an episode set, for `run --episode-set` and `recover`."""

    run: Annotated[Path, tyro.conf.Positional]
    """The run's folder, or that of its diagnosis."""
    output_dir: Path
    """The new set's folder."""
    at: str = "last"
    """Which state: last, drop, topple, collision, the number of a step, or lost, as diagnose has found it."""
    successes: bool = False
    """Also capture the trials that succeeded."""
    reasons: tuple[str, ...] | None = None
    """Capture only the trials with these causes, as in dropped,never_grasped. timeout is all failures. Unset: all."""
    max_states: int | None = None
    """Keep only the first N states."""


def main(arguments: Sequence[str]) -> int:
    """Write the episode set, and say what it holds and what was left out."""
    parsed = parse("capture", Arguments, arguments)
    result = robotrial.capture(**vars(parsed))

    reasons = ", ".join(f"{count} {reason}" for reason, count in result.reasons.items())
    print(f"States in {result.folder}: {result.num_states} ({reasons}).")
    _print_skipped(result.skipped)
    if result.unfinished:
        print(f"The run is not finished. Trials that have not ended: {result.unfinished}.")

    folder = shlex.quote(str(result.folder))
    print(f"Evaluate a policy on them with: robotrial run --episode-set {folder} --policy ...")
    return 0


def _print_skipped(skipped: Sequence[Skipped]) -> None:
    """Print one line for each reason, with the first of its trials."""
    by_reason = defaultdict(list)
    for trial in skipped:
        by_reason[trial.reason].append(f"episode {trial.episode_index} seed {trial.policy_seed}")

    for reason, trials in by_reason.items():
        listed = ", ".join(trials[:_MAX_TRIALS_LISTED])
        if len(trials) > _MAX_TRIALS_LISTED:
            listed += ", and more in the set's file"
        print(f"Skipped {len(trials)} that {reason}: {listed}.")
