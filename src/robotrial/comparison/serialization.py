"""A comparison as a JSON document."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.results.variations import describe_variation

if TYPE_CHECKING:
    from robotrial.comparison.model import Comparison, Pair, Run

FORMAT_VERSION = 1


def as_json(comparison: "Comparison") -> dict[str, Any]:
    """The content of `comparison.json`, as strict JSON values."""
    curve = [
        {"steps": run.steps, "name": run.name, "success_rate": run.success.rate, "ci95": run.success.ci95}
        for run in comparison.curve
    ]
    breakdown = {}
    for kind, groups in comparison.breakdown.items():
        breakdown[kind] = {group: _as_dicts(rates) for group, rates in groups.items()}

    document = {
        "format_version": FORMAT_VERSION,
        "verdict": comparison.verdict,
        "warnings": comparison.warnings,
        "runs": [_run_entry(run, comparison.letters[run.name]) for run in comparison.runs],
        "pairs": [_pair_entry(pair) for pair in comparison.pairs],
        "regressions": comparison.regressions,
        "undecided": comparison.undecided,
        "settings": comparison.settings,
        "curve": curve,
        "breakdown": breakdown,
    }
    return strict(document)


def _run_entry(run: "Run", letters: str) -> dict[str, Any]:
    protocol_sha256 = None
    if run.protocol is not None:
        protocol_sha256 = digest(run.protocol)

    return {
        "name": run.name,
        "n_episodes": run.success.n,
        "success_rate": run.success.rate,
        "ci95": run.success.ci95,
        "n_success": run.success.count,
        "n_scenes": len(run.scenes),
        "n_seeds": run.n_seeds,
        "n_errors": run.n_errors,
        "n_left_out": run.n_left_out,
        "n_unfinished": run.n_unfinished,
        "n_restarted": run.n_restarted,
        "n_in_doubt": run.n_in_doubt,
        "success_rate_bounds": run.bounds,
        "average": run.average,
        "benchmark": (run.protocol or {}).get("benchmark"),
        "variation": describe_variation(run.protocol),
        "letters": letters,
        "steps": run.steps,
        "labels": run.labels,
        "folder": run.folder,
        "protocol_sha256": protocol_sha256,
    }


def _pair_entry(pair: "Pair") -> dict[str, Any]:
    flipped = [
        {"episode_index": flip.episode_index, "rate_a": flip.rate_a, "rate_b": flip.rate_b} for flip in pair.flipped
    ]
    return {
        "a": pair.a,
        "b": pair.b,
        **asdict(pair.success),
        "paired": pair.success.paired,
        "difference_bounds": pair.bounds,
        "needed": asdict(pair.needed) if pair.needed else None,
        "metrics": _as_dicts(pair.metrics),
        "breakdown": {kind: _as_dicts(effects) for kind, effects in pair.breakdown.items()},
        "flipped": flipped,
    }


def _as_dicts(instances: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: asdict(instance) for name, instance in instances.items()}
