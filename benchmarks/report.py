"""How long report.html takes to write and to open in Chromium, for a large run of the blocks world.

python benchmarks/report.py [--trials 10000]
"""

import os
import shutil
import tempfile
import time
import tracemalloc
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import tyro
from playwright.sync_api import Browser, sync_playwright

import robotrial
from robotrial.core.episode import Episode
from robotrial.core.trial import Job, Trial
from robotrial.outputs.report.run import RunReport
from robotrial.results.store import Entry, open_store
from robotrial.results.summary import RunResult, summarize
from robotrial.runner import machine

_REAL_TRIALS = 20
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


@dataclass(frozen=True)
class Arguments:
    trials: int = 10_000
    """The records of 20 real trials are repeated up to this number."""


def large_run(folder: Path, trials: int) -> RunResult:
    options = {
        "problem": "stack2",
        "policy": "oracle",
        "num_episodes": _REAL_TRIALS,
        "episode_length_s": 5,
        "videos": "none",
    }
    small = robotrial.run(output_dir=folder / "small", **options)
    records = [{key: value for key, value in record.items() if key != "video_path"} for record in small.records()]
    with open_store(folder, write=True, create=True) as store:
        store.begin(replace(small.header, episode_indices=list(range(trials))))
        job = Job(0, Episode(index=0, prompt=""), 0)
        store.add([Entry.of(job, Trial(i, records[i % len(records)] | {"episode_index": i})) for i in range(trials)])
        return summarize(store)


def write(result: RunResult, records: list[dict[str, Any]]) -> Path:
    """What the report adds to an export, which reads the records anyway."""
    report = RunReport(result)
    for index in range(result.header.num_trials):
        report.add(records[index % len(records)] | {"episode_index": index})
    return report.write()


def seconds_to_open(browser: Browser, path: Path) -> tuple[float, float]:
    """From the request until the frame with the table is painted, in a new tab: by the clock, and of its CPU time."""
    with browser.new_page() as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        page.goto(path.as_uri())
        seconds = page.evaluate(_PAINTED) / 1000
        metrics = {item["name"]: item["value"] for item in session.send("Performance.getMetrics")["metrics"]}
        assert page.locator("#rows tr").count()
        return seconds, metrics["ProcessTime"]


def main(arguments: Arguments) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = large_run(Path(folder), arguments.trials)
        records = list(islice(result.records(), _REAL_TRIALS))
        began = time.process_time()
        path = write(result, records)
        seconds = time.process_time() - began
        tracemalloc.start()
        write(result, records)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            opening, busy = zip(*[seconds_to_open(browser, path) for _ in range(5)], strict=True)
        print(f"{machine.cores()} cores under a load of {os.getloadavg()[0]:.1f}. Success: {result.success}")
        print(f"Written in {seconds:.2f} s of CPU time, with {peak / 1e6:.1f} MB: {path.stat().st_size / 1e6:.1f} MB")
        print(f"Opened in {median(opening):.2f} s (slowest of 5: {max(opening):.2f}), {median(busy):.2f} s of CPU time")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
