"""What a trainer needs of a dataset: actions that the world takes, and columns that can be normalised."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blocks import started
from support.commands import call, read_json

import robotrial
from robotrial.core.columns import Columns
from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.core.prompt_code import PROMPT_CODE_SIZE, encode_prompts
from robotrial.core.world import Sensors
from robotrial.datasets.writer import write_dataset
from robotrial.worlds.blocks.episodes.sampling import ProblemSource

pytestmark = pytest.mark.xdist_group("training")

SOLVED = """(define (problem solved) (:domain blocks-tamp) (:objects block_red - block workspace_table - table)
  (:init (on_table block_red workspace_table)) (:goal (on_table block_red workspace_table)))"""


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    robotrial.generate(problem="stack2", num_episodes=2, cameras=False, num_workers=1, output_dir=folder)
    return folder


def read_rows(root):
    return pq.read_table(sorted(Path(root).glob("data/*/*.parquet"))).to_pydict()


def assert_can_be_normalised(root):
    """Normalise each column of observations and actions in all of lerobot's ways, in float32 as it does."""
    rows = read_rows(root)
    stats = read_json(Path(root) / "meta/stats.json")
    names = [name for name in stats if name.startswith(("observation", "action"))]
    assert {STATE, "action"} <= set(names)
    for name in names:
        values = np.float32(rows[name]).reshape(len(rows[name]), -1)
        figures = {key: np.float32(figure) for key, figure in stats[name].items()}
        scaled = (values - figures["mean"]) / (figures["std"] + 1e-8)
        assert np.abs(scaled).max() <= 3 * len(values) ** 0.5, name
        for low, high in (("min", "max"), ("q01", "q99"), ("q10", "q90")):
            scaled = (values - figures[low]) / (figures[high] - figures[low] + 1e-8)
            assert np.abs(scaled).max() <= 101, (name, low)


def test_a_policy_that_returns_the_action_column_succeeds(demos):
    policy = f"--policy support.recorded_policy:ActionColumn --policy-args '{json.dumps({'root': str(demos)})}'"
    options = "--num-episodes 2 --obs-mode state --num-workers 1 --videos none --episode-length-s 6"
    ended = call(f"run --problem stack2 {policy} {options} --output-dir run")
    assert ended.status == 0, ended.err
    assert [record["success"] for record in read_json("run/eval_episodes.json")] == [True, True]
    assert ENVIRONMENT_STATE not in read_rows("run/lerobot_dataset")


def test_demonstrations_can_be_normalised_and_name_their_components(demos):
    assert_can_be_normalised(demos)
    features = read_json(demos / "meta/info.json")["features"]
    assert features["action"]["names"][6:] == ["panda_joint7", "gripper"]
    assert features[ENVIRONMENT_STATE]["names"][6:8] == ["block0_qz", "block1_x"]
    for name, feature in features.items():
        assert feature["names"] is None or [len(feature["names"])] == feature["shape"], name


@pytest.mark.parametrize("name", [STATE, "action"])
def test_a_joint_that_the_oracle_holds_still_is_not_magnified(demos, name):
    measured = np.std(read_rows(demos)[name], axis=0)
    assert measured[4] < 0.01
    assert measured[1] > 0.2
    assert read_json(demos / "meta/stats.json")[name]["std"] == pytest.approx(np.maximum(measured, 0.1))
    assert read_json(demos / "meta/provenance.json")["measured_std"][name] == pytest.approx(measured)


def test_a_lean_dataset_has_the_same_states_and_actions(demos):
    shutil.copytree(demos, "data")
    ended = call("generate --problem stack2 --num-episodes 2 --no-cameras --num-workers 1 --lean --output-dir data")
    assert ended.status == 0, ended.err
    lean = read_rows("data")
    whole = read_rows(demos)
    assert lean == {name: whole[name] for name in lean}
    assert list(lean)[:4] == [STATE, "action", ENVIRONMENT_STATE, "timestamp"]
    assert list(lean) == list(read_json("data/meta/info.json")["features"]) == list(read_json("data/meta/stats.json"))

    for line in ("run --dataset-path data --replay", "render data"):
        ended = call(line)
        assert (ended.status, "without --lean" in ended.err) == (2, True), ended.err


