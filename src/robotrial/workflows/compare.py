"""Comparing two or more runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from robotrial.comparison import checks, settings, words
from robotrial.comparison.groups import find_groups, rates_of
from robotrial.comparison.letters import letters
from robotrial.comparison.loading import load_run
from robotrial.comparison.model import Comparison, Run
from robotrial.comparison.pairing import make_pairs
from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig

MAX_RUNS = 100


def compare(
    folders: Sequence[str | Path],
    *,
    force: bool = False,
    names: Sequence[str] = (),
    labels: Sequence[Mapping[str, object]] = (),
) -> Comparison:
    """Pair two or more runs by episode and test their differences, as `robotrial compare` does.

    Args:
        folders: Run folders, or results made without robotrial. The first is the baseline.
        force: Compare runs under unlike protocols, with a warning.
        names: A name for each run. Unset: its label `name`, else the name of its folder.
        labels: Labels for each run, as in `[{"steps": 1500}, {"steps": 30000}]`.

    Raises:
        InputError: If a run cannot be read, or if the protocols differ and `force` is not set.

    Example:
        comparison = robotrial.compare(["runs/base", "runs/tuned"])
        print(comparison.verdict)
    """
    if isinstance(folders, str | Path):
        folders = [folders]
    runs = _load_runs(list(folders), names, labels)

    warnings = _check_protocols(runs, force)
    groups = find_groups(runs)
    pairs = make_pairs(runs, groups)
    breakdown = {}
    for kind, members in groups.items():
        breakdown[kind] = {group: rates_of(runs, episodes) for group, episodes in members.items()}

    differing_settings = settings.differing(runs)
    warnings += settings.warnings(differing_settings, RunConfig.declared())
    warnings += checks.warnings(runs, pairs)

    ranking = [run.name for run in sorted(runs, key=lambda run: -run.assured_rate)]
    separated = [(pair.a, pair.b) for pair in pairs if words.winner(pair)]
    all_trusted = not any(run.n_errors or run.n_in_doubt for run in runs)
    return Comparison(
        runs=tuple(runs),
        pairs=tuple(pairs),
        letters=letters(ranking, separated),
        breakdown=breakdown,
        verdict=words.verdict(ranking, pairs, all_trusted),
        warnings=tuple(warnings),
        settings=differing_settings,
    )


def _check_protocols(runs: Sequence[Run], force: bool) -> list[str]:
    """Refuse unlike protocols, or with `force` return a warning of them."""
    differences = " ".join(checks.unlike_protocols(runs))
    if not differences:
        return []
    if not force:
        raise InputError(
            f"The protocols differ. {differences} Run them under one protocol, "
            "or add --force to compare them on their shared episodes anyway."
        )
    return [f"The protocols differ, so the policies may not be the cause of a difference. {differences}"]


def _load_runs(folders: list[str | Path], names: Sequence[str], labels: Sequence[Mapping[str, object]]) -> list[Run]:
    _check_arguments(len(folders), names, labels)

    runs = []
    for position, folder in enumerate(folders):
        run_labels: dict[str, object] = {}
        if labels:
            run_labels.update(labels[position])
        if names:
            run_labels["name"] = names[position]
        runs.append(load_run(folder, run_labels, RunConfig.declared()))

    for run in runs:
        if not run.scenes:
            raise InputError(f"{run.folder} has no scored trial. Finish the run, or leave it out.")
    return _with_unique_names(runs, folders)


def _check_arguments(n_runs: int, names: Sequence[str], labels: Sequence[Mapping[str, object]]) -> None:
    if not 2 <= n_runs <= MAX_RUNS:
        raise InputError(f"A comparison takes 2 to {MAX_RUNS} runs, not {n_runs}. Name each run's folder.")
    for kind, given in (("names", names), ("sets of labels", labels)):
        if given and len(given) != n_runs:
            raise InputError(f"There are {n_runs} runs and {len(given)} {kind}. Give one for each run.")
    if len(set(names)) < len(names) or not all(names):
        raise InputError("A name is empty or given twice. Give each run a name of its own.")


def _with_unique_names(runs: list[Run], folders: list[str | Path]) -> list[Run]:
    """Runs that share a name go by their paths. If names still repeat, every run also gets its position."""
    counts = Counter(run.name for run in runs)
    names = []
    for run, folder in zip(runs, folders, strict=True):
        if counts[run.name] == 1:
            names.append(run.name)
        else:
            names.append(str(Path(folder)))

    if len(set(names)) < len(names):
        names = [f"{name} ({position})" for position, name in enumerate(names, 1)]
    return [replace(run, name=name) for run, name in zip(runs, names, strict=True)]
