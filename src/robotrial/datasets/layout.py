"""The files of a LeRobot v3.0 dataset, and of the videos that are drawn for one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.core.trial import file_stem
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text, replacing
from robotrial.helpers.formats import to_json

FORMAT_VERSION = 1
IN_RUN = "lerobot_dataset"
RENDERS = "renders"
CHUNK_SIZE = 1000
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
EPISODES_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
INFO, STATS, PROVENANCE = (f"meta/{name}.json" for name in ("info", "stats", "provenance"))
TRIAL_COLUMNS = ("trial/episode_index", "trial/policy_seed")


def place(number: int) -> dict[str, int]:
    """Of the file with this number."""
    return dict(zip(("chunk_index", "file_index"), divmod(number, CHUNK_SIZE), strict=True))


def clip_path(look: str, episode_index: int, policy_seed: int, camera: str) -> str:
    """Under `RENDERS`. The look is a size, or that of `preview_look`."""
    return f"{look}/{file_stem(episode_index, policy_seed)}/{camera}.mp4"


def preview_look(video_height: int | None) -> str:
    """Of the clips that are cut from the frames of `--videos all`."""
    return f"preview_{video_height}" if video_height else "preview"


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(to_json(value, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path, limit_mb=64)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON object ({error}). Mend it or copy it again.") from error


def own_provenance(root: Path) -> dict[str, Any]:
    """Empty unless robotrial wrote this dataset."""
    found = read_json(root / PROVENANCE) if (root / PROVENANCE).is_file() else {}
    if "robotrial_version" not in found:
        return {}
    if (version := found.get("format_version")) not in range(FORMAT_VERSION + 1):
        raise InputError(f"{root} has format version {version}, from a newer robotrial. Upgrade to change it.")
    return found
