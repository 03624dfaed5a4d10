"""The report of a diagnosis."""

import os
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.comparison.blame import ERROR, MEANINGS, Case, Diagnosis
from robotrial.outputs.report.page import write_page
from robotrial.results.videos import relative_path
from robotrial.workflows.diagnose.arms import TITLES

MAX_CASES = 20_000


def write_diagnosis(diagnosis: Diagnosis) -> Path:
    """Write `report.html` into the diagnosis's folder, from which it finds the arms' files by relative paths."""
    here = diagnosis.folder.resolve()
    links = {arm: quote(os.path.relpath(run.folder.resolve(), here)) for arm, run in diagnosis.runs.items()}
    drawn = {arm: {path.name for path in run.videos} for arm, run in diagnosis.runs.items()}

    def entry(case: Case) -> dict[str, Any]:
        video = relative_path(case.episode_index, case.policy_seed)
        arms = [
            attempt._asdict() | {"video": f"{links[arm]}/{video}" if Path(video).name in drawn[arm] else None}
            for arm, attempt in case.arms.items()
        ]
        return case._asdict() | {"arms": arms, "blame": case.blame or "none"}

    listed = sorted(diagnosis.trials, key=lambda case: case.blame is None)[:MAX_CASES]
    data = {
        "arms": list(TITLES.values()),
        "cases": list(map(entry, listed)),
        "meanings": MEANINGS | {ERROR: "An arm has no score", "none": "The policy succeeds"},
        "draw": f"robotrial diagnose {shlex.quote(str(here))} --videos",
    }
    values = {"diagnosis": diagnosis, "titles": TITLES, "links": links, "data": data}
    return write_page("diagnosis.html", diagnosis.folder / "report.html", **values)
