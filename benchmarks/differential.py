"""Compares robotrial with a plain loop, on generated environments and policies, with random workers and slots.

python benchmarks/differential.py [--loops N] [--runs N] [--first-seed N]
"""

import contextlib
import logging
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tyro

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.differential.checks import check_loop, check_run


@dataclass(frozen=True)
class Arguments:
    """Compare robotrial with a plain loop on generated cases."""

    loops: int = 1000
    """Cases for the loop alone, in this process."""
    runs: int = 150
    """Cases for whole runs, with workers, servers, restarts and resumes."""
    first_seed: int = 0
    """Each case has the next seed, so that one that differs can be played again alone."""


def count_differences(label: str, check: Callable[[int], Counter[str]], seeds: range) -> int:
    """Check the case of each seed in a temporary folder, print the totals, and return how many cases differ.

    Args:
        label: What the printed lines call these cases.
        check: Raises if a seed's case differs from the plain loop. Otherwise it counts what the case has exercised.
        seeds: One seed for each case.
    """
    exercised: Counter[str] = Counter()
    differences = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                exercised += check(seed)
            except Exception:
                differences += 1
                print(f"{label}, seed {seed}:\n{traceback.format_exc()}", flush=True)

    counts = ", ".join(f"{kind} {count}" for kind, count in sorted(exercised.items()))
    print(f"{label}: {differences} of {len(seeds)} cases differ. {counts}", flush=True)
    return differences


def main(arguments: Arguments) -> int:
    """Check the loop alone and then whole runs. Return the exit status, which is 1 if any case differs."""
    logging.disable()  # The faults are meant.
    first = arguments.first_seed
    differences = count_differences("Loops", check_loop, range(first, first + arguments.loops))
    differences += count_differences("Runs", check_run, range(first, first + arguments.runs))
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(tyro.cli(Arguments)))
