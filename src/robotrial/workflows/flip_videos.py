"""The videos of some episodes that a baseline and a candidate end differently, so that a comparison can show both."""

import logging
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from rich.console import Console

from robotrial.comparison.model import Comparison, Flip, Pair
from robotrial.helpers.errors import RobotrialError, describe
from robotrial.helpers.files import is_writable
from robotrial.outputs.result_files import export
from robotrial.results.store import RunStore, open_store
from robotrial.runner.backend import Backend
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.progress import ProgressBar
from robotrial.runner.trial_videos import TrialVideo
from robotrial.workflows.resume import stored_config

logger = logging.getLogger(__name__)

FLIPS = 4
"""How many flipped episodes get videos. The candidates share them equally, and each has at least one."""

_Trials = dict[Path, set[tuple[int, int | None]]]
"""The episode index and the policy seed of some trials, by the folder of their run."""


def draw_flips(comparison: Comparison, folder: Path, progress: bool) -> bool:
    """Draw both trials of a few flipped episodes, each into its run's folder. A failure is only a warning.

    The last run's options say whether and how they are drawn.

    Args:
        comparison: Of run folders with one protocol. The first is the baseline.
        folder: The command's own folder. The runs in it get their result files anew, and any other only videos.
        progress: Show the progress bar.

    Returns:
        Whether there may be new videos.
    """
    with open_store(comparison.runs[-1].folder) as last_store:
        if last_store.header().args["videos"] == "none":
            return False
    trials = _undrawn_trials(comparison)
    if not trials:
        return False

    try:
        _draw(comparison.runs[-1].folder, trials, progress)
        for run_folder in trials:
            if run_folder.resolve().is_relative_to(folder.resolve()):
                with open_store(run_folder) as store:
                    export(store)
    except (RobotrialError, OSError) as error:
        logger.warning("The videos of the flipped episodes were not all drawn. %s", describe(error))
    return True


def _undrawn_trials(comparison: Comparison) -> _Trials:
    """The trials of the chosen flips that lack a video, in the folders that can take one."""
    pairs = [pair for pair in comparison.baseline_pairs if pair.flipped]
    trials: _Trials = defaultdict(set)
    for pair in pairs:
        for flip in _in_order_of_choice(pair)[: max(1, FLIPS // len(pairs))]:
            for name, row in ((pair.a, flip.row_a), (pair.b, flip.row_b)):
                if row.video_path is None:
                    trials[comparison.run(name).folder].add((row.episode_index, row.policy_seed))

    for folder in list(trials):
        if not is_writable(folder):
            logger.warning("%s is read-only, so it gets no videos of the flipped episodes.", folder)
            del trials[folder]
    return trials


def _in_order_of_choice(pair: Pair) -> list[Flip]:
    """A lost episode and a gained one in turns. Those with videos come first, so a second call draws no others."""
    cheapest_first = sorted(pair.flipped, key=lambda flip: flip.n_missing_videos)
    lost = [flip for flip in cheapest_first if flip.row_a.success]
    gained = [flip for flip in cheapest_first if flip.row_b.success]
    in_turns = chain.from_iterable(zip_longest(lost, gained))
    return [flip for flip in in_turns if flip is not None]


def _draw(last_run: Path, trials: _Trials, progress: bool) -> None:
    """Draw trials of any runs on workers that have the options of `last_run`, and that log into its folder.

    The stores are only read, as other commands may be using the baseline.
    """
    with ExitStack() as stack:
        videos = []
        for folder, keys in trials.items():
            videos += _requests(stack.enter_context(open_store(folder)), keys)

        store = stack.enter_context(open_store(last_run))
        bar = stack.enter_context(ProgressBar(Console(stderr=True, quiet=not progress)))
        Backend(last_run).draw_for(_plan_of(store), store, videos, bar)


def _requests(store: RunStore, keys: set[tuple[int, int | None]]) -> list[TrialVideo]:
    plan = _plan_of(store)
    wanted = [trial for trial in store.outcomes() if (trial.episode_index, trial.policy_seed) in keys]
    return [TrialVideo(plan, store, trial) for trial in wanted]


def _plan_of(store: RunStore) -> Plan:
    """A run's plan, for videos without the clips that `--videos all` cuts for its dataset."""
    header = store.header()
    return make_plan(replace(stored_config(header), videos="sample"), header.episode_indices)
