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
    """Red tells the episode, green the frame, and blue the camera."""
    colour = (40 * episode % 256, 20 * frame % 256, 200 * (camera == "front_camera"))
    return np.full((36, 64, 3), colour, dtype=np.uint8)


def pose(x, y, z=0.03):
    """An upright cube. The default height stands one of 4 cm on the table."""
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
    files, listed, rows = {}, [], []
    for index in range(episodes):
        frames = _frames(index, _at(length, index), len(rows), _at(cells, index) or {})
        chunk, file = divmod(index // per_file, 2)
        path = _DATA_PATHS[version].format(
            chunk_index=chunk, file_index=file, episode_chunk=index // per_file, episode_index=index
        )
        files.setdefault(path, []).extend(range(len(rows), len(rows) + len(frames)))
        listed.append({"episode_index": index, "tasks": ["stack"], "length": len(frames)})
        if version == "v3.0":
            listed[-1] |= {"data/chunk_index": chunk, "data/file_index": file}
            listed[-1] |= {"dataset_from_index": len(rows), "dataset_to_index": len(rows) + len(frames)}
        rows += frames
    pictures = _write_videos(root, version, listed, per_file, videos) if videos else {}
    table = _table(rows)
    for path, numbers in files.items():
        _write(table.take(numbers), root / path)
    if version == "v3.0":
        _write(pa.Table.from_pylist(listed), root / "meta/episodes/chunk-000/file-000.parquet")
    else:
        (root / "meta/episodes.jsonl").write_text("".join(json.dumps(item) + "\n" for item in listed))
    described = {"codebase_version": version, "robot_type": "franka", "fps": 25, "total_episodes": episodes}
    described |= {"total_frames": len(rows), "chunks_size": per_file, "data_path": _DATA_PATHS[version], "features": {}}
    (root / "meta/info.json").write_text(json.dumps(_kept(described | pictures | (info or {})), indent=2))
    return root


def _write_videos(root, version, listed, per_file, draw):
    """Adds the spans to `listed`, and returns the keys for meta/info.json."""
    draw, files, features = draw if callable(draw) else plain_frame, {}, {}
    for camera in CAMERAS:
        key = f"observation.images.camera:{camera}"
        for index, item in enumerate(listed):
            place = dict(zip(("chunk_index", "file_index"), divmod(index // per_file, 2), strict=True))
            path = _VIDEO_PATHS[version].format(
                video_key=key, episode_chunk=index // per_file, episode_index=index, **place
            )
            frames = files.setdefault(root / path, [])
            if version == "v3.0":
                span = place | {"from_timestamp": len(frames) / 25, "to_timestamp": (len(frames) + item["length"]) / 25}
                item |= {f"videos/{key}/{name}": value for name, value in span.items()}
            frames += [draw(camera, index, frame) for frame in range(item["length"])]
            features[key] = {"dtype": "video", "shape": frames[0].shape, "names": ["height", "width", "channels"]}
    for path, frames in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(frames, 25))
    return {"video_path": _VIDEO_PATHS[version], "features": features}


def demonstrated(root, *episodes, **options):
    """Each episode is a list with one (action, its third argument) for each row."""
    write_dataset(root, len(episodes), length=lambda index: len(episodes[index]), **options)
    for path in root.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        rows = [episodes[row["episode_index"]][row["frame_index"]] for row in table.to_pylist()]
        table = table.append_column("action.high_level_action", pa.array([name for name, _ in rows]))
        arguments = [json.dumps(["robot", "block_green", third]) for _, third in rows]
        pq.write_table(table.append_column("action.high_level_args", pa.array(arguments)), path)
    return root


def _frames(index, length, start, cells):
    return [
        _kept(
            {
                "episode_index": index,
                "frame_index": frame,
                "index": start + frame,
                "task_index": 0,
                "timestamp": frame / 25,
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
            | cells
        )
        for frame in range(length)
    ]


def _table(rows):
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        column = pa.array([row.get(name) for row in rows])
        if column.type == pa.float64():
            column = column.cast(pa.float32())
        elif column.type == pa.list_(pa.float64()):
            sizes = np.unique([len(row.get(name) or ()) for row in rows])
            column = column.cast(pa.list_(pa.float32(), int(sizes[0]) if len(sizes) == 1 else -1))
        columns[name] = column
    return pa.table(columns)


def _write(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def _at(value, index):
    return value(index) if callable(value) else value


def _kept(values):
    return {name: value for name, value in values.items() if value is not DROP}
