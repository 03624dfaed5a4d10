"""How many trials the search of `robotrial stress` needs to find a planted region, beside uniform sampling.

The scenes are those of stack2, with their real factors and a drawn level of an axis. Outcomes are drawn, not played.
A method has found the region if the one that it states overlaps the planted one by at least 0.7, as intersection over
union, on scenes that it has not seen. Both methods fit their region in the same way. A method needs the trials with
which it finds the region in 80% of the repeats.

Run it as: python benchmarks/search.py [--repeats 50] [--workers 1] [--shapes corner disc] [--random-repeats 400]
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product

import numpy as np
from scipy.stats import rankdata

from robotrial.comparison.regions.confirming import Side, choose_fresh, confirm, confirming_trials
from robotrial.comparison.regions.rounds import Rounds, round_sizes
from robotrial.comparison.regions.scenes import Scenes
from robotrial.core.factors import Factor
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.starts import describe_start

SHARE = 0.05
OVERLAPS = (0.5, 0.7)
"""The last is the criterion. The first shows how much the result depends on it."""
SHARE_OF_REPEATS = 0.8
MOST_TRIALS = 2000
POOL_SIZE = 5000
FAILURE_RATES = ((1.0, 0.0), (0.9, 0.1))
"""Inside the region and outside."""
RANDOM_RATE = 0.3
RANDOM_BUDGET = 100
"""These two are of the policy that fails at random."""
LEVEL = Factor("camera", "the level of camera is", "m")

Columns = dict[str, np.ndarray]


def rank(values: np.ndarray) -> np.ndarray:
    """Each value's quantile."""
    return rankdata(values) / len(values)


def off_centre(values: np.ndarray, centre: float) -> np.ndarray:
    """How far each value's quantile is from `centre`."""
    return np.abs(rank(values) - centre)


SHAPES: dict[str, Callable[[Columns], np.ndarray]] = {
    "half-space": lambda c: c["target_y"],
    "band": lambda c: -off_centre(c["target_x"], 0.37),
    "corner": lambda c: np.minimum(rank(c["target_x"]), rank(c["target_y"])),
    "start-and-level": lambda c: np.minimum(rank(-c["target_y"]), rank(c["camera"])),
    "inner-box": lambda c: -np.maximum(off_centre(c["target_x"], 0.41), off_centre(c["target_y"], 0.67)),
    "disc": lambda c: -np.hypot(c["target_x"] - 0.58, c["target_y"] + 0.08),
    "three-conditions": lambda c: np.min([rank(c["destination_y"]), rank(-c["edge"]), rank(c["target_skew"])], axis=0),
}
"""A score of each scene. The planted region is the scenes with the highest."""


@cache
def sample_scenes() -> tuple[Scenes, Scenes]:
    """The scenes to search, and as many others on which a region is judged."""
    source = ProblemSource("stack2")
    levels = np.random.default_rng(0).uniform(0, 0.1, 2 * POOL_SIZE)
    rows = [{**describe_start(source.load(index), Predicates()), LEVEL: level} for index, level in enumerate(levels)]
    return Scenes(rows[:POOL_SIZE]), Scenes(rows[POOL_SIZE:])


def plant(shape: str) -> list[np.ndarray]:
    """Which of the scenes to search lie in the region, and which of the others."""
    pool, unseen = sample_scenes()
    columns = {factor.name: np.append(column, unseen.columns[factor]) for factor, column in pool.columns.items()}
    scores = SHAPES[shape](columns)
    return np.split(scores > np.quantile(scores, 1 - SHARE), 2)


def trials_needed(case: tuple[str, tuple[float, float], bool], repeats: int, first_seed: int) -> list[int | None]:
    """For each of the `OVERLAPS`, the trials after which enough repeats reach it. `None` if `MOST_TRIALS` do not."""
    shape, rates, is_adaptive = case
    pool, _ = sample_scenes()
    in_pool, in_unseen = plant(shape)
    rng = np.random.default_rng(first_seed)
    outcomes = rng.random((repeats, POOL_SIZE)) < np.where(in_pool, *rates)
    uniform_orders = [rng.permutation(POOL_SIZE) for _ in range(repeats)]
    searches = [Rounds(pool, first_seed + repeat) for repeat in range(repeats)]

    needed: list[int | None] = []
    played = 0
    for size in round_sizes(MOST_TRIALS):
        for search, failed, order in zip(searches, outcomes, uniform_orders, strict=True):
            places = search.choose(size) if is_adaptive else order[played : played + size]
            search.record(places, failed[places].astype(float))
        played += size

        while enough_reach(OVERLAPS[len(needed)], searches, in_unseen):
            needed.append(played)
            if len(needed) == len(OVERLAPS):
                return needed
    return needed + [None] * (len(OVERLAPS) - len(needed))


def enough_reach(least_overlap: float, searches: list[Rounds], in_unseen: np.ndarray) -> bool:
    """Whether enough of the repeats state a region with this overlap. None is fitted once too many have missed it."""
    _, unseen = sample_scenes()
    misses = 0
    for search in searches:
        region = search.posterior.best_region()
        stated = np.zeros_like(in_unseen) if region is None else unseen.within(region)
        misses += (stated & in_unseen).sum() / (stated | in_unseen).sum() < least_overlap
        if len(searches) - misses < SHARE_OF_REPEATS * len(searches):
            return False
    return True


def is_false_alarm(seed: int) -> bool:
    """Whether a whole search confirms a region for a policy that fails at random."""
    pool, unseen = sample_scenes()
    rng = np.random.default_rng(seed)
    confirming = confirming_trials(RANDOM_BUDGET)
    search = Rounds(pool, seed)
    for size in round_sizes(RANDOM_BUDGET - confirming):
        search.record(search.choose(size), (rng.random(size) < RANDOM_RATE).astype(float))

    region = search.posterior.best_region()
    if region is None:
        return False
    is_inside = unseen.within(region)
    sides = [
        Side((rng.random(len(places)) < RANDOM_RATE).astype(float)) for places in choose_fresh(is_inside, confirming)
    ]
    return confirm(region, is_inside.mean(), *sides).is_confirmed


def compare(adaptive: int | None, uniform: int | None) -> str:
    """The trials of both methods, and their ratio."""
    if adaptive is None:
        return f"over {MOST_TRIALS} against {uniform or 'as many'}"
    if uniform is None:
        return f"{adaptive} against over {MOST_TRIALS} (under {adaptive / MOST_TRIALS:.2f})"
    return f"{adaptive} against {uniform} ({adaptive / uniform:.2f})"


def main() -> None:
    """Print a line for each shape and each pair of failure rates, and then the false alarms."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--random-repeats", type=int, default=400)
    arguments = parser.parse_args()

    cases = list(product(arguments.shapes, FAILURE_RATES, (True, False)))
    measure = partial(trials_needed, repeats=arguments.repeats, first_seed=arguments.seed)
    with ProcessPoolExecutor(arguments.workers) as workers:
        results = workers.map(measure, cases)
        for shape, (inside, outside), _ in cases[::2]:
            pairs = zip(OVERLAPS, next(results), next(results), strict=True)
            words = "; ".join(f"overlap {least}: {compare(adaptive, uniform)}" for least, adaptive, uniform in pairs)
            print(f"{shape}, failing {inside:.0%} inside and {outside:.0%} outside. {words}", flush=True)

        alarms = list(workers.map(is_false_alarm, range(arguments.seed, arguments.seed + arguments.random_repeats)))
        print(f"A policy that fails at random got a region in {sum(alarms)} of {len(alarms)} searches.")


if __name__ == "__main__":
    main()
