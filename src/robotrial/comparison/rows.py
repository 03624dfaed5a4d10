"""Turning a trial's record, by robotrial or another harness, into a `Row`. A value that is unclear is refused."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from robotrial.comparison.columns import EPISODE as EPISODE
from robotrial.comparison.columns import SUCCESS
from robotrial.comparison.matching import LIBERO_START, RESET_SEED
from robotrial.comparison.model import PROGRESS, RETURN, Row
from robotrial.core.episode import FORMER_SHA256
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import SUITE, TASK
from robotrial.results.causes import INVALID_ACTION

TICKS = ("\N{CHECK MARK}", "\N{HEAVY CHECK MARK}", "\N{WHITE HEAVY CHECK MARK}", "\N{BALLOT BOX WITH CHECK}")
_CROSSES = ("\N{BALLOT X}", "\N{HEAVY BALLOT X}", "\N{CROSS MARK}", "\N{MULTIPLICATION SIGN}", "\N{BALLOT BOX}")
_EMOJI_STYLE = "\N{VARIATION SELECTOR-16}"

_ERROR_KEYS = ("error", "exception", "failure_reason")
"""vla-eval gives a `failure_reason` only for what is no fault of the policy, such as a server's time-out."""
_STAGE_KEYS = ("grasped", "lifted", "in_cab")
"""The stages of the exact-replay protocol, whose files have a column for each."""
_GROUP_KEYS = {"object": "target_mesh_keys", "goal": "pddl_goal", "layout": "layout_id", "style": "style_id"}

_BLANK_WORDS = {"", "none", "null", "nan", "na", "n/a", "#n/a", "-"}
_TRUE_WORDS = {"true", "t", "yes", "y", "success", "succeeded", "successful", "pass", "passed", *TICKS}
_FALSE_WORDS = {"false", "f", "no", "n", "fail", "failed", "failure", "unsuccessful", *_CROSSES}
_VOID_WORDS = {"error", "void", "invalid"}
"""In place of an outcome, these mark a trial that does not count."""
_NO_ERROR_WORDS = {"false", "0", "0.0"}
_QUOTED_CHARACTERS = 40
"""How much of a bad value an error message quotes."""

_WHOLE_NUMBER = re.compile(r"(?:episode_)?([0-9]{1,20})(?:[.,]00?)?")
"""It takes at most two zeros after the point, as 1.000 could be a thousand."""
_ZERO_OR_ONE = re.compile("[01]([.,]0+)?")
_POINT_ZERO = re.compile(r"(?<=^[0-9])\.0$|(?<=^[0-9]{2})\.0$")
"""The end of a small id that was written as a float, as in 3.0."""
_LIST_ITEM = re.compile(r"[^][\"',;|\s][^][\"',;|]*")
_WHITE_SPACE = re.compile(r"[\s\x00-\x1f]+")


def make_row(record: Mapping[str, Any], folder: Path, index: int) -> Row:
    """Read one trial's record.

    Args:
        record: The record, whose values may all be text.
        folder: The folder to which the path of the video is relative.
        index: The index of the trial's episode.

    Raises:
        InputError: If the record has no outcome, or a value that cannot be read.
    """
    success, error = _outcome(record)
    prompt = cell_text(record.get("prompt")) or cell_text(record.get("language"))
    libero_task = _libero_task(record)
    return Row(
        episode_index=index,
        policy_seed=whole(record, "policy_seed"),
        success=success,
        error=error,
        partial_progress=_progress(record),
        stages=_stages(record),
        groups=_groups(record, prompt),
        prompt=prompt,
        video_path=_video_path(record, folder),
        trajectory_sha256=cell_text(record.get("trajectory_sha256")),
        episode_sha256=cell_text(record.get(FORMER_SHA256)) or cell_text(record.get("episode_sha256")),
        env_return=_return(record),
        restarted=cell_text(record.get("attempts")) not in (None, "1", "1.0"),
        in_doubt=success is not None and bool(_boolean(record, "in_doubt")),
        broke_down=cell_text(record.get("failure_cause")) == INVALID_ACTION,
        scene_keys=_scene_keys(record, libero_task),
        task_key=libero_task,
        left_out=success is None and bool(_boolean(record, "left_out")),
    )


