"""From a trial's record, by robotrial or another harness, to its row. A value that is unclear is refused."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from robotrial.comparison.model import PROGRESS, RETURN, Row
from robotrial.comparison.records import SUCCESS
from robotrial.helpers.errors import InputError
from robotrial.results.causes import INVALID_ACTION

EPISODE = ("episode_index", "episode_idx", "episode_id", "episode", "source_dataset_episode_idx")
_ERRORS = ("error", "exception", "failure_reason")
"""vla-eval gives a `failure_reason` only for what is no fault of the policy, such as a server's time-out."""
_STAGES = ("grasped", "lifted", "in_cab")
_GROUPS = {"object": "target_mesh_keys", "goal": "pddl_goal", "layout": "layout_id", "style": "style_id"}
_BLANK = {"", "none", "null", "nan", "na", "n/a", "#n/a", "-"}
_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)


def first_key(record: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if _text(record.get(key)) is not None), None)


def make_row(record: Mapping[str, Any], folder: Path, index: int) -> Row:
    success, error = _outcome(record)
    flags = record["stages"] if isinstance(record.get("stages"), dict) else {key: record.get(key) for key in _STAGES}
    prompt = _text(record.get("prompt")) or _text(record.get("language"))
    return Row(
        episode_index=index,
        policy_seed=whole(record, "policy_seed"),
        success=success,
        error=error,
        partial_progress=_progress(record),
        stages={name: flag for name in flags if (flag := _flag(flags, name)) is not None},
        groups=_groups(record, prompt),
        prompt=prompt,
        video_path=_video(folder, _text(record.get("video_path"))),
        trajectory_sha256=_text(record.get("trajectory_sha256")),
        episode_sha256=_text(record.get("episode_sha256")),
        env_return=_return(record),
        restarted=_text(record.get("attempts")) not in (None, "1", "1.0"),
        in_doubt=success is not None and bool(_flag(record, "in_doubt")),
        broke_down=_text(record.get("failure_cause")) == INVALID_ACTION,
    )


def whole(record: Mapping[str, Any], key: str) -> int | None:
    if (text := _text(record.get(key))) is None:
        return None
    if match := re.fullmatch(r"(?:episode_)?([0-9]{1,20})(?:[.,]00?)?", text):  # 1.000 could be a thousand.
        return int(match[1])
    raise InputError(f"{key} is {text[:40]!r}. It takes a whole number, as in 1200.")


def _text(value: Any) -> str | None:
    text = str(value).strip()
    return None if text.lower() in _BLANK else text


def _flag(record: Mapping[str, Any], key: str) -> bool | None:
    if (text := _text(record.get(key))) is None:
        return None
    if re.fullmatch("[01]([.,]0+)?", text):
        return text[0] == "1"
    if text.lower() not in _FLAGS:
        raise InputError(f"{key} is {text[:40]!r}. It takes true, false, 1 or 0.")
    return _FLAGS[text.lower()]


def _outcome(record: Mapping[str, Any]) -> tuple[bool | None, str | None]:
    """Other harnesses write a crash as a failure with a message. It is an error here."""
    key = next((key for key in SUCCESS if key in record), None)
    status = str(record.get("status")).strip().lower()
    messages = filter(None, (_text(record.get(name)) for name in _ERRORS))
    error = next((message for message in messages if message.lower() not in ("false", "0", "0.0")), None)
    if key is None and not error and status != "error":
        raise InputError(f"there is no {' or '.join(SUCCESS)}. Give each trial one, as true or false.")
    success = _flag(record, key) if key else None
    if success is None or status == "error" or (error and not success and status != "scored"):
        return None, error or "No outcome was recorded."
    return success, None


def _progress(record: Mapping[str, Any]) -> float | None:
    if (text := _text(record.get(PROGRESS))) is None:
        return None
    with suppress(ValueError):
        if (value := float(text.replace(",", "."))) <= 1:
            return max(-1.0, value)  # ToyBlocks does not clip it.
    raise InputError(f"{PROGRESS} is {text[:40]!r}. It takes a number from -1 to 1.")


def _return(record: Mapping[str, Any]) -> float | None:
    text = _text(record.get(RETURN))
    if text is None:
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{RETURN} is {text[:40]!r}. It takes a number, as in -12.5.") from None
    return value if math.isfinite(value) else None


def _groups(record: Mapping[str, Any], prompt: str | None) -> dict[str, str]:
    named = {kind: _text(record.get(key)) for kind, key in _GROUPS.items()}
    groups = {kind: re.sub(r"(?<=^[0-9])\.0$|(?<=^[0-9]{2})\.0$", "", name) for kind, name in named.items() if name}
    if "object" in groups:  # A list, or a list written as text.
        groups["object"] = ", ".join(
            part.strip() for part in re.findall(r"[^][\"',;|\s][^][\"',;|]*", groups["object"])
        )
    if isinstance(record.get("groups"), dict):
        groups |= {kind: str(name) for kind, name in record["groups"].items()}
    groups = {kind: name for kind, name in groups.items() if name} or ({"prompt": prompt} if prompt else {})
    return {kind: re.sub(r"[\s\x00-\x1f]+", " ", name).strip() for kind, name in groups.items()}


def _video(folder: Path, name: str | None) -> Path | None:
    # Unlike Path.is_file, this does not raise for another machine's path that may not be read.
    return folder.absolute() / name if name and os.path.isfile(folder / name) else None  # noqa: PTH113
