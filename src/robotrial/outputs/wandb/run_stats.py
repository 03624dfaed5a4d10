"""The one row of ToyBlocks' W&B table of headline figures."""

from collections.abc import Mapping
from statistics import median
from typing import Any

from robotrial.results.summary import RunResult

_MEANS = {
    "success_once_rate": "success_once",
    "success_at_end_rate": "success_at_end",
    "mean_partial_progress": "partial_progress",
    "mean_episode_len": "episode_len",
    "mean_episode_seconds": "episode_seconds",
    "mean_first_success_step": "first_success_step",
    "mean_expert_episode_length": "expert_episode_length",
    "hl_done_rate": "hl_done",
}
"""The columns that are the mean of a key of the records."""


def run_stats(result: RunResult, eval_results: Mapping[str, Any]) -> dict[str, Any]:
    """The row by column, from a run and the content of its `eval_results.json`. What does not apply is `None`."""
    header = result.header
    means = {column: eval_results["metrics"].get(key, {}).get("mean") for column, key in _MEANS.items()}
    row = {
        "policy_name": header.name,
        "task": header.args["task"] or header.args["problem"],
        "dataset_path": header.args["dataset_path"],
        "model_path": (header.policy_metadata or {}).get("model_path"),
        "episodes_completed": result.success.n,
        **means,
        "median_episode_len": None,
        "timeout_rate": None,
        "length_ratio": None,
        "success_efficiency": eval_results.get("success_efficiency"),
        "wall_seconds": result.elapsed_seconds,
        "env_steps_per_sec": result.steps_per_second,
        "num_workers": header.args["num_workers"],
    }

    if result.success.n:
        row["median_episode_len"] = median(eval_results["per_episode"]["episode_len"])
        row["timeout_rate"] = 1 - means["success_once_rate"]  # ToyBlocks calls every other ending a time-out.
    if means["mean_expert_episode_length"]:
        row["length_ratio"] = means["mean_episode_len"] / means["mean_expert_episode_length"]
    return row
