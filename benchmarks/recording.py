"""How long a dataset takes to write, from copies of the oracle's trials: python benchmarks/recording.py [ROWS]"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from robotrial.core.trial import Job
from robotrial.core.world import WorldOptions
from robotrial.datasets.writer import write_dataset
from robotrial.policies.choice import make_actor
from robotrial.results.store import Entry, open_store
from robotrial.rollout.loop import Loop
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task


def main(rows: int) -> None:
    config = RunConfig(problem="stack3")
    task, trials = open_task(config), []
    jobs = [Job(index, task.source().load(index), 0) for index in range(4)]
    loop = Loop(task.make_world(WorldOptions(len(jobs))), make_actor("oracle", config, task), config, task.control_hz)
    loop.add(jobs)
    while len(trials) < len(jobs):
        trials += loop.play_round()
    entries = [Entry.of(jobs[trial.id], trial) for trial in trials]
    count = rows * len(trials) // sum(len(trial.states) for trial in trials)
    with tempfile.TemporaryDirectory() as name, open_store(Path(name), write=True, create=True) as store:
        for number in range(count):
            entry = entries[number % len(entries)]
            store.add([entry._replace(outcome=entry.outcome._replace(id=number))])
        start = time.process_time()
        frames = write_dataset(Path(name), store.rollouts, task.columns(), task.control_hz, {})
        seconds = time.process_time() - start
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{frames} rows of {count} trials: {seconds / frames * 1e6:.1f} CPU s per million rows, {peak_mb:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
