"""Which trials get a video, and where each kind of video goes.

A trial's video is for people to watch, and may come with a video of each of its views. A clip is one camera's video of
a trial, without captions, from which a dataset gets its videos.

    videos/TRIAL.mp4                      the trial's video
    rollouts/EPISODE/VIEW.mp4             one view of it
    renders/preview/TRIAL/CAMERA.mp4      a clip that `--videos all` cuts from its frames
    renders/224x224/TRIAL/CAMERA.mp4      a clip that `robotrial render` draws
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from robotrial.core.trial import file_stem, rollout_folder
from robotrial.datasets import layout
from robotrial.results.store import Outcome

FOLDER = "videos"
"""The folder of the trials' videos, within the run folder."""
SAMPLE = 2
"""How many successes `--videos sample` draws, and how many failures at least."""
MAX_CAUSES = 8
"""Of a run with more causes of failure, only the commonest get a video in the sample."""


def choose(outcomes: Sequence[Outcome], which: str, causes: Mapping[int, str | None] | None = None) -> list[Outcome]:
    """The trials that get a video under `--videos WHICH`, with the failures first. An error gets none.

    Args:
        outcomes: The ended trials, in the run's order.
        which: The value of `--videos`.
        causes: The cause of each failure, by its trial's id. Only the sample needs them. Unset: all have one cause.
    """
    successes = [outcome for outcome in outcomes if outcome.success == 1]
    failures = [outcome for outcome in outcomes if outcome.success == 0]
    if which == "sample":
        return _sample_of_failures(failures, causes or {}) + _add_from(successes, [], SAMPLE)

    choices = {
        "none": [],
        "failures": failures,
        "all": failures + successes,
    }
    return choices[which]


def relative_path(episode_index: int, policy_seed: int) -> str:
    """The path of a trial's video, within the run folder."""
    return f"{FOLDER}/{file_stem(episode_index, policy_seed)}.mp4"


def branch_path(branch_id: int) -> str:
    """The path of a branch's video, within the folder of its diagnosis."""
    return f"{FOLDER}/branch_{branch_id:06d}.mp4"


def view_path(episode_index: int, policy_seed: int, run_seeds: Sequence[int], view: str) -> str:
    """The path of one view of a trial's video, within the folder of a run with the policy seeds `run_seeds`."""
    return f"{rollout_folder(episode_index, policy_seed, run_seeds)}/{view}.mp4"


def preview_clip_path(episode_index: int, policy_seed: int, camera: str, video_height: int | None) -> str:
    """The path of a clip that is cut from a trial's video, within the run folder."""
    clip_folder = layout.preview_folder(video_height)
    return f"{layout.RENDERS}/{layout.clip_path(clip_folder, episode_index, policy_seed, camera)}"


def rendered_clip_path(episode_index: int, policy_seed: int, camera: str, size: tuple[int, int]) -> str:
    """The path of a clip that is drawn at this width and height, within `renders/`."""
    return layout.clip_path(rendered_clip_folder(size), episode_index, policy_seed, camera)


def rendered_clip_folder(size: tuple[int, int]) -> str:
    """The folder of the clips that are drawn at this width and height, within `renders/`."""
    width, height = size
    return f"{width}x{height}"


def _sample_of_failures(failures: list[Outcome], causes: Mapping[int, str | None]) -> list[Outcome]:
    """A failure of each cause, and further ones if those are fewer than `SAMPLE`."""
    by_cause = defaultdict(list)
    for failure in failures:
        by_cause[causes.get(failure.id)].append(failure)
    commonest = sorted(by_cause.values(), key=len, reverse=True)[:MAX_CAUSES]

    chosen: list[Outcome] = []
    for trials in sorted(commonest, key=_count_scenes):  # A cause with few scenes to choose from goes first.
        chosen = _add_from(trials, chosen, len(chosen) + 1)
    return sorted(_add_from(failures, chosen, SAMPLE))


def _add_from(trials: list[Outcome], chosen: list[Outcome], total: int) -> list[Outcome]:
    """`chosen`, filled up to `total` with the first of these trials. A scene comes twice only if no other is left."""
    chosen = list(chosen)
    left = [trial for trial in trials if trial not in chosen]
    while left and len(chosen) < total:
        scenes = {trial.episode_index for trial in chosen}
        trial = next((trial for trial in left if trial.episode_index not in scenes), left[0])
        left.remove(trial)
        chosen.append(trial)
    return chosen


def _count_scenes(trials: list[Outcome]) -> int:
    return len({trial.episode_index for trial in trials})
