"""Searching a trial whose chance of success at each step is given, without a world."""

import numpy as np

from robotrial.comparison.moments.search import Search
from robotrial.results.branches import BranchOutcome, Origin


def searched(chances, rng):
    """The moment that the search finds in a trial which is won from step t with the probability `chances[t]`."""
    steps = len(chances)
    record = {"episode_len": steps, "step_dt_s": 0.04}
    replay = {"chunk_lengths": [[1, steps]], "is_memoryless": True, "stage_steps": {}, "gripper_steps": []}

    def play(spec):
        if spec.seed == 0:
            return BranchOutcome(0, False, is_identical=True, record=replay)
        return BranchOutcome(0, bool(rng.random() < chances[spec.step]))

    search = Search(Origin(0, 0, 0, ""), record)
    rounds = search.locate(noise_level=0.0)
    try:
        specs = next(rounds)
        while True:
            specs = rounds.send([play(spec) for spec in specs])
    except StopIteration:
        return search.moment()


def collapsing(steps, fatal_step, before, after=0.0, early=None):
    """Chances that fall from `before` to `after` with the fatal step. The first half of those before it are `early`."""
    chances = np.where(np.arange(steps) < fatal_step, before, after)
    if early is not None:
        chances[: fatal_step // 2] = early
    return chances


def holds(lost_between, fatal_step, widest=6):
    """Whether a bracket holds the fatal step, and is narrow."""
    if lost_between is None:
        return False
    first, last = lost_between
    return first < fatal_step <= last and last - first <= widest
