"""Holds robotrial to a plain loop, on generated environments and policies under random layouts.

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
    loops: int = 1000
    """Cases for the loop alone, in this process."""
    runs: int = 150
    """Cases for whole runs, with workers, servers, restarts and resumes."""
    first_seed: int = 0
    """Each case has the next seed, so that one that differs can be played again alone."""


def count_differences(name: str, check: Callable[[int], Counter[str]], seeds: range) -> int:
    seen: Counter[str] = Counter()
    differences = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                seen += check(seed)
            except Exception:
                differences += 1
                print(f"{name}, seed {seed}:\n{traceback.format_exc()}", flush=True)
    counts = ", ".join(f"{kind} {count}" for kind, count in sorted(seen.items()))
    print(f"{name}: {differences} of {len(seeds)} cases differ. {counts}", flush=True)
    return differences


def main(arguments: Arguments) -> int:
    logging.disable()  # The faults are meant.
    first = arguments.first_seed
    differences = count_differences("Loops", check_loop, range(first, first + arguments.loops))
    differences += count_differences("Runs", check_run, range(first, first + arguments.runs))
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(tyro.cli(Arguments)))
