"""Checks for the ways in which a comparison can mislead. Each finding is a sentence for the user."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from robotrial.comparison.design import task_name
from robotrial.comparison.matching import aligned
from robotrial.comparison.model import Pair, Run
from robotrial.comparison.words import listed, span
from robotrial.config.text import flag
from robotrial.core.protocol import differences, protocol_changes, shortcuts, task_protocols
from robotrial.results.variations import describe_variation

_NAMED_DIFFERENCES = 4
_VISIBLE_GAP = 0.0005
"""A smaller gap between two rates is lost in their rounding."""


def unlike_protocols(runs: Sequence[Run]) -> list[str]:
    """A sentence for each run whose episodes or rules differ from those of an earlier run.

    A run of known protocol is held against the first such run, and any other against the first of all.
    """
    first_known = next((run for run in runs if run.protocol is not None), runs[0])
    sentences = []
    for run in runs[1:]:
        reference = first_known
        if run.protocol is None or run is first_known:
            reference = runs[0]
        changes = list(_protocol_changes(reference, run))
        if changes:
            sentences.append(f"From {reference.name} to {run.name}, {'; '.join(changes)}.")
    return sentences


def warnings(runs: Sequence[Run], pairs: Sequence[Pair]) -> Iterator[str]:
    """The warnings about a comparison, apart from those on protocols and settings that differ."""
    yield from _unknown_protocols(runs)
    yield from _unlike_shortcuts(runs)
    yield from _unpaired(pairs)
    yield from _reweighted_rates(runs, pairs)
    yield from unlike_conditions(runs)
    yield from _unequal_training(runs)
    yield from _seed_problems(runs)
    yield from _early_stopping(runs)
    yield from _notes(runs)
    for run in runs:
        yield from _untrusted_trials(run)
    yield from _withheld_verdicts(pairs)
    yield from _identical_runs(runs)


def _protocol_changes(a: Run, b: Run) -> Iterator[str]:
    episode_changes = list(_episode_changes(a, b))
    yield from episode_changes
    if a.protocol is not None and b.protocol is not None:
        already_reported = {"episodes": None} if episode_changes else {}
        yield from protocol_changes(a.protocol | already_reported, b.protocol | already_reported)


def _episode_changes(a: Run, b: Run) -> Iterator[str]:
    """How two runs differ in their episodes. Other harnesses' results may share none, if they have the same tasks."""
    aligned_a, aligned_b = aligned([a, b])
    if set(aligned_a.episode_indices) == set(aligned_b.episode_indices):
        return
    if _is_robotrials(a) and _is_robotrials(b):
        changed = _disagreeing_episodes(a, b, "episode_sha256")
        if changed and set(a.episode_indices) == set(b.episode_indices):
            yield f"{len(changed)} of the episodes are other scenes under the same number, first episode {min(changed)}"
            return
    elif aligned_a.episodes.keys().isdisjoint(aligned_b.episodes):
        yield from _task_changes(aligned_a, aligned_b)
        return

    shared = set(aligned_a.episode_indices).intersection(aligned_b.episode_indices)
    sizes = f"{len(a.episode_indices)} and {len(b.episode_indices)} episodes"
    yield f"the list of episodes differs ({sizes}, {len(shared)} shared)"


def _is_robotrials(run: Run) -> bool:
    """Whether robotrial has chosen the run's episodes, and they are to be paired."""
    is_numbered = all(row.numbered for row in run.rows)
    return is_numbered and (run.protocol is not None or any(row.episode_sha256 for row in run.rows))


def _task_changes(a: Run, b: Run) -> Iterator[str]:
    tasks_a = set(filter(None, map(task_name, a.strata.values())))
    tasks_b = set(filter(None, map(task_name, b.strata.values())))
    if tasks_a and tasks_b and tasks_a != tasks_b:
        sizes = f"{len(tasks_a)} and {len(tasks_b)} tasks, {len(tasks_a & tasks_b)} shared"
        yield f"the tasks differ ({sizes}), as only one has {min(tasks_a ^ tasks_b)!r}"


