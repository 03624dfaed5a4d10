"""What an episode of a user's own world may hold."""

import json
from collections import deque
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support.commands import call, read_json
from support.toy import SEEKER

from robotrial import Episode, InputError
from robotrial.helpers.hashing import digest
from robotrial.results.store import open_store


@dataclass(frozen=True, kw_only=True)
class Holder(Episode):
    value: Any


class Side(Enum):
    LEFT = "left"


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({"pose": np.arange(2.0), "parts": [{"on": np.True_}]}, {"pose": [0.0, 1.0], "parts": [{"on": True}]}),
        ({1: np.float32(0.5), (0, 1): None, Side.LEFT: 2}, {"1": 0.5, "[0, 1]": None, "left": 2}),
        (np.array([{"mass": np.ones(1)}, None]), [{"mass": [1.0]}, None]),
        ({"b", "c", "a"}, ["a", "b", "c"]),
        (deque([Path("scenes/a.xml"), b"\x01", range(2), 1j]), ["scenes/a.xml", "01", [0, 1], [0.0, 1.0]]),
    ],
)
def test_arrays_and_containers_are_stored_and_hashed_as_their_values(value, plain):
    episode = Holder(index=0, value=value)
    assert json.loads(json.dumps(episode.content()))["value"] == plain
    assert episode.digest() == Holder(index=0, value=plain).digest() != Holder(index=0, value=[plain]).digest()


def test_the_hash_of_plain_values_is_that_of_their_json():
    value = {"b": (1, 2.5), 3: None, None: True, 0.5: "half"}
    expected = digest({"index": 0, "prompt": "", "expert_seconds": None, "value": value})
    assert Holder(index=0, value=value).digest() == expected


def test_a_value_without_content_is_refused_by_its_field():
    with pytest.raises(InputError, match=r"Holder.value holds an object of type function.*compare=False"):
        Holder(index=0, value={"reward": lambda: 0}).digest()


def test_episodes_with_dicts_of_arrays_run_resume_and_are_drawn():
    run = f"run --task support.nested_toy:Nested --policy {SEEKER} --num-episodes 3 --num-workers 1"
    assert call(f"{run} --output-dir run --videos none").status == 0
    assert call("resume run --retry-errors --videos all").status == 0

    records = read_json("run/eval_episodes.json")
    assert [(record["success"], record["drawn_from"]) for record in records] == [(True, {"bounds": [0.3, 1]})] * 3
    with open_store(Path("run")) as store:
        assert next(store.rollouts()).episode["scene"]["walls"] == [{"corners": [[1, 0], [0, 1]]}]
    assert read_json("run/lerobot_dataset/meta/info.json")["total_episodes"] == 3
    assert len(list(Path("run/videos").glob("*.mp4"))) == 3
