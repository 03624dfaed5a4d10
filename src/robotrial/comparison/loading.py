"""Loading a run for a comparison, from its store or from the files of another harness."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.comparison.foreign import load_foreign
from robotrial.comparison.model import Run
from robotrial.comparison.rows import make_row
from robotrial.comparison.settings import settings_of
from robotrial.comparison.steps import model_paths, parse_steps, read_labels, steps_in
from robotrial.config.options import Option
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import average_of
from robotrial.results.notes import Notes
from robotrial.results.store import FILE_NAME, Header, open_store
from robotrial.results.summary import read_records


def load_run(
    path: str | Path, labels: Mapping[str, object] | None = None, declared: Mapping[str, Option] | None = None
) -> Run:
    """Load the trials of one run.

    Args:
        path: A run folder, or results made without robotrial.
        labels: Labels that add to the run's own, or replace them. `name` and `steps` also set those fields.
        declared: The options of every run, from `RunConfig.declared()`. Without them, the run gets no `settings`.

    Raises:
        InputError: If the path holds no results that can be read.
    """
    path = Path(path).expanduser()
    if path.name == FILE_NAME:
        path = path.parent

    try:
        run = _load_unlabelled(path, declared)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error

    all_labels = dict(run.labels)
    for key, value in (labels or {}).items():
        all_labels[key.lower()] = str(value)
    return _labelled(run, all_labels)


def _load_unlabelled(path: Path, declared: Mapping[str, Option] | None) -> Run:
    if (path / FILE_NAME).is_file():
        return _load_store(path, declared)
    return load_foreign(path)


def _load_store(folder: Path, declared: Mapping[str, Option] | None) -> Run:
    rows = []
    scored_record: Mapping[str, Any] = {}
    with open_store(folder) as store:
        header = store.header()
        notes = Notes(header)
        for record in read_records(store):
            rows.append(make_row(record, folder, record["episode_index"]))
            notes.add(record)
            if record["success"] is not None:
                scored_record = record

    settings = {}
    if declared is not None:
        settings = settings_of(header.args, header.policy_metadata, scored_record, declared)
    decision = None
    if header.decision is not None:
        decision = dict(header.decision)

    return Run(
        name=folder.resolve().name,
        folder=folder,
        rows=tuple(rows),
        episode_indices=tuple(header.episode_indices),
        n_trials=header.num_trials,
        protocol=header.protocol,
        labels=read_labels(header.args),
        steps=_training_steps(header),
        decision=decision,
        notes=tuple(notes.of_measurement()),
        settings=settings,
        average=average_of(header.protocol),
    )


def _training_steps(header: Header) -> int | None:
    """The steps in the checkpoint's path, which the policy's metadata gives, or else the command of `--serve`."""
    steps = steps_in(model_paths(header.policy_metadata or {}))
    if steps is not None:
        return steps
    return steps_in([header.args.get("serve") or ""])


def _labelled(run: Run, labels: dict[str, str]) -> Run:
    """The run with these labels, and with the name and the training steps that they give."""
    steps = run.steps
    notes = run.notes
    if "steps" in labels:
        steps = parse_steps(labels["steps"])
        if steps is None:
            notes += (f"The label steps={labels['steps']} is left out. Write it as 30000 or 30k.",)
    elif steps is None:
        steps = steps_in([run.name])
    return replace(run, name=labels.get("name") or run.name, labels=labels, steps=steps, notes=notes)
