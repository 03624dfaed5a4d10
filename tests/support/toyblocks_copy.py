"""One of our datasets as ToyBlocks would have recorded it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support.recordings import read_columns

STATE = "observation.state."
_NOT_THEIRS = ("robotrial_scene", "goal.hl_prompt", STATE + "gripper_linkage", "observation.environment_state")
_CAMERA_PREFIXES = ("observation.camera_", "goal.")


def as_toyblocks(source, root, rendered=False, change=lambda columns: None):
    """Copy a dataset of one file into ToyBlocks' conventions, and return the copy's folder.

    Its `action` is relative, a closing row has zeros, a missing block is NaN, and a row's task is its PDDL action.
    Unless it is `rendered`, it has no columns of cameras and commands. `change` may edit the columns in place.
    """
    root = Path(root)
    shutil.copytree(source, root, ignore=shutil.ignore_patterns("provenance.json", "store", "runs", "renders"))
    info = json.loads((root / "meta/info.json").read_text())
    features = info["features"]

    columns = read_columns(root)
    for name in list(columns):
        if name in _NOT_THEIRS or (name.startswith(_CAMERA_PREFIXES) and not rendered):
            del columns[name]
    columns[STATE + "high_level_state"] = columns.pop("high_level_state")
    for name in ("stiffness", "damping", "effort_limit", "velocity_limit"):
        columns[f"{STATE}current_{name}"] = np.pad(columns[f"{STATE}current_{name}"], [(0, 0), (0, 6)])
    parts = ("action.relative_joint_target", "action.gripper_position", "action.pd_mode")
    columns["action"] = np.column_stack([columns[name] for name in parts])

    for name, values in columns.items():
        if name.startswith("action") and name != "action.is_valid":
            values[columns["is_last"]] = "" if values.dtype.kind == "U" else 0
        if name.startswith(STATE + "object_pose."):
            values[values[:, 2] == -10] = np.nan

    tasks, columns["task_index"] = np.unique(columns["action.high_level_action"], return_inverse=True)
    task_table = pa.table({"task_index": np.arange(len(tasks)), "__index_level_0__": tasks})
    pq.write_table(task_table, root / "meta/tasks.parquet")

    change(columns)
    arrays = {name: _to_arrow(values) for name, values in columns.items()}
    pq.write_table(pa.table(arrays), root / "data/chunk-000/file-000.parquet")

    videos = {key: feature for key, feature in features.items() if feature["dtype"] == "video"}
    info["features"] = {name: _feature(values) for name, values in columns.items()} | videos
    info["robot_type"] = "franka"
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def _to_arrow(values):
    if values.dtype.kind == "f":
        values = values.astype(np.float32)
    if values.ndim == 1:
        return pa.array(values)
    return pa.array(list(values))  # Lists of any length.


def _feature(values):
    dtype = {"f": "float32", "U": "string"}.get(values.dtype.kind, values.dtype.name)
    width = values[0].size
    names = {"axes": [f"d{number}" for number in range(width)]} if width > 1 else None
    return {"dtype": dtype, "shape": [width], "names": names}
