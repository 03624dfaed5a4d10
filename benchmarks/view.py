"""How soon a video that was never drawn starts to play in Chromium, under `robotrial view`.

python benchmarks/view.py [--cases blocks gymnasium libero] [--repeats 3]
"""

import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Literal

import tyro
from playwright.sync_api import Browser, Page, sync_playwright

import robotrial
from robotrial.results import videos
from robotrial.runner import machine

_DEV = Path(__file__).parents[1] / "dev"
_CASES = {
    "blocks": ("main", "--problem stack2"),
    "gymnasium": ("metaworld", "--task mt10"),
    "libero": ("libero", "--task libero_spatial"),
}
"""The environment of each case, and its options."""
_RUN = "run --policy random --episode-indices 0,1 --videos none --no-save-lerobot"
"""Under random actions, each trial moves until its time limit, which makes for the longest drawing."""
_PATIENCE_MS = 600_000
_PLAYS = """() => {
  const video = document.querySelector("video");
  const button = document.querySelector("#play");
  if (video?.paused && button.textContent === "Play") button.click();
  return video?.currentTime > 0.1;
}"""
"""JavaScript that presses Play as soon as it can, and says whether the video has begun to move."""


@dataclass(frozen=True)
class Arguments:
    """Measure how soon a video that was never drawn starts to play."""

    cases: tuple[Literal["blocks", "gymnasium", "libero"], ...] = ("blocks", "gymnasium")
    repeats: int = 3


def seconds_until_playing(page: Page, url: str) -> float:
    """Open a trial's link, and wait until its video plays."""
    start = time.perf_counter()
    page.goto(url)
    page.wait_for_function(_PLAYS, polling=20, timeout=_PATIENCE_MS)
    return time.perf_counter() - start


def measure(browser: Browser, program: Path, run: Path) -> dict[str, float]:
    """Start a viewer, and open a trial as soon as its address is printed. Once that is drawn, open another."""
    shutil.rmtree(run / videos.FOLDER, ignore_errors=True)
    page = browser.new_page()
    command = [str(program), "view", str(run), "--port", "0"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            assert viewer.stdout is not None
            url = viewer.stdout.readline().split()[-1] + "report.html"
            printed = time.perf_counter()
            seconds = {"The address is printed": printed - start}
            seconds["The first video plays"] = seconds_until_playing(page, f"{url}#trial-0-0")

            while not (run / videos.relative_path(0, 0)).exists():
                assert time.perf_counter() - start < _PATIENCE_MS / 1000
                page.wait_for_timeout(50)
            seconds["It is drawn to its end"] = time.perf_counter() - printed

            page.goto("about:blank")
            seconds["A later video plays"] = seconds_until_playing(page, f"{url}#trial-1-0")
        finally:
            page.close()
            viewer.terminate()
    return seconds


def main(arguments: Arguments) -> None:
    """Print the median and the longest of each time."""
    print(f"{machine.cores()} cores under a load of {os.getloadavg()[0]:.1f}. Seconds: median (longest)")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for case in arguments.cases:
            run = Path(folder, case)
            environment, options = _CASES[case]
            program = Path(subprocess.check_output([_DEV, "env", environment], text=True).strip(), "bin/robotrial")
            command = [str(program), *_RUN.split(), *options.split(), "--output-dir", str(run)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"{case}, {next(iter(robotrial.load(run).records()))['episode_len']} steps")

            repeats = [measure(browser, program, run) for _ in range(arguments.repeats)]
            for event in repeats[0]:
                seconds = [repeat[event] for repeat in repeats]
                print(f"  {event:<24}{median(seconds):6.1f} ({max(seconds):.1f})", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