def _unlike_shortcuts(runs: Sequence[Run]) -> Iterator[str]:
    """A sentence for each shortcut that some of the runs have taken, and others of its world have not."""
    tasks_by_run = {run.name: task_protocols(run.protocol) for run in runs if run.protocol is not None}
    for shortcut in shortcuts():
        offered = [name for name, tasks in tasks_by_run.items() if any(map(shortcut.is_offered_in, tasks))]
        taking = [name for name in offered if any(map(shortcut.is_taken_in, tasks_by_run[name]))]
        others = [name for name in offered if name not in taking]
        if taking and others:
            yield (
                f"{listed(taking)} ran with {shortcut.name}, and {listed(others)} without. {shortcut.effect} "
                f"For equal bits, run all with {flag(shortcut.option)} {shortcut.without}."
            )


def _unpaired(pairs: Sequence[Pair]) -> Iterator[str]:
    unpaired = [pair for pair in pairs if not pair.success.paired]
    if not unpaired:
        return
    who = f"{unpaired[0].a} and {unpaired[0].b}"
    if len(unpaired) > 1:
        who += f", like {len(unpaired) - 1} more of the pairs,"
    yield (
        f"{who} are not known to have a scene in common, so their test is unpaired. It holds if their scenes were "
        "drawn in the same way, and their number was fixed beforehand."
    )


def _reweighted_rates(runs: Sequence[Run], pairs: Sequence[Pair]) -> Iterator[str]:
    """A sentence on the first unpaired test whose rates are not the runs' own."""
    rates = {run.name: run.success.rate or 0.0 for run in runs}
    for pair in pairs:
        effect = pair.success
        gap = max(abs(effect.mean_a - rates[pair.a]), abs(effect.mean_b - rates[pair.b]))
        if not effect.paired and gap >= _VISIBLE_GAP:
            yield (
                f"{pair.a} and {pair.b} do not weigh their tasks and scenes alike. Their test does, and so has "
                f"{effect.mean_a:.1%} and {effect.mean_b:.1%} in place of {rates[pair.a]:.1%} and {rates[pair.b]:.1%}."
            )
            return


def unlike_conditions(runs: Sequence[Run]) -> Iterator[str]:
    """Where the files of another harness show that a suite was run otherwise than in the first run that has it."""
    first_runs: dict[str, Run] = {}
    for run in runs:
        changes: list[str] = []
        for suite, conditions in run.conditions.items():
            changes += differences(first_runs.setdefault(suite, run).conditions[suite], conditions)
        distinct = list(dict.fromkeys(changes))
        if distinct:
            shown = "; ".join(distinct[:_NAMED_DIFFERENCES])
            if len(distinct) > _NAMED_DIFFERENCES:
                shown += f"; and {len(distinct) - _NAMED_DIFFERENCES} more"
            yield f"{run.name} was run with other settings: {shown}. That alone can change a score."


def _disagreeing_episodes(a: Run, b: Run, field: str) -> list[int]:
    """The episodes for which both runs give this field of `Row`, with different values."""
    values_a = {row.episode_index: getattr(row, field) for row in a.rows}
    values_b = {row.episode_index: getattr(row, field) for row in b.rows}
    return [index for index, value in values_a.items() if value and values_b.get(index) not in (None, value)]


def _unknown_protocols(runs: Sequence[Run]) -> Iterator[str]:
    names = [run.name for run in runs if run.protocol is None]
    if not names:
        return
    yield (
        f"The protocol of {listed(names)} is unknown. Check that the scenes, time limit, scoring and simulator "
        "were the same: a rate from another harness is another measurement."
    )

    baseline, *others = runs
    for run in others:
        episodes = _disagreeing_episodes(baseline, run, "prompt")
        if episodes:
            yield (
                f"{baseline.name} and {run.name} have different prompts in {len(episodes)} of the episodes, first in "
                f"episode {min(episodes)}. These may be different scenes."
            )


def _unequal_training(runs: Sequence[Run]) -> Iterator[str]:
    with_steps = [run for run in runs if run.steps is not None]
    if len({run.steps for run in with_steps}) > 1:
        steps = ", ".join(f"{run.name} {run.steps:,}" for run in with_steps)
        yield f"The training steps differ ({steps}). A difference may come from the length of training alone."


