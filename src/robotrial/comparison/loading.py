"""Loading a run for a comparison, from its store or from the files of another harness."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.comparison import records
from robotrial.comparison.counts import parse_fraction
from robotrial.comparison.foreign import FILES, is_known_record, load_foreign
from robotrial.comparison.harnesses.loading import load_harness_run
from robotrial.comparison.model import Run
from robotrial.comparison.rows import make_row
from robotrial.comparison.settings import settings_of
from robotrial.comparison.sheets import load_sheet, run_of_count
from robotrial.comparison.steps import model_paths, parse_steps, read_labels, steps_in
from robotrial.comparison.words import listed
from robotrial.config.options import Option
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import average_of
from robotrial.results.notes import Notes
from robotrial.results.store import FILE_NAME, Header, open_store
from robotrial.results.summary import read_records

_NAMED_POLICIES = 3


def load_run(
    path: str | Path, labels: Mapping[str, object] | None = None, declared: Mapping[str, Option] | None = None
) -> Run:
    """Load the trials of one run.

    Args:
        path: A run folder, or results made without robotrial.
        labels: Labels that add to the run's own, or replace them. `name` and `steps` also set those fields.
        declared: The options of every run, from `RunConfig.declared()`. Without them, the run gets no `settings`.

    Raises:
        InputError: If the path holds no results that can be read, or those of several policies.
    """
    run, *others = load_runs(path, labels, declared)
    if others:
        names = listed([other.name for other in (run, *others)][:_NAMED_POLICIES])
        raise InputError(f"{path} holds several policies, such as {names}. Give each a file of its own.")
    return run


def load_runs(
    path: str | Path, labels: Mapping[str, object] | None = None, declared: Mapping[str, Option] | None = None
) -> list[Run]:
    """Load a run for each policy that a path holds. Only a table with a column for the policy has more than one.

    Args:
        path: A run folder, results made without robotrial, or a count such as `14/20`.
        labels: Labels that add to each run's own, or replace them. `name` and `steps` also set those fields.
        declared: The options of every run, from `RunConfig.declared()`. Without them, a run gets no `settings`.

    Raises:
        InputError: If the path holds no results that can be read.
    """
    path = Path(path).expanduser()
    if path.name == FILE_NAME:
        path = path.parent
    given_labels = {key.lower(): str(value) for key, value in (labels or {}).items()}

    try:
        runs = _load_unlabelled(path, given_labels, declared)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return [_labelled(run, run.labels | given_labels) for run in runs]


def _load_unlabelled(path: Path, labels: Mapping[str, str], declared: Mapping[str, Option] | None) -> list[Run]:
    if (path / FILE_NAME).is_file():
        return [_load_store(path, declared)]
    count = parse_fraction(path.as_posix())
    if count is not None and not path.exists():
        return [run_of_count(path.as_posix(), count)]
    if path.name in FILES or any((path / name).is_file() for name in FILES):
        return [load_foreign(path)]

    harness_run = load_harness_run(path, labels)
    if harness_run is not None:
        return [harness_run]
    if path.is_file():
        lines = list(records.read_records(path))
        if not any(is_known_record(record) for _, record in lines[:1]):
            return load_sheet(path, lines)
    return [load_foreign(path)]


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
