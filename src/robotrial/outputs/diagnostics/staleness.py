"""How old the high level's command is while the low level follows it, and how much the scene has changed since."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from robotrial.core.trial import call_steps
from robotrial.outputs.diagnostics.plots import as_png, styled

FILE_STEM = "hl_conditioning_staleness"
CAMERA = "front_camera"
PICTURE_SIZE = (224, 224)
MAX_STEPS = 1500
"""A longer trial is followed only this far, as every step has to be drawn."""


@dataclass(frozen=True)
class Staleness:
    """The age of one trial's commands. The fields are the keys of ToyBlocks' file, and times are simulated."""

    env_idx: int
    episode_index: int
    policy_seed: int
    camera: str
    update_interval_ms: float
    estimated_inference_time_ms: float
    chunk_period_ms: float
    """The length of the longest chunk."""
    sim_time_ms: list[float]
    """The start of each step that has a command."""
    mean_abs_diff: list[float]
    """Between the picture of each step and the one that its command was given from, from 0 to 255."""
    selected_age_ms: list[float]
    """The time since the command of each step was asked for."""
    inference_sim_time_ms: list[float]
    """The calls to the low level."""
    inference_age_ms: list[float]
    hl_commit_sim_time_ms: list[float]
    """The calls to the high level whose commands reached the low level."""

    @classmethod
    def of(cls, record: Mapping[str, Any], args: Mapping[str, Any], pictures: Iterable[np.ndarray]) -> "Staleness":
        """Measure a trial.

        Args:
            record: Its record, with `hl_arrivals`.
            args: The options of its run.
            pictures: The front camera's picture before each step.
        """
        step_ms = 1000 * record["step_dt_s"]
        asked_at_by_arrival = {arrival: asked_at for asked_at, arrival in record["hl_arrivals"]}
        asked_steps = set(asked_at_by_arrival.values())

        ages: dict[int, int] = {}
        differences = []
        seen_by_high_level: dict[int, np.ndarray] = {}
        asked_at = None
        for step, picture in enumerate(pictures):
            if step in asked_steps:
                seen_by_high_level[step] = picture.astype(np.int16)
            if step in asked_at_by_arrival:
                asked_at = asked_at_by_arrival[step]
                seen = seen_by_high_level.pop(asked_at)
            if asked_at is not None:
                ages[step] = step - asked_at
                differences.append(float(np.abs(picture - seen).mean()))

        calls = [step for step in call_steps(record) or () if step in ages]
        return cls(
            env_idx=record["sim_env_idx"],
            episode_index=record["episode_index"],
            policy_seed=record["policy_seed"],
            camera=CAMERA,
            update_interval_ms=args["hl_update_interval_ms"],
            estimated_inference_time_ms=args["estimated_hl_inference_time_ms"],
            chunk_period_ms=step_ms * max(length for length, _ in record["chunk_lengths"]),
            sim_time_ms=[step_ms * step for step in ages],
            mean_abs_diff=differences,
            selected_age_ms=[step_ms * age for age in ages.values()],
            inference_sim_time_ms=[step_ms * step for step in calls],
            inference_age_ms=[step_ms * ages[step] for step in calls],
            hl_commit_sim_time_ms=[step_ms * step for step in sorted(asked_steps) if step < MAX_STEPS],
        )


@styled
def plot_staleness(staleness: Staleness) -> bytes:
    """Plot the commands' age over the change of the picture, with the calls to both levels."""
    figure = Figure((11, 5.5), layout="constrained")
    figure.suptitle(
        f"Episode {staleness.episode_index}, seed {staleness.policy_seed}: "
        f"an update interval of {staleness.update_interval_ms:g} ms, "
        f"an inference time of {staleness.estimated_inference_time_ms:g} ms, "
        f"and chunks of {staleness.chunk_period_ms:g} ms",
        fontsize=11,
    )
    age_axes, picture_axes = figure.subplots(2, sharex=True)

    age_axes.plot(staleness.sim_time_ms, staleness.selected_age_ms, color="tab:orange", label="at each step")
    age_axes.plot(staleness.inference_sim_time_ms, staleness.inference_age_ms, "o", label="when the low level is asked")
    calls = staleness.hl_commit_sim_time_ms
    age_axes.plot(calls, np.zeros(len(calls)), "^", color="tab:green", label="the high level is asked")
    age_axes.set_ylabel("The command's age in ms")
    age_axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)

    picture_axes.plot(staleness.sim_time_ms, staleness.mean_abs_diff)
    picture_axes.set_ylabel("The front picture's mean change\nsince the command, of 255")
    picture_axes.set_xlabel("Simulated milliseconds")
    return as_png(figure)