def _seed_problems(runs: Sequence[Run]) -> Iterator[str]:
    with_one_seed = [run.name for run in runs if run.n_seeds == 1 and run.rows[0].numbered]
    if with_one_seed:
        yield (
            f"There is only one seed for {listed(with_one_seed)}, and the seed alone can move a rate a long way. "
            "--policy-seed 1,2,3 finds smaller differences."
        )

    if len({run.n_seeds for run in runs}) > 1:
        counts = ", ".join(f"{run.name} {run.n_seeds}" for run in runs)
        yield f"The numbers of seeds differ ({counts}), so the test is approximate. Give each run as many."

    for run in runs:
        seeds = _identical_seeds(run)
        if seeds is not None:
            yield (
                f"In {run.name}, seeds {seeds[0]} and {seeds[1]} gave identical trajectories. "
                "The policy ignores its seed, so further seeds add nothing."
            )


def _identical_seeds(run: Run) -> tuple[int, int] | None:
    """The first two seeds that gave the same trajectory in every episode that they share."""
    hashes_by_seed: dict[int, dict[int, str]] = defaultdict(dict)
    for row in run.rows:
        if row.policy_seed is not None and row.trajectory_sha256:
            hashes_by_seed[row.policy_seed][row.episode_index] = row.trajectory_sha256

    for seed, other_seed in combinations(sorted(hashes_by_seed), 2):
        hashes = hashes_by_seed[seed]
        other_hashes = hashes_by_seed[other_seed]
        shared = hashes.keys() & other_hashes.keys()
        if shared and all(hashes[index] == other_hashes[index] for index in shared):
            return seed, other_seed
    return None


def _early_stopping(runs: Sequence[Run]) -> Iterator[str]:
    names = [run.name for run in runs if run.decision]
    if names:
        yield (
            f"{listed(names)} ran with --stop-when-decided. Such a run's pairs have an anytime-valid test of success "
            "alone, with Bonferroni's correction, in which an error counts against either verdict."
        )


def _notes(runs: Sequence[Run]) -> Iterator[str]:
    """Each of the runs' notes once, with the names of all runs that have it."""
    all_notes: list[str] = []
    for run in runs:
        all_notes += run.notes
    for note in dict.fromkeys(all_notes):
        names = [run.name for run in runs if note in run.notes]
        yield f"{listed(names)}: {note}"


def _untrusted_trials(run: Run) -> Iterator[str]:
    worst, best = run.bounds
    cases = f"Its rate is {worst:.1%} in the worst case and {best:.1%} in the best."
    if run.n_errors:
        yield f"In {run.name}, {run.n_errors} of {run.n_trials} trials ended in an error and are left out. {cases}"
    if run.n_in_doubt:
        yield (
            f"In {run.name}, {run.n_in_doubt} of {run.n_trials} scores are in doubt: those trials had a second chance, "
            f"and their policy or world is not known to repeat. {cases}"
        )
    if not run.n_unfinished:
        return

    extent = f"{len(run.rows)} of {run.n_trials} trials have ended."
    extent += " It is compared on the scenes that both runs have scored."
    if run.decision:
        yield f"{run.name} was stopped early: {extent}"
    else:
        yield f"{run.name} is unfinished: {extent} Short trials finish first, so its rate is likely to be biased."


def _withheld_verdicts(pairs: Sequence[Pair]) -> Iterator[str]:
    for pair in pairs:
        if not pair.success.withheld:
            continue
        sentence = f"The trials without a trustworthy score could undo the verdict on {pair.a} and {pair.b}"
        if pair.bounds:
            sentence += f": {span(pair.bounds)}"
        yield f"{sentence}."


def _identical_runs(runs: Sequence[Run]) -> Iterator[str]:
    for a, b in combinations(runs, 2):
        hashes_a = [row.trajectory_sha256 for row in a.rows]
        if not any(hashes_a) or hashes_a != [row.trajectory_sha256 for row in b.rows]:
            continue
        if describe_variation(a.protocol) == describe_variation(b.protocol):
            yield f"{a.name} and {b.name} have identical trajectories. Check that they ran different checkpoints."
        else:
            yield f"{a.name} and {b.name} have identical trajectories. The variation has changed no action."
