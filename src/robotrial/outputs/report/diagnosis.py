"""Writing the page of a diagnosis."""

from collections.abc import Iterator
from pathlib import Path

from robotrial.comparison.arms import AS_IS, TITLES
from robotrial.comparison.blame import ERROR, MEANINGS, Diagnosis
from robotrial.comparison.moments.model import HARD_SCENE_LABEL, KINDS
from robotrial.outputs.commands import view_command
from robotrial.outputs.report.cases import NO_BLAME, case_entries
from robotrial.outputs.report.course import shared_hz
from robotrial.outputs.report.looks import look_of
from robotrial.outputs.report.page import FILE_NAME, Site, render, save

MAX_CASES = 20_000
"""The most trials that a page lists. The successes are left out first, and then the failures without a moment."""


def write_diagnosis(diagnosis: Diagnosis) -> Path:
    """Write `report.html` into the diagnosis's folder, from which it finds the arms' files by relative paths.

    Returns:
        The path of the page.
    """
    site = Site.on_disk(diagnosis.folder)
    return save(diagnosis_page(diagnosis, site), diagnosis.folder / FILE_NAME)


def diagnosis_page(diagnosis: Diagnosis, site: Site) -> Iterator[str]:
    """The text of a diagnosis's page, piece by piece."""
    run = diagnosis.runs[AS_IS]
    cases = case_entries(diagnosis, site, MAX_CASES)
    run_pages = {arm: site.page_of(arm_run.folder) for arm, arm_run in diagnosis.runs.items()}
    outcomes = {attempt["outcome"] for case in cases for attempt in case["arms"]}
    script_data = {
        "cases": cases,
        "hasLevels": diagnosis.has_levels,
        "arms": [{"name": TITLES[arm], "page": run_pages[arm]} for arm in TITLES if arm in diagnosis.runs],
        "hz": shared_hz([run.header.protocol]),
        "looks": {outcome: look_of(outcome).classes for outcome in sorted(outcomes)},
        "blames": MEANINGS | {ERROR: "An arm has no trustworthy score"},
        "kinds": KINDS,
        "commonestPhase": diagnosis.moments.leading_phase and diagnosis.moments.leading_phase.name,
    }

    whens = dict.fromkeys(case["when"] for case in cases if case["when"])
    blames = [name for name in (*MEANINGS, ERROR) if diagnosis.counts[name]]
    if diagnosis.counts[None]:
        blames.append(NO_BLAME)
    return render(
        "diagnosis.html",
        site,
        diagnosis=diagnosis,
        moments=diagnosis.moments,
        run=run,
        folder=diagnosis.folder.resolve(),
        titles=TITLES,
        run_pages=run_pages,
        hard_scene_label=HARD_SCENE_LABEL,
        when_choices=[(when, when) for when in whens],
        blame_choices=[(name, f"Blame: {name}") for name in blames],
        view_command=view_command(diagnosis.folder.absolute()),
        data=script_data,
    )