def test_the_states_of_a_dataset_are_those_that_a_policy_observes():
    robotrial.generate(problem="mix", episode_indices=[0, 3], cameras=False, num_workers=1, output_dir="data")
    assert_can_be_normalised("data")
    rows = read_rows("data")
    episodes = [ProblemSource("mix").load(index) for index in (0, 3)]
    sizes = [len(episode.blocks) for episode in episodes]
    assert sizes[0] != sizes[1]

    for episode, first in zip(episodes, np.flatnonzero(rows["is_first"]), strict=True):
        world, slots = started([episode])
        for row in range(first, first + 20):
            seen = world.observe(slots, Sensors(cameras=False, state=True))
            poses = np.nan_to_num(seen["objects"]["pose"][0, : max(sizes)])
            assert np.array_equal(rows[ENVIRONMENT_STATE][row], poses.ravel())
            assert np.array_equal(rows[STATE][row], seen["agent"]["joint_pos"][0])
            world.step(slots, np.array([rows["action"][row]]))


def test_cameras_take_the_place_of_the_scene_but_not_of_the_prompt():
    Path("solved.pddl").write_text(SOLVED)
    line = "generate --problem solved.pddl --num-episodes 1 --episode-length-s 0.08 --num-workers 1 --output-dir data"
    assert call(f"{line} --no-cameras").status == 0
    before = read_rows("data")
    assert len(before.pop(ENVIRONMENT_STATE)[0]) == 7

    assert call("render data --cameras front_camera --image-size 16x16 --num-workers 1").status == 0
    assert list(read_rows("data")) == list(before)
    assert read_rows("data")["action"] == before["action"]
    assert ENVIRONMENT_STATE not in read_json("data/meta/info.json")["features"] | read_json("data/meta/stats.json")

    assert call(f"{line} --no-cameras --encode-prompt").status == 0
    features = read_json("data/meta/info.json")["features"]
    assert "observation.images.camera:front_camera" in features
    assert features[ENVIRONMENT_STATE] == {"dtype": "float32", "shape": [PROMPT_CODE_SIZE], "names": None}
    assert np.array_equal(read_rows("data")[ENVIRONMENT_STATE], encode_prompts(before["goal.hl_prompt"]))


def test_the_code_of_a_prompt_tells_goals_apart_and_never_changes():
    prompts = ["put the red block on the blue block", "put the blue block on the red block", ""]
    codes = encode_prompts([*prompts, "Put the red block  on the blue block."])
    assert np.array_equal(codes[0], codes[3])
    assert np.linalg.norm(codes[0] - codes[1]) > 3
    assert not codes[2].any()
    assert np.rint(codes[0, :8] * 8**0.5).tolist() == [-2, -4, -2, -4, 2, 4, -4, -4]


@given(seed=st.integers(0, 10**6))
def test_any_world_s_columns_can_be_normalised(seed, tmp_path_factory):
    """Components are constant, or nearly so, or missing. Trials differ in their widths, and one has no action."""
    random = np.random.default_rng(seed)
    levels = random.choice([0, 0.1, 1, 12345.678], size=5)

    def draw(rows, width):
        is_rare = random.random((rows, width)) < random.choice([0, 0.003, 0.05], size=width)
        return np.float32(levels[:width] + is_rare * random.choice([1e-3, 1, np.nan], size=width))

    rollouts = []
    for index, steps in enumerate([0, *random.integers(1, 300, size=2)]):
        record = {"episode_index": index, "policy_seed": 0, "success": True, "trajectory_sha256": "", "prompt": ""}
        states = draw(steps + 1, random.integers(3, 6))
        rollouts.append(SimpleNamespace(record=record, states=states, actions=draw(steps, 3)))

    root = tmp_path_factory.mktemp("any")
    write_dataset(root, lambda: rollouts, Columns(), 10, {})
    assert_can_be_normalised(root)
    assert read_rows(root)["action"][-1] == np.nan_to_num(rollouts[-1].actions[-1]).tolist()
