"""Injects faults into runs in a seeded order, and checks every trial against an undisturbed run. It needs Linux.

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

Part = Literal["toy", "gambler", "blocks", "cluster"]

_FAULTS_OF_ANY_WORLD = tuple(kind for kind in KINDS if not kind.startswith("hang_"))
"""Only the toy world can hang, and it is told to by files that only local workers see."""
_POLICY_FAULTS = ("raise_in_policy", "raise_in_policy", "nan_in_policy", "exit_in_policy")
_FAULTS = {
    "toy": KINDS * 7,
    "gambler": GAMBLE_KINDS * 7 + _POLICY_FAULTS * 15,
    "blocks": _FAULTS_OF_ANY_WORLD * 2,
    "cluster": _FAULTS_OF_ANY_WORLD + ("kill_node",) * 6,
}
_WORLDS = {"toy": TOY, "gambler": GAMBLE, "blocks": BLOCKS}


@dataclass(frozen=True)
class Arguments:
    """Inject faults into runs, and check that no trial changes."""

    parts: tuple[Part, ...] = ("toy", "gambler", "blocks", "cluster")
    """toy: a cheap world that can hang. gambler: an unseeded policy in it. blocks: MuJoCo. cluster: two Ray nodes."""
    seed: int = 0


def inject_faults(part: Part, seed: int) -> Counter[str]:
    """Make one run in the working directory under the part's faults, and return how many of each kind took effect."""
    if part != "cluster":
        return campaign(_FAULTS[part], seed, _WORLDS[part])

    with cluster(cpus=0) as nodes:
        nodes.add_node()
        nodes.add_node()
        return campaign(_FAULTS[part], seed, TOY, nodes)


def describe_run(part: Part) -> str:
    """Return a sentence on what the run in the working directory has shown."""
    result = robotrial.load("out")
    restarts = f"{result.n_restarted} of {result.success.n} trials were restarted"
    if part != "gambler":
        return f"{restarts}, and no trial differs."

    low, high = result.bounds
    return f"{restarts}. Rate {result.success.rate:.1%}, true rate {true_rate():.1%}, bounds {low:.1%} to {high:.1%}."


def main(arguments: Arguments) -> None:
    """Run each part in a temporary folder, and print the counts of faults."""
    all_faults: Counter[str] = Counter()
    for part in arguments.parts:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            faults = inject_faults(part, arguments.seed)
            seconds = time.monotonic() - start
            print(f"{part}: {faults.total()} faults in {seconds:.0f} s. {describe_run(part)}", flush=True)
        all_faults += faults

    counts = ", ".join(f"{kind} {count}" for kind, count in sorted(all_faults.items()))
    print(f"{all_faults.total()} faults: {counts}")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
