"""The videos of some episodes that a baseline and a candidate end differently, so that a comparison can show both."""

import logging
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from robotrial.comparison.model import Comparison, Flip, Pair, Row
from robotrial.helpers.errors import RobotrialError, describe
from robotrial.helpers.files import is_writable
from robotrial.outputs.result_files import export
from robotrial.results.store import open_store
from robotrial.results.videos import relative_path
from robotrial.workflows.stored_videos import draw, stored_plan, undrawn_videos

logger = logging.getLogger(__name__)

FLIPS = 4
"""How many flipped episodes get videos. The candidates share them equally, and each has at least one."""

_WITHOUT_CLIPS = "sample"
"""The value of `--videos` to draw under. `all` would also cut clips for the run's dataset."""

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


def with_present_videos(comparison: Comparison) -> Comparison:
    """The comparison of these run folders, with the videos that its flipped episodes have gained since it was made."""
    folders = {run.name: run.folder.absolute() for run in comparison.runs}
    pairs = []
    for pair in comparison.pairs:
        flipped = []
        for flip in pair.flipped:
            row_a = _with_video(flip.row_a, folders[pair.a])
            row_b = _with_video(flip.row_b, folders[pair.b])
            flipped.append(replace(flip, row_a=row_a, row_b=row_b))
        pairs.append(replace(pair, flipped=tuple(flipped)))
    return replace(comparison, pairs=tuple(pairs))


def _with_video(row: Row, run_folder: Path) -> Row:
    video = run_folder / relative_path(row.episode_index, row.policy_seed or 0)
    return replace(row, video_path=video) if video.is_file() else row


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
            videos += undrawn_videos(stack.enter_context(open_store(folder)), keys, videos=_WITHOUT_CLIPS)

        store = stack.enter_context(open_store(last_run))
        if videos:
            draw(videos, stored_plan(store, videos=_WITHOUT_CLIPS), store, last_run, progress)
