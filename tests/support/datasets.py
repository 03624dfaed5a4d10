"""Small LeRobot datasets in ToyBlocks' layout."""

import json
from math import nan, pi
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robotrial.helpers.video import encode

STATE = "observation.state."
POSE = STATE + "object_pose."
HOME = [0.0, -pi / 4, 0.0, -3 * pi / 4, 0.0, pi / 2, 0.0]
GOAL = "(and (on_table block_red workspace_table) (on block_green block_red))"
DROP = object()
"""As a value in `cells` or `info`, it leaves the key out."""

_FPS = 25
_FILES_PER_CHUNK = 2
_DATA_PATHS = {
    "v3.0": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
    "v2.1": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
}
_VIDEO_PATHS = {
    "v3.0": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    "v2.1": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}
CAMERAS = ("gripper_camera", "front_camera")


def plain_frame(camera, episode, frame):
    """Return a frame of one colour. Red tells the episode, green the frame, and blue the camera."""
    blue = 200 if camera == "front_camera" else 0
    colour = (40 * episode % 256, 20 * frame % 256, blue)
    return np.full((36, 64, 3), colour, dtype=np.uint8)


def pose(x, y, z=0.03):
    """Return the pose of an upright cube. The default height stands one of 4 cm on the table."""
    return [x, y, z, 1.0, 0.0, 0.0, 0.0]


def write_dataset(root, episodes=3, version="v3.0", *, length=5, cells=None, info=None, per_file=2, videos=False):
    """Write a dataset whose goal is to put a green cube on a red one, and return its path.

    `length` is the rows of an episode, and `cells` replaces or adds columns. Either may be a function of the
    episode's index. `info` replaces or adds keys of meta/info.json. `per_file` is the episodes in a v3.0 file
    or a v2.1 chunk. The red cube of episode i starts at x = 0.45 + 0.001 * (i % 100). `videos` adds those of
    `CAMERAS`: `True` for `plain_frame`, or another function with its arguments.
    """
    root = Path(root)
    (root / "meta").mkdir(parents=True)
    rows_by_file = {}
    listing = []
    rows = []
    for index in range(episodes):
        first = len(rows)
        episode_length = _for_episode(length, index)
        rows += _episode_rows(index, episode_length, first, _for_episode(cells, index) or {})

        place = _place(index, per_file)
        path = _DATA_PATHS[version].format(**place)
        rows_by_file.setdefault(path, []).extend(range(first, len(rows)))

        entry = {"episode_index": index, "tasks": ["stack"], "length": len(rows) - first}
        if version == "v3.0":
            entry |= {"data/chunk_index": place["chunk_index"], "data/file_index": place["file_index"]}
            entry |= {"dataset_from_index": first, "dataset_to_index": len(rows)}
        listing.append(entry)

    description = {
        "codebase_version": version,
        "robot_type": "franka",
        "fps": _FPS,
        "total_episodes": episodes,
        "total_frames": len(rows),
        "chunks_size": per_file,
        "data_path": _DATA_PATHS[version],
        "features": {},
    }
    if videos:
        draw = videos if callable(videos) else plain_frame
        description |= _write_videos(root, version, listing, per_file, draw)

    table = _table(rows)
    for path, row_numbers in rows_by_file.items():
        _write(table.take(row_numbers), root / path)
    _write_metadata(root, version, listing, description | (info or {}))
    return root


def _place(index, per_file):
    """Return the fields of either version's path templates, for an episode."""
    file_number = index // per_file
    chunk, file = divmod(file_number, _FILES_PER_CHUNK)
    return {"chunk_index": chunk, "file_index": file, "episode_chunk": file_number, "episode_index": index}


def _write_metadata(root, version, listing, info):
    if version == "v3.0":
        _write(pa.Table.from_pylist(listing), root / "meta/episodes/chunk-000/file-000.parquet")
    else:
        lines = [json.dumps(entry) + "\n" for entry in listing]
        (root / "meta/episodes.jsonl").write_text("".join(lines))
    (root / "meta/info.json").write_text(json.dumps(_kept(info), indent=2))


