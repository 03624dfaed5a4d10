"""`robotrial capture`."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse

_SHOWN = 10


@dataclass(frozen=True)
class Arguments:
    """Keep one state of each failed trial of a run as an episode set, for `run --episode-set` and `recover`."""

    run: Annotated[Path, tyro.conf.Positional]
    """The run's folder."""
    output_dir: Path
    """The new set's folder."""
    at: str = "last"
    """Which state: last, drop, collision, or the number of a step. Trials that lack it are skipped."""
    successes: bool = False
    """Also capture the trials that succeeded."""
    max_states: int | None = None
    """Keep only the first N states."""


def main(arguments: Sequence[str]) -> int:
    result = robotrial.capture(**vars(parse("capture", Arguments, arguments)))
    reasons = ", ".join(f"{count} {reason}" for reason, count in result.reasons.items())
    print(f"States in {result.folder}: {result.num_states} ({reasons}).")
    skipped = defaultdict(list)
    for item in result.skipped:
        skipped[item.reason].append(f"episode {item.episode_index} seed {item.policy_seed}")
    for reason, trials in skipped.items():
        rest = ", and more in the set's file" if len(trials) > _SHOWN else ""
        print(f"Skipped {len(trials)} that {reason}: {', '.join(trials[:_SHOWN])}{rest}.")
    if result.unfinished:
        print(f"The run is not finished. Trials that have not ended: {result.unfinished}.")
    print(f"Evaluate a policy on them with: robotrial run --episode-set {shlex.quote(str(result.folder))} --policy ...")
    return 0
