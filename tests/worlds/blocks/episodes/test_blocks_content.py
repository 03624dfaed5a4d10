"""Rebuilding an episode of the blocks world from its JSON values."""

import json
import re

import pytest

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.content import episode_from, from_content

BLOCK = {"name": "block_red", "position": [0.5, 0, 0.03], "quaternion": [1, 0, 0, 0], "color": [1, 0, 0]}
EPISODE = {"index": 0, "pddl_goal": "(clear block_red)", "blocks": [BLOCK]}


def with_block(**changes):
    return {"blocks": [BLOCK | changes]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"index": 0.5}, "index is 0.5. It must be a whole number."),
        ({"edge": True}, "edge is True. It must be a number."),
        ({"edge": 10**400}, "It must be between 0.005 and 0.2."),
        ({"unsettled": 1}, "unsettled is 1. It must be true or false."),
        ({"blocks": "red"}, "blocks is 'red'. It must be a list."),
        ({"gains": 3}, "gains is 3. It must be an object."),
        ({"finger": "\ud800"}, "stands where no text belongs."),
        (with_block(position=[0.5, "far", 0]), "position is 'far'. It must be a number."),
        (with_block(glyph=3), "glyph is 3. It must be text."),
        (with_block(colour=[1, 0, 0]), "Did you mean 'color'?"),
    ],
)
def test_a_wrong_value_is_named(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        episode_from(EPISODE | changes)


def test_a_stored_episode_keeps_its_whole_numbers_and_so_its_digest():
    stored_block = from_content(EPISODE | {"cameras": []}).content()["blocks"][0]
    assert json.dumps(stored_block["quaternion"]) == "[1, 0, 0, 0]"
