"""The files of a LeRobot v3.0 dataset, and of the videos that are drawn for one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.core.trial import file_stem
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text, replacing
from robotrial.helpers.formats import to_json

FORMAT_VERSION = 2
"""The version of what robotrial adds to LeRobot's format.

In version 1 the blocks world's `action` was relative, closing rows had zeros for actions, and NaN stood for what an
episode lacks.
"""
IN_RUN = "lerobot_dataset"
"""The folder of a run's dataset, within the run's folder."""
STAGING = ".partial"
"""The folder within a dataset's in which it is written, before it takes its place."""
RENDERS = "renders"
"""The folder for the clips that are drawn, before they become a dataset's videos."""

CHUNK_SIZE = 1000
"""The number of files in one `chunk-` folder."""
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
EPISODES_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
SINGLE_DATA_FILE = "data.parquet"
"""Some datasets keep all their rows in this file, and have no `data/` folder."""

V2_EPISODE_LIST = "meta/episodes.jsonl"
V2_DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"

INFO = "meta/info.json"
STATS = "meta/stats.json"
TASKS = "meta/tasks.parquet"
PROVENANCE = "meta/provenance.json"
MEASURED_STD = "measured_std"
"""The key of the provenance that has the true standard deviations of the columns for which `STATS` has a floor."""

TRIAL_COLUMNS = ("trial/episode_index", "trial/policy_seed")
"""The columns of the episode list that say which trial each of the dataset's episodes records."""
SOURCE_COLUMNS = ("source/dataset", "source/episode_index")
"""The columns that a merged dataset's list has in their place, which say where each episode was taken from."""
VIDEO_SPAN = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
"""What the episode list says about each video of an episode."""


def place(number: int) -> dict[str, int]:
    """The values that the path templates take for the file with this running number."""
    chunk_index, file_index = divmod(number, CHUNK_SIZE)
    return {"chunk_index": chunk_index, "file_index": file_index}


def data_files(root: Path) -> list[Path]:
    """The files under a dataset's `data/` folder, in their order."""
    return sorted(root.glob("data/*/*.parquet"))


def episode_list_files(root: Path) -> list[Path]:
    """The files that list a dataset's episodes, in their order."""
    return sorted(root.glob("meta/episodes/*/*.parquet"))


def span_columns(video_key: str) -> list[str]:
    """The columns of the episode list that have the `VIDEO_SPAN` of one video."""
    return [f"videos/{video_key}/{field}" for field in VIDEO_SPAN]


def camera_of(video_key: str) -> str:
    """The name of the camera whose video a feature holds."""
    return video_key.removeprefix("observation.").removeprefix("images.").removeprefix("camera:")


def is_action(column: str) -> bool:
    """Whether a column describes the action that leads on from a row, which an episode's closing row lacks."""
    return column == "action" or column.startswith("action.")


def clip_path(look: str, episode_index: int, policy_seed: int, camera: str) -> str:
    """The path under `RENDERS` of one camera's clip of a trial. `look` is a size, or the result of `preview_folder`."""
    return f"{look}/{file_stem(episode_index, policy_seed)}/{camera}.mp4"


def preview_folder(video_height: int | None) -> str:
    """The look of the clips that are cut from the frames of `--videos all`."""
    if video_height:
        return f"preview_{video_height}"
    return "preview"


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    """Write a JSON file of a dataset, which is never left half written."""
    with replacing(path) as file:
        file.write(to_json(value, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that `write_json` wrote. Raises `InputError` if it is damaged."""
    try:
        return dict(json.loads(read_text(path, limit_mb=64)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON object ({error}). Mend it or copy it again.") from error


def own_provenance(root: Path) -> dict[str, Any]:
    """The provenance of a dataset that robotrial wrote. It is empty for any other dataset.

    Raises:
        InputError: If a newer robotrial wrote the dataset, so that this one must not change it.
    """
    path = root / PROVENANCE
    if not path.is_file():
        return {}

    provenance = read_json(path)
    if "robotrial_version" not in provenance:
        return {}

    version = provenance.get("format_version")
    if version not in range(FORMAT_VERSION + 1):
        raise InputError(f"{root} has format version {version}, from a newer robotrial. Upgrade to change it.")
    return provenance


def recorded_runs(provenance: Mapping[str, Any]) -> list[dict[str, Any]]:
    """What a dataset's provenance says of the run that recorded it, or of those that recorded a merge's sources."""
    runs = [provenance["run"]] if "run" in provenance else []
    for source in provenance.get("sources", ()):
        runs += recorded_runs(source["provenance"] or {})
    return runs
