"""How long report.html takes to write and to open in Chromium, for a large run of the blocks world.

python benchmarks/report.py [--trials 10000]
"""

import shutil
import tempfile
import time
import tracemalloc
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import tyro
from playwright.sync_api import sync_playwright

import robotrial
from robotrial.episodes.base import Episode
from robotrial.report import write_report
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, summarize
from robotrial.rollout.trial import Job, Trial
from robotrial.runner import machine


@dataclass(frozen=True)
class Arguments:
    trials: int = 10_000
    """The records of 40 real trials are repeated up to this number."""


def large_run(folder: Path, trials: int) -> RunResult:
    options = {"problem": "stack3", "policy": "oracle", "num_episodes": 40, "episode_length_s": 8, "videos": "none"}
    small = robotrial.run(output_dir=folder / "small", **options)
    records = [{key: value for key, value in record.items() if key != "video_path"} for record in small.records()]
    with open_store(folder, write=True, create=True) as store:
        store.begin(replace(small.header, episode_indices=list(range(trials))))
        job = Job(0, Episode(index=0, prompt=""), 0)
        store.add([(job, Trial(i, records[i % len(records)] | {"episode_index": i})) for i in range(trials)])
        return summarize(store)


def seconds_to_open(path: Path) -> float:
    """From the request until the frame after the table is painted, in a browser that has just started."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("#rows tr")
        painted = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
        return page.evaluate(painted) / 1000


def main(arguments: Arguments) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = large_run(Path(folder), arguments.trials)
        began = time.process_time()
        path = write_report(result)
        seconds = time.process_time() - began
        tracemalloc.start()
        write_report(result)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        opening = [seconds_to_open(path) for _ in range(3)]
        print(f"{machine.cores()} cores, {arguments.trials:,} trials, {result.success}")
        print(f"Written in {seconds:.2f} s of CPU time, with {peak / 1e6:.1f} MB: {path.stat().st_size / 1e6:.1f} MB")
        print(f"Opened in {median(opening):.2f} s (median of 3, slowest {max(opening):.2f} s)")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
