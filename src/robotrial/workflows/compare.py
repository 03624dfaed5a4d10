"""Comparing runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from robotrial.comparison import checks, pairing, settings, words
from robotrial.comparison.loading import load_run
from robotrial.comparison.model import Comparison, Run
from robotrial.helpers.errors import InputError

MAX_RUNS = 100


def compare(
    folders: Sequence[str | Path],
    *,
    force: bool = False,
    names: Sequence[str] = (),
    labels: Sequence[Mapping[str, object]] = (),
) -> Comparison:
    """Pair two or more runs by episode. The first is the baseline.

    `names` and `labels`, as in `[{"steps": 1500}, {"steps": 30000}]`, have one entry for each folder.
    Unlike protocols raise an `InputError`, or with `force` give a warning.
    """
    runs = _load([folders] if isinstance(folders, str | Path) else list(folders), names, labels)
    unlike = " ".join(checks.unlike_protocols(runs))
    if unlike and not force:
        raise InputError(
            f"The protocols differ. {unlike} Run them under one protocol, "
            "or add --force to compare them on their shared episodes anyway."
        )
    groups = pairing.find_groups(runs)
    pairs = pairing.make_pairs(runs, groups)
    ranking = [run.name for run in sorted(runs, key=lambda run: -run.assured_rate)]
    all_trusted = not any(run.n_errors or run.n_in_doubt for run in runs)
    differing = settings.differing(runs)
    forced = [f"The protocols differ, so the policies may not be the cause of a difference. {unlike}"] if unlike else []
    return Comparison(
        runs=tuple(runs),
        pairs=tuple(pairs),
        letters=pairing.letters(ranking, [(pair.a, pair.b) for pair in pairs if words.winner(pair)]),
        breakdown={
            kind: {name: pairing.rates_of(runs, scenes) for name, scenes in members.items()}
            for kind, members in groups.items()
        },
        verdict=words.verdict(ranking, pairs, all_trusted),
        warnings=(*forced, *settings.warnings(differing), *checks.warnings(runs, pairs)),
        settings=differing,
    )


def _load(folders: list[str | Path], names: Sequence[str], labels: Sequence[Mapping[str, object]]) -> list[Run]:
    if not 2 <= len(folders) <= MAX_RUNS:
        raise InputError(f"A comparison takes 2 to {MAX_RUNS} runs, not {len(folders)}. Name each run's folder.")
    for kind, given in (("names", names), ("sets of labels", labels)):
        if given and len(given) != len(folders):
            raise InputError(f"There are {len(folders)} runs and {len(given)} {kind}. Give one for each run.")
    if len(set(names)) < len(names) or not all(names):
        raise InputError("A name is empty or given twice. Give each run a name of its own.")
    runs = [
        load_run(folder, {**(labels[place] if labels else {}), **({"name": names[place]} if names else {})})
        for place, folder in enumerate(folders)
    ]
    for run in runs:
        if not run.scenes:
            raise InputError(f"{run.folder} has no scored trial. Finish the run, or leave it out.")
    return _named_apart(runs, folders)


def _named_apart(runs: list[Run], folders: list[str | Path]) -> list[Run]:
    """Runs of one name go by their paths, and then by their places."""
    names = [run.name for run in runs]
    counts = Counter(names)
    names = [name if counts[name] == 1 else str(Path(folder)) for name, folder in zip(names, folders, strict=True)]
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    return [replace(run, name=name) for run, name in zip(runs, names, strict=True)]
