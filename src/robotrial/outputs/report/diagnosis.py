"""Writing the page of a diagnosis."""

import os
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.comparison.arms import TITLES
from robotrial.comparison.blame import ERROR, MEANINGS, Case, Diagnosis
from robotrial.outputs.report.page import write_page
from robotrial.results.videos import relative_path

MAX_CASES = 20_000
"""The most trials that a page lists. The successes are left out first."""

_NO_BLAME = "none"


def write_diagnosis(diagnosis: Diagnosis) -> Path:
    """Write `report.html` into the diagnosis's folder, from which it finds the arms' files by relative paths.

    Returns:
        The path of the page.
    """
    page_folder = diagnosis.folder.resolve()
    links = {}
    video_names = {}
    for arm, run in diagnosis.runs.items():
        links[arm] = quote(os.path.relpath(run.folder.resolve(), page_folder))
        video_names[arm] = {path.name for path in run.videos}

    successes_last = sorted(diagnosis.trials, key=lambda case: case.blame is None)
    script_data = {
        "arms": list(TITLES.values()),
        "cases": [_case_entry(case, links, video_names) for case in successes_last[:MAX_CASES]],
        "meanings": MEANINGS | {ERROR: "An arm has no score", _NO_BLAME: "The policy succeeds"},
        "draw": f"robotrial diagnose {shlex.quote(str(page_folder))} --videos",
    }
    path = diagnosis.folder / "report.html"
    return write_page("diagnosis.html", path, diagnosis=diagnosis, titles=TITLES, links=links, data=script_data)


def _case_entry(case: Case, links: dict[str, str], video_names: dict[str, set[str]]) -> dict[str, Any]:
    """A trial as diagnosis.js reads it, given each arm's address and the file names of its videos."""
    video_in_run = relative_path(case.episode_index, case.policy_seed)
    arms = []
    for arm, attempt in case.arms.items():
        video = None
        if Path(video_in_run).name in video_names[arm]:
            video = f"{links[arm]}/{video_in_run}"
        arms.append(attempt._asdict() | {"video": video})
    return case._asdict() | {"arms": arms, "blame": case.blame or _NO_BLAME}
