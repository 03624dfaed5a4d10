"""Problems of the blocksworld domain, written to a file in the current folder."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from robotrial.worlds.blocks.episodes.sampling import ProblemSource

FILE = "blocksworld.pddl"


def text_of(objects, init, goal, edge=None):
    """A problem with these sections, and cubes of the default size unless there is an `edge`."""
    size = f";block_size_range = [{edge}, {edge}]\n" if edge else ""
    return f"{size}(define (problem p) (:domain blocks)\n(:objects {objects})\n(:init {init})\n(:goal (and {goal})))\n"


def facts(towers, on_table="ontable"):
    """The facts about towers, each of which lists its blocks from the bottom up. `on_table=None` leaves those out."""
    stated = [f"(on {upper} {lower})" for tower in towers for lower, upper in pairwise(tower)]
    if on_table:
        stated += [f"({on_table} {tower[0]})" for tower in towers]
    return " ".join(stated)


def numbered(count):
    return [f"b{number}" for number in range(1, count + 1)]


def apart(names):
    return [[name] for name in names]


def random_towers(names, rng):
    cuts = np.flatnonzero(rng.random(len(names) - 1) < 0.35) + 1
    return [tower.tolist() for tower in np.split(rng.permutation(names), cuts)]


def written(text):
    """Write a problem, and return its path as text."""
    Path(FILE).write_bytes(text.encode())
    return FILE


def episode_of(text, index=0, **options):
    return ProblemSource(written(text), **options).load(index)