def _write_videos(root, version, listing, per_file, draw):
    """Write each camera's videos, add their spans to `listing`, and return the keys for meta/info.json."""
    frames_by_file = {}
    features = {}
    for camera in CAMERAS:
        key = f"observation.images.camera:{camera}"
        for index, entry in enumerate(listing):
            place = _place(index, per_file)
            path = _VIDEO_PATHS[version].format(video_key=key, **place)
            frames = frames_by_file.setdefault(root / path, [])
            first = len(frames)
            frames += [draw(camera, index, frame) for frame in range(entry["length"])]

            features[key] = {"dtype": "video", "shape": frames[0].shape, "names": ["height", "width", "channels"]}
            if version == "v3.0":
                entry[f"videos/{key}/chunk_index"] = place["chunk_index"]
                entry[f"videos/{key}/file_index"] = place["file_index"]
                entry[f"videos/{key}/from_timestamp"] = first / _FPS
                entry[f"videos/{key}/to_timestamp"] = len(frames) / _FPS

    for path, frames in frames_by_file.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(frames, _FPS))
    return {"video_path": _VIDEO_PATHS[version], "features": features}


def demonstrated(root, *episodes, **options):
    """Write a dataset with high-level actions. Each episode lists one (action, its third argument) for each row."""
    write_dataset(root, len(episodes), length=lambda index: len(episodes[index]), **options)
    for path in root.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        rows = [episodes[row["episode_index"]][row["frame_index"]] for row in table.to_pylist()]
        actions = [action for action, _ in rows]
        arguments = [json.dumps(["robot", "block_green", third]) for _, third in rows]

        table = table.append_column("action.high_level_action", pa.array(actions))
        table = table.append_column("action.high_level_args", pa.array(arguments))
        pq.write_table(table, path)
    return root


def _episode_rows(index, length, first, cells):
    """Return an episode's rows, which are numbered from `first`. `cells` replaces or adds columns."""
    rows = []
    for frame in range(length):
        row = {
            "episode_index": index,
            "frame_index": frame,
            "index": first + frame,
            "task_index": 0,
            "timestamp": frame / _FPS,
            "is_first": frame == 0,
            "is_last": frame == length - 1,
            "pddl_goal": GOAL,
            "scene_id": "sim2real",
            "robot_id": "fr3_robotiq_gripper_sysid",
            "glyph_map": "",
            "block_variable_map": "",
            STATE + "joint_position": HOME,
            STATE + "gripper_position": 0.0,
            STATE + "cube_scale": 0.04,
            STATE + "table_height_delta": 0.0,
            STATE + "table_friction": 0.5,
            STATE + "friction_properties": [0.5, 0.5, 0.0],
            POSE + "block_red": pose(0.45 + 0.001 * (index % 100), 0.1),
            POSE + "block_green": pose(0.5, -0.1 + 0.001 * frame),
            POSE + "block_blue": [nan] * 7,
            "action.joint_target": HOME,
            "action.gripper_position": 0.0,
        }
        rows.append(_kept(row | cells))
    return rows


def _table(rows):
    """Return the rows as a table of float32. A column of lists has a fixed size if all its lists agree."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        column = pa.array([row.get(name) for row in rows])
        if column.type == pa.float64():
            column = column.cast(pa.float32())
        elif column.type == pa.list_(pa.float64()):
            sizes = np.unique([len(row.get(name) or ()) for row in rows])
            size = int(sizes[0]) if len(sizes) == 1 else -1
            column = column.cast(pa.list_(pa.float32(), size))
        columns[name] = column
    return pa.table(columns)


def _write(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def _for_episode(value, index):
    """Resolve an argument that may be a function of the episode's index."""
    return value(index) if callable(value) else value


def _kept(values):
    """Leave out the keys whose value is `DROP`."""
    return {name: value for name, value in values.items() if value is not DROP}
