"""A stress test as a JSON document. Its folders are relative to that of the stress test, so that can be moved."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from robotrial.comparison.robustness.model import RANKED_BY, AxisResult, LevelResult, PolicyResult, StressResult
from robotrial.helpers.formats import strict

FORMAT_VERSION = 1


def as_json(result: StressResult) -> dict[str, Any]:
    """The content of `stress.json`, as strict JSON values. The first policy's keys are at the top."""
    policies = [_policy_entry(policy, result.folder) for policy in result.policies]
    document = {
        "format_version": FORMAT_VERSION,
        "verdict": result.verdict,
        "warnings": result.warnings,
        "background": result.background,
        "ranked_by": RANKED_BY,
        "n_tests": result.n_tests,
        "n_trials": result.n_trials,
        "n_errors": result.n_errors,
        **policies[0],
    }
    if len(policies) > 1:
        document["policies"] = policies
        document["comparison"] = [asdict(comparison) for comparison in result.comparison]
    return strict(document)


def _policy_entry(policy: PolicyResult, folder: Path) -> dict[str, Any]:
    plain = {
        "n_episodes": policy.plain.n,
        "success_rate": policy.plain.rate,
        "success_ci95": policy.plain.ci95,
        "folder": policy.plain_folder.relative_to(folder),
    }
    return {
        "policy": policy.name,
        "plain": plain,
        "axes": [_axis_entry(axis, folder) for axis in policy.axes],
        "search": None if policy.search is None else policy.search.to_json(),
    }


def _axis_entry(axis: AxisResult, folder: Path) -> dict[str, Any]:
    example = None
    if axis.example is not None:
        example = asdict(axis.example) | {"folder": axis.example.folder.relative_to(folder)}

    return {
        "name": axis.name,
        "unit": axis.unit,
        "breaking_point": axis.breaking_point,
        "breaking_point_ci95": axis.breaking_point_ci95,
        "fragile": axis.is_fragile,
        "verdict": axis.verdict,
        "summary": axis.summary,
        "broken_by": axis.broken_by,
        "mean_loss": axis.mean_loss,
        "example": example,
        "levels": [_level_entry(level, folder) for level in axis.levels],
    }


def _level_entry(result: LevelResult, folder: Path) -> dict[str, Any]:
    effect = asdict(result.effect) if result.effect is not None else {}
    return {
        "level": result.level,
        "n_episodes": result.success.n,
        "success_rate": result.success.rate,
        "difference": effect.get("difference"),
        "ci95": effect.get("ci95"),
        "p_value": effect.get("p_value"),
        "folder": result.folder.relative_to(folder),
        "success_ci95": result.success.ci95,
        "n_scenes": effect.get("n_scenes", 0),
        "plain_rate": effect.get("mean_a"),
        "retained": result.retained,
        "p_unadjusted": effect.get("p_unadjusted"),
        "loses": result.loses,
        "withheld": effect.get("withheld", False),
        "n_left_out": result.n_left_out,
        "n_untrusted": result.n_untrusted,
        "reached": result.reached,
        "added": result.is_added,
    }
