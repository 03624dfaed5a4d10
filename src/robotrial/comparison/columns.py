"""The names that people give the columns of a table of results."""

import re
from collections.abc import Iterable

SUCCESS = ("success", "success_at_end")
"""The keys under which a record may give its success."""
OUTCOME = (*SUCCESS, "succeeded", "successful", "is_success", "passed", "pass", "outcome", "result", "status")
"""The columns that may give one trial's success, or a count as in 14/20. Of several, the first here holds."""
SUCCESSES = ("successes", "n_success", "n_successes", "num_success", "num_successes", "success_count")
FAILURES = ("failures", "n_failures", "num_failures", "fails")
RATE = ("success_rate", "pc_success")
TRIALS = ("trials", "n_trials", "num_trials", "episodes", "n_episodes", "num_episodes", "rollouts", "n_rollouts")
MAYBE_TRIALS = ("n", "total", "out_of")
"""Beside a column of ones and zeros, these may number the trials as well as count them."""

POLICY = ("policy", "policy_name", "model", "model_name", "method", "checkpoint", "ckpt")
TASK = ("task", "task_name", "task_id")
SUITE = ("suite", "task_suite")
SCENE = ("scene", "scene_id", "start_state", "initial_state", "init_state", "initial_condition")
EPISODE = ("episode_index", "episode_idx", "episode_id", "episode", "source_dataset_episode_idx")
"""The keys under which a record may give its episode."""

KNOWN = (*OUTCOME, *SUCCESSES, *FAILURES, *RATE, *TRIALS, *POLICY, *TASK, *SUITE, *SCENE, *EPISODE, "trial")
"""The names by which a header is told from a title."""

_ASIDE = re.compile(r"\([^()]*\)$|\[[^\][]*\]$")
_MARKS = "_#?:.% "


def plain(key: str) -> str:
    """A column's key without its marks and its remark: `success` for `success?` and for `success_(y/n)`."""
    return _ASIDE.sub("", key).strip(_MARKS)


def find(keys: Iterable[str], names: Iterable[str]) -> list[str]:
    """The keys of the columns that have one of these names, in the order of the names."""
    plain_keys = {key: plain(key) for key in keys}
    return [key for name in names for key, plain_key in plain_keys.items() if plain_key == name]
