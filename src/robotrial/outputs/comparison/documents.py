"""A comparison as JSON and as Markdown."""

import re
from dataclasses import asdict
from typing import Any

from robotrial.comparison.model import Comparison, Pair, Run
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.outputs.comparison.tables import tables

FORMAT_VERSION = 1


def as_json(comparison: Comparison) -> dict[str, Any]:
    document = {
        "format_version": FORMAT_VERSION,
        "verdict": comparison.verdict,
        "warnings": comparison.warnings,
        "runs": [_run(run, comparison.letters[run.name]) for run in comparison.runs],
        "pairs": [_pair(pair) for pair in comparison.pairs],
        "regressions": comparison.regressions,
        "undecided": comparison.undecided,
        "settings": comparison.settings,
        "curve": [
            {"steps": run.steps, "name": run.name, "success_rate": run.success.rate, "ci95": run.success.ci95}
            for run in comparison.curve
        ],
        "breakdown": {
            kind: {group: {name: asdict(rate) for name, rate in rates.items()} for group, rates in groups.items()}
            for kind, groups in comparison.breakdown.items()
        },
    }
    return strict(document)


def _run(run: Run, letters: str) -> dict[str, Any]:
    return {
        "name": run.name,
        "n_episodes": run.success.n,
        "success_rate": run.success.rate,
        "ci95": run.success.ci95,
        "n_success": run.success.count,
        "n_scenes": len(run.scenes),
        "n_seeds": run.n_seeds,
        "n_errors": run.n_errors,
        "n_unfinished": run.n_unfinished,
        "n_restarted": run.n_restarted,
        "n_in_doubt": run.n_in_doubt,
        "success_rate_bounds": run.bounds,
        "letters": letters,
        "steps": run.steps,
        "labels": run.labels,
        "folder": run.folder,
        "protocol_sha256": None if run.protocol is None else digest(run.protocol),
    }


def _pair(pair: Pair) -> dict[str, Any]:
    return {
        "a": pair.a,
        "b": pair.b,
        **asdict(pair.success),
        "difference_bounds": pair.bounds,
        "needed": pair.needed and asdict(pair.needed),
        "metrics": {name: asdict(effect) for name, effect in pair.metrics.items()},
        "breakdown": {
            kind: {name: asdict(effect) for name, effect in effects.items()} for kind, effects in pair.breakdown.items()
        },
        "flipped": [
            {"episode_index": flip.episode_index, "rate_a": flip.rate_a, "rate_b": flip.rate_b} for flip in pair.flipped
        ],
    }


def as_markdown(comparison: Comparison) -> str:
    parts = [f"**{_plain(comparison.verdict)}**"]
    if comparison.warnings:
        parts.append("\n".join(f"- Warning: {_plain(warning)}" for warning in comparison.warnings))
    for title, header, rows, notes in tables(comparison):
        lines = [f"| {' | '.join(map(_plain, row))} |" for row in [header, ["---"] * len(header), *rows]]
        parts += [f"### {_plain(title)}", "\n".join(lines), *map(_plain, notes)]
    return "\n\n".join(parts) + "\n"


def _plain(text: str) -> str:
    """Names and prompts stay text. An underscore inside a word is safe as it is."""
    return re.sub(r"[\\`*\[\]>|&~$]|<(?! )|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
