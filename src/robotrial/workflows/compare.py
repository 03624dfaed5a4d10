"""Comparing two or more runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from robotrial.comparison import checks, settings, variations, words
from robotrial.comparison.groups import find_groups, rates_of, titles_of
from robotrial.comparison.letters import letters
from robotrial.comparison.loading import load_runs
from robotrial.comparison.matching import aligned, without_scenes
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
    unpaired: bool = False,
) -> Comparison:
    """Test the differences between two or more runs, as `robotrial compare` does.

    Runs are paired on the scenes that they share. Those that share none get an unpaired test. Runs may differ in
    their `--vary`, which is then named, and a scene that either of a pair has left out is left out of both.

    Args:
        folders: Run folders, results made without robotrial, or counts such as `14/20`. The first is the baseline.
        force: Compare runs under unlike protocols, with a warning.
        names: A name for each run. Unset: its label `name`, else the name of its folder.
        labels: Labels for each run, as in `[{"steps": 1500}, {"steps": 30000}]`.
        unpaired: Pair no episodes, as where their numbers do not stand for scenes.

    Raises:
        InputError: If a run cannot be read, or if the protocols differ and `force` is not set.

    Example:
        comparison = robotrial.compare(["runs/base", "runs/tuned"])
        print(comparison.verdict)
    """
    if isinstance(folders, str | Path):
        folders = [folders]
    runs = _load_runs(list(folders), names, labels)
    if unpaired:
        runs = [without_scenes(run) for run in runs]

    warnings = _check_protocols(runs, force)
    runs = aligned(runs)
    groups = find_groups(runs)
    pairs = make_pairs(runs, groups)
    breakdown = {}
    for kind, members in groups.items():
        breakdown[kind] = {group: rates_of(runs, episodes) for group, episodes in members.items()}

    differing_settings = settings.differing(runs)
    warnings += settings.warnings(differing_settings, RunConfig.declared())
    warnings += variations.warnings(runs, differing_settings)
    warnings += checks.warnings(runs, pairs)

    ranking = [run.name for run in sorted(runs, key=lambda run: -run.assured_rate)]
    separated = [(pair.a, pair.b) for pair in pairs if words.winner(pair)]
    all_trusted = not any(run.n_errors or run.n_in_doubt for run in runs)
    return Comparison(
        runs=tuple(runs),
        pairs=tuple(pairs),
        letters=letters(ranking, separated),
        breakdown=breakdown,
        verdict=words.verdict(ranking, pairs, all_trusted) + variations.addition_to_verdict(runs),
        warnings=tuple(warnings),
        settings=differing_settings,
        group_titles=titles_of(runs, groups),
    )


def _check_protocols(runs: Sequence[Run], force: bool) -> list[str]:
    """Refuse unlike protocols, or with `force` return a warning of them."""
    differences = " ".join(checks.unlike_protocols(variations.as_if_plain(runs)))
    if not differences:
        return []
    if not force:
        mend = "Run them under one protocol, or add --force to compare them anyway, on the episodes that they share."
        if "list of episodes" in differences and any(run.protocol is None for run in runs):
            mend += " --unpaired tests all their trials without pairing them."
        raise InputError(f"The protocols differ. {differences} {mend}")
    return [f"The protocols differ, so the policies may not be the cause of a difference. {differences}"]


def _load_runs(folders: list[str | Path], names: Sequence[str], labels: Sequence[Mapping[str, object]]) -> list[Run]:
    if len(folders) > MAX_RUNS:
        raise _wrong_number(len(folders))
    _check_one_each(len(folders), "sets of labels", labels)

    runs: list[Run] = []
    paths = []
    for position, folder in enumerate(folders):
        own_labels = labels[position] if labels else {}
        own_runs = load_runs(folder, own_labels, RunConfig.declared())
        runs += own_runs
        paths += [str(Path(folder))] if len(own_runs) == 1 else [f"{folder}: {run.name}" for run in own_runs]
        if len(own_runs) > 1 and any(labels):
            raise InputError(f"{folder} holds several policies, so labels have no one run. Give each policy a file.")

    if not 2 <= len(runs) <= MAX_RUNS:
        raise _wrong_number(len(runs))
    for run, path in zip(runs, paths, strict=True):
        if not run.scenes:
            raise InputError(f"{path} has no scored trial. Finish the run, or leave it out.")
    if names:
        return _with_names(runs, names)
    return _with_unique_names(runs, paths)


def _wrong_number(n_runs: int) -> InputError:
    return InputError(f"A comparison takes 2 to {MAX_RUNS} runs, not {n_runs}. Name each run's folder.")


def _check_one_each(n_runs: int, kind: str, given: Sequence[object]) -> None:
    if given and len(given) != n_runs:
        raise InputError(f"There are {n_runs} runs and {len(given)} {kind}. Give one for each run.")


def _with_names(runs: list[Run], names: Sequence[str]) -> list[Run]:
    _check_one_each(len(runs), "names", names)
    if len(set(names)) < len(names) or not all(names):
        raise InputError("A name is empty or given twice. Give each run a name of its own.")
    return [replace(run, name=name, labels=run.labels | {"name": name}) for run, name in zip(runs, names, strict=True)]


def _with_unique_names(runs: list[Run], paths: list[str]) -> list[Run]:
    """Runs that share a name go by their paths."""
    names = words.unique_names([run.name for run in runs], paths)
    return [replace(run, name=name) for run, name in zip(runs, names, strict=True)]
