"""Printing the paired test of two runs of the same trials."""

from collections.abc import Sequence
from pathlib import Path

import robotrial


def print_difference(folders: Sequence[Path], first: str, second: str) -> None:
    """Print the success rate of the second run minus that of the first, and the trials on which they disagree."""
    (pair,) = robotrial.compare(folders, force=True).pairs  # Their protocols differ in what is being tested.
    effect = pair.success
    low, high = effect.ci95
    interval = f"95% interval {100 * low:+.1f} to {100 * high:+.1f}, p = {effect.p_value:.2g} ({effect.test})"
    print(f"{second} minus {first}: {100 * effect.difference:+.1f} points, {interval}")

    only_second = sum(flip.rate_b > flip.rate_a for flip in pair.flipped)
    only_first = len(pair.flipped) - only_second
    sides = f"{only_first} succeed only under {first}, and {only_second} only under {second}"
    print(f"{len(pair.flipped)} of {effect.n_scenes} pairs are discordant: {sides}.", flush=True)
