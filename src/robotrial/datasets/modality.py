"""The content of `meta/modality.json`, which tells GR00T what a dataset's columns mean."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from robotrial.core.features import IMAGES_PREFIX, STATE

_WHOLE_COLUMN = "all"
"""The one group of a column whose components have no names."""
_ANNOTATIONS = ("human.task_description", "human.action.task_description")
"""The names under which GR00T's configurations ask for the prompt."""


def describe_modalities(features: Mapping[str, Any]) -> dict[str, Any]:
    """GR00T's names for the parts of the state and the action, the cameras and the prompt.

    Args:
        features: Those of `meta/info.json`.
    """
    videos = {}
    for key, feature in features.items():
        if feature["dtype"] == "video":
            camera = key.removeprefix(IMAGES_PREFIX).removeprefix("camera:")
            videos[camera] = {"original_key": key}

    return {
        "state": _groups(features.get(STATE)),
        "action": _groups(features.get("action")),
        "video": videos,
        "annotation": {name: {"original_key": "task_index"} for name in _ANNOTATIONS},
    }


def _groups(feature: Mapping[str, Any] | None) -> dict[str, dict[str, int]]:
    """The span of each group of a column's components. Neighbours whose names differ only in a last number are one."""
    if feature is None:
        return {}

    width = feature["shape"][0]
    whole_column = {_WHOLE_COLUMN: {"start": 0, "end": width}}
    names = feature.get("names") or []
    if len(names) != width:
        return whole_column

    groups: dict[str, dict[str, int]] = {}
    start = 0
    for stem, members in groupby(names, key=lambda name: name.rstrip("0123456789").rstrip("_.")):
        if not stem or stem in groups:
            return whole_column
        end = start + len(list(members))
        groups[stem] = {"start": start, "end": end}
        start = end
    return groups
