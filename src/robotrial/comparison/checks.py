"""The ways in which a comparison can mislead."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from robotrial.comparison.model import Pair, Run
from robotrial.comparison.words import listed, span
from robotrial.core.protocol import protocol_changes


def unlike_protocols(runs: Sequence[Run]) -> list[str]:
    """A run of known protocol is held against the first such run, and any other against the first of all."""
    known = next((run for run in runs if run.protocol is not None), runs[0])
    found = []
    for run in runs[1:]:
        base = runs[0] if run is known or run.protocol is None else known
        if changes := list(_changes(base, run)):
            found.append(f"From {base.name} to {run.name}, {'; '.join(changes)}.")
    return found


def _changes(a: Run, b: Run) -> Iterator[str]:
    first, second = set(a.episode_indices), set(b.episode_indices)
    if first != second:
        yield f"the list of episodes differs ({len(first)} and {len(second)} episodes, {len(first & second)} shared)"
    if other := _disagreeing(a, b, "episode_sha256"):
        yield f"{len(other)} of the episodes are other scenes under the same number, first episode {min(other)}"
    if a.protocol is not None and b.protocol is not None:
        said = {"episodes": None} if other or first != second else {}
        yield from protocol_changes(a.protocol | said, b.protocol | said)


def _disagreeing(a: Run, b: Run, field: str) -> list[int]:
    first, second = ({row.episode_index: getattr(row, field) for row in run.rows} for run in (a, b))
    return [index for index, value in first.items() if value and second.get(index) not in (None, value)]


def warnings(runs: Sequence[Run], pairs: Sequence[Pair]) -> Iterator[str]:
    yield from _unknown_protocols(runs)
    if len({run.steps for run in runs} - {None}) > 1:
        steps = ", ".join(f"{run.name} {run.steps:,}" for run in runs if run.steps is not None)
        yield f"The training steps differ ({steps}). A difference may come from the length of training alone."
    yield from _seeds(runs)
    if free := [run.name for run in runs if run.decision]:
        yield (
            f"{listed(free)} ran with --stop-when-decided. Such a run's pairs have an anytime-valid test of success "
            "alone, with Bonferroni's correction, in which an error counts against either verdict."
        )
    yield from _notes(runs)
    for run in runs:
        yield from _unscored(run)
    for pair in pairs:
        if pair.success.withheld:
            allowed = f": {span(pair.bounds)}" if pair.bounds else ""
            yield f"The trials without a trustworthy score could undo the verdict on {pair.a} and {pair.b}{allowed}."
    for a, b in combinations(runs, 2):
        hashes = [row.trajectory_sha256 for row in a.rows]
        if any(hashes) and hashes == [row.trajectory_sha256 for row in b.rows]:
            yield f"{a.name} and {b.name} have identical trajectories. Check that they ran different checkpoints."


def _notes(runs: Sequence[Run]) -> Iterator[str]:
    """Each of the runs' notes once, with the names of all runs that have it."""
    distinct_notes = dict.fromkeys(note for run in runs for note in run.notes)
    for note in distinct_notes:
        names = [run.name for run in runs if note in run.notes]
        yield f"{listed(names)}: {note}"


def _unknown_protocols(runs: Sequence[Run]) -> Iterator[str]:
    if unknown := [run.name for run in runs if run.protocol is None]:
        yield (
            f"The protocol of {listed(unknown)} is unknown. Check that the scenes, time limit, scoring and simulator "
            "were the same: a rate from another harness is another measurement."
        )
        for run in runs[1:]:
            if other := _disagreeing(runs[0], run, "prompt"):
                yield (
                    f"{runs[0].name} and {run.name} have different prompts in {len(other)} of the episodes, first in "
                    f"episode {min(other)}. These may be different scenes."
                )


def _seeds(runs: Sequence[Run]) -> Iterator[str]:
    if single := [run.name for run in runs if run.n_seeds == 1]:
        yield (
            f"There is only one seed for {listed(single)}, and the seed alone can move a rate a long way. "
            "--policy-seed 1,2,3 finds smaller differences."
        )
    if len({run.n_seeds for run in runs}) > 1:
        counts = ", ".join(f"{run.name} {run.n_seeds}" for run in runs)
        yield f"The numbers of seeds differ ({counts}), so the test is approximate. Give each run as many."
    for run in runs:
        if twins := _identical_seeds(run):
            yield (
                f"In {run.name}, seeds {twins[0]} and {twins[1]} gave identical trajectories. "
                "The policy ignores its seed, so further seeds add nothing."
            )


def _identical_seeds(run: Run) -> tuple[int, int] | None:
    hashes: dict[int, dict[int, str]] = {}
    for row in run.rows:
        if row.policy_seed is not None and row.trajectory_sha256:
            hashes.setdefault(row.policy_seed, {})[row.episode_index] = row.trajectory_sha256
    for (seed, first), (other, second) in combinations(sorted(hashes.items()), 2):
        if (shared := first.keys() & second.keys()) and all(first[index] == second[index] for index in shared):
            return seed, other
    return None


def _unscored(run: Run) -> Iterator[str]:
    cases = "Its rate is {:.1%} in the worst case and {:.1%} in the best.".format(*run.bounds)
    if run.n_errors:
        yield f"In {run.name}, {run.n_errors} of {run.n_trials} trials ended in an error and are left out. {cases}"
    if run.n_in_doubt:
        yield (
            f"In {run.name}, {run.n_in_doubt} of {run.n_trials} scores are in doubt: those trials had a second chance, "
            f"and their policy or world is not known to repeat. {cases}"
        )
    if run.n_unfinished:
        state = "was stopped early" if run.decision else "is unfinished"
        bias = "" if run.decision else " Short trials finish first, so its rate is likely to be biased."
        yield (
            f"{run.name} {state}: {len(run.rows)} of {run.n_trials} trials have ended. "
            f"It is compared on the scenes that both runs have scored.{bias}"
        )
