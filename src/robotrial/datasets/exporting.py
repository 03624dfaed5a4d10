"""Copying a dataset that robotrial wrote into the layout of LeRobot v2.1, which openpi and GR00T read."""

import math
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import av
import numpy as np

from robotrial.core.features import IMAGE
from robotrial.datasets import layout, parquet
from robotrial.datasets.clips import Clip
from robotrial.datasets.episode_statistics import measure_episodes, state_figures
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.datasets.modality import describe_modalities
from robotrial.helpers.arrow import pa, pc, pq
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json
from robotrial.helpers.lfs import refuse_pointer
from robotrial.helpers.video import encode_cameras
from robotrial.version import __version__

FORMAT = "robotrial export"
FORMAT_VERSION = 1

_KEYS_OF_V3 = ("data_files_size_in_mb", "video_files_size_in_mb")
_FIGURES = ("min", "max", "mean", "std")
_MEND = "Copy the dataset again."


def write_v21(dataset: LeRobotDataset, root: Path) -> None:
    """Write a dataset's rows, videos and metadata into an empty folder.

    Args:
        dataset: A dataset that robotrial wrote.
        root: The folder to write into.

    Raises:
        InputError: If a file is missing or damaged. Metadata that is malformed may raise one of `metadata.MALFORMED`.
    """
    provenance = layout.own_provenance(dataset.root)
    statistics = dataset.read_json(layout.STATS)
    features = dataset.info["features"]
    video_keys = [key for key, feature in features.items() if feature["dtype"] == "video"]
    columns = [key for key in features if key not in video_keys]
    counts_closing_actions = provenance["format_version"] > 1
    measured_deviations = provenance.get(layout.MEASURED_STD, {})

    episodes = _read_episode_list(dataset)
    with replacing(root / "meta/episodes_stats.jsonl") as statistics_file:
        for episode in episodes:
            rows = _copy_rows(dataset, episode, columns, root)
            for key in video_keys:
                _copy_video(dataset, episode, key, root, may_share="sources" in provenance)

            figures = _episode_statistics(rows, statistics, counts_closing_actions, measured_deviations)
            statistics_file.write(to_json({"episode_index": episode["episode_index"], "stats": figures}) + "\n")

    _write_lines(root / layout.V2_EPISODE_LIST, map(_without_places, episodes))
    _write_lines(root / "meta/tasks.jsonl", _read_tasks(dataset.root))
    layout.write_json(root / layout.INFO, _info(dataset.info, len(episodes), len(video_keys)))
    layout.write_json(root / layout.STATS, _without_counts(statistics))
    layout.write_json(root / "meta/modality.json", describe_modalities(features))

    # It has no `robotrial_version` of its own, so that no command takes it for a v3.0 dataset that it may change.
    origin = {"format": FORMAT, "format_version": FORMAT_VERSION, "exported_by": __version__, "source": provenance}
    layout.write_json(root / layout.PROVENANCE, origin)


def _read_episode_list(dataset: LeRobotDataset) -> list[dict[str, Any]]:
    """Each episode's row in the list under `meta/episodes`, in their order."""
    episodes = []
    for path in layout.episode_list_files(dataset.root):
        episodes += parquet.read_columns(path, lambda name: not name.startswith("stats/")).to_pylist()

    count = dataset.info["total_episodes"]
    if [episode["episode_index"] for episode in episodes] != list(range(count)):
        raise InputError(f"{dataset.root / 'meta/episodes'} does not list the episodes 0 to {count - 1}. {_MEND}")
    return episodes


def _read_tasks(root: Path) -> list[dict[str, Any]]:
    table = parquet.read_columns(root / layout.TASKS, lambda name: True)
    return table.select(["task_index", "task"]).to_pylist()


def _copy_rows(dataset: LeRobotDataset, episode: Mapping[str, Any], columns: list[str], root: Path) -> pa.Table:
    """Write an episode's data file. Returns its rows, as the source has them."""
    index = episode["episode_index"]
    rows = dataset.rows(index, columns)
    if rows.shape != (episode["length"], len(columns)):
        raise InputError(
            f"Episode {index} of {dataset.root} has {rows.num_rows} rows and {rows.num_columns} columns, but meta/ "
            f"lists {episode['length']} and {len(columns)}. {_MEND}"
        )

    path = root / layout.V2_DATA_PATH.format(**_place(index))
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(_with_finite_points(rows), path)
    return rows


def _episode_statistics(
    rows: pa.Table,
    dataset_statistics: Mapping[str, Any],
    counts_closing_actions: bool,
    true_deviations: Mapping[str, list[float]],
) -> dict[str, Any]:
    """The figures of one episode, by feature. A video gets those of the whole dataset.

    Args:
        rows: All rows of the episode.
        dataset_statistics: The content of the dataset's `meta/stats.json`.
        counts_closing_actions: Whether those statistics cover the actions in each episode's last row.
        true_deviations: Those of the features for which these statistics may state larger ones.
    """
    by_feature = {}
    for name, overall in dataset_statistics.items():
        figures = overall
        if name in rows.column_names:
            values = parquet.numbers(rows[name], "float64", len(overall["mean"])).copy()
            if layout.is_action(name) and not counts_closing_actions:
                values[-1] = np.nan
            measured = measure_episodes(values, np.array([len(rows)]))
            stated = state_figures(measured, overall, true_deviations.get(name))
            figures = {figure: by_episode[0].tolist() for figure, by_episode in stated.items()}
        by_feature[name] = {figure: figures[figure] for figure in _FIGURES} | {"count": [len(rows)]}
    return by_feature


