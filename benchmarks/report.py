"""How long report.html takes to write, and to open and filter in Chromium, for a large run of the blocks world.

python benchmarks/report.py [--trials 100000]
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
from typing import Any, NamedTuple

import tyro
from playwright.sync_api import Browser, CDPSession, sync_playwright

import robotrial
from robotrial.core.episode import Episode
from robotrial.core.trial import Job, Trial
from robotrial.outputs.report.run import RunReport
from robotrial.results.store import Entry, open_store
from robotrial.results.summary import RunResult, summarize
from robotrial.runner import machine

_REAL_TRIALS = 20
_OPENINGS = 5
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
"""JavaScript that gives the milliseconds from the request until the next frame has been painted."""
_TIME_TO_PAINT = """async ([selector, value]) => {
    const control = document.querySelector(selector);
    const start = performance.now();
    if (value === null) {
        control.click();
    } else {
        control.value = value;
        control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""
"""JavaScript that clicks a control or gives it a value, and gives the milliseconds until the result is painted."""
_ACTIONS = {
    "filter by outcome": ("#outcome", "failure"),
    "search": ("#search", "red"),
    "clear the filters": ("#clear-filters", None),
    "choose a cell of the map": (".mark", None),
    "clear it": ("#clear-filters", None),
    "sort by time": ("th[data-key=seconds] button", None),
    "open a trial": ("#rows tr[aria-current=false]", None),
}
"""What a reader does, in this order, as the arguments of `_TIME_TO_PAINT`."""


@dataclass(frozen=True)
class Arguments:
    """Measure how long the report of a large run takes to write, to open and to filter."""

    trials: int = 100_000
    """The records of 20 real trials are repeated up to this number."""


class Seconds(NamedTuple):
    """How long something took."""

    wall: float
    cpu: float


def large_run(folder: Path, trials: int) -> RunResult:
    """Make a small real run, and store a large one that repeats its records."""
    small = robotrial.run(
        problem="stack2",
        policy="oracle",
        num_episodes=_REAL_TRIALS,
        episode_length_s=4,  # So short that some trials fail.
        videos="none",
        output_dir=folder / "small",
    )
    records = [dict(record) for record in small.records()]
    for record in records:
        record.pop("video_path", None)

    job = Job(0, Episode(index=0, prompt=""), 0)
    entries = [Entry.of(job, Trial(index, _repeated(records, index))) for index in range(trials)]
    with open_store(folder, write=True, create=True) as store:
        store.begin(replace(small.header, episode_indices=list(range(trials))))
        store.add(entries)
        return summarize(store)


def _repeated(records: list[dict[str, Any]], index: int) -> dict[str, Any]:
    """Return the record of the large run's episode `index`."""
    return records[index % len(records)] | {"episode_index": index}


def write_report(result: RunResult, records: list[dict[str, Any]]) -> Path:
    """Write the report from records in memory. This is what it adds to an export, which reads the records anyway."""
    report = RunReport(result)
    for index in range(result.header.num_trials):
        report.add(_repeated(records, index))
    return report.write()


def peak_mb_of_writing(result: RunResult, records: list[dict[str, Any]]) -> float:
    """Write the report under tracemalloc, and return the most memory that it held."""
    tracemalloc.start()
    write_report(result, records)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def time_a_visit(browser: Browser, path: Path, trials: int) -> dict[str, Seconds]:
    """Open the report in a new tab, and use it. Return how long the opening and each action took to be painted."""
    with browser.new_page() as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        page.goto(path.as_uri())
        times = {"open": Seconds(page.evaluate(_PAINTED) / 1000, _cpu_seconds(session))}
        assert page.inner_text("#tally").endswith(f" of {trials:,}")

        for name, arguments in _ACTIONS.items():
            cpu_before_s = _cpu_seconds(session)
            wall_s = page.evaluate(_TIME_TO_PAINT, arguments) / 1000
            times[name] = Seconds(wall_s, _cpu_seconds(session) - cpu_before_s)
            assert page.locator("#rows tr").count(), name
        return times


def _cpu_seconds(session: CDPSession) -> float:
    """The CPU time that the tab's process has used."""
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def main(arguments: Arguments) -> None:
    """Print the time and memory that writing takes, and the times in the browser."""
    with tempfile.TemporaryDirectory() as folder:
        result = large_run(Path(folder), arguments.trials)
        records = list(islice(result.records(), _REAL_TRIALS))

        start = time.process_time()
        path = write_report(result, records)
        writing_s = time.process_time() - start
        peak_mb = peak_mb_of_writing(result, records)
        file_mb = path.stat().st_size / 1e6

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            version = browser.version
            visits = [time_a_visit(browser, path, arguments.trials) for _ in range(_OPENINGS)]

        print(f"{machine.cores()} cores under a load of {os.getloadavg()[0]:.1f}. Success: {result.success}")
        print(f"Written in {writing_s:.2f} s of CPU time, with {peak_mb:.1f} MB: {file_mb:.1f} MB")
        print(f"In Chromium {version}, the median of {_OPENINGS} visits:")
        for name in visits[0]:
            wall_s, cpu_s = zip(*(visit[name] for visit in visits), strict=True)
            print(f"  {name}: {median(wall_s):.2f} s (at most {max(wall_s):.2f}), {median(cpu_s):.2f} s of CPU time")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
