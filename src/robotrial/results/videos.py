"""Which trials get a video, and where it goes."""

from collections.abc import Sequence

from robotrial.core.trial import file_stem
from robotrial.results.store import Outcome

FOLDER = "videos"
SAMPLE = 2
"""How many successes, and how many failures."""


def relative_path(episode_index: int, policy_seed: int) -> str:
    return f"{FOLDER}/{file_stem(episode_index, policy_seed)}.mp4"


def choose(outcomes: Sequence[Outcome], which: str) -> list[Outcome]:
    successes, failures = ([item for item in outcomes if item.success == value] for value in (1, 0))
    sample = failures[:SAMPLE] + successes[:SAMPLE]
    return {"none": [], "sample": sample, "failures": failures, "all": failures + successes}[which]
