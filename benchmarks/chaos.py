"""Strikes runs with faults in a seeded order, and checks every trial against an undisturbed run. It needs Linux.

python benchmarks/chaos.py [--parts toy blocks cluster] [--seed N]
"""

import contextlib
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.chaos import BLOCKS, KINDS, TOY, campaign
from support.cluster import cluster

_ANY_WORLD = tuple(kind for kind in KINDS if not kind.startswith("hang_"))
"""The others are orders to the toy world, in files that only local workers see."""
_FAULTS = {"toy": KINDS * 7, "blocks": _ANY_WORLD * 2, "cluster": _ANY_WORLD + ("kill_node",) * 6}


@dataclass(frozen=True)
class Arguments:
    parts: tuple[Literal["toy", "blocks", "cluster"], ...] = ("toy", "blocks", "cluster")
    """toy: a cheap world that can hang. blocks: MuJoCo. cluster: the toy world on two Ray nodes."""
    seed: int = 0


def strike(part: str, seed: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if part != "cluster":
            return campaign(_FAULTS[part], seed, BLOCKS if part == "blocks" else TOY)
        with cluster(cpus=0) as nodes:
            nodes.add_node()
            nodes.add_node()
            return campaign(_FAULTS[part], seed, nodes=nodes)


def main(arguments: Arguments) -> None:
    landed: Counter[str] = Counter()
    for part in arguments.parts:
        start = time.monotonic()
        landed += (found := strike(part, arguments.seed))
        print(f"{part}: {found.total()} faults in {time.monotonic() - start:.0f} s, and no trial differs.", flush=True)
    print(f"{landed.total()} faults:", ", ".join(f"{kind} {count}" for kind, count in sorted(landed.items())))


if __name__ == "__main__":
    main(tyro.cli(Arguments))
