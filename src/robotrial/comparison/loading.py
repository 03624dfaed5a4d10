"""From a folder to its trials."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.comparison.foreign import load_foreign
from robotrial.comparison.model import Run
from robotrial.comparison.rows import make_row
from robotrial.comparison.settings import settings_of
from robotrial.comparison.steps import model_paths, parse_steps, read_labels, steps_in
from robotrial.helpers.errors import InputError
from robotrial.results.notes import Notes
from robotrial.results.store import FILE_NAME, open_store
from robotrial.results.summary import read_records


def load_run(path: str | Path, labels: Mapping[str, object] | None = None) -> Run:
    """A run folder, or results made without robotrial. `labels` go over those that the run has."""
    path = Path(path).expanduser()
    path = path.parent if path.name == FILE_NAME else path
    try:
        run = _load_store(path) if (path / FILE_NAME).is_file() else load_foreign(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return _labelled(run, run.labels | {key.lower(): str(value) for key, value in (labels or {}).items()})


def _load_store(folder: Path) -> Run:
    rows = []
    scored: Mapping[str, Any] = {}
    with open_store(folder) as store:
        header = store.header()
        notes = Notes(header)
        for record in read_records(store):
            rows.append(make_row(record, folder, record["episode_index"]))
            notes.add(record)
            if record["success"] is not None:
                scored = record
    said = steps_in(model_paths(header.policy_metadata or {}))
    return Run(
        name=folder.resolve().name,
        folder=folder,
        rows=tuple(rows),
        episode_indices=tuple(header.episode_indices),
        n_trials=header.num_trials,
        protocol=header.protocol,
        labels=read_labels(header.args),
        steps=steps_in([header.args.get("serve") or ""]) if said is None else said,
        decision=None if header.decision is None else dict(header.decision),
        notes=tuple(notes.of_measurement()),
        settings=settings_of(header.args, header.policy_metadata, scored),
    )


def _labelled(run: Run, labels: dict[str, str]) -> Run:
    steps, notes = steps_in([run.name]) if run.steps is None else run.steps, run.notes
    if "steps" in labels and (steps := parse_steps(labels["steps"])) is None:
        notes += (f"The label steps={labels['steps']} is left out. Write it as 30000 or 30k.",)
    return replace(run, name=labels.get("name") or run.name, labels=labels, steps=steps, notes=notes)
