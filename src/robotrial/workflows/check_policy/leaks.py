"""Checking that a trial's actions follow from its own observations and seeds, and from nothing else."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from robotrial.core.policy import SEED
from robotrial.helpers import nested
from robotrial.helpers.errors import PolicyCallError
from robotrial.policies.model.shapes import SWAP_AXES
from robotrial.policies.padding import PAD_BATCHES
from robotrial.policies.probes import memory
from robotrial.policies.probes.chance import JITTER, ROUNDING, gap, spread
from robotrial.policies.probes.prober import Sample, WrongShapeError, is_base_policy
from robotrial.policies.probes.requests import new_ids
from robotrial.policies.toyblocks import is_stateful
from robotrial.workflows.check_policy.bench import Bench
from robotrial.workflows.check_policy.findings import Finding

_UNBATCHED = Finding("skipped", "The policy gets one environment at a time.")
_NOISY = Finding("skipped", "The policy's noise would hide any difference.")
_PLACE_ROUNDING = 1e-3
"""The largest gap that another place in a batch of the same size is taken to cause."""
_EXAGGERATION = 100
_SIZES = (2, 5)
"""The sizes of the batches that are compared with a single row."""


def check_axes(bench: Bench) -> Finding:
    """Ask about a single row. With the rehearsal's batch, that leaves only one way to read the axes."""
    if not bench.model.is_batched:
        return _UNBATCHED
    try:
        memory.start_past_queue(bench.prober, bench.first)
    except WrongShapeError as error:
        return Finding("fault", str(error))
    return Finding("passed")


def check_memory(bench: Bench) -> Finding:
    """Whether a trial depends on those before it, on its own lost attempt, or on one that runs beside it."""
    own, *others = bench.trials
    other = others[-1] if others else own
    real = bench.rehearsal.exchanges[0].actions[0]
    # The seed's check needs to know of noise even if this one is cut.
    bench.is_noisy |= gap(bench.prober.start(bench.first), bench.prober.start(bench.first)) > JITTER
    starts = memory.check_memory(bench.prober, bench.first, other[-1], real, thorough=True)
    bench.is_noisy |= starts.spread > JITTER

    def after(samples: Sequence[Sample], is_restart: bool = False) -> np.ndarray:
        earlier_id, own_id = new_ids(2).tolist()
        bench.replay(samples, own_id if is_restart else earlier_id)
        return bench.replay(own, own_id)

    if bench.differ(lambda: after(own[:1]), lambda: after(other)):
        return Finding("fault", f"A trial's actions depend on the trial that was played before it. {memory.MEND}")
    if bench.differ(lambda: after(other), lambda: after(other, is_restart=True)):
        return Finding(
            "fault",
            "A trial that starts again, as after a lost worker, is affected by its first attempt. "
            "Drop what the policy remembers of a trial where obs['__reset__'] is true.",
        )
    if bench.is_shared and bench.differ(lambda: bench.replay(own), lambda: _interleaved(bench, own, other)):
        return Finding(
            "fault",
            "A trial's actions change when another trial's calls come between its own. Keep the policy's memory "
            "under obs['__trial_id__'], or run with --num-workers 1 --num-envs 1.",
        )

    is_undeclared = is_base_policy(bench.model.metadata) and not is_stateful(bench.model.metadata)
    if (
        is_undeclared
        and len(own) > 1
        and bench.differ(lambda: _last(bench, own), lambda: _last(bench, own, twice=True))
    ):
        return Finding(
            "warning",
            "The policy remembers earlier calls of a trial, and does not say so. Set stateful = True, or a request "
            "may be sent twice after a lost connection.",
        )
    return Finding("passed")


def check_seed(bench: Bench) -> Finding:
    """Whether equal requests get equal actions."""
    metadata = bench.model.metadata
    own = bench.trials[0]
    unsteadiness = 0.0
    if not bench.is_noisy:
        unsteadiness = spread([bench.replay(own), bench.replay(own)])
        bench.is_noisy = unsteadiness > JITTER

    if bench.is_noisy and (is_base_policy(metadata) or metadata.get("reproducible")):
        return Finding(
            "fault",
            "The same observation and seed give other actions each time, so no trial repeats and checkpoints do not "
            "share their noise. Draw each row's noise from obs['__seed__'], put the model into eval mode, and "
            "choose deterministic kernels.",
        )
    if bench.is_noisy:
        return Finding(
            "warning",
            "The server draws noise of its own, and takes no seed for each trial. A rerun gives other trajectories, "
            "and a restarted trial counts as in doubt. Behind robotrial serve, a model gets the seeds.",
        )
    if unsteadiness > 0:
        return Finding(
            "warning",
            f"Equal requests give actions that differ by {unsteadiness:.0e} of their size, so trials do not repeat. "
            "Choose deterministic kernels, as with torch.use_deterministic_algorithms(True).",
        )

    reseeded = Sample(bench.first.request | {SEED: bench.first.request[SEED] ^ 1}, bench.first.row)
    if gap(bench.prober.start(bench.first), bench.prober.start(reseeded)) > 0:
        return Finding("passed", "The noise follows the seed.")
    return Finding("passed", "The policy is deterministic.")


