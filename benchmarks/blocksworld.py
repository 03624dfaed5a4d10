"""How many random blocksworld problems the oracle solves, and how tall a tower it builds and takes apart.

python benchmarks/blocksworld.py [--problems N] [--blocks LOW HIGH] [--partial] [--seed N] [--write FOLDER]
python benchmarks/blocksworld.py --limits [EDGE_CM ...] [--problems N] [--beyond N]
"""

import argparse
import math
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import oracle

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import reach, workcell
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS
from robotrial.worlds.blocks.episodes.sampling import ProblemSource
from robotrial.worlds.blocks.task import BlocksTask
from robotrial.worlds.blocks.time_limit import fitting_time_limit

Towers = Sequence[Sequence[str]]
"""Blocks by name, each tower from the bottom up."""

EDGES_CM = (1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7.4)
_SPREAD_TOWER = 6


def random_towers(names: Sequence[str], rng: np.random.Generator) -> Towers:
    """One of the states of these blocks, each as likely as any other."""
    count = len(names)
    tower_counts = np.arange(1, count + 1)
    # The states with k towers are the orders of the blocks, cut in k - 1 places, with the towers in any order.
    weights = np.array([math.comb(count - 1, k - 1) / math.factorial(k) for k in tower_counts])
    tower_count = rng.choice(tower_counts, p=weights / weights.sum())
    cuts = np.sort(rng.choice(np.arange(1, count), tower_count - 1, replace=False))
    return [tower.tolist() for tower in np.split(rng.permutation(names), cuts)]


def facts_of(towers: Towers, partial: bool = False) -> set[str]:
    """The facts that describe a state. A `partial` description says only which block is on which."""
    facts = set()
    for tower in towers:
        facts.update(f"(on {upper} {lower})" for lower, upper in pairwise(tower))
        if not partial:
            facts.update([f"(on-table {tower[0]})", f"(clear {tower[-1]})"])
    return facts


def problem_text(names: Sequence[str], init: set[str], goal: set[str]) -> str:
    """A problem in the words of the usual generator."""
    return (
        f"(define (problem random) (:domain blocksworld-4ops)\n(:objects {' '.join(names)})\n"
        f"(:init (arm-empty) {' '.join(sorted(init))})\n(:goal (and {' '.join(sorted(goal))})))\n"
    )


def random_problem(count: int, rng: np.random.Generator, partial: bool = False) -> str:
    """A problem whose start and goal are drawn uniformly from the states of its blocks. It is not solved already."""
    names = _names(count)
    while True:
        init = facts_of(random_towers(names, rng))
        goal = facts_of(random_towers(names, rng), partial)
        if not goal <= init:
            return problem_text(names, init, goal)


def tower_problems(count: int, edge: float) -> dict[str, str]:
    """The problems of building one tower, of taking it apart, and of turning it upside down."""
    names = _names(count)
    apart = facts_of([[name] for name in names])
    tower = facts_of([names])
    upside_down = facts_of([names[::-1]])
    size = f";block_size_range = [{edge}, {edge}]\n"
    return {
        "Built": size + problem_text(names, apart, tower),
        "Taken apart": size + problem_text(names, tower, apart),
        "Reversed": size + problem_text(names, tower, upside_down),
    }


def spreading_problem(count: int, edge: float) -> str:
    """The problem of putting each block of some towers on the table by itself."""
    names = _names(count)
    towers = [names[first : first + _SPREAD_TOWER] for first in range(0, count, _SPREAD_TOWER)]
    apart = facts_of([[name] for name in names])
    return f";block_size_range = [{edge}, {edge}]\n" + problem_text(names, facts_of(towers), apart)


