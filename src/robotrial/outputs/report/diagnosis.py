"""Writing the page of a diagnosis."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from robotrial.comparison.arms import TITLES
from robotrial.comparison.blame import ERROR, MEANINGS, Case, Diagnosis
from robotrial.outputs.report.page import Site, render, save
from robotrial.results.videos import relative_path

MAX_CASES = 20_000
"""The most trials that a page lists. The successes are left out first."""

_NO_BLAME = "none"


def write_diagnosis(diagnosis: Diagnosis) -> Path:
    """Write `report.html` into the diagnosis's folder, from which it finds the arms' files by relative paths.

    Returns:
        The path of the page.
    """
    site = Site.on_disk(diagnosis.folder)
    return save(diagnosis_page(diagnosis, site), diagnosis.folder / "report.html")


def diagnosis_page(diagnosis: Diagnosis, site: Site) -> Iterator[str]:
    """The text of a diagnosis's page, piece by piece."""
    page_folder = diagnosis.folder.resolve()
    links = {}
    video_names = {}
    for arm, run in diagnosis.runs.items():
        links[arm] = (site.address_of(run.folder) or "./").removesuffix("/")
        video_names[arm] = {path.name for path in run.videos}

    successes_last = sorted(diagnosis.trials, key=lambda case: case.blame is None)
    script_data = {
        "arms": list(TITLES.values()),
        "cases": [_case_entry(case, links, video_names) for case in successes_last[:MAX_CASES]],
        "meanings": MEANINGS | {ERROR: "An arm has no score", _NO_BLAME: "The policy succeeds"},
        "draw": f"robotrial diagnose {shlex.quote(str(page_folder))} --videos",
    }
    return render("diagnosis.html", site, diagnosis=diagnosis, titles=TITLES, links=links, data=script_data)


def _case_entry(case: Case, links: dict[str, str], video_names: dict[str, set[str]]) -> dict[str, Any]:
    """A trial as diagnosis.js reads it, given each arm's address and the file names of its videos."""
    video_in_run = relative_path(case.episode_index, case.policy_seed)
    arms = []
    for arm, attempt in case.arms.items():
        video = None
        if Path(video_in_run).name in video_names[arm]:
            video = f"{links[arm]}/{video_in_run}"
        arms.append(attempt._asdict() | {"video": video})
    return case._asdict() | {"arms": arms, "blame": case.blame or _NO_BLAME, "moment": None}
