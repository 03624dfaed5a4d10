"""Checking that the model heeds each camera and the prompt, and saving the pictures that it is sent."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from robotrial.core.policy import SEED
from robotrial.helpers import nested
from robotrial.helpers.files import replacing
from robotrial.outputs.diagnostics.pictures import colour_range, pictures_in
from robotrial.policies.probes.prober import Sample
from robotrial.policies.toyblocks import has_high_level
from robotrial.workflows.check_policy.bench import Bench
from robotrial.workflows.check_policy.findings import Finding
from robotrial.workflows.check_policy.rehearsal import Exchange

_OTHER_PROMPT = "leave everything as it is, and wait"
_LEVEL = 0.01
"""The chance with which noise may be taken for the effect of an input."""
_MAX_PICTURES = 16
"""How many of the pictures under one key are saved."""

_Change = Callable[[dict[str, Any]], None]
"""Changes an observation in place."""


def check_cameras(bench: Bench) -> Finding:
    """Spoil each camera's picture in turn, before the transform, and see whether the actions change."""
    cameras = list(_cameras(bench.rehearsal.exchanges[0].observation))
    if not cameras:
        return Finding("skipped", "The policy is shown no pictures.")

    unheeded = [name for name, keys in cameras if not _has_effect(bench, partial(_spoil_camera, keys))]
    if not unheeded:
        return Finding("passed", f"The actions depend on {', '.join(name for name, _ in cameras)}.")
    return Finding(
        "warning",
        f"{_no_effect(bench)} {' or '.join(unheeded)}. If the model was trained with it, check the transform's keys "
        "and the saved pictures. If it reads no pictures at all, --obs-mode state saves their rendering.",
    )


def check_prompt(bench: Bench) -> Finding:
    """Give the model another prompt, and see whether the actions change. A low level gets another command."""
    observation = bench.rehearsal.exchanges[0].observation
    if not any(observation.get("prompt", ())):
        return Finding("skipped", "The world gives no prompt.")
    if has_high_level(bench.model.metadata) and "command" not in observation:
        return Finding("skipped", "The prompt goes to the server's high level.")

    what = "its command" if "command" in observation else "the prompt"
    if _has_effect(bench, _change_prompt):
        return Finding("passed", f"The actions depend on {what}.")
    return Finding(
        "warning", f"{_no_effect(bench)} {what}. If the model reads language, check under which key it expects it."
    )


def save_pictures(request: Mapping[str, Any], folder: Path, prefix: str = "") -> list[Path]:
    """Write the pictures of a request's first environment as PNG files that are named after their keys."""
    is_batch = np.ndim(request[SEED]) > 0
    paths: list[Path] = []
    for key, value in nested.leaves(request):
        if not isinstance(value, np.ndarray) or value.ndim == 0:
            continue
        pictures = pictures_in(value[0] if is_batch else value)[:_MAX_PICTURES]
        for number, picture in enumerate(pictures):
            stem = re.sub(r"[^\w.-]+", "_", f"{prefix}{key}", flags=re.ASCII)[-200:].lstrip(".")
            if len(pictures) > 1:
                stem += f"_{number}"
            while folder / f"{stem}.png" in paths:
                stem += "_"

            paths.append(folder / f"{stem}.png")
            with replacing(paths[-1], binary=True) as file:
                Image.fromarray(_as_bytes(picture)).save(file, format="PNG")
    return paths


def _as_bytes(picture: np.ndarray) -> np.ndarray:
    black, white = colour_range(picture)
    is_depth = picture.ndim == 2 and picture.dtype.kind == "f" and (black, white) == (0, 255)
    if is_depth:  # A few metres would be black on the scale of colours.
        white = float(picture[np.isfinite(picture)].max())
    shares = (picture.astype(float) - black) / (white - black)
    return np.rint(255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)


def _no_effect(bench: Bench) -> str:
    if bench.is_noisy:
        return "Beside the policy's noise, no effect could be seen of"
    return "The actions do not depend on"


def _has_effect(bench: Bench, change: _Change) -> bool:
    """Whether a change of the observation changes the actions, at the start of a trial or a little later."""
    exchanges = bench.rehearsal.exchanges
    if _has_effect_on(bench, exchanges[0], change):
        return True
    return len(exchanges) > 1 and _has_effect_on(bench, exchanges[-1], change)


def _has_effect_on(bench: Bench, exchange: Exchange, change: _Change) -> bool:
    turn = replace(exchange.turn, steps=np.zeros_like(exchange.turn.steps))
    plain = Sample(bench.model.build_request(turn, deepcopy(exchange.observation), exchange.further))
    observation = deepcopy(exchange.observation)
    change(observation)

    try:
        changed = Sample(bench.model.build_request(turn, observation, exchange.further))
    except Exception:  # Only a transform that reads the input can be upset by it.
        return True
    return bench.differ(
        partial(bench.prober.start, plain), partial(bench.start_or_nothing, changed), tolerance=0, level=_LEVEL
    )


def _cameras(observation: dict[str, Any], keys: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The name of each camera of an observation, and the keys under which its pictures lie."""
    for key, value in observation.items():
        if keys == ("images",):
            yield key, (*keys, key)
        elif isinstance(value, dict) and key != "command":
            yield from _cameras(value, (*keys, key))
        elif _is_pictures(value):
            yield "/".join((*keys, key)), (*keys, key)


def _is_pictures(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 2 and bool(pictures_in(value[0]))


def _spoil_camera(keys: tuple[str, ...], observation: dict[str, Any]) -> None:
    holder = observation
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = _spoiled(holder[keys[-1]])


def _spoiled(value: Any) -> Any:
    """A camera's pictures, mirrored and with other values."""
    if isinstance(value, dict):
        return {key: _spoiled(inner) for key, inner in value.items()}
    if not _is_pictures(value):
        return value
    mirrored = np.flip(value, axis=2)
    if value.dtype.kind == "f":
        return np.ascontiguousarray(mirrored / 2)
    return np.ascontiguousarray(~mirrored)


def _change_prompt(observation: dict[str, Any]) -> None:
    size = len(observation["prompt"])
    observation["prompt"] = [_OTHER_PROMPT] * size
    if "command" in observation:
        observation["command"]["point"] = observation["command"]["point"] / 2
