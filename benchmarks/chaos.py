"""Strikes runs with faults in a seeded order, and checks every trial against an undisturbed run. It needs Linux.

python benchmarks/chaos.py [--parts toy gambler blocks cluster] [--seed N]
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

import robotrial

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.chaos import BLOCKS, GAMBLE, GAMBLE_KINDS, KINDS, TOY, campaign, true_rate
from support.cluster import cluster

_ANY_WORLD = tuple(kind for kind in KINDS if not kind.startswith("hang_"))
"""The others are orders to the toy world, in files that only local workers see."""
_FAULTS = {
    "toy": KINDS * 7,
    "gambler": GAMBLE_KINDS * 7 + ("raise_in_policy", "raise_in_policy", "nan_in_policy", "exit_in_policy") * 15,
    "blocks": _ANY_WORLD * 2,
    "cluster": _ANY_WORLD + ("kill_node",) * 6,
}
_WORLDS = {"toy": TOY, "gambler": GAMBLE, "blocks": BLOCKS, "cluster": TOY}


@dataclass(frozen=True)
class Arguments:
    parts: tuple[Literal["toy", "gambler", "blocks", "cluster"], ...] = ("toy", "gambler", "blocks", "cluster")
    """toy: a cheap world that can hang. gambler: an unseeded policy in it. blocks: MuJoCo. cluster: two Ray nodes."""
    seed: int = 0


def strike(part: str, seed: int) -> Counter[str]:
    if part != "cluster":
        return campaign(_FAULTS[part], seed, _WORLDS[part])
    with cluster(cpus=0) as nodes:
        nodes.add_node()
        nodes.add_node()
        return campaign(_FAULTS[part], seed, nodes=nodes)


def finding(part: str) -> str:
    """What the run in the working directory has shown."""
    result = robotrial.load("out")
    restarts = f"{result.n_restarted} of {result.success.n} trials were restarted"
    if part != "gambler":
        return f"{restarts}, and no trial differs."
    low, high = result.bounds
    return f"{restarts}. Rate {result.success.rate:.1%}, true rate {true_rate():.1%}, bounds {low:.1%} to {high:.1%}."


def main(arguments: Arguments) -> None:
    landed: Counter[str] = Counter()
    for part in arguments.parts:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            found = strike(part, arguments.seed)
            print(f"{part}: {found.total()} faults in {time.monotonic() - start:.0f} s. {finding(part)}", flush=True)
        landed += found
    print(f"{landed.total()} faults:", ", ".join(f"{kind} {count}" for kind, count in sorted(landed.items())))


if __name__ == "__main__":
    main(tyro.cli(Arguments))
