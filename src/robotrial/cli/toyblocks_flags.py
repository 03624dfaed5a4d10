"""The flags of ToyBlocks' launch_eval.py and evaluate.py that a run does not take, each with what to do instead.

docs/reference/toyblocks.md has the same table.
"""

import logging
from collections.abc import Container, Iterable

from robotrial.config.text import flag
from robotrial.helpers.errors import InputError

logger = logging.getLogger(__name__)

ADVICE = {
    "--policy=maniflow --policy=molmo2_maniflow --model-path --hl-model-path": (
        "Start ToyBlocks' server with the checkpoints, and name it as --policy ws://HOST:PORT or with --serve."
    ),
    "--config-path --stats-path --train-config-path --action-mode --replicate-noise "
    "--no-hl-prev-action --hl-max-new-tokens": "This is a setting of the model. Give it to ToyBlocks' server.",
    "--task=ToyBlocks-Lift-v0": "It needs Isaac Sim. Use --problem stack2, or robosuite's --task Lift.",
    "--policy-host --policy-port": "Use --policy ws://HOST:PORT.",
    "--random-actions": "Use --policy random.",
    "--obs-transform=none": "Leave it out. Only a server that asks for a transform then gets one.",
    "--hl-from-model": "Use --high-level server. A two-level server gets that by itself.",
    "--enable-crop": "Leave it out. The crop is sent if the server's metadata asks for it.",
    "--sync-action-chunks": "Leave it out. Each trial's chunks begin with the trial, and are asked for in batches.",
    "--pddl-problem-file": "Use --problem FILE. For a dataset, the oracle plans from each episode's goal.",
    "--queue-url --queue-log-level": "Leave it out. The command has its own queue, of the episodes of --dataset-path.",
    "--queue-limit": "Use --num-episodes.",
    "--num-eval-steps": "Use --num-episodes and --episode-length-s. No trial is cut off.",
    "--num-eval-gpus --device": "Use --gpus, as in 1,2,3 for one worker on each, and --physics gpu to simulate there.",
    "--deterministic-cuda": "Leave it out. The default physics repeats bit for bit.",
    "--task-name --exp-name --out-subdir --problem-id": "Use --output-dir. No task is generated or named.",
    "--policy-name": "Use --label name=NAME.",
    "--output": "Send what --dry-run prints to a file.",
    "--env-cfg.robot-id": "Use --robot-id.",
    "--env-cfg.scene-preset-id": "Use --scene-preset.",
    "--env-cfg.track-collisions --env-cfg.collision-filter-prim-paths --env-cfg.collision-filter-body-names "
    "--env-cfg.episode-length-s --env-cfg.eval-table-z-offset --env-cfg.replay-gripper-close-target": (
        "Use the flag of the same name without env-cfg."
    ),
    "--env-cfg --env-spacing --kit-args --rendering-mode --usd-library": "It needs Isaac Sim.",
    "--wave-resets --render-replay-assets-paths --render-replay-warmup-frames": (
        "It needs Isaac Sim, as only its renderer has the recorded skies, materials and lights."
    ),
    "--headless --enable-cameras": "Leave it out. No window opens, and cameras are drawn when a policy reads them.",
    "--ingest-camera-intrinsics": "Recorded intrinsics are used unless --use-calibrated-cameras is given.",
    "--replay-block-identity": "Leave it out. Blocks always have their recorded letters and colours.",
    "--verify-scene-strict": "Use --verify-scene. A hard mismatch makes the trial an error.",
    "--legacy-ee-pos": "Leave it out. ToyBlocks refuses it too.",
    "--track-metrics --track-joint-metrics --track-ee-metrics": "Leave it out. These metrics are always recorded.",
    "--lerobot-dataset-name --num-shards": "Leave it out. A run writes one dataset, lerobot_dataset/.",
    "--video-codec --video-fps": "Leave it out. Videos are H.264, at the control rate.",
    "--save-sensor-obs-video --save-video-all-envs --video-env-ids --max-steps-per-video": (
        "Use --videos, which chooses among the trials."
    ),
    "--video-camera --drop-cameras": "Leave it out. Videos show the front and the wrist camera, and there is no other.",
    "--save-hl-overlay-video --hl-overlay-camera": "Use --videos. Each video has the commands drawn in.",
    "--save-hl-latency-video": "Use --save-diagnostic-plots, which plots the age of the commands.",
    "--save-expert-video": "Use --wandb, which logs the expert's videos.",
    "--enable-viewer": "Use robotrial view RUN, also while the run is going.",
    "--debug": "Use --save-first-batch-data and --save-diagnostic-plots, or robotrial check-policy.",
    "--tamper-output-dir --tamper-source-env-path": "Use robotrial capture RUN --output-dir SET after the run.",
    "--tamper-capture-successes": "Use robotrial capture RUN --successes.",
    "--tamper-max-states": "Use robotrial capture RUN --max-states N.",
    "--wandb-entity --wandb-group --wandb-name --wandb-job-type --wandb-tags": (
        "Set WANDB_ENTITY, WANDB_RUN_GROUP, WANDB_NAME, WANDB_JOB_TYPE or WANDB_TAGS."
    ),
    "--wandb-log-interval-seconds": "Leave it out. A run is logged when it has ended.",
}
"""The advice for each group of flags. `--flag=value` stands for one value of a flag that a run does take."""

_BY_FLAG = {spelling.replace("--no-", "--"): advice for group, advice in ADVICE.items() for spelling in group.split()}


def warn_of_kept_oracle(names: Container[str]) -> None:
    """Warn if `--no-use-oracle` is among these names. Here it cannot take the oracle away, as it does in ToyBlocks."""
    if "no_use_oracle" in names:
        logger.warning("--no-use-oracle only undoes --use-oracle. To give a policy no commands, use --high-level none.")


def refuse_toyblocks_flags(given: Iterable[tuple[str, object]], taken: Container[str]) -> None:
    """Raise one `InputError` for all flags of the table that were given.

    Args:
        given: The name of each option on the command line or in a file, and its value.
        taken: The names of the options that the command has. A user's task may declare any.
    """
    by_advice: dict[str, list[str]] = {}
    for name, value in given:
        spelling = flag(name.removeprefix("no_").replace(".no_", "."))
        if name.removeprefix("no_") in taken:
            shown = f"{spelling} {value}"
            advice = _BY_FLAG.get(f"{spelling}={value}")
        else:
            shown = flag(name)
            advice = _BY_FLAG.get(spelling) or _BY_FLAG.get(spelling.partition(".")[0])
        if advice is not None:
            by_advice.setdefault(advice, []).append(shown)

    if by_advice:
        lines = [f"  {', '.join(flags)}: {advice}" for advice, flags in by_advice.items()]
        raise InputError("\n".join(["robotrial does not take these flags of ToyBlocks.", *lines]))