def _with_finite_points(rows: pa.Table) -> pa.Table:
    """The rows with zeros for what is not finite, in the lists of all columns but observations and actions.

    lerobot's converter to v3.0 turns NaN into an empty cell, and its loader then fails on that row.
    """
    for position, field in enumerate(rows.schema):
        holds_floats = pa.types.is_fixed_size_list(field.type) and pa.types.is_floating(field.type.value_type)
        if holds_floats and not field.name.startswith(("observation.", "action")):
            values = rows[field.name].combine_chunks().flatten()
            zero = pa.scalar(0, values.type)
            filled = pc.if_else(pc.is_finite(values), values, zero)
            rows = rows.set_column(position, field, pa.FixedSizeListArray.from_arrays(filled, type=field.type))
    return rows


def _copy_video(dataset: LeRobotDataset, episode: Mapping[str, Any], key: str, root: Path, may_share: bool) -> None:
    """Write the file that shows an episode to one camera.

    Args:
        may_share: Whether the source's file may also show other episodes, as one can that was merged in. The episode's
            frames are then encoded again.
    """
    if ".." in Path(key).parts:
        raise InputError(f"{dataset.root / layout.INFO} has a video named {key!r}, outside the dataset. {_MEND}")

    chunk_index, file_index, start_s, end_s = (episode[column] for column in layout.span_columns(key))
    source = dataset.root / layout.VIDEO_PATH.format(video_key=key, chunk_index=chunk_index, file_index=file_index)
    index = episode["episode_index"]
    target = root / layout.V2_VIDEO_PATH.format(video_key=key, **_place(index))
    target.parent.mkdir(parents=True, exist_ok=True)

    frame_count = _count_frames(source)
    if may_share and frame_count > episode["length"]:
        if not key.startswith(IMAGE):
            raise InputError(
                f"{key} of {dataset.root} has several episodes in one file, and only a camera's colours can be cut "
                "apart. Remove it from the sources with lerobot-edit-dataset, and merge them again."
            )
        images = ({key: frame} for frame in Clip(str(source), start_s, end_s).frames())
        target.write_bytes(encode_cameras(images, dataset.fps).get(key, b""))
        is_whole = target.stat().st_size > 0 and _count_frames(target) == episode["length"]
    else:
        shutil.copyfile(source, target)
        is_whole = start_s == 0 and frame_count == episode["length"]

    if not is_whole:
        raise InputError(
            f"{source} has {frame_count} frames, and is not the video of just the {episode['length']} rows of episode "
            f"{index}. {_MEND}"
        )


def _count_frames(path: Path) -> int:
    """The number of frames that a video's header states. None is decoded."""
    try:
        with av.open(str(path)) as container:
            return container.streams.video[0].frames
    except (av.FFmpegError, IndexError) as error:
        refuse_pointer(path)
        raise InputError(f"Cannot read {path} ({describe(error)}). {_MEND}") from error


def _place(index: int) -> dict[str, int]:
    return {"episode_chunk": index // layout.CHUNK_SIZE, "episode_index": index}


def _without_places(episode: Mapping[str, Any]) -> dict[str, Any]:
    """An episode's entry in the list, without what says where it is in the files of v3.0."""
    origin = {key: value for key, value in episode.items() if key.startswith(("trial/", "source/"))}
    return {"episode_index": episode["episode_index"], "tasks": episode["tasks"], "length": episode["length"], **origin}


def _without_counts(statistics: Mapping[str, Any]) -> dict[str, Any]:
    """The statistics for GR00T, which indexes every figure by component. A count has only one value."""
    by_feature = {}
    for name, figures in statistics.items():
        by_feature[name] = {figure: values for figure, values in figures.items() if figure != "count"}
    return by_feature


def _info(source_info: Mapping[str, Any], episode_count: int, camera_count: int) -> dict[str, Any]:
    info = {key: value for key, value in source_info.items() if key not in _KEYS_OF_V3}
    return info | {
        "codebase_version": "v2.1",
        "total_videos": episode_count * camera_count,
        "total_chunks": math.ceil(episode_count / layout.CHUNK_SIZE),
        "chunks_size": layout.CHUNK_SIZE,
        "data_path": layout.V2_DATA_PATH,
        "video_path": layout.V2_VIDEO_PATH if camera_count else None,
    }


def _write_lines(path: Path, entries: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as file:
        for entry in entries:
            file.write(to_json(entry) + "\n")
