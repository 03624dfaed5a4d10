"""An episode's ep_meta: robosuite's description of a scene, with its instruction, kitchen and objects."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrial.worlds.robosuite.episodes.file_kinds import META, check_size
from robotrial.worlds.robosuite.episodes.pickles import PickledArray

_MAX_DEPTH = 100


def meta_file(meta: dict[str, Any]) -> bytes:
    """The content of an ep_meta.json."""
    text = json.dumps(meta, indent=2) + "\n"
    return text.encode()


def plain_meta(meta: Any) -> dict[str, Any]:
    """An ep_meta as JSON values. Raises `ValueError` if it is no dict of plain data, or is too large or too deep."""
    # The size is checked while the text grows, as a small pickle can stand for much.
    text = io.StringIO()
    for piece in json.JSONEncoder(default=_as_list).iterencode(meta):
        text.write(piece)
        check_size(text.tell(), META)
    if not isinstance(meta, dict):
        raise ValueError(f"it holds a {type(meta).__name__} in place of a dict")

    plain = json.loads(text.getvalue())
    _check_depth(plain)
    return plain


def object_models(meta: Mapping[str, Any]) -> dict[str, str]:
    """For each object of a kitchen, by name: its model's path under RoboCasa's folder of objects."""
    paths = {}
    for object_cfg in meta.get("object_cfgs") or ():
        if "info" in object_cfg:
            paths[object_cfg.get("name")] = object_cfg["info"]["mjcf_path"]
    return {name: _within_objects_folder(path) for name, path in paths.items()}


def describe_scene(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a trial's record that come from its ep_meta: the layout, the style and the target object."""
    target = _target_object(meta)
    layout = _kitchen_id(meta, "layout_id")
    style = _kitchen_id(meta, "style_id")

    groups = {"object": target, "layout": layout, "style": style}
    return {
        "layout_id": layout,
        "style_id": style,
        "target_mesh_keys": [target] if target else [],
        "groups": {name: value for name, value in groups.items() if value is not None},
    }


def _target_object(meta: Mapping[str, Any]) -> str | None:
    """The object that the task is about, as donut/donut_5 for the model objaverse/donut/donut_5/model.xml."""
    model = object_models(meta).get("obj")
    if not model:
        return None
    folders = model.split("/")[:-1]
    return "/".join(folders[-2:])


def _kitchen_id(meta: Mapping[str, Any], key: str) -> Any:
    """The id of the layout or the style. An ep_meta may hold a whole definition in its place."""
    value = meta.get(key)
    if isinstance(value, dict):
        return "custom"
    return value


def _within_objects_folder(path: str) -> str:
    """The end of a model's path, without the part that depends on the machine that saved it."""
    posix_path = path.replace("\\", "/")
    return posix_path.split("/objects/")[-1]


def _as_list(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | PickledArray):
        return value.tolist()
    raise ValueError(f"it holds a {type(value).__name__}, which is not plain data")


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise ValueError(f"it is nested over the limit of {_MAX_DEPTH} levels")
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            _check_depth(child, depth + 1)
