"""The trials of a diagnosis, as the data from which diagnosis.js builds the list and the open trial."""

from typing import Any

from robotrial.comparison.blame import Case, Diagnosis
from robotrial.comparison.moments.model import (
    HARD_SCENE,
    HARD_SCENE_LABEL,
    NOT_REPEATED,
    UNPLAYABLE,
    UNSEARCHED,
    Moment,
)
from robotrial.outputs.report.course import each_fall_once
from robotrial.outputs.report.page import Site
from robotrial.results.statistics import Rate
from robotrial.results.videos import branch_path, relative_path

NO_BLAME = "none"
"""Stands in place of a success's blame."""

_LABELS_WITHOUT_MOMENT = {
    HARD_SCENE: HARD_SCENE_LABEL,
    NOT_REPEATED: "unknown: not repeated",
    UNPLAYABLE: "unknown: errors",
    UNSEARCHED: "not searched yet",
}


def case_entries(diagnosis: Diagnosis, site: Site, limit: int) -> list[dict[str, Any]]:
    """The first `limit` trials: the failures whose search has ended, then the other failures, then the successes."""
    cases = sorted(diagnosis.trials, key=_rank)[:limit]
    return [_case_entry(case, diagnosis, site) for case in cases]


def _rank(case: Case) -> tuple[bool, bool]:
    is_success = case.blame is None
    is_unsearched = case.moment is None or case.moment.kind == UNSEARCHED
    return is_success, is_unsearched


def _case_entry(case: Case, diagnosis: Diagnosis, site: Site) -> dict[str, Any]:
    video_in_run = relative_path(case.episode_index, case.policy_seed)
    arms = []
    for arm, attempt in case.arms.items():
        video = None
        if attempt.success is not None:
            video = site.video_in(diagnosis.runs[arm].folder, video_in_run)
        arms.append({"outcome": attempt.outcome, "error": attempt.error, "video": video})

    when = None
    moment = None
    if case.moment is not None:
        when = case.moment.phase or _LABELS_WITHOUT_MOMENT[case.moment.kind]
        moment = _moment_entry(case.moment, diagnosis, site)
    return {
        "episode": case.episode_index,
        "seed": case.policy_seed,
        "prompt": case.prompt,
        "blame": case.blame or NO_BLAME,
        "arms": arms,
        "when": when,
        "moment": moment,
    }


def _moment_entry(moment: Moment, diagnosis: Diagnosis, site: Site) -> dict[str, Any]:
    branch = None
    if moment.branch_id is not None:
        branch = {"video": site.video_in(diagnosis.folder, branch_path(moment.branch_id))}
    return {
        "kind": moment.kind,
        "steps": moment.steps,
        "hz": round(1 / moment.step_s, 6),
        "lostBetween": moment.lost_between,
        "probes": [[probe.step, probe.successes, probe.n] for probe in moment.probes],
        "before": _rate_entry(moment.before),
        "after": _rate_entry(moment.after),
        "branch": branch,
        "sign": moment.sign and {"event": moment.sign.event, "step": moment.sign.step, "lead": moment.sign.lead_s},
        "events": each_fall_once(moment.events),
        "takeovers": [[probe.step, probe.successes > 0] for probe in moment.oracle_probes],
        "rescuedUntil": moment.rescued_until,
        "isRecoverable": moment.is_recoverable,
        "repeats": moment.repeats,
        "reason": moment.reason,
    }


def _rate_entry(rate: Rate | None) -> dict[str, Any] | None:
    if rate is None or rate.ci95 is None:
        return None
    return {"successes": rate.count, "n": rate.n, "interval": [round(end, 3) for end in rate.ci95]}
