"""Making the table of a paper from runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from robotrial.comparison.checks import unlike_conditions
from robotrial.comparison.foreign import FILES
from robotrial.comparison.loading import load_runs
from robotrial.comparison.model import Run
from robotrial.comparison.records import TABLE_SUFFIXES
from robotrial.comparison.table.cells import make_cells
from robotrial.comparison.table.columns import choose_average, make_columns, with_common_tasks
from robotrial.comparison.table.model import By, Table
from robotrial.comparison.table.policies import Policy, join_notes, join_runs
from robotrial.comparison.table.protocols import describe, describe_average, mixed_protocols
from robotrial.comparison.table.real import with_real_results
from robotrial.comparison.table.trials import Episodes
from robotrial.comparison.words import some_of
from robotrial.helpers.errors import InputError, unknown
from robotrial.runner.config import RunConfig

MAX_RUNS = 1000
MAX_POLICIES = 100
_MOST_DIFFERENCES = 5


def table(
    folders: Sequence[str | Path],
    *,
    by: By | None = None,
    names: Sequence[str] = (),
    force: bool = False,
    real: Sequence[str | Path] = (),
) -> Table:
    """Give the success of policies by suite or task, as `robotrial table` does.

    Args:
        folders: Run folders, or results made without robotrial.
        by: What the columns are. Unset: suites if there are several, and else tasks.
        names: A name for each run. Runs of one name are one row.
        force: Let a column have runs under unlike protocols, and say so in the table.
        real: Files with the same policies' results on a real robot.

    Raises:
        InputError: If a run cannot be read, or if the protocols in a column differ and `force` is not set.

    Example:
        table = robotrial.table(["runs/base", "runs/tuned"])
        print(table.cell("tuned", "libero_goal").success)
    """
    if by not in (None, *get_args(By)):
        raise unknown("kind of column", str(by), get_args(By))
    runs = _load_runs(_as_list(folders), names)
    policies = join_runs(runs, RunConfig.declared())
    if len(policies) > MAX_POLICIES:
        raise InputError(f"A table has at most {MAX_POLICIES} policies, not {len(policies)}. Make several tables.")

    policies = with_common_tasks(policies)
    parts = [part for policy in policies for part in policy.parts]
    columns = make_columns(parts, by)
    average = choose_average(policies)
    episodes = Episodes(parts)
    differences = _check_protocols(mixed_protocols(policies, episodes), force)

    sentences = [describe({policy.name: policy.parts for policy in policies})]
    if len({part.stratum for part in parts}) > 1:
        sentences.append(describe_average(average, parts))
    if differences:
        sentences.append("The protocols differ between the policies, which may not be the cause of a difference.")

    simulated = Table(
        policies=tuple(policy.name for policy in policies),
        columns=tuple(columns),
        cells=make_cells(policies, columns, average, episodes),
        protocol=" ".join(sentences),
        notes=(*differences, *join_notes(policies, RunConfig.declared()), *_notes_of_runs(policies)),
    )
    if not real:
        return simulated
    return with_real_results(simulated, _as_list(real), parts, columns, average)


def _as_list(paths: Sequence[str | Path]) -> list[str | Path]:
    if isinstance(paths, str | Path):
        return [paths]
    return list(paths)


def _load_runs(folders: list[str | Path], names: Sequence[str]) -> list[Run]:
    if not 1 <= len(folders) <= MAX_RUNS:
        raise InputError(f"A table takes 1 to {MAX_RUNS} runs, not {len(folders)}. Name each run's folder.")
    runs = [run for folder in folders for run in _load_path(Path(folder))]
    for run in runs:
        if not run.rows:
            raise InputError(f"{run.folder} has no trial that has ended. Finish the run, or leave it out.")
    if not names:
        return runs

    if len(names) != len(runs):
        raise InputError(f"There are {len(runs)} runs and {len(names)} names. Give one for each run.")
    if not all(name.strip() for name in names):
        raise InputError("A name is empty. Give each run one.")
    return [replace(run, name=name, labels=run.labels | {"name": name}) for run, name in zip(runs, names, strict=True)]


def _load_path(path: Path) -> Iterator[Run]:
    """The runs at a path. Messages name a file by its path, and a table's column of policies gives names."""
    for run in load_runs(path, declared=RunConfig.declared()):
        if path.suffix.lower() in TABLE_SUFFIXES and run.name != path.stem and path.name not in FILES:
            run = replace(run, labels=run.labels | {"name": run.name})
        yield run if run.settings else replace(run, folder=path)


def _check_protocols(differences: list[str], force: bool) -> list[str]:
    """Refuse unlike protocols, or with `force` return the notes on them."""
    shown = differences[:_MOST_DIFFERENCES]
    if len(differences) > len(shown):
        shown.append(f"There are {len(differences) - len(shown)} more differences between the protocols.")
    if shown and not force:
        raise InputError(
            f"The protocols differ. {' '.join(shown)} Run them under one protocol, "
            "or add --force to put them into one table anyway."
        )
    return shown


def _notes_of_runs(policies: Sequence[Policy]) -> Iterator[str]:
    """Each of the runs' notes once, with the policies that have it."""
    names_by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for policy in policies:
        for part in policy.parts:
            for note in part.run.notes_on_success:
                names_by_note[note][policy.name] = None
    for note, names in names_by_note.items():
        yield f"{some_of(list(names))}: {note}"
    yield from unlike_conditions([replace(run, name=policy.name) for policy in policies for run in policy.runs])
