"""Fast stepping in robosuite's own tasks and in RoboCasa."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from support.commands import hashes, read_json
from support.robocasa_runs import module, succeed, words

pytestmark = pytest.mark.xdist_group("robosuite")

SHAPED = {"reward_shaping": True}
COMMON = {
    "kitchen": {"task": "PickPlaceCounterToCabinet", "arguments": {"layout_ids": [1], "style_ids": [1]}},
    "one arm": {"task": "Lift", "arguments": SHAPED},
    "two arms": {"task": "TwoArmLift", "arguments": {"robots": ["Panda", "Panda"], **SHAPED}},
    "a sensor that reads an earlier sample": {"task": "NutAssembly", "arguments": SHAPED},
}
OTHERS = {task: {"task": task, "arguments": SHAPED} for task in ("Door", "PickPlace", "ToolHang")}
OTHERS["full physics"] = {"task": "Stack", "arguments": {"lite_physics": False}}
SINGLE_PRECISION = 1e-6
"""ToolHang finds its base's quaternion as an eigenvector in float32."""


@pytest.mark.parametrize("cases", [COMMON, pytest.param(OTHERS, marks=pytest.mark.slow)])
def test_fast_stepping_follows_stock_stepping_from_equal_states(assets, cases):
    ended = succeed(f"support.fast_stepping {shlex.quote(json.dumps(cases))} 32", assets)
    for name, gap in json.loads(ended.out.splitlines()[-1]).items():
        # Now and then a contact hangs on the last bit. Stock stepping then parts from itself just as far.
        for kind in ("qpos", "observation", "reward"):
            limit = SINGLE_PRECISION if (name, kind) == ("ToolHang", "observation") else 1e-9
            assert np.quantile(gap[kind], 0.9) < limit, (name, kind)
        assert not any(gap["success"]), name
        assert min(gap["stock_controls"]) == 2, name


def test_the_pictures_are_those_of_the_plain_renderer(assets):
    ended = succeed("support.stock_pictures Lift 3 64", assets)
    assert json.loads(ended.out.splitlines()[-1]) == {"Lift": [0] * 6}


def test_a_set_is_replayed_with_the_stepping_that_collected_it():
    both = "--policy random --episode-length-s 0.5 --videos none --no-save-lerobot"
    succeed(f"robotrial collect --task Lift --num-episodes 1 {both} --stepping stock --output-dir live")
    assert "collected_stepping" not in read_json("live/episodes/manifest.json")

    succeed(f"robotrial run --replay-state-root live {both} --output-dir replay")
    assert hashes("replay") == hashes("live")

    ended = succeed(f"robotrial run --replay-state-root live {both} --stepping fast --output-dir fast")
    assert hashes("fast") != hashes("live")
    assert "saved under stock stepping" in words(ended)

    manifest = read_json("live/episodes/manifest.json") | {"collected_stepping": "quick"}
    Path("live/episodes/manifest.json").write_text(json.dumps(manifest))
    assert "collected_stepping must be fast or stock" in words(module(f"robotrial run --replay-state-root live {both}"))
