"""How long a dataset takes to write and to merge, from copies of the oracle's trials.

python benchmarks/recording.py [ROWS]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import robotrial
from robotrial.core.task import Task
from robotrial.core.trial import Job, Trial
from robotrial.core.world import WorldOptions
from robotrial.datasets.writer import write_dataset
from robotrial.policies.choice import make_actor
from robotrial.results.store import Entry, open_store
from robotrial.rollout.loop import Loop
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task

_DEFAULT_ROWS = 1_000_000
_REAL_TRIALS = 4


def play_oracle(task: Task, config: RunConfig, jobs: list[Job]) -> list[Trial]:
    """Play all jobs at once with the oracle, in this process."""
    world = task.make_world(WorldOptions(len(jobs)))
    actor = make_actor("oracle", config, task)
    loop = Loop(world, actor, config, task.control_hz)
    loop.add(jobs)

    trials: list[Trial] = []
    while len(trials) < len(jobs):
        trials += loop.play_round()
    return trials


@contextmanager
def timed(work: str, rows: int) -> Iterator[None]:
    """Print what the block costs."""
    start_s = time.perf_counter()
    start_cpu_s = time.process_time()
    yield
    cpu_s_per_million = (time.process_time() - start_cpu_s) / rows * 1e6
    elapsed_s = time.perf_counter() - start_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{work}: {elapsed_s:.1f} s, {cpu_s_per_million:.1f} CPU s per million rows, {peak_mb:.0f} MB so far")


def main(rows: int) -> None:
    """Fill a run store with about this many rows, and print what it costs to write and merge them."""
    config = RunConfig(problem="stack3")
    task = open_task(config)
    jobs = [Job(index, task.source().load(index), 0) for index in range(_REAL_TRIALS)]
    trials = play_oracle(task, config, jobs)
    entries = [Entry.of(jobs[trial.id], trial) for trial in trials]
    real_rows = sum(len(trial.states) for trial in trials)
    num_copies = rows * len(trials) // real_rows

    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder), write=True, create=True) as store:
        for trial_id in range(num_copies):
            entry = entries[trial_id % len(entries)]
            outcome = entry.outcome._replace(id=trial_id)
            store.add([entry._replace(outcome=outcome)])

        for kind, lean in {"lean": True, "full": False}.items():
            root = Path(folder, kind)
            with timed(f"Writing {num_copies} episodes, {kind}", rows):
                write_dataset(root, store.rollouts, task.columns(), task.control_hz, {}, "scene", lean)
            with timed(f"Merging them, {kind}", rows):
                robotrial.merge(root, output_dir=Path(folder, f"merged_{kind}"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else _DEFAULT_ROWS)