def first_key(record: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    """The first of these keys whose value in the record is not blank."""
    for key in keys:
        if cell_text(record.get(key)) is not None:
            return key
    return None


def whole(record: Mapping[str, Any], key: str) -> int | None:
    """A record's value as a whole number, or `None` if it is blank. Raises `InputError` for anything else."""
    text = cell_text(record.get(key))
    if text is None:
        return None
    match = _WHOLE_NUMBER.fullmatch(text)
    if match is None:
        raise bad_value(key, text, "a whole number, as in 1200")
    return int(match[1])


def cell_text(value: Any) -> str | None:
    """A value as stripped text, or `None` if it is one of the ways to write a blank."""
    text = str(value).strip()
    if text.lower() in _BLANK_WORDS:
        return None
    return text


def bad_value(key: str, text: str, expected: str) -> InputError:
    """The error for a cell that does not hold what is `expected`."""
    return InputError(f"{key} is {text[:_QUOTED_CHARACTERS]!r}. It takes {expected}.")


def is_yes_or_no(text: str) -> bool:
    """Whether a cell can be the outcome of one trial."""
    return _truth_of(text) is not None or text.lower() in _VOID_WORDS


def _truth_of(text: str) -> bool | None:
    word = text.lower().removesuffix(_EMOJI_STYLE)
    if word in _TRUE_WORDS:
        return True
    if word in _FALSE_WORDS:
        return False
    if _ZERO_OR_ONE.fullmatch(word):
        return word.startswith("1")
    return None


def _boolean(record: Mapping[str, Any], key: str) -> bool | None:
    text = cell_text(record.get(key))
    if text is None:
        return None
    if not is_yes_or_no(text):
        raise bad_value(key, text, "true, false, 1 or 0, yes or no")
    return _truth_of(text)


def _libero_task(record: Mapping[str, Any]) -> str | None:
    """`libero_goal 3` for a trial of libero_goal:3."""
    task = cell_text(record.get("libero_task"))
    return task and task.replace(":", " ")


def _scene_keys(record: Mapping[str, Any], libero_task: str | None) -> dict[str, str]:
    """What identifies a trial's scene in other harnesses too."""
    keys = {}
    reset_seed = cell_text(record.get("reset_seed"))
    if reset_seed is not None:
        keys[RESET_SEED] = reset_seed.removesuffix(".0")
    start_state = cell_text(record.get("start_state"))
    if libero_task is not None and start_state is not None:
        keys[LIBERO_START] = f"{libero_task} {start_state}"
    return keys


def _outcome(record: Mapping[str, Any]) -> tuple[bool | None, str | None]:
    """A trial's success and its error, of which exactly one is `None`."""
    status = str(record.get("status")).strip().lower()
    message = _error_message(record)
    success_keys = [key for key in SUCCESS if key in record]

    success = None
    if success_keys:
        success = _boolean(record, success_keys[0])
    elif message is None and status != "error":
        raise InputError(f"there is no {' or '.join(SUCCESS)}. Give each trial one, as true or false.")

    # Other harnesses write a crash as a failure with a message. It is an error here.
    has_crashed = message is not None and not success and status != "scored"
    if success is None or status == "error" or has_crashed:
        return None, message or "No outcome was recorded."
    return success, None


def _error_message(record: Mapping[str, Any]) -> str | None:
    for key in _ERROR_KEYS:
        message = cell_text(record.get(key))
        if message is not None and message.lower() not in _NO_ERROR_WORDS:
            return message
    return None


def _progress(record: Mapping[str, Any]) -> float | None:
    text = cell_text(record.get(PROGRESS))
    if text is None:
        return None
    with suppress(ValueError):
        progress = float(text.replace(",", "."))
        if progress <= 1:
            return max(-1.0, progress)  # ToyBlocks does not clip it.
    raise bad_value(PROGRESS, text, "a number from -1 to 1")


def _return(record: Mapping[str, Any]) -> float | None:
    text = cell_text(record.get(RETURN))
    if text is None:
        return None
    try:
        env_return = float(text.replace(",", "."))
    except ValueError:
        raise bad_value(RETURN, text, "a number, as in -12.5") from None
    if not math.isfinite(env_return):
        return None
    return env_return


def _stages(record: Mapping[str, Any]) -> dict[str, bool]:
    values = record.get("stages")
    if not isinstance(values, dict):
        values = {key: record.get(key) for key in _STAGE_KEYS}

    stages = {}
    for name in values:
        reached = _boolean(values, name)
        if reached is not None:
            stages[name] = reached
    return stages


def _groups(record: Mapping[str, Any], prompt: str | None) -> dict[str, str]:
    """The episode's group of each kind. An episode without any is grouped by its prompt."""
    groups = {}
    for kind, key in _GROUP_KEYS.items():
        name = cell_text(record.get(key))
        if name is not None:
            groups[kind] = _POINT_ZERO.sub("", name)
    if "object" in groups:  # It is a list, or a list written as text.
        objects = _LIST_ITEM.findall(groups["object"])
        groups["object"] = ", ".join(name.strip() for name in objects)
    if isinstance(record.get("groups"), dict):
        groups |= {kind: str(name) for kind, name in record["groups"].items()}
    elif "episode_sha256" not in record:  # In robotrial's own records, these keys are the world's.
        groups |= {kind: str(record[kind]) for kind in (SUITE, TASK) if isinstance(record.get(kind), str | int)}

    groups = {kind: name for kind, name in groups.items() if name}
    if not groups and prompt:
        groups = {"prompt": prompt}
    return {kind: _WHITE_SPACE.sub(" ", name).strip() for kind, name in groups.items()}


def _video_path(record: Mapping[str, Any], folder: Path) -> Path | None:
    name = cell_text(record.get("video_path"))
    # Unlike Path.is_file, this does not raise for another machine's path that may not be read.
    if name is None or not os.path.isfile(folder / name):  # noqa: PTH113
        return None
    return folder.absolute() / name