def play(texts: Sequence[str], seed: int) -> list[dict[str, Any]]:
    """The oracle's records on one scene of each problem. A success must come within the problem's default limit."""
    episodes = []
    limits_s = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.pddl")
        for index, text in enumerate(texts):
            path.write_text(text)
            episodes.append(ProblemSource(str(path), seed).load(index))
            limits_s.append(fitting_time_limit(str(path)))

    records = [dict(trial.record) for trial in oracle.play(episodes, time_limit_s=max(limits_s))]
    for record, limit_s in zip(records, limits_s, strict=True):
        record["success"] = record["success"] and _seconds(record) <= limit_s
    return records


def random_problems(args: argparse.Namespace) -> Iterator[str]:
    """The problems that the command line asks for. Their numbers of blocks take turns."""
    low, high = args.blocks
    for index in range(args.problems or 100):
        count = low + index % (high - low + 1)
        yield random_problem(count, np.random.default_rng([args.seed, index]), args.partial)


def print_success(texts: Sequence[str], seed: int) -> None:
    """Print how many of the problems are solved and how fast, and why the others are not."""
    records = play(texts, seed)
    durations_s = [_seconds(record) for record in records if record["success"]]
    print(f"Solved: {len(durations_s)} of {len(records)}")
    print(f"Median: {np.median(durations_s):.0f} s. Longest: {max(durations_s):.0f} s")
    for record in records:
        if not record["success"]:
            print(record["episode_index"], f"after {_seconds(record):.0f} s", *record["notes"])


def print_limits(edges_cm: Sequence[float], scenes: int, beyond: int, seed: int) -> None:
    """Print a Markdown table of the oracle's success at the limits of each size, or with `beyond` blocks more."""
    print("| Edge, cm | Tallest tower | Built | Taken apart | Reversed | Blocks on the table | Spread out |")
    print("|---|---|---|---|---|---|---|")
    for edge_cm in edges_cm:
        edge = round(edge_cm / 100, 6)
        tallest = beyond + min(reach.most_stable_blocks(edge), reach.most_blocks_in_reach(edge, workcell.TABLE_TOP))
        on_table = min(MAX_BLOCKS, beyond + reach.most_blocks_on_table(edge))

        cells = [f"{edge_cm:g}", str(tallest)]
        cells += [_solved_unchecked(text, scenes, seed) for text in tower_problems(tallest, edge).values()]
        cells += [str(on_table), _solved_unchecked(spreading_problem(on_table, edge), scenes, seed)]
        print(f"| {' | '.join(cells)} |", flush=True)


def _solved_unchecked(text: str, scenes: int, seed: int) -> str:
    """How many scenes of a problem the oracle solves, also if the problem is beyond the limits."""
    with mock.patch("robotrial.worlds.blocks.episodes.problem._check_limits"):
        try:
            records = play([text] * scenes, seed)
        except InputError:
            return "no scene"
    return str(sum(record["success"] for record in records))


def _names(count: int) -> list[str]:
    return [f"b{number}" for number in range(1, count + 1)]


def _seconds(record: dict[str, Any]) -> float:
    return record["episode_len"] / BlocksTask.control_hz


def main() -> None:
    """Measure what the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, help="unset: 100, or 10 for each cell of --limits")
    parser.add_argument("--blocks", type=int, nargs=2, default=(4, 6), metavar=("LOW", "HIGH"))
    parser.add_argument("--partial", action="store_true", help="goals say only which block is on which")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="write the problems, and play none")
    parser.add_argument("--limits", type=float, nargs="*", metavar="EDGE_CM", help="play the tallest towers")
    parser.add_argument("--beyond", type=int, default=0, help="with --limits: this many blocks over the limit")
    args = parser.parse_args()

    if args.limits is not None:
        print_limits(args.limits or EDGES_CM, args.problems or 10, args.beyond, args.seed)
    elif args.write is not None:
        args.write.mkdir(parents=True, exist_ok=True)
        for index, text in enumerate(random_problems(args)):
            (args.write / f"problem_{index:03}.pddl").write_text(text)
    else:
        print_success(list(random_problems(args)), args.seed)


if __name__ == "__main__":
    main()