def check_rows(bench: Bench) -> Finding:
    """Whether a row depends on the other rows of its batch, or on its place. The batch's size stays the same."""
    if not bench.model.is_batched:
        return _UNBATCHED
    first_ids = bench.rehearsal.exchanges[0].turn.trial_ids[:2]
    if len(first_ids) < 2:
        return Finding("skipped", "The trials were played one at a time.")
    exchanges = bench.rehearsal.exchanges
    requests = [exchange.request for exchange in exchanges if np.array_equal(exchange.turn.trial_ids[:2], first_ids)]

    mend = "Put the model into eval mode, take no statistics over axis 0, and seed each row's noise by itself."
    if bench.model.metadata.get(PAD_BATCHES) == len(exchanges[0].actions[0]):
        mend = f"Its chunk is as long as its padded batch. {SWAP_AXES}"

    pair = nested.take_rows(requests[0], [0, 1], len(requests[0][SEED]))
    try:
        strange = _exaggerated(pair) | {SEED: pair[SEED] ^ [0, 1]}
        is_leaking = bench.differ(
            lambda: _in_pairs(bench, [pair]), lambda: _in_pairs(bench, [strange]), _PLACE_ROUNDING
        )
    except PolicyCallError:  # It refuses so strange an observation.
        twins = nested.take_rows(pair, [0, 0], 2)
        is_leaking = bench.differ(lambda: _in_pairs(bench, [pair]), lambda: _in_pairs(bench, [twins]), ROUNDING)
    if is_leaking:
        return Finding("fault", f"A row's actions change with the other rows of its batch. {mend}")

    if bench.differ(lambda: _in_pairs(bench, requests), lambda: _in_pairs(bench, requests, True), _PLACE_ROUNDING):
        return Finding(
            "fault",
            "A row's actions change with its place in the batch, which differs from call to call. Keep the policy's "
            "memory under obs['__trial_id__'], and seed each row's noise with its own obs['__seed__'].",
        )
    return Finding("passed")


def check_batch_size(bench: Bench) -> Finding:
    """Whether a row's bits depend on the size of its batch. The other rows are copies of it, so nothing can leak."""
    if not bench.model.is_batched:
        return _UNBATCHED
    if bench.is_noisy:
        return _NOISY

    alone = bench.prober.start(bench.first)
    try:
        gaps = {size: gap(alone, memory.start_past_queue(bench.prober, bench.first, size)) for size in _SIZES}
    except (PolicyCallError, WrongShapeError) as error:
        if bench.is_shared:
            raise
        return Finding("warning", f"The policy works only with --num-workers 1 --num-envs 1. {error}")

    size = max(_SIZES, key=gaps.__getitem__)
    difference = gaps[size]
    start = partial(bench.prober.start, bench.first)
    if difference > ROUNDING and not bench.differ(start, partial(start, copies=size)):
        return _NOISY

    pad_size = bench.model.metadata.get(PAD_BATCHES)
    if difference == 0:
        return Finding("passed", f"Batches are padded to {pad_size}." if pad_size else "")
    if difference > ROUNDING:
        return Finding(
            "fault",
            f"A row's actions change by {difference:.0%} of their size with the size of its batch, which is more than "
            "rounding explains. Put the model into eval mode, and seed each row's noise by itself.",
        )
    if pad_size:
        return Finding("warning", "The last bits differ in spite of --pad-batches. Choose deterministic kernels.")
    return Finding(
        "warning",
        f"Rounding changes a row's actions by {difference:.0e} of their size with the size of its batch, so trials "
        f"do not repeat under other numbers of workers or environments. Add --pad-batches {bench.num_envs}, "
        "to robotrial serve if that starts the policy.",
    )


def _interleaved(bench: Bench, own: Sequence[Sample], other: Sequence[Sample]) -> np.ndarray:
    """A trial's actions if each of its calls is followed by one of another trial, in another slot."""
    own_id, other_id = new_ids(2).tolist()
    actions = []
    for number, sample in enumerate(own):
        actions.append(bench.call(sample, own_id))
        if number < min(len(other), len(own) - 1):
            bench.call(other[number], other_id, place=1)
    return np.concatenate(actions)


def _last(bench: Bench, own: Sequence[Sample], twice: bool = False) -> np.ndarray:
    """The actions for the last of a trial's requests, or for that request when it is sent a second time."""
    (trial_id,) = new_ids(1).tolist()
    bench.replay(own if twice else own[:-1], trial_id)
    return bench.call(own[-1], trial_id)


def _in_pairs(bench: Bench, requests: Sequence[dict[str, Any]], swaps: bool = False) -> np.ndarray:
    """The first row's actions, when the first two rows of each request are sent. With `swaps`, they trade places."""
    trial_ids = new_ids(2)
    actions = []
    for number, request in enumerate(requests):
        rows = [1, 0] if swaps and number % 2 == 0 else [0, 1]
        replies = bench.call_rows(request, rows, trial_ids[rows].tolist(), places=rows)
        actions.append(replies[rows.index(0)])
    return np.concatenate(actions)


def _exaggerated(value: Any) -> Any:
    """A batch of two whose second row is far from its usual values. A leak grows with that, and rounding does not."""
    if isinstance(value, dict):
        return {key: _exaggerated(inner) for key, inner in value.items()}
    if not isinstance(value, np.ndarray) or value.shape[:1] != (2,):
        return value

    changed = value.copy()
    if value.dtype == np.uint8:
        changed[1] = ~value[1]
    elif value.dtype.kind == "f":
        changed[1] = (value[1] + 1) * _EXAGGERATION
    return changed
