"""The moments of a run in sentences, and the notes that go with them."""

from robotrial.comparison.moments.model import (
    GRADUALLY,
    HARD_SCENE,
    NOT_REPEATED,
    UNPLAYABLE,
    UNSEARCHED,
    Moments,
    Phase,
)
from robotrial.results.statistics import Rate

_LEAST_LEAD_S = 0.05
"""A shorter time from the moment to its first sign is not worth a mention."""


def sentence(moments: Moments) -> str:
    """When the failures are decided, how many are hard scenes, and how many the oracle could have rescued."""
    if not moments.by_trial:
        return "No trial failed, so there is no moment to find."
    if not moments.n_searched:
        return "No moment of failure has been found."

    sentences = []
    if moments.leading_phase is not None:
        sentences.append(_decided(moments.leading_phase))
    others = [(phase.share, "are lost gradually") for phase in moments.phases if phase.name == GRADUALLY]
    if moments.hard_scenes.count:
        others.append((moments.hard_scenes, "are hard scenes, lost from the start"))
    for share, words in others:
        subject = "" if sentences else " of failures"
        sentences.append(f"{share.rate:.0%}{subject} {_counts(share)} {words}.")
    rescued = moments.recoverable
    if rescued.n:
        sentences.append(f"After the moment, the oracle still wins {rescued.count:,} of {rescued.n:,}.")
    return " ".join(sentences)


def notes(moments: Moments) -> list[str]:
    """What a reader must know about the failures without a moment, and about how the branches were played."""
    counts = moments.counts
    total = len(moments.by_trial)
    found = []
    if counts[NOT_REPEATED]:
        found.append(
            f"{counts[NOT_REPEATED]:,} of the {total:,} failures have no moment, as the world did not repeat them. "
            f"{_first_reason(moments, NOT_REPEATED)} robotrial check-world looks for the cause."
        )
    if counts[UNPLAYABLE]:
        found.append(
            f"{counts[UNPLAYABLE]:,} of the {total:,} failures have no moment, as their branches ended in errors. "
            f"--retry-errors plays those again. One error: {_first_reason(moments, UNPLAYABLE)}"
        )
    if counts[UNSEARCHED]:
        found.append(_unsearched_note(moments))
    if moments.noise_level is not None and moments.n_searched:
        found.append(_noise_note(moments, moments.noise_level))

    n_untried = sum(moment.kind == HARD_SCENE and not moment.has_departed for moment in moments.by_trial.values())
    if n_untried:
        found.append(
            f"In {n_untried:,} of the hard scenes the policy ignores its seed, so every branch repeated the trial. "
            "A --branch-noise above 0 makes them differ."
        )

    n_unrepeated = sum(moment.repeats is False for moment in moments.by_trial.values())
    if n_unrepeated:
        found.append(
            f"In {n_unrepeated:,} of the failures the policy acted otherwise under the trial's own seed. Their "
            "branches start from the recorded states all the same, but its memory of its own actions may differ. "
            "Rounding is enough for this: on another processor, or in a network without --pad-batches."
        )
    return found


def _decided(phase: Phase) -> str:
    text = f"{phase.share.rate:.0%} of failures {_counts(phase.share)} are decided {phase.name}"
    if phase.lead_s >= _LEAST_LEAD_S:
        text += f", {phase.lead_s:.1f} s before {phase.event}"
    return text + "."


def _counts(share: Rate) -> str:
    assert share.ci95 is not None
    low, high = share.ci95
    return f"({share.count:,} of {share.n:,}, 95% interval {low:.0%} to {high:.0%})"


def _unsearched_note(moments: Moments) -> str:
    unsearched = [moment for moment in moments.by_trial.values() if moment.kind == UNSEARCHED]
    note = f"{len(unsearched):,} of the {len(moments.by_trial):,} failures are not searched yet."
    n_begun = sum(bool(moment.probes) for moment in unsearched)
    if n_begun and moments.n_searched:
        note += f" {n_begun:,} of them are begun. Clear cases end first, so the shares lean towards those."
    return note + " Repeat the command to go on, with a larger --budget if that is spent."


def _noise_note(moments: Moments, level: float) -> str:
    noise = f"action noise of {level:.0%} of the actions' standard deviation"
    note = f"The branches have {noise}, as --branch-noise asks."
    if moments.ignores_seed:
        note = f"The policy ignores its seed once a trial is under way, so the branches get {noise} instead."
    control = moments.noise_control
    if control is not None:
        note += f" Under that noise, {control.count} of {control.n} reruns of its successes succeed."
    if moments.counts[HARD_SCENE]:
        note += " A hard scene is one that this noise does not turn."
    return note


def _first_reason(moments: Moments, kind: str) -> str:
    return next(moment.reason or "" for moment in moments.by_trial.values() if moment.kind == kind)
