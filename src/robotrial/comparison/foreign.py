"""Results without a run store: the exact-replay protocol's files, and ToyBlocks'."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.comparison.model import Row, Run
from robotrial.comparison.records import LIMIT_MB, parse_json, read_records
from robotrial.comparison.rows import EPISODE, first_key, make_row, whole
from robotrial.comparison.steps import model_paths, read_labels, steps_in
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.results.store import FILE_NAME

FILES = ("eval_episodes.json", "episodes.jsonl", "simulation_results.csv")
"""The richest first."""


def load_foreign(path: Path) -> Run:
    """`path` is a folder, or one file of results."""
    files = [path] if path.is_file() else [path / name for name in FILES if (path / name).is_file()]
    if not files:
        found = "has none of " + ", ".join([FILE_NAME, *FILES]) if path.is_dir() else "does not exist"
        raise InputError(f"{path} {found}. Name a run's folder, or a file of results.")
    rows, notes = _read_rows(files[0])
    for other in files[1:]:
        rows = _merged(rows, files[0], other)
    folder, standard = files[0].parent, files[0].name in FILES
    summary = _read_summary(folder / "summary.json") if standard else {}
    own = summary if "robotrial_version" in summary else {}
    run = Run(
        name=folder.resolve().name if standard else path.stem,
        folder=folder,
        rows=tuple(sorted(rows, key=lambda row: (row.episode_index, row.policy_seed or 0))),
        episode_indices=tuple(sorted({row.episode_index for row in rows})),
        n_trials=len(rows),
        protocol=own["protocol"] if isinstance(own.get("protocol"), dict) else None,
        labels=read_labels(own.get("config", {})),
        steps=steps_in(model_paths(summary)),
        decision=own.get("decision"),
    )
    return replace(run, notes=(*notes, *_check_summary(run, summary)))


def _read_rows(path: Path) -> tuple[list[Row], list[str]]:
    rows: list[Row] = []
    keys: set[str | None] = set()
    starts: dict[tuple[int, int | None], object] = {}
    for place, record in read_records(path):
        keys.add(key := first_key(record, EPISODE))
        try:
            if len(keys) > 1:
                raise InputError(f"only some trials have {next(filter(None, keys))}. Give it for all.")
            rows.append(make_row(record, path.parent, (whole(record, key) or 0) if key else len(rows)))
            _check_repeat(rows[-1], record if key == "source_dataset_episode_idx" else None, starts)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
    if not rows:
        raise InputError(f"{path} holds no trials. Check that it is the right file.")
    unnumbered = f"{path.name} does not number its episodes, so they are paired by their order in the file."
    return rows, [unnumbered] if None in keys else []


def _check_repeat(row: Row, toyblocks: dict[str, Any] | None, starts: dict[tuple[int, int | None], object]) -> None:
    """ToyBlocks may run one start several times. Elsewhere, a repeat needs a seed of its own."""
    start = [str(toyblocks.get(key)) for key in ("source_dataset_path", "init_frame_index")] if toyblocks else object()
    if starts.setdefault((row.episode_index, row.policy_seed), start) != start:
        mend = "Keep one dataset and one start frame to a file" if toyblocks else "Remove one, or add a policy_seed"
        raise InputError(f"episode {row.episode_index} is listed a second time. {mend}.")


def _merged(rows: list[Row], path: Path, other: Path) -> list[Row]:
    """The protocol keeps stages in one file, and objects and prompts in the other."""
    others, unnumbered = _read_rows(other)
    if Counter(bool(row.success) for row in rows) != Counter(bool(row.success) for row in others):
        raise InputError(f"{path} and {other.name} disagree on the outcomes. Name the file to use, not its folder.")
    if not unnumbered:
        rows, others = (sorted(side, key=lambda row: row.episode_index) for side in (rows, others))
    if [bool(row.success) for row in rows] != [bool(row.success) for row in others]:
        return rows
    return [
        replace(
            row,
            groups=row.groups if set(row.groups) - {"prompt"} else more.groups or row.groups,
            prompt=row.prompt or more.prompt,
            video_path=row.video_path or more.video_path,
        )
        for row, more in zip(rows, others, strict=True)
    ]


def _read_summary(path: Path) -> dict[str, Any]:
    summary = parse_json(read_text(path, LIMIT_MB), str(path)) if path.is_file() else {}
    return summary if isinstance(summary, dict) else {}


def _check_summary(run: Run, summary: dict[str, Any]) -> list[str]:
    found = {"n_episodes": (run.success.n, len(run.rows)), "n_success": (run.success.count,), "n_unfinished": (0,)}
    return [
        f"summary.json gives {key} as {summary[key]}, but the listed trials give {counts[0]}."
        for key, counts in found.items()
        if isinstance(summary.get(key), int) and summary[key] not in counts
    ]
